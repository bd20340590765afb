# Rewrites LLVM's ppc32 assembly to save and restore registers with stmw and lmw, as GCC does at -Os.
# LLVM never emits those, and its single stores and loads are a fifteenth of the program.
#
# Register N, from 14 up, is saved 4 * (32 - N) bytes below the top of the frame. Every slot above the
# lowest is reserved, so the registers that the function leaves alone can be saved and restored too.

# is_slot(OPERATION): whether this line moves a register to or from its own slot.
function is_slot(operation) {
	return $1 == operation && $2 + 0 >= 14 && $3 == (frame - 4 * (32 - $2)) "(1)"
}

# merge(LINES, COUNT, KEPT, OPERATION): one instruction at line KEPT stands for them all.
function merge(lines, count, kept, operation, each) {
	for (each = 1; each <= count; each++) text[lines[each]] = ""
	text[kept] = "\t" operation " " lowest ", " (frame - 4 * (32 - lowest)) "(1)"
}

# Instructions move only within a run that nothing enters or leaves.
function end_run() {
	# No register changes before its own store, so all can be stored at the first.
	if (saves > 1 && !saved) merge(save_lines, saves, save_lines[1], "stmw")
	saved += saves
	if (restores > 1 && restores == saved) merge(restore_lines, restores, restore_lines[restores], "lmw")
	saves = restores = 0
}

{ text[NR] = $0 }
/^\t\.type\t.*,@function/ { frame = saved = saves = restores = lowest = 0 }
/^[^\t#]/ || $1 ~ /^b/ { end_run() }
$1 == "stwu" && $2 == "1," && $3 ~ /^-[0-9]+\(1\)$/ && !frame { frame = -$3 }
frame && is_slot("stw") {
	# With saves in several places, no load is known to have its store.
	if (saved) saved = 99
	save_lines[++saves] = NR
	if (!lowest || $2 + 0 < lowest) lowest = $2 + 0
}
frame && is_slot("lwz") { restore_lines[++restores] = NR }

END { for (line = 1; line <= NR; line++) if (text[line] != "") print text[line] }

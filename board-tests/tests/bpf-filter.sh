# A BPF filter gets the true arguments and keeps exactly its hits, interpreted and compiled.
# timeout: 300
. "$ROOT/board-tests/probe-lib.sh"
. "$ROOT/board-tests/bpf-lib.sh"
needs_vmlinux
needs_bpf

# kept [FLAG...]: writes `hits` for filter.o. The low bits of f_mode are 1d to read and 1e to write.
kept() {
	board -n "eprof record -e filter.o $* -o - ./seeks" >hits.data
	eprof script -i hits.data >printed
	sed -n 's/f_mode=0x[0-9a-f]*\(.. \)/f_mode=\1/; s/.* eprof_[0-9]*:\([^ :]*\)_0: *([0-9a-f <-]*)/\1/p' printed >hits
	no_probe_is_left
}

cc_gcc seeks -g "$PROBEABLE" seeks.c
probe='func=null_lseek file->f_mode offset orig'
resolved=$(eprof probe -k "$KERNEL_DIR/vmlinux" -D "$probe")
# It returns 2, which the kernel by itself would take for no.
condition='2 * (!error && ((a & 3) == 2 ? b == 5000000000 && c == 1 : b == -3 && c != 1))'
cat >expected <<END
func f_mode=1d offset=-3 orig=0
func f_mode=1d offset=-3 orig=2
func f_mode=1e offset=5000000000 orig=1
END

for jit in 0 1; do
	set_on_board /proc/sys/net/core/bpf_jit_enable $jit
	filter "$resolved" "$condition"
	kept
	hits_are "a resolved probe, JIT $jit" <expected

	filter 'exec=./seeks;pass pointer[0] small large' 'error ? !a && b == -6 && c == 1 : a == -300 && b == -5 && c == -5000000000'
	kept
	sed -i 's/^pass .* small/small/' hits
	printf 'small=-5 large=-5000000000\nsmall=-6 large=1\n' | hits_are "a program's arguments, JIT $jit"
done

filter "$probe" "$condition"
put "$KERNEL_DIR/vmlinux"
kept -k vmlinux
hits_are 'a probe resolved on the board' <expected

filter null_lseek 'turn() % 2 == 0'
kept
equal 'every other of 30 hits' "$(wc -l <hits)" 15
board -n 'eprof stat -x , -e filter.o ./seeks 2>&1' >counted
match counted '^15,'
no_probe_is_left

# On a 64-bit kernel, both builds give the names, stacks and calls of both kinds of process.
# boards: aarch64
# needs: armv7
# timeout: 300
cc_gcc wide split.c
cc_gcc wide-loop syscall-loop.c
"$ROOT/scripts/cc" armv7 gcc -O2 -o narrow "$ROOT/board-tests/programs/split.c"
"$ROOT/scripts/cc" armv7 gcc -O2 -o narrow-loop "$ROOT/board-tests/programs/syscall-loop.c"
put narrow
put narrow-loop
put "$ROOT/dist/armv7/eprof" eprof32

for build in eprof eprof32; do
	board -n "$build record -g -e cpu-clock:u -F 499 -o - sh -c './wide 1000 & ./narrow 1000; wait'" >both.data
	eprof report -i both.data --format folded >stacks
	for program in wide narrow; do
		match stacks "^$program;.*;main;round_of_work;sixty [0-9]+$"
		no_match stacks "^$program;\[cut\].*;sixty "
	done
	board -n "$build record -e cpu-clock -o - $(kernel_load 4)" >kernel.data
	eprof report -i kernel.data >rows
	match rows "\[kernel\] +\[k\] $KERNEL_LOAD_NAMES\$"
	for program in wide narrow; do
		board -n "$build trace ./$program-loop 3" 2>lines >/dev/null
		equal "the calls of getppid that $build sees in $program" "$(grep -c ' getppid() = [1-9]' lines)" 3
		no_match lines 'syscall_0x'
		grep -v -m 1 '^eprof: ' lines >first
		match first 'execve resumed'
		board -n "$build trace -e getppid,openat sh -c './$program-loop 2 </dev/zero'" 2>lines >/dev/null
		equal "the chosen calls of $program" "$(grep -c "$program-loop/.* getppid() = [1-9]" lines)" 2
		match lines ' openat\(AT_FDCWD, "/dev/zero", O_RDONLY'
		equal "other calls" "$(grep -cvE ' (getppid|openat)\(|^eprof: ' lines)" 0
	done
done
board -n 'eprof32 test' | tee verdicts
no_match verdicts FAIL
match verdicts 'BPF filtering +: Skip .*needs the eprof for aarch64'
match verdicts 'User probe arguments +: Skip .*a kernel for aarch64 cannot probe such code'

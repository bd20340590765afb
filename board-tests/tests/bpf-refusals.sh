# A filter that cannot be loaded is refused with the true cause, and leaves nothing behind.
# timeout: 300
. "$ROOT/board-tests/bpf-lib.sh"
emulated_only
needs_bpf

# refused PATTERN [FLAG]
refused() {
	exits 1 board -n "eprof record ${2:-} -e filter.o touch ran 2>&1" >refusal
	match refusal "$1"
	board -n 'test ! -e ran' || fail 'the command ran'
	no_probe_is_left
}

filter null_lseek 'stray'
refused 'program .keep. has a relocation to .stray. in section .\.bss., which is not a map'
filter null_lseek 'elsewhere(a)'
refused 'relocation to .elsewhere. in section .\.text.'

filter null_lseek 'endless(current_pid_tgid())'
refused 'program .keep. of filter.o: it is too complex for the verifier \(E2BIG\)'
match refusal '^  BPF program is too large. Processed 1000001 insn'

filter null_lseek '*(int *)current_pid_tgid()'
refused 'the verifier rejects it'
match refusal '^  (R0 invalid mem|misaligned) access'
no_match refusal ' 0: .*r6 = r1'
refused ' 0: .*r6 = r1' -v

filter 'null_lseek offset' 1
refused 'filter.o, section .null_lseek offset.: .* give -k VMLINUX'
exits 1 as_user 'eprof record -e filter.o -o /dev/null true 2>&1' >refusal
match refusal 'not permitted \(EPERM\)'
match refusal 'as root'

head -c 600 filter.o >cut.o
put cut.o filter.o
refused 'filter.o is malformed'
if [ "$BPF_TARGET" = bpfel ]; then BPF_TARGET=bpfeb; else BPF_TARGET=bpfel; fi
filter null_lseek 1
refused 'wrong byte order'

# With BPF, trace shows what arguments point to, interpreted and compiled, and hides nothing from others.
# timeout: 300
emulated_only
needs_bpf
cc_gcc contents contents.c -pthread

has_contents() {
	match lines ' write\(9, "a\\0\\377\\n", 4\) = 4$'
	match lines ' write\(9, "01234567890123456789012345678901"\.\.\., 40\) = 40$'
	match lines ' write\([0-9], "untouched", 9\) = 9$'
	match lines ' write\(9, 0x10, 1\) = '
	match lines " $(rename_call no-old no-new) = -1 ENOENT"
	match lines ' connect\(-?[0-9]+, \{sa_family=AF_UNIX, sun_path="no-socket"\}, 110\) = -1 '
	match lines ' sendto\(9, "ping", 4, 0, \{sa_family=AF_INET, sin_port=htons\(9\), sin_addr=inet_addr\("127.0.0.1"\)\}, 16\)'
	match lines ' memfd_create\("x{256}", 0\)'
	match lines ' memfd_create\("y{256}"\.\.\., 0\)'
	match lines ' execve\("/no/program", \[("z", ){16}\.\.\.\], 0x[0-9a-f]+\) = -1 ENOENT'
	match lines ' write\(9, "child", 5\) = 5$'
	match lines ' execve\("./contents", \["./contents", "two words", ""\], 0x[0-9a-f]+\) = 0$'
	match lines ' write\(9, "after exec", 10\) = 10$'
}

for jit in 0 1; do
	set_on_board /proc/sys/net/core/bpf_jit_enable $jit
	board -n 'eprof trace -v --bpf on ./contents' 2>lines
	has_contents
	sed -n 's/.* of augmenter.o: processed \([0-9]*\) insns.*/\1/p' lines >processed
	equal 'programs' "$(wc -l <processed)" 5
	in_range "the verifier's steps" "$(awk '{ sum += $1 } END { print sum }' processed)" 500 10000
done

board -n 'eprof trace -a ./contents' 2>lines
has_contents
no_match lines '^eprof:'

# Without the kprobe, the first path of the rename can only come from reading it again at the exit.
board -n "unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing
	touch empty; mount -o bind empty /sys/kernel/tracing/kprobe_events; eprof trace ./contents'" 2>lines
has_contents
no_match lines '^eprof:'

board -n 'eprof trace --bpf off ./contents' 2>lines
match lines ' write\(9, 0x[0-9a-f]+, 4\) = 4$'

# A second eprof sees the calls that the first one's programs pass over, and the first ends with its target.
background 'until [ -e stop ]; do echo tick; sleep 0.2; done >/dev/null'
board -n "eprof trace --bpf on -e write -p $PID" 2>first &
first=$!
eventually 30 grep -q 'write(1, "tick\\n", 5) = 5' first
board -n 'eprof trace --bpf off ./contents && touch stop' 2>lines
match lines ' write\(9, 0x[0-9a-f]+, 40\) = 40$'
wait $first
no_match first contents

# Where BPF cannot work, auto says why and goes on, and on fails.
board -n 'unshare -pf --mount-proc eprof trace ./contents' 2>lines
match lines '^eprof: going on without BPF: .*PID namespace'
match lines ' write\(9, 0x[0-9a-f]+, 4\) = 4$'
exits 1 board -n 'unshare -pf --mount-proc eprof trace --bpf on ./contents' 2>lines
no_match lines ' write\('

# With BPF, trace decodes socket addresses, times and blocks of arguments, interpreted and compiled.
needs_bpf
cc_gcc structures structures.c

INET='\{sa_family=AF_INET, sin_port=htons\(4321\), sin_addr=inet_addr\("127.0.0.1"\)\}'
NETLINK='\{sa_family=AF_NETLINK, nl_pid=7777, nl_groups=0x000001\}'
case $MACHINE in e300 | s390x) has_socketcall=true ;; *) has_socketcall=false ;; esac

for jit in 0 1; do
	set_on_board /proc/sys/net/core/bpf_jit_enable $jit
	board -n 'eprof trace --bpf on ./structures && date +%s' 2>lines >now
	match lines " bind\(10, $INET, 16\) = 0$"
	match lines " sendmsg\(10, \{msg_name=$INET, msg_namelen=16, \.\.\.\}, 0\) = 1$"
	match lines " recvfrom\(10, 0x[0-9a-f]+, 1, 0, $INET, \[128 => 16\]\) = 1$"
	match lines " recvmsg\(10, \{msg_name=$INET, msg_namelen=128 => 16, \.\.\.\}, 0\) = 1$"
	match lines ' connect\(-1, \{sa_family=AF_INET6, sin6_port=htons\(53\), .*"::1".*\}, 28\) = -1 EBADF'
	match lines ' getpeername\(-1, 0x[0-9a-f]+, \[16\]\) = -1 EBADF'
	match lines " bind\(11, $NETLINK, 12\) = 0$"
	match lines " getsockname\(11, $NETLINK, \[12\]\) = 0$"
	match lines ' utimensat(_time64)?\(AT_FDCWD, "socket", \[UTIME_OMIT, \{tv_sec=4294967296, tv_nsec=7\}\], 0\) = 0$'
	match lines ' setitimer\(0, \{it_interval=\{tv_sec=9, tv_usec=8\}, it_value=\{tv_sec=0, tv_usec=200000\}\}, .*\) = 0$'
	match lines ' nanosleep\(\{tv_sec=5, tv_nsec=6\}, \{tv_sec=4, tv_nsec=[0-9]+\}\) = \? ERESTART_RESTARTBLOCK'
	match lines ' clock_getres(_time64)?\(CLOCK_MONOTONIC, \{tv_sec=0, tv_nsec=[1-9][0-9]*\}\) = 0$'
	in_range 'the time of day' "$(sed -n 's/.* gettimeofday({tv_sec=\([0-9]*\),.*/\1/p' lines)" $(($(cat now) - 30)) "$(cat now)"
	if $has_socketcall; then
		match lines ' listen\(12, 77\) = 0$'
		match lines ' getsockname\(12, \{sa_family=AF_UNIX, sun_path="soc"\}, \[5 => 9\]\) = 0$'
		match lines " sendto\(10, \"ping\", 4, MSG_DONTWAIT, $INET, 16\) = 4$"
		match lines ' socketcall\(SYS_CONNECT, 0x10\) = -1 EFAULT'
	fi
done

if $has_socketcall; then
	board -n 'eprof trace -S -e listen ./structures' 2>lines
	equal 'the calls of -e listen' "$(sed -n 's/.* ms): [^ ]* //p' lines)" 'listen(12, 77) = 0'
	match lines '^listen +1 +0 '
	board -n 'eprof trace --bpf off -e listen ./structures' 2>lines
	match lines ' socketcall\(SYS_LISTEN, 0x[0-9a-f]+\) = 0$'
fi

# trace finds paths however the kernel keeps them, and says so when it misses some.
emulated_only
needs_kernel_return_probes

# traced FLAGS: traces into `lines`, while eprof takes the file `kallsyms` for the kernel's.
traced() {
	board -n "touch old; unshare -m sh -c $(quote "mount -o bind kallsyms /proc/kallsyms
		exec eprof trace $1 -e 'chdir,rename*' sh -c 'mv old new; cd /'")" 2>lines
}
board -n "grep -A 1 -E ' (do_|delayed_)?getname' /proc/kallsyms | grep -v '^--'" >family

# What Linux 7.0 looks like: the user's pointer must come from the function's entry.
{ cat family && echo '00000000 T delayed_getname'; } >kallsyms
put kallsyms
traced '--bpf off -v'
match lines '^eprof: adding p:.* pointer='
match lines ' rename[at2]*\(.*"old", .*"new".*\) = 0$'
match lines ' chdir\("/"\) = 0$'
no_match lines missed

# A kernel that copies these paths somewhere else.
needs_linux 5.15 getname_uflags
grep ' getname_uflags$' family >kallsyms
put kallsyms
traced '--bpf off'
match lines ' chdir\(0x[0-9a-f]+\) = 0$'
match lines '^eprof: the kprobe missed [12] paths.*--bpf on'
has_bpf || exit 0
traced '--bpf on'
match lines ' chdir\("/"\) = 0$'
no_match lines missed

# Kernel names from the PC: vmlinux, System.map, a serial capture and .ko files, moved as the kernel was.
needs_vmlinux
load_module
# Older kernels make random bytes in another, slower way, or with interrupts off.
if linux_from 5.18; then blocks=200 busy=chacha; else blocks=30 busy='(chacha|sha|urandom)'; fi
load="sh -c 'dd if=/dev/urandom of=/dev/null bs=65536 count=$blocks; echo 200 >$BURN'"
profile bare "--no-symbols $load"
no_match bare '\[k\] [a-z_]'
match bare 'kernel.kallsyms\]: recorded with --no-symbols; give -k'

mkdir -p output/build/linux-6.12 output/target/lib/modules
ln "$KERNEL_DIR/vmlinux" output/build/linux-6.12 2>/dev/null || cp "$KERNEL_DIR/vmlinux" output/build/linux-6.12
cp "$MODULE" output/target/lib/modules/eprof-test.ko
{ printf '# cat /proc/kallsyms\n\n' && board -n 'cat /proc/kallsyms' && printf '\n# '; } |
	awk '{ $1 = toupper($1); printf "%s\r\n", $0 }' >capture
for source in "-k $KERNEL_DIR/vmlinux" "--kallsyms $KERNEL_DIR/System.map" '--kallsyms capture' '--sysroot output'; do
	# shellcheck disable=SC2086 # a flag and its value
	eprof report -i bare.data $source >rows
	match rows "\[kernel\] +\[k\] ${busy}_[a-z_]+\$"
	no_match rows '[1-9][0-9]*\.[0-9]+% .*\[kernel\] +\[k\] (0x|\[unnamed\])'
	case $source in *capture | *output) match rows '\[eprof_test\] +\[k\] eprof_test_burn$' ;; esac
done
for pack in xz zstd gzip; do
	mkdir -p $pack/lib/modules
	cp "$MODULE" $pack/lib/modules/eprof_test.ko
	$pack -q $pack/lib/modules/eprof_test.ko
	rm -f $pack/lib/modules/eprof_test.ko
	eprof report -i bare.data --sysroot $pack >rows
	match rows '\[eprof_test\] +\[k\] eprof_test_burn$'
	equal "a probe in a module packed by $pack" "$(eprof probe -m $pack/lib/modules/* -D eprof_test_burn)" \
		"$(eprof probe -m "$MODULE" -D eprof_test_burn)"
done
printf '%s\n' '00000001c0000123 T _text' '00000001c0000123 T _stext' '00000001c0200000 T other' >another
eprof report -i bare.data --kallsyms another >rows 2>log
match log 'is not used: its addresses are those of another kernel'
eprof report -i bare.data -k "$MODULE" >rows 2>log
match log 'is not used: its build ID differs'
no_match rows '\[k\] [a-z_]'

set_on_board /proc/sys/kernel/kptr_restrict 2
profile hidden "$load"
no_match hidden '\[k\] [a-z_]'
match hidden 'kptr_restrict hides .*sysctl kernel.kptr_restrict'
board -n "eprof top $load" >top
match top 'kernel symbols: none, kptr_restrict'

# What the other tests lean on: both compilers, the module, the kernel's files, a plain user.
# needs: debian

for compiler in clang gcc; do
	"cc_$compiler" "split-$compiler" split.c
	board "./split-$compiler 20"
	readelf -sW "split-$compiler" >symbols
	match symbols 'FUNC.* sixty$'
done

get split-gcc copy
cmp split-gcc copy

background './split-gcc'
eventually 10 board "grep -qx split-gcc /proc/$PID/comm"

equal "the plain user" "$(as_user 'eprof --version >/dev/null && id -u')" 65534

needs_vmlinux
load_module
board "echo 50 >$BURN && cat /proc/kallsyms" >kallsyms
match kallsyms ' eprof_test_burn[[:space:]]+\[eprof_test\]$'
match "$KERNEL_DIR/System.map" ' null_lseek$'
readelf -n "$KERNEL_DIR/vmlinux" >notes
match notes 'Build ID: [0-9a-f]{40}'
readelf --debug-dump=info "$KERNEL_DIR/vmlinux" >dwarf
match dwarf 'DW_AT_name.*: null_lseek$'

if [ -n "$DEBIAN_ARCH" ]; then
	install_debian
	equal "sqlite3's answer" "$(board 'strace -o calls sqlite3 :memory: "select 6 * 7" | xz -0 | xz -d')" 42
fi

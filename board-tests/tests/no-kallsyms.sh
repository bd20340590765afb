# A kernel without kallsyms or modules is profiled all the same, and named on the PC.
# boards: e300-min
needs_vmlinux
load='dd if=/dev/urandom of=/dev/null bs=65536 count=200'
board -n "eprof top $load" >top
match top 'kernel symbols: none, .*CONFIG_KALLSYMS'
profile bare "$load"
match bare 'CONFIG_KALLSYMS; give -k VMLINUX'
eprof report -i bare.data -k "$KERNEL_DIR/vmlinux" >rows
match rows '\[k\] chacha_[a-z_]+$'

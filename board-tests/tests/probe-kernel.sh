# Kernel and module probes give the true values, resolved on the PC or on the board.
. "$ROOT/board-tests/probe-lib.sh"
needs_vmlinux
needs_module

cc_gcc seek seek.c
eprof probe -k "$KERNEL_DIR/vmlinux" -D 'null_lseek file->f_mode offset orig' >definition
board 'eprof probe --load' <definition >added
match added 'probe:null_lseek '
hits ./seek
# The low bits of f_mode are FMODE_READ or FMODE_WRITE, with LSEEK, PREAD and PWRITE.
sed -i 's/f_mode=0x[0-9a-f]*\(.. \)/f_mode=\1/' hits
hits_are null_lseek <<END
null_lseek f_mode=1d offset=-3 orig=2
null_lseek f_mode=1e offset=5000000000 orig=1
END
sed 's/# build ../# build zz/' definition | refused 'another build: the running kernel' --load

if ! has_kernel_return_probes; then
	refused 'refuses a return probe on null_lseek.*' 'null_lseek%return'
	exit 0
fi

# Without debug information: the function is in kallsyms, and the kernel's $retval is not trusted.
board -n "eprof probe 'null_lseek%return \$retval:s64'" >added
hits ./seek
printf 'null_lseek__return arg1=0\nnull_lseek__return arg1=0\n' | hits_are 'a return probe'
refused 'need debug information: give -k' 'null_lseek offset'

probe='eprof_test_burn job->magic job->delta job->label:string step offset ms:u'
eprof probe -m "$MODULE" -D "$probe" >definition
refused 'module eprof_test is not loaded' --load <definition
load_module
board -n "eprof probe -m eprof_test.ko --add $(quote "$probe") --add 'eprof_test_burn%return \$retval:u'" >added
hits "sh -c 'echo 5 >$BURN'"
hits_are 'a module' <<END
eprof_test_burn magic=0xbeef delta=-7 label="burn" step=-3 offset=-5000000000 ms=5
eprof_test_burn__return arg1=6
END
board 'eprof probe --load && eprof probe -F -m eprof_test' <definition >added
match added '^eprof_test_burn$'
no_match added null_lseek

# A name that the kernel has twice is refused with its addresses, and one of those works.
board -n 'cat /proc/kallsyms' | awk '$2 ~ /^[tT]$/ && NF == 3 { print $3 }' | sort >names
twice=$(uniq -d names | grep -E '^[a-z]+_show$' | head -n 1)
refused "several functions are called $twice" "$twice"
address=$(grep -oE -m 1 '0x[0-9a-f]+' refusal)
board -n "eprof probe $address" >added
match added "probe:abs_${address#0x} "

# The kernel would list an address as a hash.
in_module=0x$(board -n "grep ' eprof_test_burn' /proc/kallsyms" | cut -d ' ' -f 1)
board -n "echo 'p:probe/foreign $address' >>$TRACEFS/kprobe_events
	eprof probe --add named=$address --add module=$in_module && eprof probe --list" >listed
match listed "probe:abs_${address#0x} +\(on $(printf %#x "$address")\)"
match listed "probe:named +\(on $(printf %#x "$address")\)"
match listed 'probe:module +\(on eprof_test:eprof_test_burn\)'
match listed "probe:foreign +\(on (an address that the kernel hides|$address)\)"
board -n "eprof probe --del '*' && eprof probe $in_module" >added
hits "sh -c 'echo 1 >$BURN'"
echo "abs_$(printf %x "$in_module")" | hits_are 'an address in a module'

renamed=$(sed -En 's/\.(isra|constprop)\.0$//p' names | sort | comm -23 - names | head -n 1)
refused "only variants whose arguments may differ: .*$renamed\.(isra|constprop)\.0" "$renamed"

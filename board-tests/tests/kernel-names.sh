# Under a system call load the kernel's samples have names, and a module's have its name.
load_module
background 'dd if=/dev/zero of=/dev/null bs=1'
start_kernel_load
profile all "-a sh -c 'sleep 2; echo 500 >$BURN'" -n
named=$(awk '/ \[k\] / { all += $2; if ($NF !~ /^0x|^\[unnamed\]$/) named += $2 } END { print (all > 300 ? 100 * named / all : "too few") }' all)
in_range "the percentage of kernel samples with names" "$named" 99 100
match all "% +[0-9]+  cat +\[kernel\] +\[k\] $KERNEL_LOAD_NAMES\$"
board -n "kill $PID"
match all '\[eprof_test\] +\[k\] eprof_test_burn$'

# A module that is loaded after kallsyms has been read.
board -n 'rmmod eprof_test'
board -n "eprof top -a -E 50 -d 9 sh -c 'sleep 1; insmod eprof_test.ko; echo 700 >$BURN'" >top
match top 'kernel symbols: /proc/kallsyms \([0-9]+\)$'
match top '\[eprof_test\] +\[k\] eprof_test_burn$'

# One that is gone before its samples are read.
profile rows "sh -c 'echo 100 >$BURN; rmmod eprof_test'"
match rows '\[eprof_test\] +\[k\] eprof_test_burn$'
no_match rows '\[eprof_test\] +\[k\] \[unnamed\]|\[reused\]'

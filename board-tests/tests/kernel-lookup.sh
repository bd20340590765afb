# The kernel names its functions one at a time, as its list would, and eprof holds no memory there for that.
# boards: e300 armv7 s390x aarch64
needs_linux 5.16 'asking the kernel for a name'
start_kernel_load
board -n "grep VmallocUsed /proc/meminfo >before; eprof record -v -g -F 299 -p $PID --duration 3 -o run.data &
	sleep 2; grep VmallocUsed /proc/meminfo >during; wait" 2>log
match log 'kernel symbols: the kernel, by BPF$'
get run.data
board -n 'cat /proc/kallsyms' | awk '{ sub(/^0+/, "", $1); print $1, $3 }' >listed
eprof script -i run.data -F ip,sym,symoff,dso | sed -n 's/^[[:space:]]*\([0-9a-f]*\) \(.*\)+0x\([0-9a-f]*\) (\[kernel.kallsyms\])$/\1 \2 \3/p' |
	sort -u | while read -r address name offset; do
	# The shell's numbers have a sign, so the top of a 64-bit address stays apart.
	top=$(echo "$address" | sed 's/.\{0,12\}$//') low=${address#"$top"}
	printf "%s%0${#low}x %s\n" "$top" $((0x$low - 0x$offset)) "$name"
done | sort -u >named
in_range 'the functions with names' "$(wc -l <named)" 8 10000
equal 'those that the list has elsewhere' "$(grep -vxFf listed named)" ''
eprof report -i run.data --no-children -g none >rows
in_range 'the share without a name' "$(total_share rows '\[k\] \[unnamed\]$')" 0 1

[ "$KERNEL_ARCH" = powerpc ] || exit 0
in_range 'the KiB that the kernel took' "$(board -n 'cat before during' | awk '{ more = $2 - more } END { print more }')" -4096 512

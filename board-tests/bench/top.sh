# shellcheck shell=sh
# `top` beside perf's. With --kallsyms it reads the kernel's list, as it must where there is no BPF.

split &
dd if=/dev/zero of=/dev/null bs=1 &
run perf-top "$TOP_SECONDS" vfs_ perf top --stdio -F 4000
export MEASURE_COPY=screens
run eprof-top "$TOP_SECONDS" vfs_ eprof top --stdio -F 4000
run eprof-top-list "$TOP_SECONDS" vfs_ eprof top --stdio -F 4000 --kallsyms /proc/kallsyms
# shellcheck disable=SC2046 # a list
kill $(pidof split dd)

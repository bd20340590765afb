# Without privilege, and under the kernel's caps, eprof does what is allowed and names the setting.
emulated_only
cc_gcc hot hot.c
set_on_board /proc/sys/kernel/perf_event_paranoid 2
as_user 'eprof record -a -o - ./hot' </dev/null >user.data 2>log
match log 'only your own processes: kernel.perf_event_paranoid is 2; 0'
match log 'user space only: kernel.perf_event_paranoid is 2; 1'
eprof report -i user.data >user
named user hot hot
exits 1 as_user 'eprof top -p 1' </dev/null 2>log
match log 'belongs to another user'

set_on_board /proc/sys/kernel/perf_event_mlock_kb 16
as_user 'ulimit -l 0; eprof record -o /dev/null ./hot 50' </dev/null 2>log
match log 'using buffers of 8 KiB.*perf_event_mlock_kb'

set_on_board /proc/sys/kernel/perf_event_max_sample_rate 100
profile capped './hot 100' --header
match capped.log 'sampling at 100 Hz, not 997.*perf_event_max_sample_rate'
match capped '^# event : cpu-clock, 100 Hz'

# Two builds that run from one inode each get all their own samples, and none of the other's.
# The clock counts instructions, so samples follow the time that each ran.
# boards: armv7
# boot: slow
cc_gcc first hot.c -DHOT=in_first
cc_gcc second hot.c -DHOT=in_second -DPAD

# The first outlasts the 0.9 s that a sample may wait, so its file is read before it is overwritten.
board -n "eprof record -o run.data sh -c 'cp first again; ./again 1200; cp second again; ./again 800'" 2>log
match log 'wrote [0-9]+ samples, 0 lost'
get run.data
eprof report -i run.data >rows
named rows again in_first 58
named rows again in_second 38
no_match rows 'padding| again +\[\.\] (0x|\[unnamed\])'

# Time whose samples were lost has a row of its own. It is not idle, and no link is blamed for it.
# boards: armv7 e300
# Only copies of stacks fill the rings that soon.
needs_stack_copies
cc_gcc split split.c
for cpu in $(seq "$(board -n nproc)"); do background "exec taskset $cpu ./split"; done
board -n 'eprof record -ag -F 2000 -m 8 -o stopped --duration 4 &
	for turn in 1 2; do sleep 1; kill -STOP $!; sleep 1; kill -CONT $!; done; wait' 2>log
match log 'could not empty the buffers in time'
get stopped
eprof report -i stopped --no-children -g none --sort comm >rows
cat rows
in_range 'the idle share' "$(total_share rows ' swapper$')" 0 1
in_range 'the share of split and of what was lost' "$(total_share rows ' (split|\[lost\])$')" 75 101
mostly rows ' \[lost\]$' 35
match rows '^# \[lost\] is '
no_match rows 'link was slow'

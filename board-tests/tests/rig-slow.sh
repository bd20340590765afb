# Instruction-counted time: the link outlives an idle spell, and equal work takes equal time.
# boards: e300 armv7
# boot: slow memory=64

board 'cat /proc/meminfo' >memory
in_range "memory in KiB" "$(awk '/^MemTotal/ { print $2 }' memory)" 40000 65536

cc_gcc split split.c
sleep 3
# 200 rounds are 20 million turns of a loop of about 6 instructions, at 250 million a second.
board 'time -p ./split 200' 2>took
in_range "split's seconds" "$(awk '/^real/ { print $2 }' took)" 0.4 0.8

# A CPU that is offline is passed over, or refused if it was named.
# boards: armv7
needs_linux 3.11 "turning off a CPU of QEMU's virt"
emulated_only
set_on_board /sys/devices/system/cpu/cpu1/online 0
profile all '-a sleep 0.2' --header
match all '^# whole cpus : 1$'
exits 1 board -n 'eprof record -C 1 true' 2>log
match log 'CPU 1 is offline or absent; online: 0$'

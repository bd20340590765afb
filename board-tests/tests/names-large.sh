# Symbols that would use up the board's memory are left for the PC, and the report says so.
# boards: e300
# boot: memory=32
awk -v total=70000 -f "$ROOT/board-tests/endurance/names.awk" -f "$ROOT/board-tests/endurance/mangled.awk" >cold.s
cc_gcc large hot.c cold.s
profile rows './large 1000'
match rows.log 'the symbols of .*/large are not read: they would take [0-9]+ KiB, over half of the available memory'
match rows '/large: its symbols would not fit the memory that was available; give --sysroot'
eprof report -i rows.data --sysroot . >found
named found large hot

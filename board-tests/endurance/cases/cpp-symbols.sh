# Time and memory grow no faster than a C++ program's symbol table.
. "$ROOT/board-tests/endurance/growth.sh"
start_board slow
MANGLED=_ZN6engine6Solver4stepERKSt6vectorIiSaIiEE

growth_table 'A program with one hot function among many mangled names.' Symbols
for total in 20000 100000 200000; do
	awk -v total=$total -f "$HERE/names.awk" -f "$HERE/mangled.awk" >cold.s
	cc_gcc app hot.c cold.s -DHOT=$MANGLED
	equal 'the number of C++ functions' "$("$GNU-nm" -p app | grep -c ' T _ZN')" $((total + 1))
	background 'exec app 600000'
	growth_row 'top -a' $total engine::Solver::step
	growth_row 'record -a -o -' $total $MANGLED
	eprof report -i output >rows
	mostly rows '\[\.\] engine::Solver::step$' 30
	board -n "kill $PID"
done

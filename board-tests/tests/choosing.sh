# On the board: the tree of a script's processes, each way to choose samples, JSON, and diff of what it chose.
cc_gcc split split.c -funwind-tables
cat >boot <<'END'
#!/bin/sh
sleep 1
for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo $i | sed s/1/2/ >/dev/null; done
sh -c 'sleep 1.5; true'
./split &
sleep 2
kill $!
wait
END
put boot
# Without the kernel: eprof misses the command lines of processes that end while it reads kallsyms, which takes
# seconds on an emulated board with Debian's kernel.
board -n 'eprof record -g -e cpu-clock:u -F 499 -m 1024 ./boot'
board -n 'eprof report --tree' >tree
column() { awk -v column="$1" "/$2/ { print \$column + 0 }" tree; }
match tree '^ +0\.0[0-9]+ .* [0-9]+  \./boot$'
match tree '%  +12 × sed$'
match tree " [0-9]+    sh -c 'sleep 1.5; true'\$"
match tree ' [0-9]+      sleep 1.5$'
in_range "the life of sleep 1" "$(column 2 ' sleep 1$')" 1 1.6
in_range "the CPU time of split" "$(column 3 'split$')" 1 2.4
in_range "the total of boot, less its rows' own" "$(awk '$NF == "./boot" { total = $4 } /^ +[0-9]/ && !/\[/ { total -= $3 } END { print total + 1 }' tree)" 0.99 1.01
pid=$(column 6 'split$') start=$(column 1 'split$')

rows() { board -n "eprof report --no-children -g none $1" >rows; }
rows "--time +0,+$start"
no_match rows sixty
rows "--time +$start, --pid $pid --dsos 'spl*' --symbols 's*y,ten'"
named rows split sixty 70
no_match rows 'thirty| sed '
rows '--comms split --callers-of round_of_work'
named rows split round_of_work 99
board -n "eprof script -F comm,ip,sym --tid $pid -C 0-1 --callees-of thirty" >samples
equal "the samples without thirty" "$(grep -c '^split' samples)" "$(grep -c ' thirty$' samples)"
exits 1 board -n 'eprof script --time 0,0.001' 2>error
match error 'outside the recording, which runs from [0-9.]+ to '

# The PC reads the same from it.
get perf.data
for flags in '--tree' '--tree --format json' '--format json --sort tid,cpu,dso,sym'; do
	board -n "eprof report $flags" >shown
	# shellcheck disable=SC2086 # several words
	eprof report $flags | diff - shown
	case $flags in *json*) python3 -m json.tool shown >/dev/null ;; esac
done

exits 3 eprof diff perf.data perf.data --time "+0,+$start:+$start," --per-second --fail-above 10 >rows
equal "the first row" "$(grep -v '^#' rows | awk 'NR == 2 { print $NF }')" sixty

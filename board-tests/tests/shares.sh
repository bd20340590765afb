# A 60/30/10 workload reads so in top, and in report on a PC that has none of the board's files.
# Debian's perf counts the same samples.
# boards: all
cc_gcc split split.c -DUNEVEN
rm split
background ./split
# User space only: what an emulated interrupt costs depends on the PC's load.
work="-p $PID -e cpu-clock:u -F 2999 --duration 3"
board -n "eprof top -d 9 $work" >top
splits_60_30_10 top
board -n "eprof top -p $PID --duration 0.5" >top 2>log
equal "lines that announce the fallback" "$(grep -c 'cpu-clock, not cycles' log)" 1
match top "^eprof [0-9.]+  Linux $(board -n 'uname -r' | sed 's/[.+]/[&]/g') .* [0-9]+ x "
match top '^cpu-clock at 997 Hz \(not cycles: .+\), process '
match top '^user [0-9]+%  kernel [0-9]+%  irq [0-9]+%  idle [0-9]+%  forks [0-9]+/s  samples [0-9]+  lost 0$'
match top '^eprof: [0-9.]+% CPU, [0-9]+ KiB  kernel symbols: '
no_match top '^No '

profile rows "$work"
splits_60_30_10 rows
match rows '^ +[0-9]+\.[0-9][0-9]%  split +split +\[\.\] sixty$'
samples=$(samples_in rows.data)
match rows.log "wrote $samples samples, 0 lost, $(wc -c <rows.data) bytes to standard output, in [0-9.]+ s of CPU"

perf report -i - -n --stdio --sort comm <rows.data >by-perf
match by-perf "100.00% +$samples +split"
board 'eprof report -i -' <rows.data >on-board
cmp rows on-board

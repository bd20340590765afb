# The Firefox Profiler's own loader finds each thread's stacks, waits and markers, and the picture has a lane for each.
# boards: e300 aarch64
# needs: profiler
cc_gcc blocked blocked.c -funwind-tables
board -n 'eprof record --off-cpu -e cpu-clock,sched:sched_process_fork ./blocked shares 10' >truth
get perf.data
eprof report -o run.json.gz

loader=$("$ROOT/scripts/toolchain" profiler)
# It keeps a server, whose socket needs a short path.
PROFILER_CLI_SESSION_DIR=$(mktemp -d)
export PROFILER_CLI_SESSION_DIR
trap '"$loader" stop --all; rm -r "$PROFILER_CLI_SESSION_DIR"' EXIT
"$loader" load run.json.gz
"$loader" thread select t-0
"$loader" thread markers >shown
match shown 'sched:sched_process_fork +1 marker'
"$loader" thread select t-1 >shown
match shown worker
"$loader" thread samples --include-idle >shown
match shown 'take_lock -> [a-z_]+ - total: [0-9]+ \((4|5)[0-9]\.[0-9]%\)'
"$loader" thread markers >shown
match shown 'Blocked +(29|3[0-9]) markers'

eprof report --format timeline -o run.svg
python3 -c 'import sys, xml.dom.minidom; xml.dom.minidom.parse(sys.argv[1])' run.svg
match run.svg '</title>worker/[0-9]+</text>'
in_range "the waits for the lock in the picture" "$(grep -c '^take_lock -&gt; ' run.svg)" 9 11

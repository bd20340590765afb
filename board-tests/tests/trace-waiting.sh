# trace -p shows the call that each thread waits in, and -g the stacks of calls.
cc_gcc waits waits.c -pthread -fasynchronous-unwind-tables
board -n 'mkfifo gate'

# The functions of the stack below the line that matches.
stack_of() { sed -nE "/$1/,/^[^	]/s/^	([a-z_]+)\+0x.*/\1/p" lines | xargs; }
is_asleep() { [ "$(board -n "cat /proc/$PID/task/*/stat" | grep -c '(waits) S')" = 3 ]; }

background 'exec ./waits'
eventually 20 is_asleep
board -n "eprof trace --bpf off -p $PID --duration 0.3" 2>lines
if grep -q 'does not tell which call' lines; then needs_linux 5.15 'the number of a waiting call on ARM with several CPUs'; fi
match lines " waits/$PID open(at)?\(.*\"gate\", O_RDONLY[A-Z_|]* <unfinished \.\.\.>$"
match lines ' read\(3, 0x[0-9a-f]+, 1 <unfinished \.\.\.>$'
match lines 'nanosleep.*\{tv_sec=1000, tv_nsec=5\}, [^ ]+ <unfinished \.\.\.>$'
has_kernel_return_probes || sed -i '/^eprof: showing pointers/,/^Probe one/d' lines
equal 'lines' "$(wc -l <lines)" 3
board -n "eprof trace -e read -g -p $PID --duration 0.3" 2>lines
equal 'calls of -e' "$(grep -c ' ms): ' lines)" 1
match lines '^	[a-z_]+\+0x[0-9a-f]+ \(.*/waits\)$'
is_asleep || fail 'a thread was woken'

board -n "eprof trace -p $PID" 2>lines &
tracer=$!
eventually 30 grep -q gate lines
board -n ': >gate'
wait $tracer
# ARM's kernel traces this return only by chance.
case $KERNEL_ARCH in arm) result='[5?]' ;; *) result=5 ;; esac
match lines " waits/$PID <\.\.\. open(at)? resumed>\) = $result$"
match lines ' <\.\.\. read resumed>\) = \?'

board -n 'rm gate; touch gate; eprof trace -g ./waits' 2>lines
no_match lines '^eprof:'
stack_of '"gate"' >stack
match stack ' inner outer main( |$)'

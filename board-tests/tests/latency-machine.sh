# On a whole machine, latency follows every thread, and leaves out its own.
cc_gcc blocked blocked.c
board -n 'eprof latency -a --worst 100 ./blocked late' >shown
match shown '^Thread +Priority +Max ms +Delays( +(<[0-9]+[um]s|more))+$'
match shown '^loop/[0-9]+ \(rt 50\) waited [0-9]{2,}\.[0-9]+ ms for CPU 0$'
match shown '^ +[0-9]{2,}\.[0-9]+ ms  hog/[0-9]+ \(rt 80\) in '
no_match shown '^eprof/'
board -n 'eprof record -o run.data true'
exits 1 board -n 'eprof latency -i run.data' 2>error
match error 'Record it with --sched'

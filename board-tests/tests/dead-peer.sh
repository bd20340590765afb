# When a TCP link dies, both ends notice, and the viewer shows what came.
# boards: e300-min
emulated_only
cc_gcc hot hot.c
undo 'ifconfig lo up'
background 'eprof report -i tcp://:7007 >rows 2>viewer; echo "status $?" >>viewer'
eventually 10 board -n 'grep -q waiting viewer'
background 'eprof record -o tcp://127.0.0.1:7007 sh -c "./hot; sleep 100" 2>recorder; echo "status $?" >>recorder'
board -n 'sleep 4; ifconfig lo down'
eventually 70 board -n 'grep -q status viewer && grep -q status recorder'
for file in rows viewer recorder; do get $file; done
named rows hot hot
match viewer 'nothing has come for [0-9]+ s'
match viewer 'cut short: its sender no longer answers'
match viewer '^status 0$'
match recorder 'the other end no longer answers'
match recorder '^status 1$'

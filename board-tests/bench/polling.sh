# shellcheck shell=sh
# Polling and `memory`, with 100 processes asleep.

sleepers=$(for _ in $(seq 100); do sleep 1000 >/dev/null & echo $!; done)
run plain 0 '' split 5000
run with-polling 0 '' eprof record -e poll -g -o - split 5000
run busybox-top 30 '' top -d 2
run eprof-polled-top 30 '' eprof top -e poll -d 2 --stdio
run eprof-accounts 60 '' eprof memory
run leaking 0 '' leak 10 150 4750000
run with-memory 0 '' eprof record --memory -o - leak 10 150 4750000
# shellcheck disable=SC2086 # a list
kill $sleepers

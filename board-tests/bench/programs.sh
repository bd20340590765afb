# shellcheck shell=sh
# What `record -g` costs a program that runs for about 12 s.

# watched NAME COMMAND...: alone, at eprof's defaults, and at the default rate with that named, so that it stays.
watched() {
	program=$1
	shift
	run "$program" 0 '' "$@"
	run "with-$program" 0 '' eprof record -g -o - "$@"
	[ "$program" = split ] || run "with-named-$program" 0 '' eprof record -g -F 199 -o - "$@"
}

watched split split 5000
[ -e service ] || exit 0
watched service service 660
for _ in $(seq 9); do cat work.sql && echo 'drop table t;'; done >rounds.sql
watched sqlite3 sqlite3 :memory: '.read rounds.sql'

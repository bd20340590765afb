# top on a console that reports no size: its keys, and the terminal's state after each way out.
needs_stack_copies
cc_gcc split split.c -funwind-tables
background ./split
in_terminal "board -tt 'stty rows 0 cols 0; export TERM=vt100; before=\$(stty -g); trap : INT
for way in q INT TERM QUIT; do
	eprof top -g -d 0.5 -p $PID
	[ \$(stty -g) = \$before ] && echo restored after \$way; read line
done'"
on_screen '\[\.\] ten$'
equal "the last line" "$(sed -n 24p screen | cut -c1-6)" 's sort'
press h
on_screen 'pause and resume'
press h / s i x Enter
on_screen '\[filter: six\]'
no_match screen thirty
press Enter
on_screen '^ +main$'
match screen '^ +round_of_work$'
press Enter
off_screen round_of_work
press Escape
on_screen thirty
press d
on_screen '\[file split\]'
no_match screen '\[k\]'
press Escape
off_screen 'file split'
press p
on_screen '\[paused\]'
grep -F '[.]' screen >paused
sleep 1
on_screen paused
grep -F '[.]' screen | cmp - paused
press q
on_screen 'restored after q'

for signal in INT TERM QUIT; do
	press Enter
	on_screen '^Overhead'
	board -n "kill -$signal \$(pidof eprof)"
	on_screen "restored after $signal"
	equal "cursor shown, alternate screen" "$(terminal display-message -p '#{cursor_flag}#{alternate_on}')" 10
done

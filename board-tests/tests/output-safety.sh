# As root, no command writes through another user's link, or into their FIFO or file.
# boards: e300 s390x
emulated_only
board -n 'chmod 777 . && mkdir safe && echo precious >safe/victim && eprof record -o run.data true' 2>/dev/null
as_user 'ln -s safe/victim link && ln -s safe folder && ln -s safe/new dangling && mkfifo -m 666 fifo && ln -s fifo to-fifo' </dev/null
board -n 'ln -s link own-to-theirs'

# writes COMMAND NAME
writes() {
	case $1 in
	report) board -n "eprof report -i run.data -o $2" ;;
	*) board -n "eprof $1 -o $2 true" ;;
	esac 2>log
}
for command in report trace record; do
	for name in fifo to-fifo folder/victim $([ $command = record ] || echo link dangling own-to-theirs); do
		exits 1 writes $command "$name"
		match log 'is a (symbolic link|FIFO) of user 65534'
	done
	# Their file, and one with another name, are replaced and not written to.
	as_user 'echo theirs >file' </dev/null
	board -n 'ln safe/victim hard'
	writes $command file
	writes $command hard
	equal "the owner of $command's file" "$(board -n 'stat -c %u file; rm -f file hard hard.old')" 0

	board -n 'rm -f own-fifo own-link got; mkfifo own-fifo; ln -s own-fifo own-link'
	background 'cat own-fifo >got'
	writes $command own-link
	eventually 10 board -n 'test -s got'
	writes $command /dev/stdout >got
	[ -s got ] || fail "$command wrote nothing to /dev/stdout"
done
# A recording takes the link's place.
writes record link
equal "the victim's folder" "$(board -n 'ls safe; cat safe/victim' | xargs)" 'victim precious'

# Whoever ran sudo is no stranger.
as_user 'ln -s by-sudo sudo-link' </dev/null
board -n 'SUDO_UID=65534 eprof report -i run.data -o sudo-link && test -s by-sudo'

# A file is replaced only once the command can start.
as_user 'echo theirs >file' </dev/null
for command in trace record; do
	exits 127 board -n "eprof $command -o file no-such-command" 2>/dev/null
	equal "their file after $command" "$(board -n 'cat file')" theirs
done

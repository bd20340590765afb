# trace agrees with Debian's strace on the calls, paths and results of a real program.
# boards: armv7 s390x aarch64 armv5 riscv64 mipsel
# needs: debian
install_debian
# The two runs must make the same calls, and ARM's loader saves a munmap when a library happens to
# land on a 64 KiB boundary.
set_on_board /proc/sys/kernel/randomize_va_space 0

# One line for each call: its name, the paths among its arguments, and its result. Process IDs
# differ between runs, and strace alone shows what is read.
digest() {
	sed -E 's/^.* ms\): [^ ]+ //; /^(execve|<\.\.\. execve|\+\+\+)/d' "$1" | awk '{
		name = $0; sub(/\(.*/, "", name)
		result = $0; sub(/.*\) += /, "", result); sub(/ \(.*/, "", result)
		if (name ~ /^(getpid|set_tid_address)$/) result = "varies"
		if (name == "prctl") sub(/^0x/, "", result)
		path = ""
		if (name ~ /^(open|access|unlink|readlink|statx|l?stat|newfstatat|fstatat)/ && match($0, /"[^"]+"/))
			path = substr($0, RSTART, RLENGTH)
		# A kernel that lacks the call has not read its path.
		if (result == "-1 ENOSYS") path = ""
		if (name ~ /^open/ && match($0, /O_[A-Z_|]+/)) path = path " " substr($0, RSTART, RLENGTH)
		print name, path, result
	}'
}

command="sqlite3 db 'create table t(a); insert into t values(1); select * from t'"
board "strace -o theirs $command && rm db && eprof trace -o ours $command" >out
get theirs
get ours
digest theirs >theirs.digest
digest ours >ours.digest
in_range "the number of calls" "$(wc -l <ours.digest)" 100 2000
match ours.digest '^mmap2?  0x[0-9a-f]+$'
match ours.digest '^unlink(at)? ".*/db-journal" 0$'
diff theirs.digest ours.digest >difference || { show difference && fail "eprof and strace disagree"; }

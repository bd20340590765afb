# shellcheck shell=sh
# Shared by the build scripts and the board rig. The caller sets ROOT, the top of the checkout.

. "$ROOT/scripts/boards.sh"

CACHE=${EPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/eprof}
case $CACHE in /*) ;; *) CACHE=$PWD/$CACHE ;; esac

say() { printf '%s\n' "$*" >&2; }

die() {
	say "error: $*"
	exit 1
}

# need COMMAND PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is missing: install it (Debian package $2)"
}

# A short digest of standard input, to name a cache entry by what went into it.
digest() { sha256sum | cut -c1-12; }

# cached FOLDER FUNCTION [ARG...]: fills FOLDER, once, by running FUNCTION inside it.
# Checkouts share the cache, so the others wait on a lock. An interrupted FUNCTION runs again
# on what it left. Do not call this inside a condition, where the shell ignores `set -e`.
cached() (
	entry=$1
	shift
	[ ! -e "$entry/.done" ] || exit 0
	mkdir -p "$entry" || die "cannot write to $CACHE: set EPROF_CACHE to another folder"
	exec 9>"$entry/.lock"
	flock -n 9 || {
		say "waiting for another build of $entry"
		flock 9
	}
	[ ! -e "$entry/.done" ] || exit 0
	say "preparing $entry"
	set +e
	(
		set -e
		cd "$entry"
		# An outer make must not pass its variables (V=1, above all) to these builds.
		unset MAKEFLAGS MFLAGS MAKELEVEL V
		"$@"
	) </dev/null >"$entry/.log" 2>&1 9>&-
	status=$?
	if [ "$status" -ne 0 ]; then
		tail -n 20 "$entry/.log" >&2
		die "could not prepare $entry (the whole log is its .log)"
	fi
	: >"$entry/.done"
)

need_gcc() { need "$GNU-gcc" "gcc-$(echo "$GNU" | tr _ -)"; }

# A TCP port that nothing on this machine uses now, from below the range that Linux hands out.
free_port() {
	while :; do
		candidate=$((10000 + $(od -An -N2 -tu2 /dev/urandom) % 20000))
		grep -qs ":$(printf %04X $candidate) " /proc/net/tcp /proc/net/tcp6 || break
	done
	echo "$candidate"
}

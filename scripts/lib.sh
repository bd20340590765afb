# shellcheck shell=sh
# Shared by the build scripts and the board rig. The caller sets ROOT, the top of the checkout.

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

# board_facts BOARD: sets what differs between boards. e300-min is e300 with another kernel.
# shellcheck disable=SC2034 # the callers read these
board_facts() {
	case $1 in
	e300 | e300-min)
		MACHINE=e300 GNU=powerpc-linux-gnu DEBIAN_ARCH='' KERNEL_ARCH=powerpc KERNEL_IMAGE=vmlinux
		ZIG_TARGET=powerpc-linux-musleabi ZIG_CPU=603e-hard_float
		;;
	armv7)
		MACHINE=armv7 GNU=arm-linux-gnueabihf DEBIAN_ARCH=armhf KERNEL_ARCH=arm
		KERNEL_IMAGE=arch/arm/boot/zImage ZIG_TARGET=arm-linux-musleabihf ZIG_CPU=generic+v7a+vfp3d16
		;;
	s390x)
		MACHINE=s390x GNU=s390x-linux-gnu DEBIAN_ARCH=s390x KERNEL_ARCH=s390
		KERNEL_IMAGE=arch/s390/boot/bzImage ZIG_TARGET=s390x-linux-musl ZIG_CPU=z10
		;;
	x86_64)
		MACHINE=x86_64 GNU=x86_64-linux-gnu DEBIAN_ARCH=amd64 KERNEL_ARCH=x86
		KERNEL_IMAGE=arch/x86/boot/bzImage ZIG_TARGET=x86_64-linux-musl ZIG_CPU=x86_64
		;;
	*) die "there is no board '$1': choose e300, armv7, s390x, x86_64 or e300-min" ;;
	esac
}

need_gcc() { need "$GNU-gcc" "gcc-$(echo "$GNU" | tr _ -)"; }

# A TCP port that nothing on this machine uses now, from below the range that Linux hands out.
free_port() {
	while :; do
		candidate=$((10000 + $(od -An -N2 -tu2 /dev/urandom) % 20000))
		grep -qs ":$(printf %04X $candidate) " /proc/net/tcp /proc/net/tcp6 || break
	done
	echo "$candidate"
}

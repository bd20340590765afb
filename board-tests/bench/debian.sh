# shellcheck shell=sh
# Runs on the PC, with the board up and board-tests/lib.sh loaded. Installs what comes from Debian.

# install_with_libraries FOLDER FILE: from that root folder, with the libraries that it needs.
install_with_libraries() (
	cd "$1" || exit
	files='' pending=$2
	while [ -n "$pending" ]; do
		files="$files $pending"
		# shellcheck disable=SC2086 # lists
		pending=$(readelf -d $pending | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u | while read -r name; do
			for file in lib/"$GNU/$name" usr/lib/"$GNU/$name"; do
				case "$files " in *" $file "*) ;; *) [ ! -e "$file" ] || echo "$file" ;; esac
			done
		done | xargs)
	done
	# shellcheck disable=SC2086 # a list
	tar -ch $files | board 'tar -x -C /'
)

. "$ROOT/board-tests/sqlite.sh"
case $MACHINE in
armv7)
	command -v "$GNU-g++" >/dev/null || fail "there is no $GNU-g++: install it (Debian package g++-$GNU)"
	"$GNU-g++" -O2 -pthread -Wno-psabi -o service "$ROOT/board-tests/bench/service.cc"
	put service
	install_with_libraries "$("$ROOT/scripts/debian" "$DEBIAN_SUITE/$DEBIAN_ARCH" libstdc++6)" "usr/lib/$GNU/libstdc++.so.6"
	;;
aarch64) install_with_libraries "$("$ROOT/scripts/debian" "$DEBIAN_SUITE/$DEBIAN_ARCH" linux-perf)" usr/bin/perf ;;
esac

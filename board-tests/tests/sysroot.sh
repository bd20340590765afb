# A stripped program gets its names from a build tree on the PC, and never from another build.
for id in sha1 none; do
	cc_gcc right hot.c -g -Wl,--build-id=$id
	cc_gcc wrong hot.c -g -Wl,--build-id=$id -DPAD -DHOT=wrong
	"$GNU-objcopy" --only-keep-debug right debug
	cp debug app.debug
	"$GNU-objcopy" -S --add-gnu-debuglink=app.debug right app
	put app
	profile bare ./app
	match bare '/app: stripped; give --sysroot'

	# tree PATH=FILE...: reports with a sysroot that holds just these.
	tree() {
		rm -rf tree
		for pair; do install -D "${pair#*=}" "tree/${pair%=*}"; done
		eprof report -v -i bare.data --sysroot tree >rows 2>log
		no_match rows wrong
		no_match log 'name alone'
	}
	tree "$BOARD_DIR/app=right"
	named rows app hot
	no_match log 'searched the sysroot'
	tree "target$BOARD_DIR/app=app" build/app-0.9/app=wrong build/app-1.0/src/app=right
	named rows app hot
	tree "target$BOARD_DIR/app=app" build/app-1.0/app_unstripped=right
	named rows app hot
	tree "rootfs$BOARD_DIR/app=app" "rootfs-dbg$BOARD_DIR/.debug/app.debug=debug"
	named rows app hot
	tree "usr/lib/debug$BOARD_DIR/app.debug=debug"
	named rows app hot
	tree "$BOARD_DIR/app=wrong"
	match rows '/app: stripped, and the (build ID|code) differs in tree/.*app'
	tree other=wrong
	match rows '/app: stripped, and not found in tree'
	if [ $id = sha1 ]; then
		tree "usr/lib/debug/.build-id/$("$GNU-readelf" -n right | sed -n 's|.*Build ID: \(..\)|\1/|p').debug=debug"
		named rows app hot
	fi
done

cc_gcc inlined inlined.c -g
mkdir source
mv inlined source
profile rows ./inlined --symfs source --sort dso,sym,srcline
named rows inlined 'outer +inlined\.c:7'
eprof report -i rows.data --sysroot source --inline >rows
named rows inlined 'inner \(inlined\)'

# A program that has ended before its samples are read is named wherever its file is, or else the true
# reason is given.
emulated_only
needs_linux 3.17 memfd
for name in jailed bound moved pivoted held deleted hidden decoy; do
	cc_gcc $name hot.c -DHOT=in_$name
done
cc_gcc in-memory in-memory.c
board -n "mkdir -p deep/jail$BOARD_DIR away own view && mv jailed deep/jail$BOARD_DIR/decoy"
undo "! grep -q $BOARD_DIR/own /proc/mounts || umount $BOARD_DIR/own"
board -n 'mount -t tmpfs own own && mv pivoted own && touch view/program'
cat >starts <<END
chroot deep/jail $BOARD_DIR/decoy 60
unshare -m sh -c 'mount -o bind bound view/program && view/program 60'
./moved 60 && mv moved away/renamed
chroot own /pivoted 60
KEEP=1 ./in-memory held 60
END
put starts
profile rows '-e cpu-clock:u sh starts' --sort sym
for name in jailed bound moved pivoted held; do match rows " in_$name\$"; done
no_match rows in_decoy

# All of it is over before the first batch is read. The two file systems count their inodes alike.
board -n 'rm own/pivoted && umount own && mount -t tmpfs own own && cp decoy own/hidden'
cat >vanishes <<'END'
./deleted 20 && rm deleted
unshare -m sh -c 'mount -t tmpfs own own && cp hidden own && own/hidden 20'
END
put vanishes
profile rows '-e cpu-clock:u -m 64 sh vanishes'
no_match rows in_decoy
match rows ' in_deleted$|/deleted: deleted or replaced'
match rows ' in_hidden$|/hidden: .*not mounted for eprof'

profile rows '-e cpu-clock:u ./in-memory held 1500'
named rows memfd:program in_held

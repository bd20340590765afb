# shellcheck shell=sh
# Starts and stops a board, emulated or real, and the one ssh connection that all commands share.

RIG=$(mktemp -d)
qemu_pid='' master_pid=''
export PATH="$ROOT/board-tests/bin:$PATH" BOARD_SOCKET="$RIG/ssh" BOARD_CONSOLE="$RIG/serial"
# Commands find the board by its socket, so this name is only a placeholder for ssh and scp.
export BOARD_HOST=board.invalid
BOARD_TOP=/tmp/eprof-test.${RIG##*.}
export BOARD_BIN="$BOARD_TOP/bin"

# prepare_board BOARD: builds what it boots, and exports what tests know of it.
prepare_board() {
	export BOARD="$1" KERNEL_DIR='' MODULE=''
	board_facts "$BOARD"
	export MACHINE GNU DEBIAN_ARCH DEBIAN_SUITE KERNEL_ARCH STOCK_KERNEL
	need ssh openssh-client
	if [ -n "${SSH-}" ]; then
		[ -z "${KERNEL-}" ] || die "KERNEL is for an emulated board, and does not go with SSH"
		return
	fi
	find_qemu
	need cpio cpio
	if [ -n "${KERNEL-}" ]; then
		take_given_kernel
	else
		KERNEL_DIR=$("$ROOT/scripts/kernel" "$BOARD")
		boot_image=$KERNEL_DIR/image
		[ "$KERNEL_FEATURES" != full ] || MODULE=$("$ROOT/scripts/module" "$BOARD")
	fi
	make_initramfs
}

# Sets emulator to the words that start the board's QEMU. One from another suite runs on that suite's libraries.
find_qemu() {
	if [ -z "$QEMU_SUITE" ]; then
		need "qemu-system-${QEMU%% *}" "qemu-system-$QEMU_PACKAGE"
		emulator=qemu-system-$QEMU
		return
	fi
	suite_root=$("$ROOT/scripts/debian" "$QEMU_SUITE/$(dpkg --print-architecture)" "qemu-system-$QEMU_PACKAGE")
	libraries=$(echo "$suite_root"/usr/lib/*-linux-gnu)
	emulator="$(echo "$libraries"/ld-linux*) --library-path $libraries $suite_root/usr/bin/qemu-system-$QEMU -L $suite_root/usr/share/qemu"
}

# Takes the image $KERNEL, and whatever tests can use of the files beside it.
take_given_kernel() {
	[ -f "$KERNEL" ] || die "KERNEL must name a kernel image, and $KERNEL is no file"
	boot_image=$(realpath -s "$KERNEL")
	beside=${boot_image%/*}
	if [ -e "$beside/vmlinux" ] && [ -e "$beside/System.map" ]; then KERNEL_DIR=$beside; fi
	[ ! -e "$beside/eprof_test.ko" ] || MODULE=$beside/eprof_test.ko
}

make_initramfs() (
	busybox=$("$ROOT/scripts/userland" busybox "$SYSTEM_OF")
	dropbear=$("$ROOT/scripts/userland" dropbear "$SYSTEM_OF")
	[ -e "$RIG/key" ] || ssh-keygen -q -t ed25519 -N '' -C board-tests -f "$RIG/key"
	umask 022
	rm -rf "$RIG/root"
	mkdir "$RIG/root"
	cd "$RIG/root" || exit
	mkdir -p bin dev etc/dropbear proc root/.ssh sys tmp var/run
	install -m 755 "$ROOT/board-tests/init" init
	install -m 755 "$busybox" "$dropbear" bin/
	[ -z "$STOCK_KERNEL" ] || [ ! -d "${boot_image%/*}/modules" ] || cp -r "${boot_image%/*}/modules" modules
	ln -s dropbear bin/scp
	install -m 600 "$RIG/key.pub" root/.ssh/authorized_keys
	printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/tmp:/bin/sh >etc/passwd
	printf '%s\n' root:x:0: nobody:x:65534: >etc/group
	find . | cpio --quiet -o -H newc -R 0:0 >"$RIG/initramfs"
)

alive() { [ -n "$1" ] && kill -0 "$1" 2>/dev/null; }

# wait_while_alive PID COMMAND...: true once COMMAND is, false if PID ends or two minutes pass.
wait_while_alive() {
	watched=$1 tries=1200
	shift
	until "$@" 2>/dev/null; do
		tries=$((tries - 1))
		alive "$watched" && [ $tries -gt 0 ] || return 1
		sleep 0.1
	done
}

# start_qemu [slow] [memory=MIB] [disk=FILE]... [code-log=START+SIZE]
start_qemu() {
	# shellcheck disable=SC2153 # board_facts sets CPUS
	memory=$MEMORY_MIB cpus=$CPUS clock='' no_rom='' log='' disks=''
	for word; do
		case $word:$CAN_BOOT_SLOW in
		# Idle time passes at the PC's pace. With sleep=off it would race ahead, and every
		# timeout of TCP and dropbear would expire while the board waits for a command.
		slow:yes) cpus=1 clock="-icount shift=2,sleep=on $SLOW_QEMU" ;;
		slow:*) die "$BOARD cannot count time in instructions" ;;
		memory=*) memory=${word#*=} ;;
		# Debian's kernels have the drivers, and ours do not. The PC's cache outlives QEMU, so a flush need not
		# wait for the PC's own disk.
		disk=*) disks="$disks -drive if=none,format=raw,cache=unsafe,id=d${#disks},file=${word#*=} -device virtio-blk-$BUS,drive=d${#disks}" ;;
		code-log=*) log="-d in_asm -dfilter ${word#*=} -D $RIG/code-log" ;;
		*) die "'$word' is no kind of boot: choose slow, memory=MIB or disk=FILE" ;;
		esac
	done
	[ "$BUS" != pci ] || no_rom=,romfile=
	port=$(free_port)
	: >"$RIG/console"
	# restrict=on: the board reaches nothing, and only this one port reaches the board.
	# shellcheck disable=SC2086 # lists of options
	setpriv --pdeathsig KILL $emulator $clock $log $disks -m "$memory" -smp $cpus -no-reboot \
		-display none -vga none -monitor none -serial chardev:console \
		-chardev "socket,id=console,path=$BOARD_CONSOLE,server=on,wait=off,logfile=$RIG/console,logappend=on" \
		-kernel "$boot_image" -initrd "$RIG/initramfs" \
		-append "console=$CONSOLE quiet panic=-1${disks:+ with_disk}${KERNEL_ARGUMENTS:+ $KERNEL_ARGUMENTS}" \
		-netdev "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:$port-:22" \
		-device "virtio-net-$BUS,netdev=net$no_rom" -device "virtio-rng-$BUS" \
		</dev/null >>"$RIG/console" 2>&1 &
	qemu_pid=$!
	wait_while_alive $qemu_pid grep -q BOARD-READY "$RIG/console"
}

# connect SSH_OPTION... HOST
connect() {
	rm -f "$BOARD_SOCKET"
	setpriv --pdeathsig KILL ssh -MN -o ControlPath="$BOARD_SOCKET" -o ControlPersist=no -o LogLevel=ERROR \
		"$@" </dev/null >>"$RIG/console" 2>&1 &
	master_pid=$!
	wait_while_alive $master_pid test -S "$BOARD_SOCKET"
}

# rig_command COMMAND: the rig's own commands, which a stuck board must not hold up.
rig_command() { timeout --foreground 60 board-ssh "$BOARD_HOST" "$1"; }

# boot [slow] [memory=MIB]: leaves the board running, with eprof on it.
boot() {
	halt
	if [ -n "${SSH-}" ]; then
		connect -o ConnectTimeout=30 "$SSH"
	else
		# Another program may take the port between our choice and QEMU's use of it.
		{ start_qemu "$@" || { grep -q 'host forwarding' "$RIG/console" && start_qemu "$@"; }; } &&
			connect -F none -p "$port" -i "$RIG/key" -o IdentitiesOnly=yes -o IdentityAgent=none \
				-o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null root@127.0.0.1
	fi || {
		tail -n 20 "$RIG/console" >&2
		die "could not reach the $BOARD board"
	}
	rig_command "mkdir -p -m 755 $BOARD_TOP $BOARD_BIN && cat >$BOARD_BIN/eprof && chmod 755 $BOARD_BIN/eprof" \
		<"$ROOT/dist/$MACHINE/eprof" || die "could not copy eprof to $BOARD_BIN on the board"
	LINUX=$(rig_command 'uname -r' </dev/null)
	export LINUX
}

# open_folder NAME: a folder on the board, where `board` runs its commands from now on.
open_folder() {
	export BOARD_DIR="$BOARD_TOP/$1.d"
	rig_command "mkdir -p -m 1777 $BOARD_DIR" </dev/null
}

# close_folder COMMANDS: ends the processes that `board` started, runs COMMANDS and removes
# the folder. Fails if the board does not answer or stays unclean.
close_folder() {
	rig_command "
		for round in 1 2 3 4 5 6 7 8 9 10; do
			left=\$(grep -l EPROF_TEST=$BOARD_DIR /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3)
			[ -n \"\$left\" ] || break
			kill -KILL \$left 2>/dev/null
			[ \$round -lt 3 ] || sleep 1
		done
		[ -z \"\$left\" ] && (set -e; cd $BOARD_DIR; PATH=$BOARD_BIN:\$PATH
		$1
		) && rm -rf $BOARD_DIR" </dev/null
}

halt() {
	if [ -n "${SSH-}" ] && alive "$master_pid"; then
		rig_command "rm -rf $BOARD_TOP" </dev/null || say "warning: $BOARD_TOP is left on the board"
	fi
	for pid in $master_pid $qemu_pid; do
		kill -KILL "$pid" 2>/dev/null || :
		wait "$pid" 2>/dev/null || :
	done
	qemu_pid='' master_pid=''
}

close_rig() {
	halt
	rm -rf "$RIG"
}
trap close_rig EXIT
trap 'exit 130' INT TERM HUP

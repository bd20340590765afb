# shellcheck shell=sh
# shellcheck disable=SC2034 # the callers read these
# What the build and the test rig know of each board.

# The folders of dist/, beside host. Each is also the name of a board.
MACHINES='e300 armv7 s390x aarch64 armv5 riscv64 mipsel mips x86_64'
# A plain `make board-test` runs these.
BOARDS="$MACHINES armv7-5.10 e300-min e300-bare armv7-bare mips-bare"
# One test of each command, and those that depend most on the kernel and the instruction set.
SHORT_SET=smoke,distribution,selftest,doctor,stat,stacks,names-stripped,kernel-names,kernel-generated,probe-kernel,trace-calls,trace-paths,bpf-trace,poll-harm,off-cpu,latency-machine,keep,keep-power-cut,ssh

# board_facts BOARD: sets these.
#   MACHINE             its folder in dist/ and its file in targets/; boards may share one
#   GNU                 the prefix of its GCC and binutils
#   DEBIAN_ARCH, DEBIAN_SUITE                     where its Debian programs come from; no architecture if none can run
#   HAS_DEBIAN_MUSL     no if Debian's musl has another floating-point ABI
#   RUST_TRIPLE         the nearest target that rustc knows
#   BUDGET_KIB          the most that eprof may take
#   OLDEST_CPU          what follows qemu- in the user-mode emulator of the oldest CPU that it claims, if no board has that
#   ZIG_TARGET, ZIG_CPU, CLANG_FLAGS, GCC_FLAGS   how C is compiled for it
#   LLVM_FLAGS          what makes eprof's code smaller
#   IS_ROOMY            yes if its build has room for an unwinder that is compiled for speed
#   REWRITE             awk scripts in scripts/ that make eprof's assembly smaller
#   SYSTEM_OF           the board whose kernel and BusyBox it boots
#   KERNEL_ARCH         the kernel's ARCH
#   KERNEL_FEATURES     full; min for a kernel without kallsyms, modules, tracing and BPF; bare without perf events too
#   KERNEL_IMAGE        for a kernel that we build from board-tests/kernel/, the file that QEMU boots
#   STOCK_KERNEL        for one of Debian's instead, its suite and what follows linux-image- in its package's name
#   KERNEL_ARGUMENTS    more words for the kernel's command line
#   QEMU, QEMU_PACKAGE  what follows qemu-system- in the command and in Debian's package
#   QEMU_SUITE          the Debian suite whose QEMU it needs, if the PC's own will not do
#   BUS, CONSOLE, CPUS, MEMORY_MIB                the emulated hardware
#   CAN_BOOT_SLOW       yes if its clock can count instructions
#   SLOW_QEMU           more options for QEMU then
#   CI_TESTS            those that CI runs on it, as T names them; empty for none
board_facts() {
	DEBIAN_ARCH='' GCC_FLAGS='' REWRITE='' KERNEL_FEATURES=full KERNEL_IMAGE='' STOCK_KERNEL='' KERNEL_ARGUMENTS=''
	DEBIAN_SUITE=bookworm HAS_DEBIAN_MUSL=yes BUDGET_KIB=1280 IS_ROOMY=no OLDEST_CPU='' SYSTEM_OF=$1
	MEMORY_MIB=256 CAN_BOOT_SLOW=no SLOW_QEMU='' QEMU_SUITE='' CI_TESTS='*'
	# What is moved out of a loop mostly ends up on the stack.
	LLVM_FLAGS='--disable-machine-licm --disable-postra-machine-licm --split-spill-mode=size'
	case $1 in
	e300)
		MACHINE=e300 GNU=powerpc-linux-gnu ZIG_TARGET=powerpc-linux-musleabi ZIG_CPU=603e-hard_float
		CLANG_FLAGS='--target=powerpc-linux-musl -mcpu=603e -msoft-float'
		GCC_FLAGS='-mcpu=e300c2 -msoft-float -mlong-double-64'
		REWRITE='unused-methods.awk cold-constants.awk ppc32-traps.awk ppc32-multiword.awk ppc32-epilogues.awk outline.awk'
		# Merged constants take more code, and cannot be put in order.
		LLVM_FLAGS="$LLVM_FLAGS --ppc-global-merge=false"
		HAS_DEBIAN_MUSL=no RUST_TRIPLE=powerpc-unknown-linux-musl OLDEST_CPU='ppc-static -cpu e300c2'
		KERNEL_ARCH=powerpc KERNEL_IMAGE=vmlinux
		QEMU='ppc -M g3beige,graphics=off -cpu 750' QEMU_PACKAGE=ppc BUS=pci CONSOLE=ttyS0 CPUS=1 CAN_BOOT_SLOW=yes
		;;
	e300-min)
		board_facts e300
		KERNEL_FEATURES=min SYSTEM_OF=$1
		;;
	e300-bare | armv7-bare | mips-bare)
		board_facts "${1%-bare}"
		KERNEL_FEATURES=bare SYSTEM_OF=$1
		[ "$1" = e300-bare ] || CI_TESTS=''
		;;
	armv7)
		MACHINE=armv7 GNU=arm-linux-gnueabihf DEBIAN_ARCH=armhf RUST_TRIPLE=armv7-unknown-linux-musleabihf
		ZIG_TARGET=arm-linux-musleabihf ZIG_CPU=generic+v7a+vfp3d16 IS_ROOMY=yes
		CLANG_FLAGS='--target=armv7a-linux-musleabihf -mfpu=vfpv3-d16' LLVM_FLAGS="$LLVM_FLAGS --enable-machine-outliner"
		KERNEL_ARCH=arm KERNEL_IMAGE=arch/arm/boot/zImage
		QEMU='arm -M virt,highmem=off -cpu cortex-a7' QEMU_PACKAGE=arm BUS=device CONSOLE=ttyAMA0 CPUS=2 CAN_BOOT_SLOW=yes
		;;
	armv7-5.10)
		board_facts armv7
		SYSTEM_OF=$1 KERNEL_IMAGE='' STOCK_KERNEL='bullseye armmp' MEMORY_MIB=512 CAN_BOOT_SLOW=no CI_TESTS=$SHORT_SET
		;;
	armv5)
		# eprof and the test programs are ARMv5's, on armv7's kernel.
		board_facts armv7
		MACHINE=armv5 GNU=arm-linux-gnueabi DEBIAN_ARCH=armel RUST_TRIPLE=armv5te-unknown-linux-musleabi
		ZIG_TARGET=arm-linux-musleabi ZIG_CPU=arm926ej_s CLANG_FLAGS='--target=armv5te-linux-musleabi -mfloat-abi=soft'
		IS_ROOMY=no OLDEST_CPU='arm-static -cpu arm926' CI_TESTS=$SHORT_SET
		;;
	aarch64)
		MACHINE=aarch64 GNU=aarch64-linux-gnu DEBIAN_ARCH=arm64 RUST_TRIPLE=aarch64-unknown-linux-musl
		ZIG_TARGET=aarch64-linux-musl ZIG_CPU=generic CLANG_FLAGS=--target=aarch64-linux-musl
		KERNEL_ARCH=arm64 STOCK_KERNEL='bookworm-security 6.12-cloud-arm64' KERNEL_ARGUMENTS=mitigations=off
		QEMU='aarch64 -M virt -cpu cortex-a53,pmu=off' QEMU_PACKAGE=arm BUS=pci CONSOLE=ttyAMA0 CPUS=2 MEMORY_MIB=512
		# Unless the clock counts instructions, QEMU's PMU counts the PC's time, even on an idle CPU.
		CAN_BOOT_SLOW=yes SLOW_QEMU='-cpu cortex-a53'
		;;
	riscv64)
		MACHINE=riscv64 GNU=riscv64-linux-gnu DEBIAN_ARCH=riscv64 DEBIAN_SUITE=trixie RUST_TRIPLE=riscv64gc-unknown-linux-musl
		ZIG_TARGET=riscv64-linux-musl ZIG_CPU=baseline_rv64 CLANG_FLAGS='--target=riscv64-linux-musl -march=rv64gc'
		KERNEL_ARCH=riscv STOCK_KERNEL='trixie riscv64'
		QEMU='riscv64 -M virt' QEMU_PACKAGE=misc BUS=device CONSOLE=ttyS0 CPUS=1 MEMORY_MIB=512
		CAN_BOOT_SLOW=yes CI_TESTS=$SHORT_SET
		;;
	mips | mipsel)
		MACHINE=$1 GNU=$1-linux-gnu HAS_DEBIAN_MUSL=no RUST_TRIPLE=$1-unknown-linux-musl
		ZIG_TARGET=$1-linux-musleabi ZIG_CPU=mips32r2+soft_float
		CLANG_FLAGS="--target=$1-linux-musl -march=mips32r2 -msoft-float" GCC_FLAGS='-march=mips32r2 -msoft-float'
		# Rust checks divisors itself. The other three fill more delay slots and make tail calls.
		LLVM_FLAGS="$LLVM_FLAGS --mno-check-zero-division --disable-mips-df-forward-search=false"
		LLVM_FLAGS="$LLVM_FLAGS --disable-mips-df-succbb-search=false --mips-tail-calls"
		BUDGET_KIB=1536 REWRITE=mips-sharing.awk KERNEL_ARCH=mips
		QEMU_PACKAGE=mips BUS=pci CONSOLE=ttyS0 CPUS=1
		# The kernel measures the CPU's speed against the real-time clock.
		CAN_BOOT_SLOW=yes SLOW_QEMU='-rtc clock=vm'
		if [ "$1" = mips ]; then
			QEMU='mips -M malta -cpu 24Kc' KERNEL_IMAGE=vmlinux OLDEST_CPU='mips-static -cpu 4KEc' CI_TESTS=''
		else
			# Debian's programs need an FPU.
			QEMU='mipsel -M malta -cpu 24Kf' DEBIAN_ARCH=mipsel STOCK_KERNEL='bookworm 4kc-malta' CI_TESTS=$SHORT_SET
		fi
		;;
	s390x)
		MACHINE=s390x GNU=s390x-linux-gnu DEBIAN_ARCH=s390x ZIG_TARGET=s390x-linux-musl ZIG_CPU=z10
		CLANG_FLAGS='--target=s390x-linux-musl -march=z10' RUST_TRIPLE=s390x-unknown-linux-musl
		LLVM_FLAGS="$LLVM_FLAGS --enable-misched=false --enable-post-misched=false"
		# It is no slow board, and has no room for functions that are built for speed.
		LLVM_FLAGS="$LLVM_FLAGS --force-attribute=minsize --force-attribute=optsize"
		REWRITE='unused-methods.awk outline.awk s390x-multiword.awk s390x-near-calls.awk s390x-relax.awk' KERNEL_ARCH=s390 KERNEL_IMAGE=arch/s390/boot/bzImage
		# QEMU 7.2 keeps its translation of code that a block move overwrites, so a program may run another's code.
		QEMU_SUITE=trixie
		# eprof claims CPUs without a vector unit. A second CPU stalled QEMU 7.2 under sampling, and is untried here.
		QEMU='s390x -M s390-ccw-virtio -cpu qemu,vx=off,vxeh=off' QEMU_PACKAGE=s390x BUS=ccw CONSOLE=ttysclp0 CPUS=1
		;;
	x86_64)
		MACHINE=x86_64 GNU=x86_64-linux-gnu DEBIAN_ARCH=amd64 ZIG_TARGET=x86_64-linux-musl ZIG_CPU=x86_64
		CLANG_FLAGS=--target=x86_64-linux-musl RUST_TRIPLE=x86_64-unknown-linux-musl
		LLVM_FLAGS="$LLVM_FLAGS --enable-machine-outliner"
		KERNEL_ARCH=x86 STOCK_KERNEL='bookworm-security 6.12-cloud-amd64'
		# With a second CPU, QEMU 7.2 often crashes the kernel as that patches its code.
		QEMU='x86_64 -M pc -cpu qemu64' QEMU_PACKAGE=x86 BUS=pci CONSOLE=ttyS0 CPUS=1
		# An emulated CPU does not speculate, so mitigations would only slow it down.
		KERNEL_ARGUMENTS=mitigations=off
		# A test copies vmlinux, over 100 MiB, to the board's /tmp.
		MEMORY_MIB=512 CI_TESTS=$SHORT_SET
		;;
	*) die "there is no board '$1': choose one of $BOARDS" ;;
	esac
}

# boards_where CONDITION BOARD...: those of whose facts this shell text is true, on one line.
boards_where() (
	condition=$1
	shift
	for board; do
		board_facts "$board"
		if eval "$condition"; then echo "$board"; fi
	done | xargs
)

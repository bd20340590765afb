# A stack that stops early is marked, with its remedy, and the kernel's chain is not trusted blindly.
needs_stack_copies
cat >deep.c <<'C'
#include <sys/mman.h>
volatile unsigned sink;
__attribute__((noinline)) void leaf(volatile char *big) { for (unsigned i = 0; i < 30000000; i++) sink += *big; }
__attribute__((noinline)) void has_array(void) { volatile char big[SIZE]; big[0] = 1; leaf(big); sink++; }
int main(void) { if (mlockall(MCL_CURRENT | MCL_FUTURE)) return 1; has_array(); return sink == 1; }
C
cc_gcc huge deep.c -funwind-tables -DSIZE=65536
cc_gcc deep deep.c -funwind-tables -DSIZE=32768
mkdir build
cp deep huge build
profile rows '--call-graph dwarf,1024 -F 499 ./deep' --sysroot build
match rows '^# +[0-9.]+%  .*/deep: the stack goes on beyond its copy; copy more'
eprof report -i rows.data --sysroot build --format folded >lines
# aarch64 keeps the return address at the bottom of a frame, so one more caller is in the copy.
match lines '^deep;\[cut\];(main;)?has_array;leaf [0-9]+$'
profile lines '--call-graph dwarf,65528 ./deep' --sysroot build --format folded
match lines ';main;has_array;leaf [0-9]+$'
profile rows '--call-graph dwarf,65528 ./huge' --sysroot build
match rows '^# +[0-9.]+%  .*/huge: the stack is larger than the 64 KiB'
no_match rows 'copy more'

# A larger copy would not help where a page of the stack is absent, at the stack pointer or above it.
cat >absent.c <<'C'
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
volatile int is_over;
void end(int signal) { is_over = signal; }
__attribute__((noinline)) void spin(void) { while (!is_over); }
__attribute__((noinline)) int has_hole(void) { volatile char big[16384]; big[0] = 0; spin(); return big[0]; }
__attribute__((noinline)) int in_hole(void) { volatile char big[40000]; while (!is_over) big[39999] = 0; return big[39999]; }
void handler(int signal) { spin(); is_over = signal; }
int main(int argc, char **argv) {
	if (argc > 2 && mlockall(MCL_CURRENT | MCL_FUTURE)) return 1;
	signal(SIGVTALRM, end);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 300000 }, 0);
	if (argv[1][0] == 's') {
		char *pages = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
		sigaltstack(&(stack_t){ .ss_sp = pages, .ss_size = 1 << 16 }, 0);
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, 0);
		return raise(SIGUSR1);
	}
	return argv[1][0] == 'h' ? has_hole() : in_hole();
}
C
cc_gcc absent absent.c -funwind-tables -fno-optimize-sibling-calls -fno-stack-clash-protection
cp absent build
# A PowerPC function writes the back chain at its stack pointer, and a leaf needs no more.
for function in has_hole $([ "$MACHINE" = e300 ] || echo in_hole); do
	flags="--call-graph dwarf,65528 -e cpu-clock:u -F 199 ./absent $function"
	profile rows "$flags" --sysroot build
	match rows '^# .*/absent: the copy stops at a page of the stack that was never written.*mlockall'
	no_match rows 'copy more|could not copy'
	profile lines "$flags locked" --sysroot build --format folded
	match lines ";main;${function}[; ]"
	no_match lines "\[cut\].*$function"
done
# A copy also ends at a page where a signal handler's own stack does.
profile rows '--call-graph dwarf -e cpu-clock:u -F 199 ./absent signal locked' --sysroot build
match rows '\[\.\] spin$'
match rows '^# .*: a signal handler runs on its own stack.*without SA_ONSTACK$'
no_match rows 'never written|copy more|assembly'

profile kernel '-g -F 997 dd if=/dev/urandom of=/dev/null bs=4096 count=2000' --format folded
# Older kernels name their calls otherwise, and make random bytes with interrupts off.
if linux_from 5.18; then match kernel 'ksys_read;vfs_read;.*chacha_'; else match kernel '(SyS|sys)_read;.*urandom_read'; fi
no_match kernel ';(ksys_read|vfs_read|chacha_block_generic);\1[; ]|chacha_permute;chacha_block_generic'
# ARM's system calls return to the first byte of a function.
[ "$KERNEL_ARCH" != arm ] || match kernel ';ret_fast_syscall;((sys_read;)?ksys|SyS)_read;'
# A MIPS kernel gives a tracepoint no address, and follows no frames of a process.
[ "$KERNEL_ARCH" != mips ] || exit 0
profile switches '-g -e sched:sched_switch sleep 0.1' --format folded
match switches ';schedule;__schedule[; ]'
no_match switches ';([^;]+);\1[; ]'

case $MACHINE in
armv[57]) chain='-marm -mapcs-frame -fno-omit-frame-pointer' ;;
s390x) chain=-mbackchain ;;
*) chain=-fno-omit-frame-pointer ;;
esac
# For RISC-V, GCC 12 gives a leaf a record that the kernel misreads.
compiler=gcc
[ "$KERNEL_ARCH" != riscv ] || compiler=clang
for flags in "$chain" -fomit-frame-pointer; do
	# shellcheck disable=SC2086 # several flags
	cc_$compiler split split.c -O0 $flags
	profile lines '--call-graph fp ./split 500' --format folded
	[ "$flags" != "$chain" ] || match lines ';main;round_of_work;sixty [0-9]+$'
	match lines ';sixty [0-9]+$'
	grep -E ';sixty [0-9]+$' lines | grep -vE '(;main;round_of_work|\[cut\](;round_of_work)?);sixty ' >wrong || :
	no_match wrong .
done

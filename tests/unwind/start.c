/* What program.c needs of a C library: an entry point, system calls and signal trampolines. */
int main(void);
long system_call(long a, long b, long c, long d, long number);
void restore(void), restore_rt(void);

#define FUNCTION(name, code) __asm__(".text\n.balign 4\n.globl " #name "\n.hidden " #name "\n.type " #name \
	",%function\n" #name ":\n" code "\n.size " #name ",.-" #name)

#if defined __powerpc__
enum { EXIT = 1, SIGACTION = 173 };
FUNCTION(_start, "clrrwi 1,1,4; li 0,0; stwu 1,-16(1); mtlr 0; stw 0,0(1); bl start");
FUNCTION(system_call, "mr 0,7; sc; blr");
FUNCTION(restore, "li 0,119; sc");
FUNCTION(restore_rt, "li 0,172; sc");
#elif defined __arm__ && __ARM_ARCH < 7
enum { EXIT = 1, SIGACTION = 174 };
FUNCTION(_start, ".syntax unified; movs r0,#0; mov fp,r0; mov lr,r0; bl start");
FUNCTION(system_call, "push {r7,lr}; ldr r7,[sp,#8]; svc 0; pop {r7,pc}");
FUNCTION(restore, "movs r7,#119; svc 0");
FUNCTION(restore_rt, "movs r7,#173; svc 0");
#elif defined __riscv
enum { EXIT = 93, SIGACTION = 134 };
FUNCTION(_start, ".option push; .option norelax; lla gp,__global_pointer$; .option pop; call start");
FUNCTION(system_call, "mv a7,a4; ecall; ret");
#elif defined __mips__
enum { EXIT = 4001, SIGACTION = 4194 };
#define MIPS32(code) ".set push; .set nomips16; .set noreorder\n" code "\n.set pop"
FUNCTION(__start, MIPS32("bal 1f; nop; 1: .cpload $31; la $25,start; jalr $25; addiu $sp,-16"));
FUNCTION(system_call, MIPS32("lw $2,16($sp); syscall; nop; jr $31; nop"));
#elif defined __arm__
enum { EXIT = 1, SIGACTION = 174 };
FUNCTION(_start, "mov fp,#0; mov lr,#0; bl start");
FUNCTION(system_call, "push {r7,lr}; ldr r7,[sp,#8]; svc 0; pop {r7,pc}");
FUNCTION(restore, "mov r7,#119; svc 0");
FUNCTION(restore_rt, "mov r7,#173; svc 0");
#elif defined __s390x__
enum { EXIT = 1, SIGACTION = 174 };
FUNCTION(_start, "aghi %r15,-160; brasl %r14,start");
FUNCTION(system_call, "lgr %r1,%r6; svc 0; br %r14");
FUNCTION(restore, "svc 119");
FUNCTION(restore_rt, "svc 173");
#elif defined __x86_64__
enum { EXIT = 60, SIGACTION = 13 };
FUNCTION(_start, ".cfi_startproc; .cfi_undefined rip; xor %ebp,%ebp; call start; .cfi_endproc");
FUNCTION(system_call, ".cfi_startproc; mov %rcx,%r10; mov %r8,%rax; syscall; ret; .cfi_endproc");
FUNCTION(restore, "mov $15,%rax; syscall");
FUNCTION(restore_rt, "mov $15,%rax; syscall");
#else
enum { EXIT = 93, SIGACTION = 134 };
FUNCTION(_start, ".cfi_startproc; .cfi_undefined x30; mov x29,0; bl start; .cfi_endproc");
FUNCTION(system_call, ".cfi_startproc; mov x8,x4; svc 0; ret; .cfi_endproc");
FUNCTION(restore, "mov x8,139; svc 0");
FUNCTION(restore_rt, "mov x8,139; svc 0");
#endif

__attribute__((noreturn)) void leave(int status)
{
	for (;;)
		system_call(status, 0, 0, 0, EXIT);
}

void catch_signals(void (*handler)(int))
{
#if defined __mips__
	enum { SIGINFO = 8, USR1 = 16, USR2 = 17 };
	volatile long action[6];
	action[1] = (long)handler, action[2] = action[3] = action[4] = action[5] = 0;
	action[0] = SIGINFO;
	system_call(USR1, (long)action, 0, 16, SIGACTION);
	action[0] = 0;
	system_call(USR2, (long)action, 0, 16, SIGACTION);
#elif defined __riscv
	volatile long action[3];
	action[0] = (long)handler, action[1] = action[2] = 0;
	for (int number = 10; number <= 12; number += 2)
		system_call(number, (long)action, 0, 8, SIGACTION);
#else
	enum { SIGINFO = 4, RESTORER = 0x4000000, USR1 = 10, USR2 = 12 };
	volatile long action[5];
	action[0] = (long)handler, action[3] = action[4] = 0;
	action[1] = RESTORER | SIGINFO, action[2] = (long)restore_rt;
	system_call(USR1, (long)action, 0, 8, SIGACTION);
	action[1] = RESTORER, action[2] = (long)restore;
	system_call(USR2, (long)action, 0, 8, SIGACTION);
#endif
}

__attribute__((visibility("hidden"))) void start(void) { leave(main()); }

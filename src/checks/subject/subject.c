/* The program that `eprof test` watches. It needs no C library. ../table.rs says what must be seen of it. */
#if defined __powerpc__
enum { EXIT = 1, OPENAT = 286, TIMES = 43, NANOSLEEP = 162, PWRITE = 180 };
#define REGISTERS(X) X("r0", "r3", "r3", "r4", "r5", "r6", "r7", "r8")
#define TRAP "sc"
#define CLOBBERED "r9", "r10", "r11", "r12", "cr0", "ctr", "xer"
#elif defined __arm__
enum { EXIT = 1, OPENAT = 322, TIMES = 43, NANOSLEEP = 162, PWRITE = 181 };
#define REGISTERS(X) X("r7", "r0", "r0", "r1", "r2", "r3", "r4", "r5")
#define TRAP "svc 0"
#define CLOBBERED "cc"
#elif defined __s390x__
enum { EXIT = 1, OPENAT = 288, TIMES = 43, NANOSLEEP = 162, PWRITE = 181 };
#define REGISTERS(X) X("r1", "r2", "r2", "r3", "r4", "r5", "r6", "r7")
#define TRAP "svc 0"
#define CLOBBERED "cc"
#elif defined __aarch64__
enum { EXIT = 93, OPENAT = 56, TIMES = 153, NANOSLEEP = 101, PWRITE = 68 };
#define REGISTERS(X) X("x8", "x0", "x0", "x1", "x2", "x3", "x4", "x5")
#define TRAP "svc 0"
#define CLOBBERED "cc"
#elif defined __riscv
enum { EXIT = 93, OPENAT = 56, TIMES = 153, NANOSLEEP = 101, PWRITE = 68 };
#define REGISTERS(X) X("a7", "a0", "a0", "a1", "a2", "a3", "a4", "a5")
#define TRAP "ecall"
#define CLOBBERED "t0"
#elif defined __mips__
enum { EXIT = 4001, OPENAT = 4288, TIMES = 4043, NANOSLEEP = 4166, PWRITE = 4201 };
#define REGISTERS(X) X("$2", "$2", "$4", "$5", "$6", "$7", "$8", "$9")
/* The fifth and sixth arguments go on the stack. */
#define TRAP "addiu $sp, -32; sw $8, 16($sp); sw $9, 20($sp); syscall; addiu $sp, 32"
#define CLOBBERED "$1", "$3", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo"
#else
enum { EXIT = 60, OPENAT = 257, TIMES = 100, NANOSLEEP = 35, PWRITE = 18 };
#define REGISTERS(X) X("rax", "rax", "rdi", "rsi", "rdx", "r10", "r8", "r9")
#define TRAP "syscall"
#define CLOBBERED "rcx", "r11"
#endif

#define PLACE(N, RESULT, A, B, C, D, E, F)                                                            \
	register long n asm(N) = number, a asm(A) = first, b asm(B) = second, c asm(C) = third,       \
			d asm(D) = rest[0], e asm(E) = rest[1], f asm(F) = rest[2], result asm(RESULT)

/* A 32-bit machine passes `offset` in an aligned pair of registers. */
static long call(long number, long first, long second, long third, long long offset)
{
	long rest[3] = { 0 };

	__builtin_memcpy(rest + (sizeof(long) == 4), &offset, sizeof offset);
	REGISTERS(PLACE);
#ifdef __x86_64__
	asm volatile(TRAP : "=r"(result) : "r"(n), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f) : "memory", CLOBBERED);
#elif defined __mips__
	asm volatile(TRAP : "=r"(result), "+r"(d), "+r"(e), "+r"(f) : "r"(n), "r"(a), "r"(b), "r"(c) : "memory", CLOBBERED);
#else
	asm volatile(TRAP : "=r"(result), "+r"(n), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f) : "r"(a) : "memory", CLOBBERED);
#endif
	return result;
}

/* One fault each, whatever the size of a page, and too little for a huge page. */
static volatile char pages[21][1 << 16];

void touch(void)
{
	for (int page = 1; page <= 20; page++)
		pages[page][0] = 1;
}

/* The kernel cannot copy a stack from a page that was never written, and on s390x a leaf leaves
 * the lowest 160 bytes of its frame alone. */
void write_stack(void)
{
	volatile char below[1024];

	for (unsigned at = 0; at < sizeof below; at++)
		below[at] = 0;
}

void values(short *pointer, int small, long long large)
{
	asm volatile("" : : "r"(pointer), "r"(small), "r"(large) : "memory");
}

void inner(void)
{
	for (volatile int turn = 0; turn < 200000; turn++)
		;
}

/* A fifth of a second of CPU time. */
void middle(void)
{
	long times[4];

	do {
		inner();
		call(TIMES, (long)times, 0, 0, 0);
	} while (times[0] + times[1] < 20);
}

void outer(void)
{
	short numbers[2] = { -300, 77 };
	long null = call(OPENAT, 0, (long)"/dev/null", 1, 0), pause[2] = { 0, 20000000 };

	write_stack();
	touch();
	/* Here the kernel itself is the first to write to a page. */
	call(TIMES, (long)pages[0], 0, 0, 0);
	call(NANOSLEEP, (long)pause, 0, 0, 0);
	call(PWRITE, null, (long)"one", 3, 5000000000);
	call(PWRITE, null, (long)"three", 5, 5000000000);
	call(PWRITE, null, (long)"two", 3, 7);
	values(numbers, -5, -5000000000);
	values(numbers, -5, 1);
	values(numbers + 1, -5, -5000000000);
	values(0, 6, 1);
	middle();
}

/* Here a C function would claim to have a caller, and a stack would rightly be marked as cut. */
#if defined __arm__
__attribute__((naked)) void _start(void)
{
	asm("bl outer\nmov r0, #0\nmov r7, %0\nsvc 0" : : "i"(EXIT));
}
#elif defined __x86_64__
__attribute__((naked)) void _start(void)
{
	asm(".cfi_undefined rip; call outer; xor %%edi, %%edi; mov %0, %%eax; syscall" : : "i"(EXIT));
}
#elif defined __aarch64__
__attribute__((naked)) void _start(void)
{
	asm(".cfi_undefined x30\nbl outer\nmov x0, #0\nmov x8, %0\nsvc 0" : : "i"(EXIT));
}
#elif defined __riscv
__attribute__((naked)) void _start(void)
{
	asm(".cfi_undefined ra; call outer; li a0, 0; li a7, %0; ecall" : : "i"(EXIT));
}
#elif defined __mips__
__attribute__((naked)) void _start(void)
{
	asm(".cfi_undefined $31; addiu $sp, -16; jal outer; li $4, 0; li $2, %0; syscall" : : "i"(EXIT));
}
#else
void _start(void)
{
	outer();
	call(EXIT, 0, 0, 0, 0);
}
#endif

# A coroutine's stack is whole where it ends at the code that its function returns to.
# boards: armv7 s390x x86_64 aarch64 riscv64 mipsel
cat >coroutine.c <<'C'
#include <stdlib.h>
#include <ucontext.h>
static ucontext_t back, coroutine;
__attribute__((noipa)) void leaf(void) { for (volatile int i = 0; i < 40000000; i++); }
void entry(void) { leaf(); __asm__ volatile(""); }
int main(void) {
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = calloc(1, 65536), .ss_size = 65536 };
	coroutine.uc_link = &back;
	makecontext(&coroutine, entry, 0);
	return swapcontext(&back, &coroutine);
}
C
cc_glibc coroutine coroutine.c -static -funwind-tables
profile lines '-g -e cpu-clock:u ./coroutine' --format folded
match lines '^coroutine;__(start_?context|makecontext(_ret)?);entry;leaf [0-9]+$'
no_match lines '\[cut\].*;leaf '
"$GNU-strip" -o bare coroutine
put bare
profile lines '-g -e cpu-clock:u ./bare' --format folded
head -n 1 lines >hottest
match hottest '^bare(;bare\+[^;]+){3} [0-9]+$'

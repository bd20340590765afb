/* On ARM, each way in which a function may come to have a Thumb caller. */
#include <stdio.h>

#define ARM __attribute__((noipa, target("arm")))
#define THUMB __attribute__((noipa, target("thumb"), aligned(4)))

static ARM int safe(int n) { return n + 1; }
static ARM int from_thumb(int n) { return n + 2; }
static ARM int pointed_to(int n) { return n + 3; }
static ARM int jumped_to(int n) { return n + 4; }
static ARM int jumper(int n) { return jumped_to(n); }
static ARM int arm_caller(int n) { return 2 * safe(n); }
ARM int exported(int n) { return n + 0x12345678 * n; }

static THUMB int thumb(int (*function)(int))
{
	return function(1) + from_thumb(1) + jumper(1) + arm_caller(1);
}

ARM int main(void)
{
	printf("%d\n", thumb(pointed_to) + exported(0));
	return 0;
}

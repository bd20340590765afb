/* Calls whose arguments are known, in each shape that a probe must fetch or refuse. */
#include <stdio.h>

#define CALLED __attribute__((noinline))

struct inner {
	short depth;
	long long big;
};

struct outer {
	char tag;
	unsigned low : 3, high : 7;
	int negative : 4;
	union {
		unsigned short port;
	};
	struct inner inner, *next;
	const char *name;
	char label[8];
	int grid[2][3];
};

struct point {
	int x, y;
};

/* Volatile, so that no argument becomes a constant and no call is dropped. */
volatile int one = 1;
volatile long long sink;
static volatile short counter = -9;
volatile _Alignas(2) unsigned char pair[2] = { 3, 200 };

CALLED void narrow(signed char c, unsigned char uc, short s, unsigned short us)
{
	sink = c + uc + s + us;
}

CALLED long long wide(int pad, long long big)
{
	return big - pad;
}

CALLED void many(int a, int b, int c, int d, int e, int f, int g, int h, short ninth, long long tenth)
{
	sink = a + b + c + d + e + f + g + h + ninth + tenth;
}

/* Weak, or the caller would fill only the members that are read here. */
__attribute__((weak)) struct inner *members(struct outer *o)
{
	sink = o->tag;
	return o->next;
}

CALLED void by_value(struct point p, int after)
{
	sink = p.x + p.y + after;
}

/* Weak, so that a caller cannot count on the registers that it leaves alone. */
__attribute__((weak)) void touch(int *place)
{
	*place += one;
}

CALLED void addressed(int kept)
{
	touch(&kept);
	sink = kept;
}

__attribute__((weak)) void consume(int n)
{
	sink = n;
}

/* The first statement is the head of a loop, where a probe would fire three times. */
CALLED void countdown(int n)
{
	do
		consume(n);
	while (--n);
}

CALLED void lines(int seed)
{
	int local = seed * one;

	touch(&local);
	touch(&local); /* SECOND TOUCH */
	sink = local;
}

static inline __attribute__((always_inline)) void inlined(int v)
{
	sink = v;
	sink = v + one;
}

CALLED void caller(int v)
{
	inlined(v);
}

CALLED void other_caller(int v)
{
	inlined(v);
}

CALLED void forgetful(int input)
{
	int unused = input * input + one;

	(void)unused;
	sink = one;
	sink = 0; /* FORGOTTEN */
}

int main(void)
{
	struct inner far = { -300, -6000000000 };
	struct outer o = { 'x', 5, 100, -2, { 65000 }, { -2, 1LL << 40 }, &far, "named", "label",
			   { { 1, 2, 3 }, { 4, 5, -6 } } };
	struct point p = { 3 * one, -4 * one };

	narrow(-5 * one, 250 * one, -1234 * one, 65000 * one);
	sink = wide(7 * one, -5000000000 * one);
	many(one, one, one, one, one, one, one, 8 * one, -9 * one, 10000000000 * one);
	sink = members(&o)->depth;
	by_value(p, 11 * one);
	addressed(40 * one);
	countdown(3 * one);
	lines(20 * one);
	caller(-7 * one);
	other_caller(8 * one);
	forgetful(one);
	printf("done %d\n", counter);
	return 0;
}

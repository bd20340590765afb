/* A user's filter. The test gives PROBE and the condition KEEP, which may use what is below. */
#include "../../bpf-prebuilt/bpf.h"

static MAP(counter, ARRAY, u64, 1);
u64 stray;

__attribute__((noinline)) int elsewhere(s64 value) { return value * 3 > 7; }

/* Counts its calls, from 0. */
INLINE u64 turn(void)
{
	u32 key = 0;
	u64 *count = map_lookup(&counter, &key);

	return count ? (*count)++ : 0;
}

/* The verifier walks each turn of a loop, and gives up after a million instructions. */
INLINE u64 endless(u64 value)
{
#pragma clang loop unroll(disable)
	for (u64 i = 0; i < 1000000; i++)
		asm volatile("" : "+r"(value), "+r"(i));
	return value;
}

SECTION(PROBE) int keep(void *context, int error, s64 a, s64 b, s64 c)
{
	return KEEP;
}

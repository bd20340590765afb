/* The filter of `eprof test`: it keeps the hits whose error flag and arguments are those in `wanted`. */
#include "bpf.h"

MAP(wanted, ARRAY, s64[4], 1);

SECTION("matcher") int matches(void *context, s64 error, s64 a, s64 b, s64 c)
{
	u32 key = 0;
	s64 *values = map_lookup(&wanted, &key);

	return values && values[0] == error && values[1] == a && values[2] == b && values[3] == c;
}

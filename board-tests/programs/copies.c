/* Holds the memcpy that it is linked with against a plain loop, for many lengths and all alignments. */
#include <stdio.h>
#include <string.h>

enum { SIZE = 160, UNTOUCHED = 0xff };

int main(void)
{
	static unsigned char from[SIZE], to[SIZE];
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	int right = 0;
	for (int i = 0; i < SIZE; i++)
		from[i] = i;
	for (int count = 0; count < 140; count++) {
		for (int shift = 0; shift < 64; shift++) {
			int at = 8 + shift % 8, source = shift / 8;
			memset(to, UNTOUCHED, SIZE);
			int is_right = copy(to + at, from + source, count) == to + at;
			for (int i = 0; i < SIZE; i++)
				is_right &= to[i] == (i >= at && i < at + count ? source + i - at : UNTOUCHED);
			right += is_right;
		}
	}
	printf("%d\n", right);
	return 0;
}

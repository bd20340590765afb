/* Functions of every shape that an unwinder must know. With -DLIBC it uses a C library; without,
 * it stands alone. `trace.py` sends the signals. */
#define APART __attribute__((noinline))

int library_call(int (*back)(int), int n);
int library_leaf(int n);
void leave(int status) __attribute__((noreturn));
void catch_signals(void (*handler)(int));

volatile int sink;
int (*volatile pointer)(int);

APART int leaf(int n) { return n * 3 + sink; }

APART void fill(volatile char *bytes, int n) { bytes[0] = bytes[n - 1] = 1; }

APART int leaf_with_frame(int n)
{
	volatile int values[12];
	values[n & 7] = n;
	return values[n & 7] + 1;
}

APART int leaf_with_many_registers(int n)
{
	int a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;
	int i = sink, j = sink, k = sink, l = sink, m = sink;
	while (n--) {
		a += b * m, b ^= c + sink, c += d * a, d ^= e + b, e += f * c, f ^= g + d, g += h * e;
		h ^= i + f, i += j * g, j ^= k + h, k += l * i, l ^= m + j, m += a * k;
	}
	return a + b + c + d + e + f + g + h + i + j + k + l + m;
}

APART int caller(int n) { return leaf(n) + leaf(n + 1) + 1; }

APART int recursive(int n)
{
	if (n == 0)
		return leaf(n);
	sink = recursive(n - 1);
	return sink + 1;
}

APART int tail(int n) { return caller(n + 1); }

APART int tail_after_call(int n) { return caller(leaf(n)); }

APART int tail_by_pointer(int n) { return pointer(leaf(n)); }

APART int bare_tail_by_pointer(int n) { return pointer(n + 1); }

APART int shrink_wrapped(int n)
{
	if (__builtin_expect(n < 2, 1))
		return n + sink;
	return leaf(n) * caller(n);
}

APART int variable_array(int n)
{
	volatile char bytes[n];
	fill(bytes, n);
	return bytes[0] + leaf_with_many_registers(1);
}

APART int with_alloca(int n)
{
	volatile char *bytes = __builtin_alloca(n);
	fill(bytes, n);
	return bytes[0] + variable_array(n);
}

APART int aligned_frame(int n)
{
	volatile char bytes[64] __attribute__((aligned(64)));
	fill(bytes, 64);
	return bytes[0] + n;
}

APART int large_frame(int n)
{
	volatile char bytes[5000];
	fill(bytes, sizeof bytes);
	return bytes[0] + n;
}

APART int huge_frame(int n)
{
	volatile char bytes[65536 + 40];
	fill(bytes, sizeof bytes);
	return bytes[0] + n;
}

APART int variadic(int n, ...)
{
	__builtin_va_list list;
	__builtin_va_start(list, n);
	while (n--)
		sink = leaf(__builtin_va_arg(list, int));
	__builtin_va_end(list);
	return sink;
}

/* In code that cannot use an FPU, a sum of doubles takes a library. */
#if !defined LIBC && (defined __SOFTFP__ || defined __mips16)
typedef long real;
#else
typedef double real;
#endif

APART int floating(int n)
{
	static volatile real number = (real)1.5;
	real kept = number;
	n = leaf(n);
	number = kept + number;
	return n;
}

APART int by_table(int n)
{
	switch (n) {
	case 0: return leaf(n) + 1;
	case 1: return caller(n) + 2;
	case 2: sink = 7; break;
	case 3: return tail(n);
	case 4: sink = leaf(9); break;
	case 5: sink ^= 3; break;
	}
	return leaf(sink) + 4;
}

static void handler(int number) { sink = number, sink = leaf(number) + 1; }

APART __attribute__((noreturn)) void finish(int n) { leave(leaf(n) & 0); }

APART void ends_in_call(int n)
{
	if (leaf(n) != -1)
		finish(n);
}

/* It has no way out but a call that does not return. */
APART void endless(void)
{
	for (int n = 0;; n++)
		if (leaf(n) && n > 1)
			ends_in_call(n);
}

#ifdef LIBC
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

APART void use_libc(void)
{
	char *words[6];
	for (int n = 0; n < 6; n++) {
		words[n] = calloc(1, 300);
		snprintf(words[n], 300, "%d %s %f %lld", n * 7 % 5, "word", n / 3.0, time(0) / (n + 1LL));
		memmove(words[n] + 1, words[n], 200 + sink % 2);
	}
	qsort(words, 6, sizeof *words, compare);
	sink = strtod(words[1], 0);
	free(words[0]);
}

void leave(int status) { exit(status); }

void catch_signals(void (*handler)(int))
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_SIGINFO}, 0);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler}, 0);
}
#endif

APART void run(void)
{
	sink = leaf_with_frame(sink);
	sink = leaf_with_many_registers(2);
	sink = recursive(3);
	sink = tail(1) + tail_after_call(2) + tail_by_pointer(3) + bare_tail_by_pointer(4);
	for (volatile int n = 0; n < 7; n++)
		sink = shrink_wrapped(n) + by_table(n);
	sink = with_alloca(24 + (sink & 1)) + aligned_frame(sink) + large_frame(sink) + huge_frame(sink);
	sink = variadic(5, 1, 2, 3, 4, 5) + floating(sink);
	sink = library_call(caller, 2) + library_leaf(3);
#ifdef LIBC
	use_libc();
#endif
	sink = 1;
	endless();
}

int main(void)
{
	pointer = caller;
	catch_signals(handler);
	run();
	return 1;
}

/* The isprime case: nine calls whose arguments and results are known. */
#include <stdio.h>

static __attribute__((noinline)) int isprime(int a)
{
	for (int i = 2; i < a; i++)
		if (a % i == 0)
			return 0;
	return 1;
}

volatile int numbers[] = { 2, 3, 4, 5, 6, 7, 13, 17, 19 };

int main(void)
{
	int primes = 0;

	for (int i = 0; i < 9; i++)
		primes += isprime(numbers[i]);
	printf("%d primes\n", primes);
	return 0;
}

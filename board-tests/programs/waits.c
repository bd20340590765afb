/* Three threads wait: in `open` of the FIFO `gate`, in `read` for ever, and in a long sleep. */
#include <fcntl.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) static void *reader(void *end)
{
	char byte;

	sink = read(*(int *)end, &byte, 1);
	return 0;
}

__attribute__((noinline)) static void *sleeper(void *unused)
{
	sink = nanosleep(&(struct timespec){ 1000, 5 }, 0);
	return unused;
}

__attribute__((noinline)) static void inner(void) { sink = open("gate", O_RDONLY); }

__attribute__((noinline)) static void outer(void)
{
	inner();
	sink++;
}

/* The kernel cannot copy a stack from a page that was never written, and on s390x a leaf leaves the
 * lowest 160 bytes of its frame alone. */
__attribute__((noinline)) static void write_stack(void)
{
	volatile char below[8192];

	for (unsigned at = 0; at < sizeof below; at++)
		below[at] = 0;
}

int main(void)
{
	pthread_t thread;
	int ends[2];

	pipe(ends);
	pthread_create(&thread, 0, reader, ends);
	pthread_create(&thread, 0, sleeper, 0);
	write_stack();
	outer();
	_exit(0);
}

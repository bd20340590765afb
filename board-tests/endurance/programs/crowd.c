/* crowd THREADS: that many threads, each with its own name, take turns to spin in `take_turns`.
 * Prints "ready" once all exist. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static sem_t *turns;
static long count;

static void *take_turns(void *argument)
{
	long self = (long)argument;
	char name[16];
	snprintf(name, sizeof name, "crowd-%ld", self);
	prctl(PR_SET_NAME, name);
	for (;;) {
		sem_wait(&turns[self]);
		for (volatile unsigned i = 0; i < 40000; i++)
			;
		sem_post(&turns[(self + 1) % count]);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc != 2 || !(turns = calloc(count = atol(argv[1]), sizeof *turns)))
		return 2;
	for (long i = 0; i < count; i++)
		if (sem_init(&turns[i], 0, 0) || pthread_create(&thread, 0, take_turns, (void *)i))
			return 1;
	sem_post(&turns[0]);
	puts("ready");
	fflush(stdout);
	return pause();
}

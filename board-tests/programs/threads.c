/* Spins in a thread named `early`, and from SIGUSR1 on also in one named `late`. */
#define _GNU_SOURCE
#include "spin.h"
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

KEEP static void *in_early(void *name) { prctl(PR_SET_NAME, name); SPIN_MS(100000); return 0; }
KEEP static void *in_late(void *name) { prctl(PR_SET_NAME, name); SPIN_MS(100001); return 0; }

int main(void)
{
	pthread_t thread;
	sigset_t wanted;
	int signal;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wanted, 0);
	pthread_create(&thread, 0, in_early, "early");
	sigwait(&wanted, &signal);
	pthread_create(&thread, 0, in_late, "late");
	return pause();
}

/* churn FIRST END [EVERY]: one short-lived process for each number from FIRST up to END. One in EVERY
 * executes this program again. Without EVERY, each takes a name that holds its number. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return argc != 1;
	int every = argc > 3 ? atoi(argv[3]) : 0, status;
	for (long i = atol(argv[1]); i < atol(argv[2]); i++) {
		char name[16];
		snprintf(name, sizeof name, "job-%ld", i);
		/* A profiler sees the same as from fork, which is much slower to emulate. */
		pid_t pid = vfork();
		if (!pid && !every)
			_exit(prctl(PR_SET_NAME, name));
		if (!pid)
			_exit(i % every ? 0 : execl(argv[0], argv[0], (char *)0));
		if (pid < 0 || waitpid(pid, &status, 0) != pid || status)
			return 1;
	}
	return 0;
}

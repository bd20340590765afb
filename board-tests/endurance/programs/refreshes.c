/* refreshes SKIPPED COUNT COMMAND...: runs COMMAND on an 80x24 terminal, and copies what it draws to
 * standard error. Prints the bytes and context switches of COUNT refreshes after the first SKIPPED. */
#define _GNU_SOURCE
#include <glob.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_MS = 200, PATIENCE_MS = 20000 };

struct switches {
	long voluntary, forced, threads;
};

static struct switches switches_of(pid_t pid)
{
	struct switches sum = { 0 };
	char text[256];
	glob_t found;
	snprintf(text, sizeof text, "/proc/%d/task/*/status", pid);
	if (glob(text, 0, 0, &found))
		exit(1);
	for (; sum.threads < (long)found.gl_pathc; sum.threads++) {
		FILE *file = fopen(found.gl_pathv[sum.threads], "r");
		if (!file)
			exit(1);
		for (long n; fgets(text, sizeof text, file);) {
			if (sscanf(text, "voluntary_ctxt_switches: %ld", &n) == 1)
				sum.voluntary += n;
			if (sscanf(text, "nonvoluntary_ctxt_switches: %ld", &n) == 1)
				sum.forced += n;
		}
		fclose(file);
	}
	return sum;
}

/* A refresh is what arrives with no pause in it. */
static long read_refresh(int terminal)
{
	char text[4096];
	long bytes = 0;
	while (poll(&(struct pollfd){ terminal, POLLIN, 0 }, 1, bytes ? PAUSE_MS : PATIENCE_MS) > 0) {
		long n = read(terminal, text, sizeof text);
		if (n <= 0 || write(2, text, n) != n)
			exit(1);
		bytes += n;
	}
	if (!bytes)
		exit(1);
	return bytes;
}

int main(int argc, char **argv)
{
	int terminal;
	pid_t pid = argc < 4 ? -1 : forkpty(&terminal, 0, 0, &(struct winsize){ .ws_row = 24, .ws_col = 80 });
	if (pid < 0)
		return 2;
	if (!pid) {
		execvp(argv[3], argv + 3);
		_exit(127);
	}
	for (int i = atoi(argv[1]); i > 0; i--)
		read_refresh(terminal);
	struct switches before = switches_of(pid);
	long total = 0, most = 0;
	for (int i = atoi(argv[2]); i > 0; i--) {
		long bytes = read_refresh(terminal);
		total += bytes;
		most = bytes > most ? bytes : most;
	}
	struct switches after = switches_of(pid);
	printf("bytes=%ld most_bytes=%ld voluntary=%ld forced=%ld threads=%ld\n", total, most,
	       after.voluntary - before.voluntary, after.forced - before.forced, after.threads);
	kill(pid, SIGTERM);
	return waitpid(pid, 0, 0) != pid;
}

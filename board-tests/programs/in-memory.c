/* in-memory FILE ARG...: runs a copy of FILE from a memfd, which another process then keeps open if KEEP is set. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int from = open(argv[1], O_RDONLY), to = memfd_create("program", 0);
	char bytes[4096];
	for (ssize_t count; (count = read(from, bytes, sizeof bytes)) > 0;)
		if (write(to, bytes, count) != count)
			return 1;
	/* On Debian's 5.10, fexecve fails with ENOENT. */
	sprintf(bytes, "/proc/self/fd/%d", to);
	if (!fork())
		return execv(bytes, argv + 1);
	wait(NULL);
	if (getenv("KEEP") && !fork()) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		sleep(60);
	}
	return 0;
}

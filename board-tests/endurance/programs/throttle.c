/* throttle BYTES_A_SECOND: copies a pipe on standard input to standard output, as a serial line would. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char piece[512];
	long count;
	/* A UART's buffer. A pipe's usual 64 KiB would hide six seconds of backlog. */
	if (argc != 2 || fcntl(0, F_SETPIPE_SZ, 4096) < 0)
		return 2;
	while ((count = read(0, piece, sizeof piece)) > 0) {
		long long ns = count * 1000000000LL / atol(argv[1]);
		nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, 0);
		if (write(1, piece, count) != count)
			return 1;
	}
	return count < 0;
}

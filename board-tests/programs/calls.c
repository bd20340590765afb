/* Makes system calls whose arguments and results are known, each in the C library's own way. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#if __SIZEOF_LONG__ == 4
#define SLEEP (SYS_read / 1000 * 1000 + 407) /* clock_nanosleep_time64 */
#else
#define SLEEP SYS_clock_nanosleep
#endif

#define UNASSIGNED (SYS_read / 1000 * 1000 + 415)

static char *program;

static void on_alarm(int signal) { (void)signal; }

static void *execute(void *unused)
{
	execl(program, program, "again", (char *)0);
	return unused;
}

int main(int argc, char **argv)
{
	const long long far = 0x100000002;
	long long pause64[2] = { 0, 300000000 };
	struct sigaction action = { .sa_handler = on_alarm };
	struct itimerval often = { { 0, 50000 }, { 0, 50000 } }, never = { 0 };
	struct termios modes;
	pthread_t thread;
	char byte;
	int ends[2], file;

	if (argc > 1)
		_exit(7);
	openat(AT_FDCWD, "/no/such\nfile", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	file = openat(AT_FDCWD, "old", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
	dup2(file, 9);
	pread(9, &byte, 1, far);
	ftruncate(9, far);
	lseek(9, far, SEEK_SET);
	tcgetattr(9, &modes);
	mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, 9, 0x3000);
	rename("old", "new");
	unlinkat(AT_FDCWD, "new", 0);
	kill(getpid(), SIGCONT);
	/* Before Linux 5.1 a 32-bit kernel has only the older call, which the C library falls back to. */
	if (syscall(SLEEP, CLOCK_MONOTONIC, 0, pause64, 0))
		clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = 300000000 }, 0);
	syscall(UNASSIGNED, 1, 2, 3, 4, 5, 6);

	pipe(ends);
	sigaction(SIGALRM, &action, 0);
	setitimer(ITIMER_REAL, &often, 0);
	read(ends[0], &byte, 1);
	setitimer(ITIMER_REAL, &never, 0);

	program = argv[0];
	pthread_create(&thread, 0, execute, 0);
	for (;;)
		pause();
}

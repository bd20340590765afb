/* Makes system calls whose arguments point to known bytes, some on pages that it has not touched. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program;

/* A new mapping has no page until something reads it, which BPF cannot cause. */
static const char *untouched(const char *text)
{
	int file = memfd_create("page", 0);

	pwrite(file, text, strlen(text), 0);
	return mmap(0, 4096, PROT_READ, MAP_PRIVATE, file, 0);
}

static void *execute(void *unused)
{
	execl(program, program, "two words", "", (char *)0);
	return unused;
}

int main(int argc, char **argv)
{
	struct sockaddr_in inet = { .sin_family = AF_INET, .sin_port = htons(9), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "no-socket" };
	char text[300] = "", *many[21] = { 0 };
	pthread_t thread;

	if (argc > 1)
		_exit(write(9, "after exec", 10) != 10);
	dup2(open("/dev/null", O_WRONLY), 9);
	write(9, "a\0\377\n", 4);
	write(9, "0123456789012345678901234567890123456789", 40);
	write(memfd_create("sink", 0), untouched("untouched"), 9);
	write(9, (void *)16, 1);
	rename(untouched("no-old"), "no-new");
	connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof local);
	sendto(9, "ping", 4, 0, (void *)&inet, sizeof inet);

	memset(text, 'x', 256);
	memfd_create(text, 0);
	memset(text, 'y', 257);
	memfd_create(text, 0);
	strcpy(text, "z");
	for (int i = 0; i < 20; i++)
		many[i] = text;
	execv("/no/program", many);

	if (fork() == 0)
		_exit(write(9, strcpy(text, "child"), 5));
	wait(0);
	program = argv[0];
	pthread_create(&thread, 0, execute, 0);
	for (;;)
		pause();
}

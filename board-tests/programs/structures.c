/* Makes system calls whose arguments and results lie in memory. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static void on_alarm(int signal) { (void)signal; }

int main(void)
{
	struct sockaddr_in inet = { .sin_family = AF_INET, .sin_port = htons(4321), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 inet6 = { .sin6_family = AF_INET6, .sin6_port = htons(53), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_un local = { AF_UNIX, "socket" };
	struct { short family, pad; int pid, groups; } netlink = { AF_NETLINK, 0, 7777, 1 };
	struct sockaddr_storage found;
	socklen_t length;
	char byte;
	struct iovec data = { &byte, 1 };
	struct msghdr message = { .msg_name = &inet, .msg_namelen = sizeof inet, .msg_iov = &data, .msg_iovlen = 1 };
	struct sigaction action = { .sa_handler = on_alarm };
	struct itimerval soon = { { 9, 8 }, { 0, 200000 } };
	long narrow[4] = { 5, 6 }, now[2];
	struct timespec times[2] = { { 0, UTIME_OMIT }, { 1LL << 32, 7 } };

	dup2(socket(AF_INET, SOCK_DGRAM, 0), 10);
	bind(10, (void *)&inet, sizeof inet);
	sendmsg(10, &message, 0);
	sendmsg(10, &message, 0);
	length = sizeof found;
	recvfrom(10, &byte, 1, 0, (void *)&found, &length);
	message.msg_name = &found, message.msg_namelen = sizeof found;
	recvmsg(10, &message, 0);
	connect(-1, (void *)&inet6, sizeof inet6);
	getpeername(-1, (void *)&found, &length);

	dup2(socket(AF_NETLINK, SOCK_RAW, 0), 11);
	bind(11, (void *)&netlink, sizeof netlink);
	length = sizeof netlink;
	getsockname(11, (void *)&found, &length);

	dup2(socket(AF_UNIX, SOCK_STREAM, 0), 12);
	unlink("socket");
	bind(12, (void *)&local, sizeof local);
#ifdef SYS_socketcall
	syscall(SYS_socketcall, 4, (long[]){ 12, 77 });
	length = 5;
	syscall(SYS_socketcall, 6, (long[]){ 12, (long)&found, (long)&length });
	syscall(SYS_socketcall, 11, (long[]){ 10, (long)"ping", 4, MSG_DONTWAIT, (long)&inet, sizeof inet });
	syscall(SYS_socketcall, 3, 16);
#endif

	utimensat(AT_FDCWD, "socket", times, 0);
	sigaction(SIGALRM, &action, 0);
	setitimer(ITIMER_REAL, &soon, 0);
	syscall(SYS_nanosleep, narrow, narrow + 2);
#if __SIZEOF_LONG__ == 4
	syscall(SYS_gettimeofday_time32, now, 0);
	syscall(SYS_clock_getres_time64, CLOCK_MONOTONIC, times);
#else
	syscall(SYS_gettimeofday, now, 0);
	syscall(SYS_clock_getres, CLOCK_MONOTONIC, times);
#endif
	return 0;
}

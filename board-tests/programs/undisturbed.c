/* undisturbed SECONDS: keeps a CPU busy with signals and system calls, and checks each. Prints a line for
 * each kind of check that failed, and then "done". */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(what, is_right) do { static int was_said; if (!(is_right) && !was_said++) printf("wrong: %s (errno %d)\n", what, errno); } while (0)

static volatile int received, alarms;
static long seconds;
static char buffer[1 << 20];

static long now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Each part gets a sixth of the time. */
#define FOR_A_WHILE for (long end = now_ms() + seconds * 1000 / 6; now_ms() < end;)

static void spin(unsigned turns) { for (volatile unsigned i = 0; i < turns; i++); }

static void on_queued(int signal, siginfo_t *info, void *context)
{
	CHECK("the order of signals", info->si_value.sival_int == received && info->si_code == SI_QUEUE);
	received++;
}

static void on_alarm(int signal) { alarms++; }

static void signals_come_once_and_in_order(void)
{
	int sent = 0, parent = getpid(), ends[2];
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = on_queued, .sa_flags = SA_SIGINFO | SA_RESTART }, 0);
	CHECK("pipe", !pipe(ends));
	if (!fork()) {
		FOR_A_WHILE {
			sent += !sigqueue(parent, SIGRTMIN, (union sigval){ .sival_int = sent });
			if (sent % 8 == 0)
				usleep(500);
		}
		_exit(write(ends[1], &sent, sizeof sent) < 0);
	}
	while (!waitpid(-1, 0, WNOHANG))
		spin(20000);
	CHECK("the count of signals", read(ends[0], &sent, sizeof sent) == sizeof sent && sent == received && sent > 0);
}

/* These fail with EINTR if their thread is stopped. The timeouts are so short that it is mostly running. */
static void waits_time_out(void)
{
	int pair[2];
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 }, sizeof(struct timeval));
	FOR_A_WHILE
		CHECK("EINTR from sigtimedwait", sigtimedwait(&set, 0, &(struct timespec){ 0, 1 }) < 0 && errno == EAGAIN);
	int poller = epoll_create1(0);
	FOR_A_WHILE {
		spin(200000);
		CHECK("EINTR from epoll_wait", epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1) == 0);
		CHECK("EINTR from recv", recv(pair[0], buffer, 1, 0) < 0 && errno == EAGAIN);
		CHECK("nanosleep", !usleep(1));
	}
}

/* A true EINTR must not be taken for one that a stop has caused. */
static void signals_end_waits(void)
{
	int poller = epoll_create1(0);
	sigset_t blocked, none;
	sigemptyset(&none);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGALRM);
	sigprocmask(SIG_BLOCK, &blocked, 0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, 0);
	FOR_A_WHILE {
		int before = alarms;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 20 } }, 0);
		CHECK("a signal's EINTR", epoll_pwait(poller, &(struct epoll_event){ 0 }, 1, 3000, &none) < 0 && errno == EINTR);
		CHECK("EINTR from epoll_pwait before its signal", alarms != before);
		/* A wait that ended early must still get its alarm, and only once. */
		for (long limit = now_ms() + 3000; alarms == before && now_ms() < limit;)
			epoll_pwait(poller, &(struct epoll_event){ 0 }, 1, 100, &none);
		CHECK("the count of alarms", alarms == before + 1);
	}
}

static void reads_are_whole(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	FOR_A_WHILE
		CHECK("a short read", read(zero, buffer, sizeof buffer) == sizeof buffer);
}

static void *work(void *program)
{
	spin(500000);
	if (program) {
		spin(20000000);
		execl(program, program, "0", (char *)0);
	}
	return buffer;
}

static void tasks_come_and_go(char *program)
{
	FOR_A_WHILE {
		pthread_t thread;
		void *result = 0;
		int status = 0;
		CHECK("a thread", !pthread_create(&thread, 0, work, 0) && !pthread_join(thread, &result) && result == buffer);
		pid_t child = fork();
		if (!child) {
			pthread_create(&thread, 0, work, program);
			for (;;)
				spin(1000);
		}
		usleep(120000);
		kill(child, SIGSTOP);
		CHECK("a stop", waitpid(child, &status, WUNTRACED) == child);
		if (WIFSTOPPED(status)) {
			usleep(30000);
			CHECK("staying stopped", waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == 0);
			kill(child, SIGCONT);
			CHECK("waitpid", waitpid(child, &status, 0) == child);
		}
		CHECK("a child's status", WIFEXITED(status) && WEXITSTATUS(status) == 7);
	}
}

int main(int argc, char **argv)
{
	if (!(seconds = atol(argv[1])))
		return 7;
	setvbuf(stdout, 0, _IONBF, 0);
	signals_come_once_and_in_order();
	waits_time_out();
	signals_end_waits();
	reads_are_whole();
	tasks_come_and_go(argv[0]);
	puts("done");
	return 0;
}

/* Waits whose true lengths are known.
 *   blocked shares ROUNDS   a thread spends 50%, 30% and 20% in a mutex, a pipe and a sleep
 *   blocked deadlock        two threads each hold the mutex that the other wants
 *   blocked flood ROUNDS    two threads pass a byte to and fro, and one sleeps for 300 ms three times
 *   blocked paced ROUNDS    the same without sleeps, and with about a millisecond of work before each pass
 *   blocked late            a 1 ms real-time loop is held up for 20 ms, once
 * Each prints what it has measured itself, in microseconds.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2], rounds, work;
static volatile int turns;
/* It keeps each call from being its function's last instruction. */
static volatile int returns;

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

static void sleep_until(long long end)
{
	struct timespec time = { end / 1000000, end % 1000000 * 1000 };
	returns += clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

KEEP static void take_lock(pthread_mutex_t *mutex) { returns += pthread_mutex_lock(mutex); }
KEEP static void read_pipe(int *ends) { char byte; returns += read(ends[0], &byte, 1); }
KEEP static void write_pipe(int *ends) { returns += write(ends[1], "", 1); }
KEEP static void nap(void) { returns += usleep(20000); }
KEEP static void rare_sleep(void) { returns += usleep(300000); }

KEEP static void *worker(void *unused)
{
	long long began = now(), spent[3] = { 0 }, time = began;
	prctl(PR_SET_NAME, "worker");
	for (int round = 0; round < rounds; round++) {
		write_pipe(there);
		take_lock(&first);
		turns++;
		pthread_mutex_unlock(&first);
		spent[0] += now() - time, time = now();
		read_pipe(back);
		spent[1] += now() - time, time = now();
		nap();
		spent[2] += now() - time, time = now();
	}
	printf("life %lld\ntake_lock %lld\nread_pipe %lld\nnap %lld\n", time - began, spent[0], spent[1], spent[2]);
	return unused;
}

static void shares(void)
{
	pthread_t thread;
	take_lock(&first);
	pthread_create(&thread, NULL, worker, NULL);
	for (int round = 0; round < rounds; round++) {
		read_pipe(there);
		long long began = now();
		sleep_until(began + 50000);
		pthread_mutex_unlock(&first);
		sleep_until(began + 80000);
		/* On a busy board, the worker may not have had the lock yet. */
		while (turns <= round)
			usleep(1000);
		take_lock(&first);
		write_pipe(back);
	}
	pthread_join(thread, NULL);
}

KEEP static void *second_then_first(void *unused)
{
	prctl(PR_SET_NAME, "other");
	take_lock(&second);
	write_pipe(there);
	take_lock(&first);
	returns++;
	return unused;
}

KEEP static void first_then_second(void)
{
	pthread_t thread;
	take_lock(&first);
	pthread_create(&thread, NULL, second_then_first, NULL);
	read_pipe(there);
	take_lock(&second);
	returns++;
}

KEEP static void pass(int *to)
{
	for (volatile int turn = 0; turn < work; turn++) {}
	write_pipe(to);
}

KEEP static void *echo(void *unused)
{
	prctl(PR_SET_NAME, "echo");
	for (int round = 0; round < rounds; round++) {
		read_pipe(there);
		pass(back);
	}
	return unused;
}

KEEP static void flood(void)
{
	long long began = now(), slept = 0;
	pthread_t thread;
	pthread_create(&thread, NULL, echo, NULL);
	for (int round = 1; round <= rounds; round++) {
		pass(there);
		read_pipe(back);
		if (!work && round % (rounds / 3) == 0 && !getenv("NO_SLEEP")) {
			slept -= now();
			rare_sleep();
			slept += now();
		}
	}
	pthread_join(thread, NULL);
	printf("life %lld\nrare_sleep %lld\n", now() - began, slept);
}

static void run_at(int priority, const char *name)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
	prctl(PR_SET_NAME, name);
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ .sched_priority = priority }))
		exit(1);
}

KEEP static void hold_the_cpu(void)
{
	for (long long end = now() + 20000; now() < end;)
		for (volatile int turn = 0; turn < 5000; turn++) {}
}

static void *hog(void *unused)
{
	run_at(80, "hog");
	usleep(250000);
	hold_the_cpu();
	return unused;
}

static void late(void)
{
	long long worst = 0;
	pthread_t thread;
	pthread_create(&thread, NULL, hog, NULL);
	run_at(50, "loop");
	for (long long due = now() + 1000, end = due + 500000; due < end; due += 1000) {
		sleep_until(due);
		if (now() - due > worst)
			worst = now() - due;
	}
	printf("worst %lld\n", worst);
}

int main(int count, char **words)
{
	if (count < 2 || pipe(there) || pipe(back))
		return 2;
	rounds = count > 2 ? atoi(words[2]) : 0;
	work = strcmp(words[1], "paced") ? 0 : 34000;
	if (!strcmp(words[1], "shares"))
		shares();
	else if (!strcmp(words[1], "deadlock"))
		first_then_second();
	else if (!strcmp(words[1], "late"))
		late();
	else
		flood();
	return 0;
}

/* stacks MS: runs through a call tree in which each function has one true stack; stacks.awk lists
 * them. The functions are tiny, so that many samples land in prologues and epilogues. */
#include "spin.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#define TURNS(n) for (volatile unsigned i = 0; i < (n); i++)

void in_library(void (*back)(void));
volatile unsigned sink, handled;
volatile int depth = 5;

KEEP void leaf(void) { while (sink++ & 7); }
KEEP void middle(void) { leaf(); sink += 2; }
KEEP void caller(void) { TURNS(3); middle(); TURNS(3); }
KEEP void calls(void) { TURNS(2000) caller(); }

KEEP void bottom(void) { TURNS(10) sink += 3; }
KEEP void recurse(int left) { if (left > 1) recurse(left - 1); else bottom(); sink += 4; }
KEEP void recursion(void) { TURNS(700) recurse(depth); }

KEEP void called_back(void) { while (sink++ & 15); }
KEEP void library(void) { TURNS(2000) in_library(called_back); }

KEEP void in_handler(void) { TURNS(300000) sink += 6; }
KEEP void handler(int signal) { in_handler(); handled = signal; }
KEEP void interrupted(void) { while (!handled) sink += 7; handled = 0; }

KEEP __attribute__((noreturn)) void never_returns(void) { TURNS(10000000) sink += 8; _Exit(0); }
KEEP void ends_in_a_call(void) { sink += 9; never_returns(); }

int main(int argc, char **argv)
{
	signal(SIGALRM, handler);
	for (long end = cpu_ms() + atoi(argv[argc - 1]); cpu_ms() < end;) {
		TURNS(12) {
			calls();
			recursion();
			library();
		}
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 8000 }, 0);
		interrupted();
	}
	ends_in_a_call();
}

/* run-filter NAME STEPS MS: loads a socket filter of so many multiplications, and has the kernel run it. */
#include "spin.h"
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct bpf_insn code[4096] = { { .code = BPF_LDX | BPF_W | BPF_MEM, .src_reg = 1 } };
static char packet[64];

int main(int argc, char **argv)
{
	int steps = atoi(argv[2]);
	for (int step = 1; step <= steps; step++)
		code[step] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL, .imm = 2 * step + 1 };
	code[steps + 1].code = BPF_JMP | BPF_EXIT;
	static union bpf_attr load, run;
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (unsigned long)code;
	load.insn_cnt = steps + 2;
	load.license = (unsigned long)"MIT";
	strncpy(load.prog_name, argv[1], sizeof load.prog_name - 1);
	/* Before Linux 5.11, a program counts as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
	if (program < 0)
		return perror("loading"), 1;
	for (long end = cpu_ms() + atoi(argv[3]); cpu_ms() < end;) {
		memset(&run, 0, sizeof run);
		run.test.prog_fd = program;
		run.test.data_in = (unsigned long)packet;
		run.test.data_size_in = sizeof packet;
		run.test.repeat = 200;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run))
			return perror("bpf"), 1;
	}
	return 0;
}

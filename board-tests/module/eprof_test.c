// SPDX-License-Identifier: MIT OR Apache-2.0
/* Writing N to /sys/module/eprof_test/parameters/burn spends N milliseconds in eprof_test_burn.
 * Writing N to leak makes eprof_test_leak keep N KiB until the module goes, and eprof_test_churn free 20 times that. */
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/slab.h>
#if __has_include(<linux/sched/signal.h>)
#include <linux/sched/signal.h>
#else
#include <linux/sched.h>
#endif

struct eprof_test_job {
	u16 magic;
	s32 delta;
	const char *label;
};

/* noipa keeps the name, and the arguments where the calling convention puts them. */
static __attribute__((noipa)) u32 eprof_test_burn(const struct eprof_test_job *job, s8 step, s64 offset,
						  unsigned int ms)
{
	unsigned long end = jiffies + msecs_to_jiffies(ms);
	volatile u32 sum = job->magic + offset;

	while (time_before(jiffies, end) && !fatal_signal_pending(current))
		for (int i = 0; i < 10000; i++)
			sum += step;
	return ms + 1;
}

static int set_burn(const char *text, const struct kernel_param *param)
{
	static const struct eprof_test_job job = { .magic = 0xbeef, .delta = -7, .label = "burn" };
	unsigned int ms;
	int error = kstrtouint(text, 10, &ms);

	if (!error)
		eprof_test_burn(&job, -3, -5000000000LL, ms);
	return error;
}

static const struct kernel_param_ops burn_ops = { .set = set_burn };
module_param_cb(burn, &burn_ops, NULL, 0200);

static void **leaked;

static __attribute__((noipa)) void eprof_test_leak(void)
{
	void **block = kmalloc(1024, GFP_KERNEL);

	if (block) {
		*block = leaked;
		leaked = block;
	}
}

static __attribute__((noipa)) void eprof_test_churn(void)
{
	void *volatile block = kmalloc(4096, GFP_KERNEL);

	kfree(block);
}

static int set_leak(const char *text, const struct kernel_param *param)
{
	unsigned int kib = 0;
	int error = kstrtouint(text, 10, &kib);

	while (kib--) {
		eprof_test_leak();
		for (int i = 0; i < 5; i++)
			eprof_test_churn();
	}
	return error;
}

static const struct kernel_param_ops leak_ops = { .set = set_leak };
module_param_cb(leak, &leak_ops, NULL, 0200);

static void __exit give_back(void)
{
	while (leaked) {
		void **next = *leaked;

		kfree(leaked);
		leaked = next;
	}
}
module_exit(give_back);

static int __init begin(void)
{
	return 0;
}
module_init(begin);

MODULE_DESCRIPTION("CPU load and a leak inside a module, for eprof's tests");
MODULE_LICENSE("Dual MIT/GPL");

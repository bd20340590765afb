# The board runs the code that a file holds now, though its pages held other code at the same addresses.
# QEMU 7.2 fails this on s390x.
cat >steps.c <<'END'
#define TEN(x) x x x x x x x x x x
int main(void)
{
	volatile int taken = 1, sum = 0;
	TEN(TEN(TEN(if (taken) sum += STEP;)))
	return sum != 1000 * STEP;
}
END
cc_gcc ones steps.c -DSTEP=1
cc_gcc twos steps.c -DSTEP=2
# Freed pages come back in reverse order, so a file gets those of the last but one.
wrong=$(board -n 'for round in $(seq 50); do for each in ones ones twos twos; do cp $each again; ./again || echo $round; done; done | wc -l')
equal 'the runs with a wrong sum' "$wrong" 0

/* Does little but pass through one PLT stub. */
#include "spin.h"

void nothing(void);

int main(void)
{
	for (long end = cpu_ms() + 500; cpu_ms() < end;)
		for (int i = 0; i < 20000; i++)
			nothing();
	return 0;
}

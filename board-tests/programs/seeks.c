/* Seeks in /dev/null with values that a wrong width, sign or half would confuse. */
#include <fcntl.h>
#include <unistd.h>

__attribute__((noinline)) int pass(const short *pointer, signed char small, long long large)
{
	return small + large + (pointer != 0);
}

int main(void)
{
	static const long long offsets[] = { -3, 0xfffffffd, 5000000000, 5000000000 & 0xffffffff, 0 };
	int files[] = { open("/dev/null", O_RDONLY), open("/dev/null", O_WRONLY) };
	int (*volatile call)(const short *, signed char, long long) = pass;
	short value = -300;

	for (int file = 0; file < 2; file++)
		for (int offset = 0; offset < 5; offset++)
			for (int whence = SEEK_SET; whence <= SEEK_END; whence++)
				lseek(files[file], offsets[offset], whence);
	call(&value, -5, -5000000000);
	call(&value, 5, -5000000000);
	call(0, -6, 1);
	return 0;
}

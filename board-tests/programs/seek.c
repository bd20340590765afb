/* Seeks in /dev/null: backwards, and beyond 4 GiB. */
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
	int reading = open("/dev/null", O_RDONLY), writing = open("/dev/null", O_WRONLY);

	lseek(reading, -3, SEEK_END);
	lseek(writing, 5000000000, SEEK_CUR);
	return 0;
}

/* serial-line SOCKET LINK BAUD: runs on the PC, and makes QEMU's console a terminal called LINK that is as slow
 * as a wire. The first number in the file LINK.damage, looked at all the time, loses or changes one byte in so
 * many, both ways, and the second puts a kernel's message after one in so many. The eighth bit is always parity.
 * What is typed goes to LINK.typed too. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static int happens(int one_in) { return one_in && rand() % one_in == 0; }

int main(int count, char **words)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int ends[2] = {socket(AF_UNIX, SOCK_STREAM, 0), posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)};
	char damage_path[4096], typed_path[4096];
	struct termios raw;
	if (count != 4)
		return 2;
	strncpy(address.sun_path, words[1], sizeof address.sun_path - 1);
	snprintf(damage_path, sizeof damage_path, "%s.damage", words[2]);
	snprintf(typed_path, sizeof typed_path, "%s.typed", words[2]);
	int typed = open(typed_path, O_WRONLY | O_CREAT | O_APPEND, 0600), messages = 0;
	if (connect(ends[0], (struct sockaddr *)&address, sizeof address) || unlockpt(ends[1]) || tcgetattr(ends[1], &raw))
		return 1;
	cfmakeraw(&raw);
	if (tcsetattr(ends[1], TCSANOW, &raw) || symlink(ptsname(ends[1]), words[2]))
		return 1;
	/* Each way carries a byte in ten bits, and saves up no more than 20 ms. */
	double rate = atof(words[3]) / 10, free_from[2] = {0, 0};
	for (;; usleep(2000)) {
		int damage = 0, chatter = 0;
		FILE *file = fopen(damage_path, "r");
		if (file && (fscanf(file, "%d %d", &damage, &chatter), fclose(file)))
			return 1;
		for (int from = 0; from < 2; from++) {
			static unsigned char in[4096], out[64 * sizeof in];
			struct pollfd watch = {ends[from], POLLIN, 0};
			if (free_from[from] < now() - 0.02)
				free_from[from] = now() - 0.02;
			long room = (now() - free_from[from]) * rate, length = 0;
			if (room < 1 || poll(&watch, 1, 0) < 1 || !(watch.revents & POLLIN))
				continue;
			long got = read(ends[from], in, room < (long)sizeof in ? room : (long)sizeof in);
			if (got <= 0 && from == 0)
				return 0;
			for (long at = 0; at < got; at++) {
				unsigned char byte = (happens(2 * damage) ? rand() : in[at]) & 0x7f;
				if (!happens(2 * damage))
					out[length++] = byte | (from == 0 && __builtin_parity(byte)) << 7;
				if (from == 0 && happens(chatter))
					length += sprintf((char *)out + length, "[   12.345678] line: message %d\r\n", ++messages);
			}
			free_from[from] += length / rate;
			if (write(ends[!from], out, length) > 0 && from == 1 && write(typed, out, length) < 0)
				return 1;
		}
	}
}

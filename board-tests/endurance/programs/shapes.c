/* shapes SHAPE N: writes a valid recording that is large in one way, and whose size is in step with N.
 * Without arguments it lists the shapes. It runs on the PC. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMM = 3, EXIT = 4, FORK = 7, SAMPLE = 9, MMAP2 = 10, ATTR = 64, NOTE = 65, FINISHED_ROUND = 68 };
enum { FACTS_NOTE = 1, FILE_NOTE, SYMBOL_NOTE, END_NOTE = 5 };
enum { APP = 5, APP_FILE = 9, APP_BASE = 0x10000, LIBRARY_BASE = 0x10000000, PAGE = 4096 };
enum { FUNCTIONS = 2000, FUNCTION_BYTES = 16, MOST_FRAMES = 8000, MOST_EVENTS = 16000, PERIOD = 1000000 };
/* IP, TID, TIME, CALLCHAIN and ID. */
enum { SAMPLE_TYPE = 0x67, ATTR_BYTES = 128, USER_MODE = 2 };
#define CONTEXT_USER ((uint64_t)-512)

static unsigned char body[1 << 16];
static size_t used;
static uint64_t now, event = 1;
static uint32_t stack[MOST_FRAMES];

/* The same numbers with every C library. */
static uint32_t below(uint32_t bound)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (state >> 33) % bound;
}

static void put(uint64_t value, int bytes)
{
	for (; bytes--; value >>= 8)
		body[used++] = value;
}

static void put_text(const char *text)
{
	used += sprintf((char *)body + used, "%s", text) + 1;
}

static void begin(int kind)
{
	put(kind, 4), put(kind < ATTR ? USER_MODE : 0, 2), put(0, 2);
}

static void end(void)
{
	put(0, -used % 8);
	body[6] = used, body[7] = used >> 8;
	fwrite(body, 1, used, stdout);
	used = 0;
}

static void begin_note(int kind)
{
	begin(NOTE), put('E' | 'P' << 8 | 'R' << 16 | 'F' << 24, 4), put(1, 2), put(kind, 2);
}

static const char *numbered(const char *prefix, uint32_t number)
{
	static char text[64];
	snprintf(text, sizeof text, "%s%u", prefix, number);
	return text;
}

static void add_event(uint64_t id)
{
	begin(ATTR), put(1, 4), put(ATTR_BYTES, 4), put(0, 8), put(PERIOD, 8), put(SAMPLE_TYPE, 8);
	put(0, ATTR_BYTES - 32), put(id, 8), end();
}

static void comm(uint32_t pid, uint32_t tid, const char *name)
{
	begin(COMM), put(pid, 4), put(tid, 4), put_text(name), end();
}

static void task(int kind, uint32_t pid, uint32_t tid, uint32_t parent)
{
	begin(kind), put(pid, 4), put(parent, 4), put(tid, 4), put(parent, 4), put(now, 8), end();
}

static void map(uint32_t pid, uint64_t start, uint64_t length, const char *path, uint32_t file)
{
	begin(MMAP2), put(pid, 4), put(pid, 4), put(start, 8), put(length, 8), put(0, 8);
	put(1, 4), put(1, 4), put(file, 8), put(file, 8), put(5, 4), put(2, 4), put_text(path), end();
}

static uint64_t map_library(uint32_t pid, uint64_t place, uint32_t library)
{
	uint64_t start = LIBRARY_BASE + 2 * PAGE * place;
	map(pid, start, PAGE, numbered("/lib/library-", library), APP_FILE + 1 + library);
	return start;
}

static void symbol(uint64_t function, const char *name)
{
	begin_note(SYMBOL_NOTE), put(function * FUNCTION_BYTES, 8), put(FUNCTION_BYTES, 4), put(APP_FILE, 4);
	put_text(name), end();
}

/* Of the first `depth` functions of `stack`, leaf first. */
static void sample(uint32_t pid, uint32_t tid, uint64_t base, uint32_t depth)
{
	now += PERIOD;
	begin(SAMPLE), put(base + stack[0] * FUNCTION_BYTES + 4, 8), put(pid, 4), put(tid, 4), put(now, 8);
	put(event, 8), put(depth + 1, 8), put(CONTEXT_USER, 8);
	for (uint32_t i = 0; i < depth; i++)
		put(base + stack[i] * FUNCTION_BYTES + 4, 8);
	end();
	if (now / PERIOD % 500 == 0)
		begin(FINISHED_ROUND), end();
}

static void sample_app(uint32_t depth) { sample(APP, APP, APP_BASE, depth); }

static void sample_at_random(uint32_t functions, uint32_t depth)
{
	for (uint32_t i = 0; i < depth; i++)
		stack[i] = below(functions);
	sample_app(depth);
}

/* Each shape writes step `i` of `n`. */

static void samples(uint32_t i, uint32_t n) { sample_at_random(3, 4); }
static void stacks(uint32_t i, uint32_t n) { sample_at_random(FUNCTIONS, 20); }
static void mutual(uint32_t i, uint32_t n) { sample_at_random(20, 500); }

static void deep(uint32_t i, uint32_t n)
{
	if (i < 100)
		sample_at_random(FUNCTIONS, n < MOST_FRAMES ? n : MOST_FRAMES);
}

static void recursion(uint32_t i, uint32_t n)
{
	stack[0] = 1 + below(50);
	sample_app(2 + below(500));
}

static void chain(uint32_t i, uint32_t n)
{
	uint32_t depth = 1 + below(500);
	for (uint32_t place = 0; place < depth; place++)
		stack[place] = depth - 1 - place;
	sample_app(depth);
}

static void maps_up(uint32_t i, uint32_t n) { sample(APP, APP, map_library(APP, i, 0), 1); }
static void maps_down(uint32_t i, uint32_t n) { maps_up(n - i, n); }
static void maps_random(uint32_t i, uint32_t n) { maps_up(below(4 * n), n); }
static void files(uint32_t i, uint32_t n) { sample(APP, APP, map_library(APP, i, i), 1); }

static void symbols_down(uint32_t i, uint32_t n)
{
	stack[0] = FUNCTIONS + n - i;
	symbol(stack[0], numbered("f", i));
	sample_app(1);
}

/* Functions without a name, as a stripped program's unwind tables give them. */
static void bounds_down(uint32_t i, uint32_t n)
{
	stack[0] = FUNCTIONS + n - i;
	symbol(stack[0], "");
	sample_app(1);
}

/* N mappings, and then N/10 live children that change theirs. */
static void fork_children(uint32_t i, uint32_t n, int is_chain, uint64_t length)
{
	map_library(APP, i, 0);
	for (uint32_t pid = APP + 1; i == n - 1 && pid <= APP + n / 10; pid++) {
		task(FORK, pid, pid, is_chain ? pid - 1 : APP);
		map(pid, LIBRARY_BASE + PAGE * (uint64_t)below(n), length, "/lib/library-0", APP_FILE + 1);
		sample(pid, pid, APP_BASE, 1);
	}
}

static void fork_maps(uint32_t i, uint32_t n) { fork_children(i, n, 0, PAGE); }
static void fork_chain(uint32_t i, uint32_t n) { fork_children(i, n, 1, PAGE); }
static void fork_cover(uint32_t i, uint32_t n) { fork_children(i, n, 0, (uint64_t)n * PAGE); }

static void processes(uint32_t i, uint32_t n)
{
	uint32_t pid = APP + 1 + i;
	task(FORK, pid, pid, APP), comm(pid, pid, numbered("child-", i));
	sample(pid, pid, APP_BASE, 2), task(EXIT, pid, pid, APP);
}

static void threads(uint32_t i, uint32_t n)
{
	uint32_t tid = APP + 1 + i;
	task(FORK, APP, tid, APP), comm(APP, tid, numbered("thread-", i));
	sample(APP, tid, APP_BASE, 2);
}

static void events(uint32_t i, uint32_t n)
{
	for (uint32_t id = 2; i == 0 && id <= n && id <= MOST_EVENTS; id++)
		add_event(id);
	event = 1 + i % MOST_EVENTS;
	for (int count = 0; count < 10; count++)
		sample_at_random(FUNCTIONS, 2);
}

static void long_names(uint32_t i, uint32_t n)
{
	static char name[30000];
	if (i == 0)
		symbol(0, memset(name, 'A', sizeof name - 1));
	threads(i, n);
}

static const struct {
	const char *name;
	void (*step)(uint32_t i, uint32_t n);
	/* An N at which time can be measured, and ten times which is still within eprof's limits. */
	uint32_t size;
} SHAPES[] = {
	{ "samples", samples, 100000 },		{ "stacks", stacks, 10000 },
	{ "mutual", mutual, 200 },		{ "deep", deep, 500 },
	{ "recursion", recursion, 1000 },	{ "chain", chain, 1000 },
	{ "maps-up", maps_up, 20000 },		{ "maps-down", maps_down, 20000 },
	{ "maps-random", maps_random, 20000 },	{ "files", files, 20000 },
	{ "symbols-down", symbols_down, 20000 },	{ "bounds-down", bounds_down, 20000 },
	{ "fork-maps", fork_maps, 20000 },	{ "fork-chain", fork_chain, 20000 },
	{ "fork-cover", fork_cover, 20000 },	{ "processes", processes, 20000 },
	{ "threads", threads, 20000 },		{ "events", events, 1600 },
	{ "long-names", long_names, 500 },
};

static void write_recording(void (*step)(uint32_t, uint32_t), uint32_t n)
{
	fwrite("PERFILE2\20\0\0\0\0\0\0\0", 1, 16, stdout);
	begin_note(FACTS_NOTE), put_text("tool=eprof 0.1.0\narch=armv7l\nunwound=1\nhostname=board\n"), end();
	add_event(event);
	comm(APP, APP, "app");
	map(APP, APP_BASE, LIBRARY_BASE / 2, "/bin/app", APP_FILE);
	begin_note(FILE_NOTE), put(APP_FILE, 4), put(0, 12), end();
	for (uint32_t function = 0; function < FUNCTIONS; function++)
		symbol(function, numbered("function_number_", function));
	for (uint32_t i = 0; i < n; i++)
		step(i, n);
	begin_note(END_NOTE), put(now / PERIOD, 8), put(0, 8), end();
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof SHAPES / sizeof *SHAPES; i++) {
		if (argc == 1)
			printf("%s %u\n", SHAPES[i].name, SHAPES[i].size);
		if (argc == 3 && !strcmp(argv[1], SHAPES[i].name)) {
			write_recording(SHAPES[i].step, atol(argv[2]));
			return fflush(stdout) != 0;
		}
	}
	return argc == 1 ? 0 : 2;
}

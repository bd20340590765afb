/* The little of the kernel's BPF interface that our programs use, so that they need no headers. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

enum { HASH = 1, ARRAY = 2, PERF_EVENT_ARRAY = 4, PERCPU_ARRAY = 6 };

struct map {
	u32 type, key_size, value_size, max_entries;
};

#define MAP(name, type, value, entries) struct map name SECTION("maps") = { type, sizeof(u32), sizeof(value), entries }

static void *(*const map_lookup)(struct map *map, const u32 *key) = (void *)1;
static long (*const map_update)(struct map *map, const u32 *key, const void *value, u64 flags) = (void *)2;
static long (*const map_delete)(struct map *map, const u32 *key) = (void *)3;
static u64 (*const current_pid_tgid)(void) = (void *)14;
static long (*const perf_event_output)(void *context, struct map *map, u64 cpu, void *data, u64 size) = (void *)25;
static long (*const read_user)(void *to, u64 size, u64 from) = (void *)112;
static long (*const read_user_string)(void *to, u64 size, u64 from) = (void *)114;

/* The kernel keeps its tracing helpers from programs whose licence does not go with its own. */
char license_name[] SECTION("license") = "Dual MIT/GPL";

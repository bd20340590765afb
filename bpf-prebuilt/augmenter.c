/*
 * Sends `eprof trace` what the arguments of system calls point to. src/bpf/augmenter.rs is the other side.
 *
 * Every program returns 1, since 0 would hide the tracepoint from all its other users. Every loop is
 * unrolled and every piece lies at a fixed place, so the verifier's work grows only with the code.
 */
#include "bpf.h"

/* The kernel's `long`. BPF's own always has 64 bits. */
#if WORD_BITS == 32
typedef u32 word;
#else
typedef u64 word;
#endif

enum { CALLS = 512, SOCKET_CALLS = 32, SLOTS = 3, MOST_STRINGS = 16, MOST_BYTES = 256, CURRENT_CPU = 0xffffffff };
enum { EVERYONE = 0, INHERITS = 2 };
/* Beyond the six arguments: a block of them, an address's length (one more at the exit), a message's
 * address, and a length that no slot reaches. */
enum { BLOCK = 7, ADDRESS_LENGTH = 8, MESSAGE_ADDRESS = 10, LONGEST = 15 };
enum { WHOLE, CUT, BROKEN_OFF, END_OF_LIST };

/* What to read for one call. Arguments count from 1, and 0 is none. */
struct rule {
	struct slot {
		u8 argument;
		/* The argument that holds the length; none for a string. */
		u8 length;
		u8 most_bytes;
	} slots[SLOTS];
	/* A list of strings, as `execve` takes. */
	u8 list;
	/* A bit for each slot that the call writes. */
	u8 results;
	/* The argument that points to the length of an address, or to a `struct msghdr`. */
	u8 address_length, is_message;
	/* The argument that points to the true arguments. Without a count, the first picks another rule. */
	u8 block, block_words;
	u8 is_set;
};

struct call {
	u16 number, rule;
	/* A bit for each slot that is still to be read. */
	u32 missing;
	/* From 1, and long enough for any four-bit index. */
	word arguments[16];
};

/* The start of a `struct call`, which is all that its exit needs. */
struct saved_call {
	u16 number, rule;
	u32 missing;
	word arguments[7];
};

struct header {
	u16 number, size;
	u8 argument, state;
	/* From 1 in a list. */
	u8 position;
	u8 at_exit;
};

struct scratch {
	struct call call;
	struct header header;
	u8 bytes[MOST_BYTES + 8] __attribute__((aligned(8)));
};

MAP(rules, ARRAY, struct rule, CALLS + SOCKET_CALLS);
/* The watched threads. If EVERYONE is there, all are watched but the process that it names. */
MAP(threads, HASH, u32, 2048);
/* By thread, the calls that write a result, or that pointed to a page which was not yet in memory. */
MAP(unread, HASH, struct saved_call, 1024);
MAP(scratch, PERCPU_ARRAY, struct scratch, 1);
MAP(output, PERF_EVENT_ARRAY, u32, 0);

/* Hides a value's origin from the compiler, which would move or drop the bound that the verifier needs. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

INLINE void send(void *context, struct scratch *s, u64 state, u64 size)
{
	s->header.state = state;
	s->header.size = size;
	OPAQUE(size);
	if (size <= MOST_BYTES)
		perf_event_output(context, &output, CURRENT_CPU, &s->header, sizeof s->header + size);
}

/* Sends the string, or nothing if it cannot be read. */
INLINE int send_string(void *context, struct scratch *s, u64 address)
{
	/* Room for one more byte and the NUL tells a string that was cut from one that just fits. */
	s64 size = read_user_string(s->bytes, MOST_BYTES + 2, address);
	u64 is_cut;

	if (size < 0)
		return 0;
	/* The count includes the NUL, except that some kernels give 0 for an empty string. */
	size -= (u64)-size >> 63;
	is_cut = (u64)(MOST_BYTES - size) >> 63;
	send(context, s, is_cut, size - is_cut);
	return 1;
}

INLINE int send_bytes(void *context, struct scratch *s, u64 address, u64 size, u64 most)
{
	volatile u8 *bounded = s->bytes;
	u64 state = size > most ? CUT : WHOLE;

	/* Through memory: PowerPC's 32-bit JIT gets a mask wrong that directly follows a conditional move. */
	*bounded = size > most ? most : size;
	size = *bounded;
	if (read_user(s->bytes, size, address))
		return 0;
	send(context, s, state, size);
	return 1;
}

/* Sends the length of an address, after a message's pointer to that address. */
INLINE void send_address_length(void *context, struct scratch *s, const struct rule *rule)
{
	u64 from = s->call.arguments[rule->address_length & 7];
	u64 before = (rule->is_message & 1) * sizeof(word);

	s->call.arguments[ADDRESS_LENGTH] = s->call.arguments[MESSAGE_ADDRESS] = 0;
	if (!from || read_user(s->bytes, before + sizeof(u32), from))
		return;
	s->call.arguments[MESSAGE_ADDRESS] = *(volatile word *)s->bytes;
	s->call.arguments[ADDRESS_LENGTH] = *(volatile u32 *)(s->bytes + before);
	s->header.argument = ADDRESS_LENGTH + s->header.at_exit;
	send(context, s, WHOLE, before + sizeof(u32));
}

/* Leaves the slots of `later` for the exit. */
INLINE void send_missing(void *context, struct scratch *s, const struct rule *rule, const volatile u8 *later)
{
	send_address_length(context, s, rule);
	s->call.arguments[LONGEST] = MOST_BYTES;
#pragma clang loop unroll(full)
	for (int i = 0; i < SLOTS; i++) {
		const struct slot *slot = &rule->slots[i];
		u64 address = s->call.arguments[slot->argument & 15];

		if (!(s->call.missing & 1 << i) || (address && later && *later & 1 << i))
			continue;
		s->header.argument = slot->argument;
		if (!address || (slot->length ? send_bytes(context, s, address, s->call.arguments[slot->length & 15], slot->most_bytes)
					      : send_string(context, s, address)))
			s->call.missing &= ~(1 << i);
	}
}

/* Sends the arguments that lie in memory, and takes them for the call's own. */
INLINE int open_block(void *context, struct scratch *s, const struct rule *rule)
{
	u64 size = (rule->block_words & 7) * sizeof(word);

	if (read_user(s->bytes, size, s->call.arguments[rule->block & 7]))
		return 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < 6; i++)
		s->call.arguments[i + 1] = ((volatile word *)s->bytes)[i];
	s->header.argument = BLOCK;
	send(context, s, WHOLE, size);
	return 1;
}

INLINE void send_list(void *context, struct scratch *s, u64 list)
{
	word *pointer = &s->call.arguments[7];
	u64 end = BROKEN_OFF;

#pragma clang loop unroll(full)
	for (int i = 0; i <= MOST_STRINGS; i++) {
		s->header.position = i + 1;
		if (read_user(pointer, sizeof(word), list + i * sizeof(word)))
			break;
		if (!*pointer) {
			end = END_OF_LIST;
			break;
		}
		if (i == MOST_STRINGS || !send_string(context, s, *pointer))
			break;
	}
	send(context, s, end, 0);
}

INLINE struct rule *rule_for(word number)
{
	u32 key = number;
	struct rule *rule = map_lookup(&rules, &key);

	return rule && rule->is_set ? rule : 0;
}

INLINE struct scratch *this_cpus_scratch(void)
{
	u32 key = 0;

	return map_lookup(&scratch, &key);
}

struct enter {
	u64 common;
	word number, arguments[6];
};

SECTION("raw_syscalls:sys_enter") int on_enter(struct enter *context)
{
	struct rule *rule = rule_for(context->number);
	struct scratch *s;
	u32 key = EVERYONE, *left_out;
	u64 ids;

	if (!rule)
		return 1;
	ids = current_pid_tgid();
	left_out = map_lookup(&threads, &key);
	key = ids;
	if (left_out ? *left_out == ids >> 32 : !map_lookup(&threads, &key))
		return 1;
	s = this_cpus_scratch();
	if (!s)
		return 1;
#pragma clang loop unroll(full)
	for (int i = 0; i < 6; i++)
		s->call.arguments[i + 1] = context->arguments[i];
	s->header.number = s->call.number = s->call.rule = context->number;
	s->header.position = s->header.at_exit = 0;
	s->call.missing = (1 << SLOTS) - 1;
	if (rule->block) {
		if (!rule->block_words) {
			if (s->call.arguments[1] >= SOCKET_CALLS)
				return 1;
			s->call.rule = CALLS + s->call.arguments[1];
			rule = rule_for(s->call.rule);
		}
		if (!rule || !open_block(context, s, rule))
			return 1;
	}
	send_missing(context, s, rule, &rule->results);
	if (rule->list) {
		/* Nothing is read again after an exec: the same addresses then belong to another program. */
		s->header.argument = rule->list;
		send_list(context, s, s->call.arguments[rule->list & 7]);
	} else if (s->call.missing) {
		map_update(&unread, &key, &s->call, 0);
	}
	return 1;
}

/* By now the call has written its results, and has brought the pages in. */
SECTION("raw_syscalls:sys_exit") int on_exit(struct enter *context)
{
	struct rule *rule = rule_for(context->number);
	struct scratch *s;
	struct saved_call *call;
	u32 thread;

	if (!rule)
		return 1;
	thread = current_pid_tgid();
	call = map_lookup(&unread, &thread);
	if (!call)
		return 1;
	s = this_cpus_scratch();
	rule = rule_for(call->rule);
	if (s && rule && call->number == context->number) {
		__builtin_memcpy(&s->call, call, sizeof *call);
		s->header.number = s->call.number;
		s->header.position = 0;
		s->header.at_exit = 1;
		send_missing(context, s, rule, 0);
	}
	map_delete(&unread, &thread);
	return 1;
}

struct new_task {
	u64 common;
	u32 pid;
};

SECTION("task:task_newtask") int on_new_task(struct new_task *context)
{
	u32 parent = current_pid_tgid(), child = context->pid;
	u32 *how = map_lookup(&threads, &parent);

	if (parent != EVERYONE && how && *how == INHERITS)
		map_update(&threads, &child, how, 0);
	return 1;
}

struct exec {
	u64 common;
	u32 filename, pid, old_pid;
};

/* A thread that executes a program takes its process's ID. */
SECTION("sched:sched_process_exec") int on_exec(struct exec *context)
{
	u32 old = context->old_pid, new = context->pid;
	u32 *how = map_lookup(&threads, &old);

	if (how && old != new) {
		map_update(&threads, &new, how, 0);
		map_delete(&threads, &old);
	}
	return 1;
}

SECTION("sched:sched_process_exit") int on_task_exit(void *context)
{
	u32 thread = current_pid_tgid();

	map_delete(&threads, &thread);
	map_delete(&unread, &thread);
	return 1;
}

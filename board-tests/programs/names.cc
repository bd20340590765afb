// Functions of every kind of name, each called once with its own number. It needs no C++ library.
#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

volatile int sink;

namespace radio {
struct Link {
	int sent;
	KEPT Link(int first) : sent(first) {}
	KEPT ~Link() { sink = sent; }
	KEPT int send(int bytes)
	{
		sink = bytes;
		return sent += bytes;
	}
	KEPT int send(const char *text, unsigned bytes) { return sink = *text + bytes; }
	KEPT int get() { return sink = 1; }
	KEPT int get() const { return sink = 2; }
	KEPT int operator()(int value) { return sink = value + 1; }
	KEPT int operator<<(int value) { return sink = value + 2; }
	KEPT int operator%(int value) { return sink = value + 3; }
	KEPT int operator+=(int value) { return sink = value + 4; }
	KEPT int operator[](int value) { return sink = value + 5; }
	KEPT operator unsigned long() const { return sink = 6; }
};

struct Log {
	KEPT int send(int bytes) { return sink = bytes + 7; }
};

template <class T, int N> struct Ring {
	KEPT T push(T value) { return sink = value + N; }
};

template <class T> KEPT T twice(T value) { return sink = 2 * value; }

static inline __attribute__((always_inline)) void folded(int value) { sink = value; }
}

namespace {
KEPT int hidden(int value) { return sink = value + 8; }
}

struct Left {
	virtual int left() { return 0; }
};
struct Right {
	virtual int right() { return 0; }
};
struct Both : Left, Right {
	KEPT int right() override { return sink = 9; }
} both;

KEPT int a_name_that_is_much_too_long_for_the_kernel_to_take_as_that_of_an_event() { return sink = 10; }

int main()
{
	radio::Link link(100);
	link.send(1);
	link.send("text", 2);
	radio::Log().send(3);
	link(4);
	link << 5;
	radio::Ring<int, 4>().push(6);
	radio::Ring<short, 8>().push(7);
	radio::twice(8);
	radio::twice<short>(9);
	radio::folded(sink = 10);
	hidden(11);
	auto lambda = [](int value) KEPT { return sink = value + 11; };
	lambda(12);
	return 0;
}

/* A library: `exported` spins in itself, and `delegates` in a static function just behind it. */
#include "spin.h"

#ifndef EXPORTED
#define EXPORTED exported
#endif

static void internal(int ms);
volatile int calls;

KEEP void EXPORTED(int ms) { SPIN_MS(ms); }
KEEP void delegates(int ms) { internal(ms); calls++; }
KEEP static void internal(int ms) { SPIN_MS(ms); }
KEEP void nothing(void) {}

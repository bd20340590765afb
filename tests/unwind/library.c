/* The shared library that program.c calls. */
volatile int counter;

int library_leaf(int n) { return n + counter; }

int library_call(int (*back)(int), int n) { return back(n) + library_leaf(n); }

#if defined __arm__ && !defined LIBC
/* EXIDX entries name these, though only exceptions would call them. */
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
#endif

/* loads LIBRARY FUNCTION...: opens each library, runs its function for 300 ms, and closes it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*function)(int) = library ? (void (*)(int))dlsym(library, argv[i + 1]) : 0;
		if (!function)
			return fprintf(stderr, "%s\n", dlerror()), 1;
		printf("%p\n", library);
		function(300);
		dlclose(library);
	}
	return 0;
}

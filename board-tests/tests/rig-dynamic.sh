# Both compilers build shared libraries, and programs that load them, for the board.
# needs: loader

echo 'long long divide(long long a, long long b) { return a / b; }' >divide.c
cat >main.c <<'END'
#include <stdio.h>
long long divide(long long, long long);
int main(void) { printf("%lld\n", divide(35000000000, 7)); }
END

for compiler in clang gcc; do
	"cc_$compiler" libdivide.so -shared -funwind-tables divide.c
	for kind in -pie -dynamic; do
		"cc_$compiler" main $kind -funwind-tables main.c -ldivide
		equal "the answer by $compiler $kind" "$(board ./main)" 5000000000
	done
done

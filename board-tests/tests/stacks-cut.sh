# A stack that stops early is marked, with its remedy, and the kernel's chain is not trusted blindly.
cat >deep.c <<'C'
volatile unsigned sink;
__attribute__((noinline)) void leaf(volatile char *big) { for (unsigned i = 0; i < 30000000; i++) sink += *big; }
__attribute__((noinline)) void has_array(void) { volatile char big[65536]; big[0] = 1; leaf(big); sink++; }
int main(void) { has_array(); return sink == 1; }
C
cc_gcc deep deep.c -funwind-tables
mkdir build
cp deep build
profile rows '--call-graph dwarf,1024 -F 499 ./deep' --sysroot build
match rows '^# +[0-9.]+%  .*/deep: the stack goes on beyond its copy; copy more'
eprof report -i rows.data --sysroot build --format folded >lines
match lines '^deep;\[cut\];has_array;leaf [0-9]+$'

profile kernel '-g -F 997 dd if=/dev/urandom of=/dev/null bs=4096 count=2000' --format folded
match kernel 'ksys_read;vfs_read;.*chacha_'
no_match kernel ';(ksys_read|vfs_read|chacha_block_generic);\1[; ]|chacha_permute;chacha_block_generic'

case $MACHINE in
armv7) chain='-marm -mapcs-frame -fno-omit-frame-pointer' ;;
s390x) chain=-mbackchain ;;
*) chain=-fno-omit-frame-pointer ;;
esac
for flags in "$chain" -fomit-frame-pointer; do
	# shellcheck disable=SC2086 # several flags
	cc_gcc split split.c -O0 $flags
	profile lines '--call-graph fp ./split 500' --format folded
	[ "$flags" != "$chain" ] || match lines ';main;round_of_work;sixty [0-9]+$'
	grep -E ';sixty [0-9]+$' lines | grep -vE '(;main;round_of_work|\[cut\](;round_of_work)?);sixty ' >wrong || :
	no_match wrong .
done

# Names from files of every layout, and no name where the file has none.
# needs: loader
cc_gcc loads loads.c -pie
for flags in -pie '-dynamic -Wl,-z,max-page-size=0x200000,-Ttext-segment=0x10000000'; do
	# shellcheck disable=SC2086 # several flags
	cc_gcc hot hot.c $flags
	profile rows ./hot
	named rows hot hot
done
cc_clang by-lld hot.c -pie
profile rows ./by-lld
named rows by-lld hot
cc_gcc prelinked.so library.c -shared -Wl,-Ttext-segment=0x41000000
profile rows './loads ./prelinked.so delegates'
named rows prelinked.so internal

cc_gcc full.so library.c -shared -fno-toplevel-reorder -fasynchronous-unwind-tables
"$GNU-strip" -o stripped.so full.so
llvm-objcopy --strip-sections full.so bare.so
for library in stripped.so bare.so; do
	put $library
	profile rows "./loads ./$library exported ./$library delegates"
	named rows $library exported 10
	named rows $library '0x[0-9a-f]+' 10
	no_match rows '[1-9][0-9]\.[0-9]+% .* (delegates|internal)$'
	match rows "^# +[0-9.]+%  .*/$library: stripped; give --sysroot"
	in_range "the unnamed rows" "$(grep -c "$library .* 0x" rows)" 1 4
done

# A separate debug file is used only if its checksum is right.
"$GNU-objcopy" --only-keep-debug full.so linked.dbg
"$GNU-objcopy" --add-gnu-debuglink=linked.dbg stripped.so linked.so
put linked.so
put linked.dbg
profile rows './loads ./linked.so delegates'
named rows linked.so internal
board -n 'echo >>linked.dbg'
profile rows './loads ./linked.so delegates ./linked.so exported'
no_match rows ' internal$'
match rows ' exported$'

# The PC's build unpacks .gnu_debugdata, and merges it with .dynsym.
"$GNU-objcopy" -S --keep-symbol=internal linked.dbg mini
xz mini
mkdir root
"$GNU-objcopy" --add-section .gnu_debugdata=mini.xz stripped.so root/packed.so
put root/packed.so
profile rows '--no-symbols ./loads ./packed.so delegates ./packed.so exported' --sysroot root
named rows packed.so internal 10
named rows packed.so exported 10

cc_gcc mangled hot.c -DHOT=_ZN5shape6Circle4areaEi
cc_gcc rust hot.c -DHOT=_ZN4core3fmt5write17h0123456789abcdefE
board -n 'eprof top -d 9 sh -c "./mangled; ./rust"' >top
match top '\[\.\] shape::Circle::area$'
match top '\[\.\] core::fmt::write$'

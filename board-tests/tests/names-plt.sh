# PLT stubs are named after their targets, by both linkers, stripped or not.
# needs: loader
cc_gcc libnothing.so library.c -shared
for compiler in gcc clang; do
	# On MIPS, position-independent code calls through the GOT.
	for kind in $([ "$KERNEL_ARCH" = mips ] || echo -pie) -dynamic; do
		# shellcheck disable=SC2046 # a flag or none
		cc_$compiler caller through-plt.c "$kind" -lnothing $([ "$KERNEL_ARCH:$compiler" != mips:gcc ] || echo -mplt -mno-shared)
		# lld's stubs for PowerPC lie anywhere, and only their symbols tell them.
		[ "$MACHINE:$compiler" = e300:clang ] || { "$GNU-strip" caller && put caller; }
		profile "$compiler$kind" '-F 3000 ./caller'
		named "$compiler$kind" caller nothing@plt 2
	done
done

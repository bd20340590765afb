# Thumb's address bit, mapping symbols, and the vectors page.
# boards: armv7
for mode in -mthumb -marm; do
	cc_gcc split split.c $mode
	profile rows './split 1500'
	match rows '\[\.\] sixty$'
	no_match rows '\[\.\] \$|split +\[\.\] (0x|\[unnamed\])'
	eprof script -i rows.data -F ip,sym,symoff >lines
	no_match lines '\+0x[0-9a-f]*[13579bdf]$'
done
cc_gcc kernel-pages kernel-pages.c
profile rows './kernel-pages vectors'
named rows '\[vectors\]' __kuser_memory_barrier 100

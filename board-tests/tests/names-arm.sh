# Thumb's address bit, mapping symbols, and the vectors page.
# boards: armv7
for mode in -mthumb -marm; do
	cc_gcc split split.c $mode
	profile report './split 1500'
	match report '\[\.\] sixty$'
	no_match report '\[\.\] \$|split +\[\.\] 0x'
	eprof script -i report.data -F ip,sym,symoff >lines
	no_match lines '\+0x[0-9a-f]*[13579bdf]$'
done
cc_gcc kernel-pages kernel-pages.c
profile report './kernel-pages vectors'
named report '\[vectors\]' __kuser_memory_barrier 100

/* Keeps the code that `record` and `top` never run apart from the code that they do. The kernel
   maps and reads ahead 64 KiB around each page fault, so scattered code would all become resident.
   The patterns match mangled module paths; the first that fits wins. */
SECTIONS {
	/* Identical instances of the standard library's generics are folded under any one's name. */
	.text.shared : { *(.text.*_4core* .text.*_5alloc* .text.*_3std* .text.*_9hashbrown*) }
	.text.seldom : {
		*(.text.*12cpp_demangle* .text.*14rustc_demangle*)
		*(.text.*5eprof5probe* .text.*3cmd5probe* .text.*5eprof3bpf* .text.*3sys3bpf* .text.*10tracepoint*)
		*(.text.*5eprof6checks* .text.*3cmd4test* .text.*3cmd6doctor* .text.*3cmd4list* .text.*3cmd4help*)
		*(.text.*3cmd5trace* .text.*4view5trace* .text.*8syscalls* .text.*3cmd4stat* .text.*8counters* .text.*4view6counts*)
		*(.text.*4data6reader* .text.*3cmd6report* .text.*4view6report* .text.*3cmd6script* .text.*4view6script*)
		*(.text.*4view6folded* .text.*4view4tree* .text.*4data4swap* .text.*4data8features*read* .text.*3net*)
		*libc.a:*printf*(.text*) *libc.a:*lookup*(.text*) *libc.a:res*(.text*) *libc.a:*scan*(.text*)
		*libc.a:*addrinfo*(.text*) *libc.a:inet*(.text*) *libc.a:dn*(.text*) *libc.a:qsort*(.text*)
		*(.text.*5gimli4read4unit* .text.*5gimli4read4line* .text.*5gimli4read2op* .text.*5gimli4read5dwarf*)
		*(.text.*5eprof6unwind* .text.*5gimli* .text.*5model5stack*)
		*(.text.*5eprof4view* .text.*3cmd3top* .text.*8terminal*)
		*(.text.*5files6finder* .text.*5files7sysroot* .text.*5btree* .text.*3elf9functions* .text.*3elf3plt*)
	}
} INSERT AFTER .text;

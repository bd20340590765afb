/* No padding to pages: every byte of the file is a byte of eprof. */
PHDRS {
	code PT_LOAD FILEHDR PHDRS FLAGS(5);
	data PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
	. = 0x10000000 + SIZEOF_HEADERS;
	.text : SUBALIGN(4) { *(.text*) *(.rodata*) *(.ARM.extab*) } :code
	.ARM.exidx : { *(.ARM.exidx*) }
	.eh_frame : { *(.eh_frame) }
	. = ALIGN(0x10000);
	.bss : { *(.bss*) } :data
	/DISCARD/ : { *(.comment .note* .ARM.attributes .debug_frame) }
}
/* ARM's unwind tables name it, and only an exception would call it. */
PROVIDE(__aeabi_unwind_cpp_pr0 = 0);
PROVIDE(__aeabi_unwind_cpp_pr1 = 0);

/* No padding to pages: every byte of the file is a byte of eprof. */
ENTRY(_start)
PHDRS {
	code PT_LOAD FILEHDR PHDRS FLAGS(5);
	data PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
	. = 0x10000000 + SIZEOF_HEADERS;
	.text : SUBALIGN(4) { *(.text*) *(.rodata*) *(.srodata*) *(.ARM.extab*) } :code
	.MIPS.abiflags : { *(.MIPS.abiflags) }
	.ARM.exidx : { *(.ARM.exidx*) }
	.eh_frame : { *(.eh_frame) }
	/* The linker makes these for MIPS, and nothing uses them. */
	.got : { *(.data .got) }
	. = ALIGN(0x10000);
	.bss : { *(.bss*) } :data
	/DISCARD/ : { *(.comment .note* .ARM.attributes .riscv.attributes .reginfo .pdr .mdebug* .debug_frame) }
}
/* ARM's unwind tables name it, and only an exception would call it. */
PROVIDE(__aeabi_unwind_cpp_pr0 = 0);
PROVIDE(__aeabi_unwind_cpp_pr1 = 0);

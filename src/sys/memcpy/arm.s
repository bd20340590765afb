@ r0: to, r1: from, r2: count. Only ldm and stm need aligned addresses.
	.syntax unified
	.arm
	.p2align 2
	.irp name, memcpy, __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8
	.globl \name
	.type \name, %function
\name:
	.endr
	push {r0, r4, r5, lr}
	orr r3, r0, r1
	tst r3, #3
	bne 3f
	subs r2, r2, #32
	blo 2f
1:	ldm r1!, {r3, r4, r5, r12}
	stm r0!, {r3, r4, r5, r12}
	ldm r1!, {r3, r4, r5, r12}
	stm r0!, {r3, r4, r5, r12}
	subs r2, r2, #32
	bhs 1b
2:	add r2, r2, #32
3:	subs r2, r2, #4
	ldrhs r3, [r1], #4
	strhs r3, [r0], #4
	bhs 3b
	adds r2, r2, #4
	popeq {r0, r4, r5, pc}
4:	ldrb r3, [r1], #1
	strb r3, [r0], #1
	subs r2, r2, #1
	bne 4b
	pop {r0, r4, r5, pc}
	.size memcpy, . - memcpy

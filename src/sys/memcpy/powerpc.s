# r3: to, r4: from, r5: count. The CPU loads and stores a word at any address.
	.globl memcpy
	.type memcpy, @function
	.p2align 2
memcpy:
	srwi. 0, 5, 5
	addi 6, 3, -4
	addi 4, 4, -4
	beq 2f
	mtctr 0
1:	lwz 7, 4(4)
	lwz 8, 8(4)
	lwz 9, 12(4)
	lwz 10, 16(4)
	stw 7, 4(6)
	stw 8, 8(6)
	stw 9, 12(6)
	stw 10, 16(6)
	lwz 7, 20(4)
	lwz 8, 24(4)
	lwz 9, 28(4)
	lwzu 10, 32(4)
	stw 7, 20(6)
	stw 8, 24(6)
	stw 9, 28(6)
	stwu 10, 32(6)
	bdnz 1b
2:	extrwi. 0, 5, 3, 27
	beq 4f
	mtctr 0
3:	lwzu 7, 4(4)
	stwu 7, 4(6)
	bdnz 3b
4:	andi. 0, 5, 3
	beqlr
	mtctr 0
	addi 4, 4, 3
	addi 6, 6, 3
5:	lbzu 7, 1(4)
	stbu 7, 1(6)
	bdnz 5b
	blr
	.size memcpy, . - memcpy

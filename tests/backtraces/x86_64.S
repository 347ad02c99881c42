/* Frames that only generated code has. The callee is in rdi, and the number in rsi. */
	.intel_syntax noprefix
	.macro shape name
	.pushsection .rodata
1:	.asciz "\name"
	.section shapes, "aw"
	.balign 8
	.quad 1b, 2f
	.popsection
	.balign 16, 0xcc
2:
	.endm
	.section .note.GNU-stack, "", @progbits
	.section generated, "ax"

/* The frame pointer is a scratch register, and the others are saved by moves. */
	shape saved_by_moves
	lea rsp, [rsp - 88]
	mov [rsp + 40], rbp
	mov [rsp + 8], r13
	mov r13, rdi
	lea rbp, [rsp + 16]
	mov rdi, rsi
	call r13
	mov r13, [rsp + 8]
	mov rbp, [rsp + 40]
	lea rsp, [rsp + 88]
	ret

/* asmjit's way to align without a frame pointer. */
	shape saved_stack_pointer
	push rbx
	mov rax, rsp
	and rsp, -64
	sub rsp, 128
	mov [rsp + 72], rax
	mov rbx, rdi
	call rbx
	mov rsp, [rsp + 72]
	pop rbx
	ret

	shape probed
	lea r11, [rsp - 0x1800]
3:	sub rsp, 0x800
	or qword ptr [rsp], 0
	cmp rsp, r11
	jne 3b
	add rsp, 0x1800
	ret

	shape pushed_in_a_loop
	mov ecx, esi
3:	push rcx
	dec ecx
	jnz 3b
	lea rsp, [rsp + rsi * 8]
	ret

/* sljit's subroutines take their return address off the stack, and clobber what they like. */
	shape fast_call
	push rbx
	sub rsp, 32
	mov ebx, 1
	call 3f
	call 4f
5:	add rsp, 32
	pop rbx
	ret
3:	pop rdx
	inc rbx
	push rdx
	ret
4:	pop qword ptr [rsp + 8]
	call rdi
	test rax, rax
	jz 5b
	push qword ptr [rsp + 8]
	ret

	shape callee_pops
	sub rsp, 24
	push rsi
	push rdi
	call 3f
	add rsp, 24
	ret
3:	push r12
	mov r12, [rsp + 16]
	call r12
	pop r12
	ret 16

	shape returns_by_jump
	sub rsp, 40
	call rdi
	add rsp, 40
	pop rcx
	jmp rcx

/* An interpreter whose next handler is known only when it is dispatched. */
	shape dispatches
	push r14
	sub rsp, 48
	lea rax, [rip + 4f]
	mov [rsp], rax
	mov [rsp + 8], rax
	mov r14, rsp
	call rdi
	and eax, 1
	jmp [r14 + rax * 8]
	int3
	int3
4:	add rsp, 48
	pop r14
	ret

/* The rest never return. */
	shape stuck_in_a_loop
	push rbx
	sub rsp, 48
	mov rbx, rdi
3:	call rbx
	jmp 3b

/* Its last call would throw. Next comes a function that seems to return to an old address. */
	shape stuck_throwing
	sub rsp, 40
	call rdi
	push rbx
	pop rbx
	ret

	shape stuck_at_garbage
	push r15
	sub rsp, 64
	.byte 0x06, 0x06, 0x06, 0x06

/* The analysis does not follow a value through a vector register. */
	.macro get_lost
	lea rax, [rip + 3f]
	movq xmm0, rax
	movq rax, xmm0
	jmp rax
3:	int3
4:	jmp 4b
	.endm

	shape stuck_lost_with_frame_pointer
	push rbp
	mov rbp, rsp
	sub rsp, 64
	get_lost

	shape stuck_lost
	sub rsp, 104
	get_lost

/* What it leaves in its frame is all that a live return address would be. */
	shape stuck_lost_with_decoy
	lea rcx, [rip + 5f]
	call rcx
	sub rsp, 104
	get_lost
5:	ret

/* The inner function leaves the frame pointer alone, so following that skips the outer one. */
	shape stuck_nested
	push rbp
	mov rbp, rsp
	push rbp
	lea r11, [rip + 5f]
	call r11
	ud2
5:	push rbp
	lea rbp, [rsp + 24]
	get_lost

# The parts of a small JIT, for test_memtrace.c. Each takes (destination, source, count).
.intel_syntax noprefix
.macro routine name
  .type \name, @function; \name: .cfi_startproc
.endm
.macro finish name
  ret; .cfi_endproc; .size \name, . - \name
.endm

.section .rodata
opcodes: .byte 0x90, 0xe9, 0xc3
.text

# Each emitter makes a five-byte jump.
routine emit; mov byte ptr [rdi], 0xe9; mov dword ptr [rdi+1], 0; finish emit
routine emit_again; mov eax, 0xe9; mov [rdi], al; mov dword ptr [rdi+1], 0; finish emit_again
routine emit_wide; mov eax, 0xe9; mov [rdi], rax; finish emit_wide
routine emit_from_table
  lea rax, [rip+opcodes]; movzx eax, byte ptr [rax+rdx]; mov [rdi], al; mov dword ptr [rdi+1], 0
finish emit_from_table
routine emit_from_field
  movzx eax, byte ptr [rsi]; mov [rdi], al; mov dword ptr [rdi+1], 0
finish emit_from_field
routine emit_spilled
  mov eax, 0xe9; mov [rsp-8], rax; xor eax, eax; mov rcx, [rsp-8]; mov [rdi], cl; mov [rdi+1], eax
finish emit_spilled
routine set_field; mov byte ptr [rdi], 0xe9; finish set_field
routine fill
  1: imul eax, edx, 29; or al, 1; mov [rdi], al; inc rdi; dec rdx; jnz 1b
finish fill

routine bind; mov dword ptr [rdi+1], 0x11223344; finish bind
routine bind_wide
  mov rax, [rdi]; mov rcx, 0x5566778800; or rax, rcx; mov [rdi], rax
finish bind_wide
routine bind_in_place; add qword ptr [rdi], 0x100; finish bind_in_place
routine bind_neighbour; or dword ptr [rdi-2], 0x4040; finish bind_neighbour

routine copy_string; mov rcx, rdx; rep movsb; finish copy_string
routine copy_indexed
  1: movzx eax, byte ptr [rsi+rdx-1]; mov [rdi+rdx-1], al; dec rdx; jnz 1b
finish copy_indexed
routine copy_rotated
  mov rax, [rsi]
  1: mov [rdi], rax; add rsi, 8; add rdi, 8; mov rax, [rsi]; sub rdx, 8; jg 1b
finish copy_rotated
routine copy_spilled
  1: lodsb; mov [rsp-1], al; mov [rsp-16], rdi; inc rdi
  mov rax, [rsp-16]; movzx ecx, byte ptr [rsp-1]; mov [rax], cl; dec rdx; jnz 1b
finish copy_spilled
routine copy_by_halves
  1: movzx eax, byte ptr [rsi]; movzx ecx, byte ptr [rsi+1]; shl ecx, 8; or eax, ecx
  stosw; add rsi, 2; sub rdx, 2; jg 1b
finish copy_by_halves
routine get; movzx eax, byte ptr [rsi]; finish get
routine put; mov [rdi], cl; finish put
routine copy_by_helpers
  1: call get; mov ecx, eax; call put; inc rsi; inc rdi; dec rdx; jnz 1b
finish copy_by_helpers
routine copy_disguised
  1: lodsb; xor al, 0x5a; xor al, 0x5a; stosb; dec rdx; jnz 1b
finish copy_disguised

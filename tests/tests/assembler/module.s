/* Two kernels, a function and data,
   with each kind of reference between them. */
.macro address to, symbol, kind=rel32
    s_getpc_b64 s[\to:\to+1]
    s_add_u32 s\to, s\to, \symbol@\kind@lo+4
    s_addc_u32 s[\to+1], s[\to+1], \symbol@\kind@hi+12
.endm

.macro kernel name
    .text
    .globl \name
    .p2align 8
    .type \name,@function
\name:
    .amdgcn.next_free_vgpr = 0
.endm

.macro end_kernel name, lds=0
    s_endpgm
    .size \name, . - \name
    .rodata
    .p2align 6
    .amdhsa_kernel \name
        .amdhsa_group_segment_fixed_size \lds
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_system_sgpr_workgroup_info 1
        .amdhsa_exception_int_div_zero 1
        .amdhsa_next_free_vgpr max(.amdgcn.next_free_vgpr, helper.vgprs)
        .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
    .end_amdhsa_kernel
.endm

kernel first
    address 4, table
    address 6, helper
    address 8, counter, gotpcrel32
    s_swappc_b64 s[30:31], s[6:7]
1:  s_sub_u32 s0, s0, 1
    s_cbranch_scc0 1b
    s_cbranch_execz .Ldone
    .long 0xffffffff                ; not an instruction
    s_mov_b32 s1, .Ldone - first
.Ldone:
end_kernel first, lds=256

kernel second
    .irp n, 1, 17, 40
        v_mov_b32 v\n, \n
    .endr
end_kernel second

.section .text.helper,"ax",@progbits
.p2align 2
.type helper,@function
helper:
    s_setpc_b64 s[30:31]
.set helper.vgprs, 24

.rodata
table: .long 1, 2, 3
    .asciz "é\n"

.data
.p2align 3
.globl counter
.protected counter
.type counter,@object
.size counter, 8
counter: .quad 7
.weak pointers
pointers: .quad table + 4, helper

.bss
.p2align 4
zeros: .zero 4096

.amdgpu_metadata
---
amdhsa.version: [ 1, 2 ]   ; the assembler's comments work here
amdhsa.printf: [ '1:1:4:%d' ]
amdhsa.kernels:
  - .name: first
    .symbol: first.kd
    .kernarg_segment_size: 0x10
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 256
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 32
    .vgpr_count: 24
    .max_flat_workgroup_size: 256
    .args:
    - { .name: out, .offset: 0, .size: 8, .value_kind: global_buffer, .is_const: false }
    - .offset: 8
      .size: 4
      .type_name: "int*"   # and so do YAML's
      .value_kind: by_value
  - { .name: second, .symbol: second.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4,
      .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
      .sgpr_count: 32, .vgpr_count: 41, .max_flat_workgroup_size: 64 }
...
.end_amdgpu_metadata

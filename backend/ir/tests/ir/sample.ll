; A comment in another script: 注释
source_filename = "sample"
target datalayout = "e-p:64:64"
target triple = "amdgcn-amd-amdhsa"

%outer = type { i8, %inner, %outer* }
%inner = type <{ i16, [2 x <3 x float>] }>
%hidden = type opaque
$pick = comdat any

@tile = internal unnamed_addr addrspace(3) global [16 x float] undef, align 16
@"a name" = protected addrspace(4) constant { [3 x i8], ptr } { [3 x i8] c"a\22\00", ptr @pick }, section "data"
@choose = internal alias i16 (ptr, i1), ptr @pick
@outside = external addrspace(1) global %hidden
@llvm.used = appending global [1 x ptr] [ptr @pick], section "llvm.metadata"

define linkonce_odr hidden noundef signext i16 @pick(ptr byval(%inner) align 2 %from, i1 zeroext) comdat {
  %2 = load i16, ptr %from
  store i16 0, ptr %from
  select i1 %0, i16 %2, i16 -7
  ret i16 %3
}

define amdgpu_kernel void @kernel(float* noalias readonly align 32 %in, i32 inreg %count,
    ptr addrspace(4) byref(%outer) captures(none) %settings) #0 !reqd_work_group_size !1 !kernel_arg_type !2 !dbg !5 {
"the entry":
  %local = alloca %inner, align 4
  %sum = alloca [2 x float], i32 1, addrspace(5)
    #dbg_declare(ptr %local, !5, !DIExpression(DW_OP_deref), !5)
  call void @llvm.lifetime.start.p0(ptr %local)
  call void @llvm.dbg.value(metadata i32 %count, metadata !5, metadata !DIExpression())
  call void @llvm.assume(i1 true) [ "align"(ptr %in, i64 32) ]
  call void @llvm.memset.p0.i64(ptr align 4 %local, i8 1, i64 34, i1 false)
  store <2 x float> splat (float 1.5), ptr addrspace(5) %sum
  br label %loop, !dbg !5

loop:
  %index = phi i32 [ 0, %"the entry" ], [ %next, %more ], [ %next, %more ]
  %at = getelementptr inbounds nuw float, float* %in, i32 %index
  %value = load volatile float, float* %at, align 4, !nontemporal !{i32 1}, !amdgpu.noclobber !{}
  %old = load float, ptr addrspace(5) %sum
  %new = fdiv arcp afn float %old, %value, !fpmath !3
  store float %new, ptr addrspace(5) %sum
  %small = fcmp fast olt float %new, 0x3FB99999A0000000
  br i1 %small, label %exact, label %more

more:
  %next = add nuw nsw i32 %index, 1
  switch i32 %next, label %exact [ i32 1, label %loop
                                 i32 2, label %loop
                                 i32 9, label %never ]

never:
  unreachable

exact:
  %picked = tail call signext i16 @choose(ptr byval(%inner) align 2 %local, i1 %small) nounwind #1
  %wide = zext nneg i16 %picked to i32
  %lanes = insertelement <2 x i32> <i32 1, i32 poison>, i32 %wide, i64 1
  %four = shufflevector <2 x i32> %lanes, <2 x i32> zeroinitializer, <4 x i32> <i32 0, i32 3, i32 poison, i32 1>
  call void @llvm.amdgcn.av.store.b128(ptr %in, <4 x i32> %four, metadata !{!"agent"})
  fence syncscope("workgroup") release, !mmra !4
  %pair = cmpxchg weak ptr %in, i32 0, i32 %wide syncscope("agent") acq_rel monotonic
  %seen = extractvalue { i32, i1 } %pair, 0
  %same = call i32 asm sideeffect "", "=v,0"(i32 %seen)
  atomicrmw fadd ptr getelementptr (float, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 2), float -inf seq_cst
  ret void
}

declare void @llvm.lifetime.start.p0(ptr nocapture) nounwind memory(argmem: readwrite)
declare i32 @variadic(ptr, ...)

attributes #0 = { nounwind alignstack=4 "amdgpu-flat-work-group-size"="1,64" "denormal-fp-math-f32"="preserve-sign,ieee" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 64, i32 2, i32 1}
!2 = !{!"float*", !"int", !"settings"}
!3 = !{float 2.500000e+00}
!4 = !{!"amdgpu-synchronize-as", !"local"}
!5 = distinct !DISubprogram(name: "a ) in a string;", scope: null,
                            flags: DIFlagA | DIFlagB)

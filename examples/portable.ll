; Sleeps for a variable time where the processor can, and for a fixed time elsewhere.

define amdgpu_kernel void @nap(i32 %time) {
  %can = call i1 @llvm.amdgcn.is.invocable(metadata !0)
  br i1 %can, label %variable, label %fixed
variable:
  call void @llvm.amdgcn.s.sleep.var(i32 %time)
  ret void
fixed:
  call void @llvm.amdgcn.s.sleep(i32 1)
  ret void
}

!0 = !{!"llvm.amdgcn.s.sleep.var"}

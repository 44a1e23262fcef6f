; y[i] = a * x[i] + y[i] for each i below n, in workgroups of 256 work-items.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @saxpy(i32 %n, float %a, ptr addrspace(1) %x, ptr addrspace(1) %y) #0 {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 256
  %i = add i32 %first, %item
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %update, label %done

update:
  %index = zext i32 %i to i64
  %x.at = getelementptr float, ptr addrspace(1) %x, i64 %index
  %y.at = getelementptr float, ptr addrspace(1) %y, i64 %index
  %x.old = load float, ptr addrspace(1) %x.at
  %y.old = load float, ptr addrspace(1) %y.at
  %y.new = call float @llvm.fma.f32(float %a, float %x.old, float %y.old)
  store float %y.new, ptr addrspace(1) %y.at
  br label %done

done:
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }

; Copies 16 bytes, which another workgroup may have written, for the whole device to see.
define amdgpu_kernel void @copy(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %data = call <4 x i32> @llvm.amdgcn.av.load.b128.p1(ptr addrspace(1) %from, metadata !0)
  call void @llvm.amdgcn.av.store.b128.p1(ptr addrspace(1) %to, <4 x i32> %data, metadata !0)
  ret void
}

!0 = !{!"agent"}

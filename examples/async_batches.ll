; Starts two loads into LDS, and reads what the first brought while the second is in flight.
define amdgpu_kernel void @two(ptr addrspace(1) %g, ptr addrspace(3) %a, ptr addrspace(3) %b) {
  call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %g, ptr addrspace(3) %a, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %g, ptr addrspace(3) %b, i32 16, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  call void @llvm.amdgcn.wait.asyncmark(i16 1)
  %v = load i32, ptr addrspace(3) %a
  store i32 %v, ptr addrspace(1) %g
  ret void
}

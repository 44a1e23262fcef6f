; Each lane picks a buffer from a table. One loop serves both loads.
define float @pair(ptr addrspace(4) inreg %table, i32 %slot, i32 %at) {
  %token = call i32 @llvm.amdgcn.waterfall.begin.i32(i32 0, i32 %slot)
  %scalar = call i32 @llvm.amdgcn.waterfall.readfirstlane.i32.i32(i32 %token, i32 %slot)
  %entry = getelementptr <4 x i32>, ptr addrspace(4) %table, i32 %scalar
  %buffer = load <4 x i32>, ptr addrspace(4) %entry
  %a = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %at, i32 0, i32 0)
  %b = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %at, i32 256, i32 0)
  %x = call float @llvm.amdgcn.waterfall.end.f32(i32 %token, float %a)
  %y = call float @llvm.amdgcn.waterfall.end.f32(i32 %token, float %b)
  %sum = fadd float %x, %y
  ret float %sum
}

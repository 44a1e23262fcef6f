//! What the compiler cannot compile is an error that names the construct and its place.

use gfxc::Options;

#[test]
fn unsupported_constructs_are_named_at_their_line() {
    for (processor, line, expected) in [
        (
            "gfx900",
            "%v = call i32 @llvm.amdgcn.no.such.thing(i32 %x)",
            "`llvm.amdgcn.no.such.thing`",
        ),
        (
            "gfx900",
            "%v = call float @llvm.amdgcn.rcp.legacy(float 1.0)",
            "`llvm.amdgcn.rcp.legacy`",
        ),
        ("gfx900", r#"%v = call i32 asm sideeffect "v_nope $0", "=v"()"#, "`v_nope v0`"),
        (
            "gfx900",
            r#"%v = call i32 asm sideeffect "v_mov_b32 $0, $1", "=v"()"#,
            "`$1` names no operand",
        ),
        ("gfx900", r#"%v = call i32 asm "", "=v,i"(i32 %x)"#, "needs a constant"),
        ("gfx900", r#"%v = call i32 asm "", "=a"()"#, "no register for `a`"),
        ("gfx900", r#"%v = call i32 asm "", "=v,m"(ptr %p)"#, "constraint `m`"),
        ("gfx900", r#"call void asm "", "{v1},{v1}"(i32 %x, i32 1)"#, "the same register"),
        ("gfx900", r#"call void asm "", "~{s32}"()"#, "stack or frame pointer"),
        ("gfx900", "%v = atomicrmw add ptr %p, i32 1 monotonic, align 2", "size and alignment"),
        ("gfx900", "%v = load atomic i64, ptr %p monotonic, align 4", "no single instruction"),
        ("gfx900", "%v = load i32, ptr addrspace(2) null", "address space 2"),
        ("gfx900", r#"fence syncscope("planet") acquire"#, r#""planet""#),
        ("gfx900", "%v = call i32 @llvm.amdgcn.wave.id()", "not available on gfx900"),
        ("gfx900", "%v = call i64 @llvm.amdgcn.workitem.id.x()", "signature"),
        ("gfx900", "%v = call float @llvm.fma.f32(float 1.0, float 1.0)", "signature"),
        ("gfx900", "%v = call i32 @llvm.umin.i32(i32 1, i64 1)", "signature"),
        ("gfx900", "%v = call double @llvm.sin.f64(double 1.0)", "`llvm.sin` on `double`"),
        ("gfx900", "call void @llvm.amdgcn.s.barrier.signal(i32 -1)", "not available on gfx900"),
        ("gfx1200", "call void @llvm.amdgcn.s.barrier.signal(i32 322)", "`signal_barrier`"),
        ("gfx900", "call void @llvm.amdgcn.s.sleep(i32 %x)", "must be a constant"),
        ("gfx900", "%v = call i32 @llvm.lround.i32.i32(i32 %x, i32 %x)", "signature"),
    ] {
        let ir = format!(
            "define void @f(i32 %x, ptr %p) {{\n  {line}\n  ret void\n}}\ndeclare i32 @elsewhere(i32)"
        );
        let error = gfxc::compile(&ir, &Options::new().processor(processor)).unwrap_err();
        assert!(error.message().contains(expected) && error.line() == Some(2), "{line}: {error}");
    }
}

#[test]
fn what_does_not_fit_is_refused() {
    let kernel =
        |body: &str| format!("define amdgpu_kernel void @k(i32 %i) {{\n{body}\nret void\n}}\n");
    let lds = "@big = addrspace(3) global [70000 x i8] undef\n";
    for (ir, expected) in [
        (kernel("store i8 0, ptr addrspace(3) @big") + lds, "exceed the limit of 65536 bytes"),
        (
            kernel(
                "%a = alloca [9999999 x i8], addrspace(5)\nstore volatile i8 0, ptr addrspace(5) %a",
            ),
            "private memory",
        ),
        (kernel("store volatile [9999 x i8] zeroinitializer, ptr null"), "more than 4096 members"),
        ("define amdgpu_ps void @f() { ret void }".to_owned(), "`amdgpu_ps`"),
    ] {
        let error = gfxc::compile(&ir, &Options::new().processor("gfx900")).unwrap_err();
        assert!(error.message().contains(expected), "{ir}: {error}");
    }
}

//! Calls between code that gfxc compiles and code that LLVM compiles, in both directions.

use gfxc::sim::{Argument, Launch, Program};
use gfxc_tests::{Llvm, run, run_with_input};

use crate::bench::{TARGETS, dwords};

const CALLEE: &str = "
    define {i64, <2 x i16>, i1} @mix(i32 inreg %scale, i8 signext %small, i64 %wide, <3 x i16> %shorts, i1 %negate, <32 x i32> %many) {
    entry:
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %local = alloca i32, addrspace(5)
      %on_stack = extractelement <32 x i32> %many, i32 31
      store volatile i32 %on_stack, ptr addrspace(5) %local
      %stored = load volatile i32, ptr addrspace(5) %local
      %widened = sext i8 %small to i32
      %start = sub i32 %widened, %stored
      br label %loop
    loop:
      %sum = phi i32 [%start, %entry], [%more, %loop]
      %trips = phi i32 [%group, %entry], [%next, %loop]
      %more = add i32 %sum, %scale
      %next = add i32 %trips, 1
      %again = icmp ult i32 %trips, %lane
      br i1 %again, label %loop, label %done
    done:
      %long = sext i32 %more to i64
      %minus = sub i64 %wide, %long
      %plus = add i64 %wide, %long
      %first = select i1 %negate, i64 %minus, i64 %plus
      %second = shufflevector <3 x i16> %shorts, <3 x i16> poison, <2 x i32> <i32 2, i32 1>
      %third = icmp slt i32 %more, 0
      %a = insertvalue {i64, <2 x i16>, i1} poison, i64 %first, 0
      %b = insertvalue {i64, <2 x i16>, i1} %a, <2 x i16> %second, 1
      %c = insertvalue {i64, <2 x i16>, i1} %b, i1 %third, 2
      ret {i64, <2 x i16>, i1} %c
    }";

const CALLER: &str = "
    declare hidden {i64, <2 x i16>, i1} @mix(i32 inreg, i8 signext, i64, <3 x i16>, i1, <32 x i32>)
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %odd = trunc i32 %lane to i1
      %many = insertelement <32 x i32> zeroinitializer, i32 11, i32 31
      %local = alloca i32, addrspace(5)
      store volatile i32 %lane, ptr addrspace(5) %local
      %r = call {i64, <2 x i16>, i1} @mix(i32 inreg 3, i8 signext -9, i64 4294967296, <3 x i16> <i16 1, i16 2, i16 3>, i1 %odd, <32 x i32> %many)
      %kept = load volatile i32, ptr addrspace(5) %local
      %to = getelementptr [4 x i32], ptr addrspace(1) %out, i32 %kept
      store {i64, <2 x i16>, i1} %r, ptr addrspace(1) %to
      ret void
    }";

#[test]
fn functions_follow_llvms_convention() {
    let Some(llvm) = Llvm::find() else { return };
    let folder = tempfile::tempdir().unwrap();
    let objects = ["theirs.o", "ours.o"].map(|name| folder.path().join(name));
    let wanted = (0..12).flat_map(|lane: i64| {
        let sum = 3 * (lane + 1) - 20;
        let first = (1 << 32) + if lane % 2 == 1 { -sum } else { sum };
        [first as u32, (first >> 32) as u32, 0x0002_0003, (sum < 0).into()]
    });
    for ((processor, features), llvm_calls) in
        TARGETS.into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        // Where s[0:3] hold the scratch descriptor, LLVM's callers and callees disagree on `inreg`.
        let has_descriptor = processor.starts_with("gfx90") || processor.starts_with("gfx10");
        let [theirs, ours] = if llvm_calls { [CALLER, CALLEE] } else { [CALLEE, CALLER] }
            .map(|ir| ir.replace("inreg", if has_descriptor { "" } else { "inreg" }));
        let mut llc = llvm.llc(processor, features);
        llc.args(["-filetype=obj", "--amdhsa-code-object-version=5", "-o", "-"]);
        std::fs::write(&objects[0], run_with_input(&mut llc, theirs.as_bytes()).unwrap()).unwrap();
        let options = gfxc::Options::new()
            .processor(processor)
            .features(features)
            .emit(gfxc::Emit::Relocatable);
        std::fs::write(&objects[1], gfxc::compile(ours, &options).unwrap()).unwrap();
        // Each object brings a metadata note, and the first is the one that counts.
        let order = [!llvm_calls, llvm_calls].map(|index| &objects[usize::from(index)]);
        let linked = run(llvm.command("ld.lld").args(["-shared", "-o", "-"]).args(order)).unwrap();

        let mut arguments = [Argument::Buffer(vec![0; 12 * 16])];
        let outcome = Program::load(&linked).unwrap().run(
            "k",
            &Launch::new([1; 3], [12, 1, 1]),
            &mut arguments,
        );
        let outcome = outcome.inspect(gfxc_tests::opcodes::record);
        outcome.unwrap_or_else(|error| panic!("{processor} {features}, {llvm_calls}: {error}"));
        assert_eq!(
            dwords(arguments[0].bytes()),
            Vec::from_iter(wanted.clone()),
            "{processor} {features}"
        );
    }
}

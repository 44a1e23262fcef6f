//! Kernel arguments that are preloaded, or passed by reference.

use gfxc::sim::{Argument, Launch, Program};
use gfxc_mc::object::Object;
use gfxc_targets::DescriptorValue;
use object::{Object as _, ObjectSection};

use crate::bench::TARGETS;

/// Copies its arguments, which are `inreg` but for the last, to the first.
const COPY: &str = "
    define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i8 inreg %a, i16 inreg %b, i32 inreg %c,
        [16 x i32] inreg %d, ptr byref(i32) %e) {
      %dispatch = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
      %short = ptrtoint ptr addrspace(4) %dispatch to i32
      call void asm sideeffect \"\", \"s\"(i32 %short)
      %last = load i32, ptr %e
      %1 = insertvalue <{ i8, i16, i32, [16 x i32], i32 }> poison, i8 %a, 0
      %2 = insertvalue <{ i8, i16, i32, [16 x i32], i32 }> %1, i16 %b, 1
      %3 = insertvalue <{ i8, i16, i32, [16 x i32], i32 }> %2, i32 %c, 2
      %4 = insertvalue <{ i8, i16, i32, [16 x i32], i32 }> %3, [16 x i32] %d, 3
      %5 = insertvalue <{ i8, i16, i32, [16 x i32], i32 }> %4, i32 %last, 4
      store <{ i8, i16, i32, [16 x i32], i32 }> %5, ptr addrspace(1) %out
      ret void
    }";

fn assert_copies(code: &[u8], processor: &str) {
    let (mut bytes, sizes) = (1..=75, [1, 2, 4, 64, 4]);
    let values = sizes.map(|size| Argument::Value(bytes.by_ref().take(size).collect()));
    let mut arguments = [&[Argument::Buffer(vec![0; 75])][..], &values].concat();
    let outcome =
        Program::load(code).unwrap().run("k", &Launch::new([1; 3], [1; 3]), &mut arguments);
    gfxc_tests::opcodes::record(&outcome.unwrap());
    assert_eq!(arguments[0].bytes(), (1..=75).collect::<Vec<u8>>(), "{processor}");
}

fn compiled(ir: &str, processor: &str) -> Vec<u8> {
    gfxc::compile(ir, &gfxc::Options::new().processor(processor)).unwrap()
}

#[test]
fn inreg_arguments_fill_the_free_user_sgprs() {
    for (processor, _) in &TARGETS[..12] {
        let code = compiled(COPY, processor);
        assert_copies(&code, processor);
        // Two pointers come first: to the dispatch packet, and to the arguments.
        let wanted = match *processor {
            "gfx90a" | "gfx942" | "gfx950" => 16 - 4,
            "gfx1250" => 20,
            _ => 0,
        };
        let descriptor = &Object::read(&code).unwrap().kernels()[0].descriptor;
        assert_eq!(descriptor.get(DescriptorValue::PreloadedDwords), wanted, "{processor}");
    }
}

/// Old firmware is played by a descriptor that does not ask for the arguments.
#[test]
fn a_kernel_loads_its_arguments_where_firmware_does_not() {
    for processor in ["gfx90a", "gfx942"] {
        let mut code = compiled(COPY, processor);
        let file = object::File::parse(&*code).unwrap();
        let descriptor = file.section_by_name(".rodata").unwrap().file_range().unwrap().0 as usize;
        assert_ne!(std::mem::take(&mut code[descriptor + 58]), 0);
        assert_copies(&code, processor);
    }
}

#[test]
fn a_constant_address_of_32_bits_is_zero_extended() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(6) %from) {
                %value = load i32, ptr addrspace(6) %from
                store i32 %value, ptr addrspace(1) %out
                ret void }";
    let mut arguments =
        [Argument::Buffer(vec![0; 4]), Argument::Value(0x8000_0040u32.to_le_bytes().into())];
    let program = Program::load(&compiled(ir, "gfx1100")).unwrap();
    let fault = program.run("k", &Launch::new([1; 3], [1; 3]), &mut arguments).unwrap_err();
    assert!(fault.to_string().contains(" 0x80000040"), "{fault}");
}

//! Whatever the disassembler prints assembles to the same bytes, and no file makes it panic.

use gfxc::sim::{Argument, Launch, Program};
use gfxc::{Emit, Options};
use gfxc_mc::disassembler::disassemble;
use gfxc_mc::object::Object;
use gfxc_mc::{decode, encode_packet, parse};
use gfxc_targets::Target;
use gfxc_targets::isa::Flow;
use gfxc_tests::{Llvm, checking, compare, shared};

use crate::{MODULE, assemble, contents, relocatable, rounds};

/// The distance from each section to the code, which pc-relative literals rely on.
fn distances(file: &[u8]) -> Vec<(String, u64)> {
    let mut sections = Object::read(file).unwrap().sections;
    sections.retain(|section| ![".note", ".comment", ".relro_padding"].contains(&&*section.name));
    let code = sections.iter().find(|section| section.is_code()).unwrap().address.unwrap();
    sections.into_iter().map(|it| (it.name, it.address.unwrap().wrapping_sub(code))).collect()
}

#[track_caller]
pub fn check_code_object(file: &[u8]) -> String {
    let text = gfxc::disassemble(file).unwrap();
    let again = gfxc::assemble(&text, &Options::new()).unwrap();
    assert!(contents(&again) == contents(file), "the bytes differ");
    assert_eq!(distances(&again), distances(file));
    text
}

#[test]
fn a_module_comes_back_from_either_kind_of_object() {
    let text = check_code_object(&assemble(MODULE, &Options::new().processor("gfx900")));
    for part in [".amdhsa_kernel second\n", ".long 0xffffffff", "s_cbranch_scc0 .L", ".name: out"] {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
    let object = assemble(MODULE, &relocatable("gfx900"));
    let text = gfxc::disassemble(&object).unwrap();
    assert!(text.contains("s_add_u32 s8, s8, \"counter\"@gotpcrel32@lo+4"), "{text}");
    compare::same_objects(&assemble(&text, &relocatable("gfx900")), &object).unwrap();

    let Some(llvm) = Llvm::find() else { return };
    compare::same_objects(&object, &llvm.assemble("gfx900", "", &text).unwrap()).unwrap();
    check_code_object(&llvm.link(&object).unwrap());
}

#[test]
fn a_kernel_still_finds_its_data_after_a_round_trip() {
    let ir = "
        @table = addrspace(4) constant [2 x i32] [i32 5, i32 6]
        @pointer = addrspace(1) global ptr addrspace(4) @table
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %i) {
          %table = load ptr addrspace(4), ptr addrspace(1) @pointer
          %place = getelementptr i32, ptr addrspace(4) %table, i32 %i
          %value = load i32, ptr addrspace(4) %place
          store i32 %value, ptr addrspace(1) %out
          ret void
        }";
    let options = Options::new().processor("gfx1100").features("+wavefrontsize64");
    let text = check_code_object(&gfxc::compile(ir, &options).unwrap());
    let program = Program::load(&assemble(&text, &Options::new())).unwrap();
    let mut arguments = [Argument::Buffer(vec![0; 4]), Argument::Value(1u32.to_le_bytes().into())];
    program.run("k", &Launch::new([1; 3], [1; 3]), &mut arguments).unwrap();
    assert_eq!(arguments[0].bytes(), 6u32.to_le_bytes());
}

#[test]
fn the_compilers_assembly_gives_the_compilers_object_on_every_processor() {
    let ir = include_str!("../../../examples/saxpy.ll");
    for processor in gfxc::processors() {
        let options = relocatable(processor);
        let text = gfxc::compile(ir, &options.clone().emit(Emit::Assembly)).unwrap();
        let object = gfxc::assemble(text, &options).unwrap();
        compare::same_objects(&object, &gfxc::compile(ir, &options).unwrap()).unwrap();
        assert!(
            gfxc::disassemble(&object).unwrap().contains("\n\t.amdhsa_kernel saxpy"),
            "{processor}"
        );
    }
}

#[test]
fn idle_source_fields_are_as_the_triple_says() {
    const CODE: &str = "v_nop_e64\nv_add_f32_e64 v0, v1, 0\nv_fma_f32 v0, v1, v2, 0";
    for (target, second_words) in [
        ("amdgcn-amd-amdhsa--gfx1100", [0, 0x0001_0101, 0x0202_0501]),
        ("amdgpu11.00-amd-amdhsa-unknown-gfx1100", [0x0201_0080, 0x0201_0101, 0x0202_0501]),
    ] {
        let file = assemble(&format!(".amdgcn_target \"{target}\"\n{CODE}"), &Options::new());
        let words = contents(&file)[0].chunks(8).map(|bytes| &bytes[4..]);
        assert!(words.eq(&second_words.map(u32::to_le_bytes)), "{target}");
        let text = check_code_object(&file);
        assert!(text.contains(target) && !text.contains(".long"), "{text}");
    }
}

/// Older compilers counted SGPRs on processors whose descriptors have no place for the count.
#[test]
fn bits_that_no_directive_sets_come_back() {
    let text = MODULE.replace("kernel first\n", ".set .Lgfxc.bits48, 0x100\nkernel first\n");
    let file = assemble(&text, &Options::new().processor("gfx1030"));
    assert_eq!([49, 64 + 49].map(|at| contents(&file)[1][at] & 1), [1, 0]);
    assert!(check_code_object(&file).contains(".Lgfxc.bits48, 0x100\n\t.amdhsa_kernel first"));
}

#[test]
fn random_code_comes_back() {
    let mut random = fastrand::Rng::with_seed(6);
    for processor in gfxc::processors().collect::<Vec<_>>().repeat(rounds(1)) {
        let mut text = String::new();
        for index in 0..300 {
            // Sparse words are instructions more often, and these are branches and no-ops.
            text += &match random.u8(..50) {
                0 => format!("inside{index} = . + 2\n"),
                1 => format!(".type f{index},@function\nf{index}:\n"),
                2..6 => format!("s_branch {}\n", random.i32(-20..70)),
                6..30 => format!(".long {}\n", random.u32(..) & (random.u32(..) | 0xff80_0000)),
                _ => format!(".long {}\n", random.u32(..)),
            };
        }
        text += &".byte 1\n".repeat(random.usize(..4));
        check_code_object(&assemble(&text, &Options::new().processor(processor)));
    }
}

#[test]
fn a_pair_in_the_form_that_its_text_would_not_get_comes_back() {
    let pairs = ".long 0xcb54d99a, 0xa5fcd827\n.long 0xcf108101, 0x00020103, 0x05000004";
    let text = check_code_object(&assemble(pairs, &Options::new().processor("gfx1250")));
    assert!(!text.contains("v_dual"), "{text}");
}

/// The disassembler reuses the text of an earlier instruction that differs only in its registers.
#[test]
fn an_instruction_prints_alike_whatever_came_before() {
    let Some(folder) = shared::unpack("isa/vectors.tar.xz") else { return };
    let mut random = fastrand::Rng::with_seed(8);
    for processor in ["gfx900", "gfx950", "gfx1010", "gfx1100", "gfx1201", "gfx1250"] {
        let target: Target = processor.parse().unwrap();
        let vectors = std::fs::read_to_string(folder.join(format!("{processor}.tsv"))).unwrap();
        let (mut code, mut expected) = (Vec::new(), Vec::new());
        for line in random.choose_multiple(vectors.lines(), rounds(300)) {
            let packet = parse(&target, line.split_once('\t').unwrap().1);
            let Ok(encoded) = packet.and_then(|it| encode_packet(&target, &it)) else { continue };
            for round in 0..12 {
                let mut bytes = encoded.bytes().to_vec();
                let at = random.usize(..bytes.len());
                bytes[at] ^= [0, 0xfe, 1 << random.u8(..8), random.u8(..)][round % 4];
                let alone = listing(&target, &bytes);
                match decode(&target, &bytes) {
                    Ok((packet, size)) if size == bytes.len() => {
                        let is_exact = encode_packet(&target, &packet).unwrap().bytes() == bytes;
                        if packet.first.op.info().flow == Flow::Next && alone.len() == 1 && is_exact
                        {
                            code.extend(bytes);
                            expected.extend(alone);
                        }
                    }
                    _ => {
                        let both = listing(&target, &[encoded.bytes(), &bytes].concat());
                        assert!(
                            both.ends_with(&alone)
                                || line.contains("scale")
                                || both.iter().any(|line| line.contains(".L"))
                                || line.contains("branch")
                                || line.contains("call"),
                            "{line}: {both:?}"
                        );
                    }
                }
            }
        }
        assert!(expected.len() > 1000);
        for (line, expected) in listing(&target, &code).iter().zip(&expected) {
            assert_eq!(line, expected, "{processor}");
        }
    }
}

/// The lines of instructions and data that `code` disassembles to.
fn listing(target: &Target, code: &[u8]) -> Vec<String> {
    let bytes: Vec<_> = code.iter().map(u8::to_string).collect();
    let text = format!(".byte {}", bytes.join(", "));
    let text = disassemble(&checking::assemble(target, &text).unwrap().object);
    let lines = text.lines().skip_while(|line| !line.contains(".p2align")).skip(1);
    lines.filter_map(|line| line.strip_prefix('\t')).map(str::to_owned).collect()
}

#[test]
fn damaged_objects_are_refused_or_printed() {
    let mut random = fastrand::Rng::with_seed(7);
    for emit in [Emit::CodeObject, Emit::Relocatable] {
        let file = assemble(MODULE, &Options::new().processor("gfx900").emit(emit));
        for length in (0..file.len()).step_by(7) {
            assert!(gfxc::disassemble(&file[..length]).is_err(), "cut to {length}");
        }
        for _ in 0..rounds(200) {
            let mut damaged = file.clone();
            for _ in 0..random.usize(1..6) {
                let (at, length) =
                    (random.usize(..file.len() - 8), [1, 1, 1, 8][random.usize(..4)]);
                damaged[at..][..length]
                    .fill([0, 0xff, random.u8(..), random.u8(..16)][random.usize(..4)]);
            }
            if let Ok(text) = gfxc::disassemble(&damaged) {
                _ = gfxc::assemble(text, &Options::new().emit(emit));
            }
        }
    }
}

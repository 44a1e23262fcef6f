//! What the parser makes of good input.

use crate::{SAMPLE, parsed};
use gfxc_ir::*;

fn initializer(typed_constant: &str) -> ConstKind {
    let module = parsed(&format!("@g = global {typed_constant}"));
    module.constants[module.globals[0].initializer.unwrap()].kind.clone()
}

#[test]
fn floats_in_every_spelling() {
    for (text, bits) in [
        ("float 1.5", 0x3fc0_0000),
        ("float -0.000000e+00", 0x8000_0000),
        ("float 1.000000e-01", 0x3dcc_cccd),
        ("float 0x3FB99999A0000000", 0x3dcc_cccd),
        ("float 0x36A0000000000000", 1),
        ("float 0xFFF0000000000000", 0xff80_0000),
        ("float 0x7FF4000000000000", 0x7fa0_0000),
        ("float f0xBEAAAA99", 0xbeaa_aa99),
        ("float +inf", 0x7f80_0000),
        ("float -qnan", 0xffc0_0000),
        ("float +snan(0x1)", 0x7f80_0001),
        ("float -0x1.8p1", 0xc040_0000),
        ("bfloat +nan(0x3F)", 0x7fff),
        ("bfloat 0xR3F80", 0x3f80),
        ("bfloat 1.00390625", 0x3f80),
        ("bfloat 1.01171875", 0x3f82),
        ("half 0xH3C00", 0x3c00),
        ("half 0x7FF8000000000000", 0x7e00),
        ("half 65504.0", 0x7bff),
        ("half 6.0e-8", 1),
        ("half 2.0e-8", 0),
        ("half 6.1035e-5", 0x0400),
        ("double 0.1", 0.1f64.to_bits()),
        ("double 0x1", 1),
        ("double zeroinitializer", 0),
    ] {
        assert_eq!(initializer(text), ConstKind::Float(bits), "{text}");
    }
}

#[test]
fn hexadecimal_floats_round_as_the_host_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (mantissa, exponent) = (rng.u64(..1 << 28), rng.i32(-185..99));
        let expected = (mantissa as f64 * 2f64.powi(exponent)) as f32;
        let text = format!("float 0x{mantissa:x}p{exponent}");
        assert_eq!(initializer(&text), ConstKind::Float(expected.to_bits().into()), "{text}");
    }
}

#[test]
fn integers_are_zero_extended() {
    for (text, value) in [
        ("i1 true", 1),
        ("i4 -1", 15),
        ("i8 255", 255),
        ("i32 u0x8000", 0x8000),
        ("i64 -9223372036854775808", 1 << 63),
        ("i128 -1", u128::MAX),
        ("i128 18446744073709551616", 1 << 64),
    ] {
        assert_eq!(initializer(text), ConstKind::Int(value), "{text}");
    }
}

#[test]
fn a_constant_reads_alike_whatever_came_before_it() {
    let constants = [
        "float 1.0",
        "double 1.0",
        "half 1.0",
        "float 1.0e+1",
        "float 1.0e-1",
        "i8 -1",
        "i32 -1",
        "i32 -10",
        "<2 x i32> <i32 1, i32 2>",
        "<2 x i32> <i32 1, ; >\n i32 3>",
        "<2 x i32> <i32 1, ; >\n i32 4>",
        "<2 x i32> <i32 1, /* > */ i32 5>",
        "<2 x i32> <i32 1, /* > */ i32 6>",
        "<2 x i32> splat (i32 7) ; )\n",
        "<4 x i32> splat (i32 7)",
        "<2 x float> splat (float +nan(0x1))",
        "<2 x float> splat (float +nan(0x1) ; )\n)",
    ];
    let global = |name: usize, constant: &str| format!("@g{name} = global {constant}\n");
    let printed = |text: &str| {
        let module = parsed(text).to_string();
        module.lines().filter(|line| line.starts_with("@g1")).collect::<String>()
    };
    for constant in constants {
        let alone = printed(&global(1, constant));
        assert!(!alone.is_empty());
        for earlier in constants {
            assert_eq!(printed(&(global(0, earlier) + &global(1, constant))), alone, "{earlier}");
        }
    }
}

#[test]
fn a_repeated_constant_must_still_suit_its_type() {
    let text = "@a = global <2 x i32> <i32 1, i32 2>\n@b = global <2 x i16> <i32 1, i32 2>";
    let error = gfxc_ir::parse(text.as_bytes()).unwrap_err();
    assert_eq!(error.line_and_column(text.as_bytes()).0, 2);
}

#[test]
fn calls_keep_their_flags_and_attributes_in_any_order() {
    for call in ["call", "tail call", "notail call"] {
        for attributes in [
            "inreg",
            "noundef inreg",
            "noundef nofpclass(nan inf) inreg",
            "nofpclass(nan inf)\tinreg noundef",
        ] {
            let module = parsed(&format!(
                "declare float @g(float {attributes} %x)
                 define float @f(float %x) {{
                   %y = {call} nnan ninf float @g(float {attributes} 1.0)
                   ret float %y }}"
            ));
            assert_eq!(module.functions[0].params[0].attributes.flags, ParamFlags::INREG);
            assert_eq!(module.functions[1][InstId(1)].flags, Flags::NNAN | Flags::NINF, "{call}");
        }
    }
}

#[test]
fn types_have_the_device_layout() {
    for (text, size, align, offsets) in [
        ("i1", 1, 1, &[][..]),
        ("i24", 4, 4, &[]),
        ("i128", 16, 8, &[]),
        ("<3 x float>", 16, 16, &[]),
        ("<5 x i8>", 8, 8, &[]),
        ("<16 x i1>", 2, 2, &[]),
        ("i8 addrspace(3)*", 4, 4, &[]),
        ("ptr addrspace(7)", 32, 32, &[]),
        ("ptr addrspace(8)", 16, 16, &[]),
        ("[3 x <3 x half>]", 24, 8, &[]),
        ("{ i8, double, i16 }", 24, 8, &[0, 8, 16]),
        ("<{ i8, double, i24 }>", 13, 1, &[0, 1, 9]),
        ("{}", 0, 1, &[]),
    ] {
        let Module { types, globals, .. } = parsed(&format!("@g = external global {text}"));
        let ty = globals[0].ty;
        assert_eq!(
            (types.size(ty), types.align(ty), types.field_offsets(ty)),
            (size, align, offsets),
            "{text}"
        );
    }
}

#[test]
fn a_kernel_keeps_its_signature_and_metadata() {
    let module = parsed(SAMPLE);
    let kernel = &module.functions[1];
    assert!(kernel.is_kernel());
    assert_eq!(&module.symbols[kernel.params[0].name], "in");
    assert_eq!(kernel.params[0].attributes.flags, ParamFlags::NOALIAS | ParamFlags::READONLY);
    assert_eq!(kernel.params[0].attributes.align, Some(Align::of(32)));
    assert_eq!(
        module.types.field_offsets(kernel.params[2].attributes.pointee.unwrap()),
        [0, 1, 40]
    );
    assert_eq!(module.attribute_text(kernel, "amdgpu-flat-work-group-size"), Some("1,64"));
    assert_eq!(module.reqd_work_group_size(kernel), Some([64, 2, 1]));
    assert_eq!(
        module.md_string(module.function_metadata(kernel, "kernel_arg_type").unwrap()[1]),
        Some("int")
    );
    assert_eq!(module.md_int(module.flag("amdhsa_code_object_version").unwrap()), Some(600));
}

#[test]
fn instructions_keep_their_details() {
    let module = parsed(SAMPLE);
    let kernel = &module.functions[1];
    let find = |start: &str| {
        let mut placed = kernel.blocks.iter().flatten();
        *placed.find(|&&id| SAMPLE[kernel[id].offset as usize..].starts_with(start)).unwrap()
    };
    assert_eq!(
        kernel[find("%value")].flags,
        Flags::VOLATILE | Flags::NONTEMPORAL | Flags::NOCLOBBER
    );
    assert_eq!(kernel[find("%new")].flags, Flags::ARCP | Flags::AFN);
    assert_eq!(module.fpmath(&kernel[find("%new")]), Some(2.5));
    assert_eq!(
        module.mmra(&kernel[find("fence")]).collect::<Vec<_>>(),
        [("amdgpu-synchronize-as", "local")]
    );
    let Op::CmpXchg(Ordering::Monotonic, access) = kernel[find("%pair")].op else { panic!() };
    assert_eq!(
        (access.align.bytes(), access.ordering, &module.symbols[access.scope]),
        (4, Ordering::AcqRel, "agent")
    );
    let scope = module.md_of(kernel.operands(find("call void @llvm.amdgcn.av"))[2]).unwrap();
    assert_eq!(module.md_string(scope), None);
    assert_eq!(module.md_string(module.md_node(scope).unwrap()[0]), Some("agent"));
}

#[test]
fn addresses_are_sums_of_steps() {
    let module = parsed(
        "define ptr @f(ptr %p, i32 %i) {
           %q = getelementptr { i8, [4 x i16] }, ptr %p, i8 -2, i32 1, i32 %i
           ret ptr %q }",
    );
    let indices = module.functions[0].operands(InstId(2))[1..].to_vec();
    let Op::GetElementPtr(source) = module.functions[0][InstId(2)].op else { panic!() };
    let expected = [
        GepStep::Offset(-20),
        GepStep::Offset(2),
        GepStep::Scaled { index: InstId(1).into(), stride: 2 },
    ];
    assert_eq!(module.gep_steps(source, indices).collect::<Vec<_>>(), expected);
}

#[test]
fn denormal_modes_in_both_spellings() {
    use DenormalMode::*;
    for (attributes, general, float) in [
        ("", (Ieee, Ieee), (Ieee, Ieee)),
        (
            r#""denormal-fp-math"="preserve-sign""#,
            (PreserveSign, PreserveSign),
            (PreserveSign, PreserveSign),
        ),
        (r#""denormal-fp-math-f32"="positive-zero,ieee""#, (Ieee, Ieee), (PositiveZero, Ieee)),
        ("denormal_fpenv(float: preservesign)", (Ieee, Ieee), (PreserveSign, PreserveSign)),
        (
            "denormal_fpenv(dynamic|ieee, float: ieee|preservesign)",
            (Dynamic, Ieee),
            (Ieee, PreserveSign),
        ),
    ] {
        let function = &parsed(&format!("declare void @f() {attributes}")).functions[0];
        let modes =
            [function.denormals, function.f32_denormals].map(|modes| (modes.output, modes.input));
        assert_eq!(modes, [general, float], "{attributes}");
    }
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    for ending in ["\r\n", "\r"] {
        let lines = SAMPLE.trim_end().replace('\n', ending).replace("  ", "\t");
        let saved = format!("\u{feff}; a comment{ending}{lines}");
        assert_eq!(parsed(&saved).to_string(), parsed(SAMPLE).to_string());

        let faulty = format!("; one{ending}{ending} three");
        let error = gfxc_ir::parse(faulty.as_bytes()).unwrap_err();
        assert_eq!(error.line_and_column(faulty.as_bytes()), (3, 2));
    }
}

#[test]
fn printed_text_reads_back() {
    let functions = |module: &Module| {
        let text = module.to_string();
        // Metadata is numbered afresh.
        text.lines()
            .map(|line| line.split('!').next().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .to_owned()
    };
    let module = crate::prepared(SAMPLE);
    let mut again = parsed(&module.to_string());
    prepare(&mut again, gfxc_ir::AtomicSupport::INTEGERS, gfxc_ir::Inlining::Selective).unwrap();
    assert_eq!(functions(&again), functions(&module));
}

//! Parsing, printing, encoding, decoding and the choice of a form, with no need of LLVM.

use gfxc_mc::{
    Fixup, Inst, Numbered, Operand, Packet, Problem, Reg, SymbolPart, SymbolRef, Value,
    choose_form, decode, encode, encode_packet, is_inline_constant, modifier_range, parse,
    print_packet,
};
use gfxc_targets::isa::{Data, Modifier, Op};
use gfxc_targets::{Processor, Target};

fn target(heading: &str) -> Target {
    let (processor, features) = heading.split_once(' ').unwrap_or((heading, ""));
    Target::new(Processor::named(processor).unwrap()).with_features(features).unwrap()
}

/// Each line of `instructions.txt`: a target, text, and its bytes or error.
fn cases() -> impl Iterator<Item = (Target, &'static str, &'static str)> {
    include_str!("instructions.txt").split("\n[").skip(1).flat_map(|section| {
        let (heading, rows) = section.split_once(']').unwrap();
        rows.lines()
            .filter_map(|row| row.split_once(" => "))
            .map(move |(text, outcome)| (target(heading), text, outcome))
    })
}

fn printed(target: &Target, packet: impl Into<Packet>) -> String {
    let mut text = String::new();
    print_packet(target, &packet.into(), &Numbered, &mut text).unwrap();
    text
}

fn v(index: u16) -> Operand {
    Reg::vgpr(index, 1).into()
}

fn s(index: u16) -> Operand {
    Reg::sgpr(index, 1).into()
}

/// Printing and parsing, and encoding and decoding, must each give the packet back.
fn assert_round_trips(target: &Target, packet: Packet) {
    let (text, encoded) = (printed(target, packet), encode_packet(target, &packet).unwrap());
    let (decoded, size) = decode(target, encoded.bytes())
        .unwrap_or_else(|error| panic!("{target} `{text}`: {error}"));
    assert_eq!(
        (encode_packet(target, &decoded), size),
        (Ok(encoded), encoded.bytes().len()),
        "{target} `{text}`"
    );
    let parsed = parse(target, &text).unwrap_or_else(|error| panic!("{target} `{text}`: {error}"));
    assert_eq!(printed(target, parsed), text);
    // Text cannot say which form a pair has.
    if packet.second.is_none() {
        assert_eq!(
            encode_packet(target, &parsed).unwrap().bytes(),
            encoded.bytes(),
            "{target} `{text}`"
        );
    }
}

#[test]
fn known_instructions_pass_both_ways_and_faulty_ones_are_explained() {
    let mut count = 0;
    for (target, text, outcome) in cases() {
        count += 1;
        if let Some(reason) = outcome.strip_prefix("error: ") {
            let error = parse(&target, text).expect_err(text).to_string();
            assert!(error.contains(reason), "{target} `{text}`: {error}");
            continue;
        }
        let packet =
            parse(&target, text).unwrap_or_else(|error| panic!("{target} `{text}`: {error}"));
        let encoded = encode_packet(&target, &packet).unwrap();
        let (bytes, only_read) = (encoded.bytes(), outcome.strip_suffix(" (only read)"));
        assert_eq!(
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
            only_read.unwrap_or(outcome),
            "{target} `{text}`"
        );
        assert_eq!(decode(&target, bytes), Ok((packet, bytes.len())), "{target} `{text}`");
        assert_eq!(printed(&target, packet) == text, only_read.is_none(), "{target} `{text}`");
        for size in 0..bytes.len() {
            assert!(
                decode(&target, &bytes[..size]).is_err(),
                "{target} `{text}` decodes from {size} bytes"
            );
        }
    }
    assert!(count > 90);
}

#[test]
fn text_may_be_written_in_several_ways() {
    let target = target("gfx1030");
    for (written, usual) in [
        ("\tV_ADD_F32 v0,v[1] , v[ 2 : 2 ] ; 注释\r", "v_add_f32_e32 v0, v1, v2"),
        ("v_add_f32 v0, v1, s2 // too wide for e32", "v_add_f32_e64 v0, v1, s2"),
        (
            "v_fma_f32_e64 v0, neg(abs(v1)), 1e0, 0x3f000000 clamp div:2",
            "v_fma_f32 v0, -|v1|, 1.0, 0.5 clamp div:2",
        ),
        ("v_add_f16 v0, 0.1, v1", "v_add_f16_e32 v0, 0x2e66, v1"),
        ("v_mov_b32 v0, v1 row_shr:1", "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf"),
        ("s_waitcnt lgkmcnt( 0 ) & vmcnt(0b11)", "s_waitcnt vmcnt(3) lgkmcnt(0)"),
        ("v_mov_b32 v0 /*v256*/, v1 /**/", "v_mov_b32_e32 v0, v1"),
        ("v_rcp_f64 v[0:1], 0x3ff00000", "v_rcp_f64_e32 v[0:1], 1.0"),
        ("s_waitcnt 0", "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"),
        ("s_movk_i32 s0, -1", "s_movk_i32 s0, 0xffff"),
        ("s_branch -010", "s_branch 65528"),
        ("v_cmp_eq_u32 v0, v1", "v_cmp_eq_u32_e32 vcc_lo, v0, v1"),
        ("v_cndmask_b32 v0, v1, v2", "v_cndmask_b32_e32 v0, v1, v2, vcc_lo"),
        ("v_ceil_f32 v0, -|2.0|", "v_ceil_f32_e32 v0, -2.0"),
        ("v_rcp_f64 v[0:1], 0.1", "v_rcp_f64_e32 v[0:1], 0x3fb99999"),
        ("s_mov_b64_e32 [s2, s3], shared_base", "s_mov_b64 s[2:3], src_shared_base"),
        ("v_pk_fma_f16 v0, v1, v2, v3 op_sel:[1]", "v_pk_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0]"),
        ("flat_load_dword v0, v[0:1] dlc glc", "flat_load_dword v0, v[0:1] glc dlc"),
        (
            "image_load v0, v[0:1], s[0:7] dmask:1 dim:2D",
            "image_load v0, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D",
        ),
    ] {
        assert_eq!(printed(&target, parse(&target, written).unwrap()), usual);
    }
}

#[test]
fn former_mnemonics_and_the_names_of_halves_are_read() {
    for (processor, written, usual) in [
        (
            "gfx942",
            "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, 0",
            "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0",
        ),
        ("gfx942", "v_add_co_u32 v1, s2, v3", "v_add_co_u32_e32 v1, vcc, s2, v3"),
        (
            "gfx942",
            "v_pk_add_f16 v0, v1, v2 op_sel:[1,0,0]",
            "v_pk_add_f16 v0, v1, v2 op_sel:[1,0]",
        ),
        ("gfx942", "v_accvgpr_read v0, acc1", "v_accvgpr_read_b32 v0, a1"),
        ("gfx1100", "v_add_f16 v0, v1, v2", "v_add_f16_e32 v0.l, v1.l, v2.l"),
        ("gfx1201", "s_load_dword s0, s[0:1], 0", "s_load_b32 s0, s[0:1], 0x0"),
        ("gfx1201", "v_add_f16 v0.l, v1.l, v2.l", "v_add_f16_e32 v0, v1, v2"),
        ("gfx1201", "v_add_f16 v0.h, v1.l, v2.l", "v_add_f16_e32 v0.h, v1.l, v2.l"),
        (
            "gfx1201",
            "v_add_f16 v200.l, v1.h, v2.l",
            "v_add_f16_e64 v200.l, v1.h, v2.l op_sel:[1,0,0]",
        ),
    ] {
        let target = target(processor);
        assert_eq!(printed(&target, parse(&target, written).unwrap()), usual);
    }
}

#[test]
fn a_missing_instruction_is_refused_with_the_processors_that_have_it() {
    let refusal = |processor, text| parse(&target(processor), text).unwrap_err().to_string();
    assert_eq!(
        refusal("gfx1100", "v_mfma_f32_16x16x8_xf32 v0"),
        "gfx1100 has no `v_mfma_f32_16x16x8_xf32`; it is on gfx942"
    );
    let renamed = refusal("gfx900", "s_load_b32 s0, s[0:1], 0");
    assert!(renamed.contains("(it has `s_load_dword`); it is on gfx1100,"), "{renamed}");
    let form = refusal("gfx1100", "v_mov_b32_sdwa v0, v1");
    assert!(form.contains("no `sdwa` form of `v_mov_b32`; it is on gfx900,"), "{form}");
}

#[test]
fn an_image_address_becomes_the_list_that_the_processor_needs() {
    let operands = [v(0), Reg::vgpr(4, 5).into(), Reg::sgpr(0, 8).into(), Reg::sgpr(8, 4).into()];
    let mut sample = Inst::new(Op::ImageSampleCLO, &operands).with(Modifier::Dim, 1);
    let (old, new) = (target("gfx1100"), target("gfx1201"));
    assert!(printed(&old, sample).starts_with("image_sample_c_l_o v0, v[4:8], "));
    choose_form(&new, &mut sample).unwrap();
    assert!(printed(&new, sample).starts_with("image_sample_c_l_o v0, [v4, v5, v6, v[7:8]], "));
    let read = sample.reads(&new).filter(|reg| reg.is_vector()).flat_map(Reg::indices);
    assert_eq!(read.collect::<Vec<_>>(), [4, 5, 6, 7, 8]);
}

#[test]
fn a_comparison_into_exec_decodes_whatever_its_result_field_holds() {
    let target = target("gfx1030");
    for field in [0, 126] {
        let (packet, _) = decode(&target, &[field, 0, 0xf1, 0xd4, 1, 3, 2, 0]).unwrap();
        assert_eq!(printed(&target, packet), "v_cmpx_lt_u64_e64 v[1:2], v[1:2]");
        assert_eq!(encode_packet(&target, &packet).unwrap().bytes()[0], 126);
    }
}

#[test]
fn errors_point_at_the_fault() {
    let target = target("gfx1030");
    for (text, fault) in [
        ("  v_nothing v0", "v_nothing v0"),
        ("v_add_f32 v0, v1, v[2:3]", "v[2:3]"),
        ("v_add_f32 v0, w1, v2", "w1, v2"),
        ("s_mov_b32 s0, 1e99", "1e99"),
        ("v_fma_f32 v0, s0, s1, s2", "s2"),
        ("flat_load_dword v0, v[0:1] glc offset:4", "offset:4"),
        ("ds_read_b32 v0, v1 offset:4 offset:4 gds", "offset:4 gds"),
    ] {
        assert_eq!(&text[parse(&target, text).unwrap_err().offset..], fault);
    }
}

#[test]
fn the_shortest_form_is_chosen() {
    let (old, new) = (target("gfx900"), target("gfx1201"));
    let chosen = |target: &Target, mut inst: Inst| {
        choose_form(target, &mut inst).unwrap();
        printed(target, inst)
    };
    let negated = Operand { neg: true, ..v(1) };
    assert_eq!(
        chosen(&old, Inst::new(Op::VAddF32, &[v(0), v(1), s(2)])),
        "v_add_f32_e32 v0, s2, v1"
    );
    assert_eq!(
        chosen(&old, Inst::new(Op::VSubF32, &[v(0), v(1), s(2)])),
        "v_subrev_f32_e32 v0, s2, v1"
    );
    assert_eq!(
        chosen(&old, Inst::new(Op::VLshlrevB32, &[v(0), v(1), s(2)])),
        "v_lshlrev_b32_e64 v0, v1, s2"
    );
    assert_eq!(
        chosen(&old, Inst::new(Op::VAddF32, &[v(0), negated, s(2)])),
        "v_add_f32_e64 v0, -v1, s2"
    );
    let less =
        |mask: Reg| Inst::new(Op::VCmpLtF32, &[mask.into(), v(1), Operand::constant(0x4040_0000)]);
    assert_eq!(chosen(&old, less(Reg::vcc(2))), "v_cmp_gt_f32_e32 vcc, 0x40400000, v1");
    assert_eq!(chosen(&new, less(Reg::sgpr(3, 1))), "v_cmp_lt_f32_e64 s3, v1, 0x40400000");
    // From v128 on, the short form would name a high half.
    assert_eq!(
        chosen(&new, Inst::new(Op::VAddF16, &[v(128), v(1), v(2)])),
        "v_add_f16_e64 v128, v1, v2"
    );

    let load = Inst::new(
        Op::BufferLoadB32,
        &[v(0), Operand::OFF, Reg::sgpr(4, 4).into(), Operand::constant(0)],
    );
    assert_eq!(chosen(&old, load), "buffer_load_dword v0, off, s[4:7], 0");
    assert_eq!(chosen(&new, load), "buffer_load_b32 v0, off, s[4:7], null");
    let atomic = Inst::new(Op::GlobalAtomicAddRtnU32, &[v(0), Reg::vgpr(2, 2).into(), v(1)]);
    assert_eq!(chosen(&old, atomic), "global_atomic_add v0, v[2:3], v1, off glc");
    assert_eq!(
        chosen(&new, atomic),
        "global_atomic_add_u32 v0, v[2:3], v1, off th:TH_ATOMIC_RETURN"
    );

    let mut impossible = less(Reg::sgpr(2, 2));
    assert_eq!(choose_form(&old, &mut impossible).unwrap_err().problem, Problem::LiteralNotAllowed);
    assert_eq!(impossible, less(Reg::sgpr(2, 2)));
}

#[test]
fn a_constant_is_the_value_that_the_operation_sees() {
    let target = target("gfx1100");
    let pair = |index| Operand::from(Reg::sgpr(index, 2));
    let attempt = |op, operands: &[Operand]| {
        encode(&target, &Inst::new(op, operands)).map(|encoded| encoded.bytes().len())
    };
    // A literal is extended with zeros for a bit pattern, and with its sign for a signed integer.
    assert_eq!(attempt(Op::SMovB64, &[pair(0), Operand::constant(0xffff_ff9c)]), Ok(8));
    assert!(attempt(Op::SMovB64, &[pair(0), Operand::constant(-100i64 as u64)]).is_err());
    assert_eq!(attempt(Op::SAshrI64, &[pair(0), Operand::constant(-100i64 as u64), s(2)]), Ok(8));
    assert!(attempt(Op::SAshrI64, &[pair(0), Operand::constant(0xffff_ff9c), s(2)]).is_err());
    let double = |value: f64| {
        attempt(Op::VRcpF64, &[Reg::vgpr(0, 2).into(), Operand::constant(value.to_bits())])
    };
    assert_eq!((double(2.0), double(3.0), double(0.1).is_err()), (Ok(4), Ok(8), true));

    let inline = |data, bits| is_inline_constant(&target, data, bits);
    assert!(
        inline(Data::F16, 0x3c00) && inline(Data::I16, 0xfff0) && inline(Data::I32, 0x3f80_0000)
    );
    assert!(
        !inline(Data::I16, 0x3c00)
            && !inline(Data::V2f16, 0x3c00_3c00)
            && !inline(Data::I64, 0xffff_ffff)
    );
}

#[test]
fn modifiers_are_checked_against_their_ranges() {
    for processor in Processor::all() {
        let target = Target::new(processor);
        let load = Inst::new(Op::GlobalLoadB32, &[v(0), Reg::vgpr(2, 2).into()]);
        let (low, high) = modifier_range(&target, load.op, Modifier::Offset).unwrap().into_inner();
        for (offset, fits) in [
            (low, true),
            (high, true),
            (low - 1, false),
            (high + 1, false),
            (1 << 25, false),
            (i32::MIN, false),
        ] {
            assert_eq!(
                encode(&target, &load.with(Modifier::Offset, offset)).is_ok(),
                fits,
                "{processor}: {offset}"
            );
        }
        let error = encode(&target, &load.with(Modifier::Clamp, 1)).unwrap_err();
        assert_eq!(error.problem, Problem::ModifierNotTaken(Modifier::Clamp));
    }
}

#[test]
fn labels_and_symbols_leave_fixups() {
    let target = target("gfx900");
    let branch = Inst::new(Op::SBranch, &[Operand::label(7)]);
    assert_eq!(
        encode(&target, &branch).unwrap().fixup,
        Some(Fixup { offset: 0, value: Value::Label(7) })
    );
    let symbol = SymbolRef { symbol: 2, addend: 4, part: SymbolPart::Rel32Lo };
    let add = Inst::new(Op::SAddU32, &[s(0), s(0), symbol.into()]);
    assert_eq!(
        encode(&target, &add).unwrap().fixup,
        Some(Fixup { offset: 4, value: Value::Symbol(symbol) })
    );
    assert_eq!(printed(&target, add), "s_add_u32 s0, s0, symbol2@rel32@lo+4");
}

#[test]
fn implicit_registers_follow_the_wave_size() {
    let scale = |target: &Target| {
        parse(target, "v_div_fmas_f32 v0, v1, v2, v3")
            .unwrap()
            .first
            .reads(target)
            .skip(3)
            .collect::<Vec<_>>()
    };
    assert_eq!(scale(&target("gfx1030")), [Reg::vcc(1), Reg::exec(1)]);
    assert_eq!(scale(&target("gfx1030 +wavefrontsize64")), [Reg::vcc(2), Reg::exec(2)]);
    let target = target("gfx1030");
    let save = parse(&target, "s_and_saveexec_b32 s0, s1").unwrap().first;
    assert_eq!(save.writes(&target).collect::<Vec<_>>(), [Reg::sgpr(0, 1), Reg::exec(1), Reg::SCC]);
}

#[test]
fn random_bytes_are_refused_or_round_trip() {
    let mut rng = fastrand::Rng::with_seed(1);
    let seeds: Vec<_> = cases()
        .filter_map(|(target, text, _)| {
            Some((target, encode_packet(&target, &parse(&target, text).ok()?).ok()?))
        })
        .collect();
    let mut decoded = 0;
    for _ in 0..40_000 {
        let (mut target, seed) = *rng.choice(&seeds).unwrap();
        let mut bytes: Vec<u8> = (0..rng.usize(..=20)).map(|_| rng.u8(..)).collect();
        if rng.u8(..4) == 0 {
            target = Target::new(rng.choice(Processor::all()).unwrap());
        } else {
            bytes.splice(..0, seed.bytes().iter().copied());
            for _ in 0..rng.u8(1..5) {
                bytes[rng.usize(..seed.bytes().len())] ^= 1 << rng.u8(..8);
            }
        }
        if let Ok((packet, _)) = decode(&target, &bytes) {
            assert_round_trips(&target, packet);
            decoded += 1;
        }
    }
    assert!(decoded > 10_000, "only {decoded} decoded");
}

#[test]
fn mangled_text_is_refused_or_round_trips() {
    const SCRAPS: [&str; 20] = [
        ",",
        "-",
        "|",
        "(",
        ")",
        "[",
        "]",
        ":",
        "::",
        ".h",
        " ",
        "0x",
        "1.5e",
        "é",
        "\0",
        "lit(",
        "99999999999999999999999999999999999999999",
        "-9223372036854775808",
        "255",
        "_e64",
    ];
    let (mut rng, cases) = (fastrand::Rng::with_seed(2), cases().collect::<Vec<_>>());
    let mut accepted = 0;
    for _ in 0..20_000 {
        let (target, text, _) = *rng.choice(&cases).unwrap();
        let mut words: Vec<&str> =
            text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).collect();
        for _ in 0..rng.u8(1..3) {
            let (at, other) = (rng.usize(..words.len()), rng.choice(&cases).unwrap().1);
            let borrowed: Vec<&str> = other.split_inclusive(' ').collect();
            words[at] =
                ["", rng.choice(SCRAPS).unwrap(), rng.choice(borrowed).unwrap()][rng.usize(..3)];
        }
        let mangled = words.concat();
        match parse(&target, &mangled) {
            Ok(packet) => {
                assert_round_trips(&target, packet);
                accepted += 1;
            }
            Err(error) => assert!(mangled.is_char_boundary(error.offset), "`{mangled}`: {error:?}"),
        }
    }
    assert!(accepted > 500, "only {accepted} were accepted");
}

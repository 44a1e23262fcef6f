//! The cases of `language.txt`, and the ways in which a file can be given.

use std::fs;

use gfxc::{ErrorKind, Options};
use gfxc_mc::assembler::{self, Item};
use gfxc_tests::{Llvm, compare};

use crate::{MODULE, assemble, contents, relocatable};

pub struct Case {
    title: &'static str,
    pub processor: &'static str,
    pub text: &'static str,
    /// Plainer text, or the place and words of an error.
    expected: Result<&'static str, (&'static str, &'static str)>,
}

pub fn cases() -> impl Iterator<Item = Case> {
    include_str!("language.txt").split("\n=== ").skip(1).map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let (text, outcome) = rest.split_once("---").unwrap();
        let expected =
            outcome.strip_prefix('\n').ok_or_else(|| outcome.trim().split_once(' ').unwrap());
        let processor = title.split(' ').find(|word| word.starts_with("gfx")).unwrap_or("gfx900");
        Case { title, processor, text, expected }
    })
}

#[test]
fn each_case_gives_its_bytes_or_its_error() {
    let fails = |Case { title, processor, text, expected }: Case| {
        let options = relocatable(processor);
        let outcome = gfxc::assemble(text, &options).map_err(|error| error.to_string());
        let holds = match (&outcome, expected) {
            (Ok(object), Ok(plain)) => contents(object) == contents(&assemble(plain, &options)),
            (Err(error), Err((place, words))) => {
                error.starts_with(&format!("{place}: ")) && error.contains(words)
            }
            _ => false,
        };
        (!holds).then(|| format!("{title}: {:02x?}", outcome.as_deref().map(contents)))
    };
    let failures: Vec<_> = cases().filter_map(fails).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn llvm_agrees_on_each_case() {
    let Some(llvm) = Llvm::find() else { return };
    let module = Case { title: "module.s", processor: "gfx900", text: MODULE, expected: Ok("") };
    let fails = |Case { title, processor, text, .. }: Case| {
        let text = format!(".amdhsa_code_object_version 6\n{text}");
        let outcome = match (
            gfxc::assemble(&text, &relocatable(processor)),
            llvm.assemble(processor, "", &text),
        ) {
            (Ok(ours), Ok(theirs)) => compare::same_objects(&ours, &theirs),
            (Err(_), Err(_)) => Ok(()),
            (Err(error), _) => Err(format!("only we refuse it: {error}")),
            (_, Err(problem)) => Err(problem),
        };
        outcome.err().map(|problem| format!("{title}: {problem}"))
    };
    let failures: Vec<_> = cases().chain([module]).filter_map(fails).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn files_work_as_editors_save_them() {
    let options = relocatable("gfx900");
    let expected = assemble(MODULE, &options);
    let latin1: Vec<u8> = [b"; caf\xe9\n", MODULE.as_bytes()].concat();
    assert_eq!(gfxc::assemble(latin1, &options).unwrap(), expected);
    for text in [
        MODULE.replace('\n', "\r\n"),
        MODULE.replace('\n', "\r"),
        MODULE.replace('\n', " \t\n"),
        format!("\u{feff}{}", MODULE.trim_end()),
        MODULE.replace("\n    s_", "\n\ts_"),
    ] {
        assert_eq!(assemble(&text, &options), expected);
    }
    let utf16: Vec<u8> = "\u{feff}s_nop 0".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(gfxc::assemble(utf16, &options).unwrap_err().message().contains("UTF-16"));
}

#[test]
fn included_files_and_definitions_come_from_the_options() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("inner/a.inc"), ".include \"b.inc\"").unwrap();
    fs::write(folder.path().join("inner/b.inc"), "\n.byte n\n.incbin \"a.inc\", 1, 2").unwrap();
    let (text, options) = ("\n\n.include \"inner/a.inc\"", relocatable("gfx900"));
    assert!(gfxc::assemble(text, &options).unwrap_err().message().contains("no folder"));

    let options = options.include_dir(folder.path());
    assert_eq!(contents(&assemble(text, &options.clone().define("n", 9)))[0], b"\x09in");
    let error = gfxc::assemble(text, &options.define("n", 999)).unwrap_err();
    assert_eq!(error.line(), Some(3));
    assert!(error.message().contains("b.inc:2:7: 999 does not fit"), "{error}");
}

#[test]
fn the_text_can_name_its_processor_and_wave_size() {
    let wave64 = "
        .amdgcn_target \"amdgpu11.00-amd-amdhsa-unknown-gfx1100\"
        k: v_cmp_eq_u32 vcc, v0, v1
        .rodata
        .amdhsa_kernel k
            .amdhsa_wavefront_size32 0
            .amdhsa_next_free_vgpr 2
            .amdhsa_next_free_sgpr 0
        .end_amdhsa_kernel";
    assert_eq!(contents(&assemble(wave64, &Options::new()))[0], [0x00, 0x03, 0x94, 0x7c]);
    assert!(gfxc::assemble(wave64.replace("size32 0", "size32 1"), &Options::new()).is_err());
    assert_eq!(gfxc::assemble("s_nop 0", &Options::new()).unwrap_err().kind(), ErrorKind::Options);
}

#[test]
fn linking_blames_the_line_of_an_undefined_symbol() {
    let error = gfxc::assemble("\n s_mov_b32 s0, typo", &Options::new().processor("gfx900"));
    assert!(error.unwrap_err().to_string().starts_with("2:2: `typo` is used but not defined"));
}

#[test]
fn the_listing_finds_each_instruction_in_the_text() {
    let text = "a: s_nop 0\n.macro m n\n.L\\@: s_nop \\n\n.endm\n\nm 1\n";
    let options =
        assembler::Options { target: "gfx900".parse().ok(), listing: true, ..Default::default() };
    let listing = assembler::assemble("".as_ref(), text.as_bytes(), &options).listing;
    let found: Vec<_> = listing
        .iter()
        .map(|it| (it.offset, it.line, &text[it.span.clone()], it.outermost))
        .collect();
    assert_eq!(found, [(0, 1, "s_nop 0", None), (4, 3, "s_nop \\n", Some(6))]);
}

#[test]
fn a_fragment_has_labels_and_no_addresses() {
    let fragment = |text: &str| assembler::fragment(&"gfx900".parse().unwrap(), text.as_bytes());
    let items = fragment("1: .long 0xbf800000\ns_cbranch_scc0 1b\ns_branch 0").unwrap().items;
    let labels = items.iter().map(|item| match item {
        Item::Label(label) => (true, Some(*label)),
        Item::Packet(packet) => (false, packet.first.target()),
    });
    let expected =
        [(true, Some(0)), (false, None), (false, Some(0)), (false, Some(1)), (true, Some(1))];
    assert_eq!(labels.collect::<Vec<_>>(), expected);
    for text in ["s_branch 5", "a: s_mov_b32 s0, . - a", ".long -1", ".data\n.byte 1"] {
        assert!(fragment(text).is_err(), "{text}");
    }
}

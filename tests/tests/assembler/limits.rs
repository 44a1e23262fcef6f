//! Text that would take unbounded time, memory or stack is refused, and mangled text never panics.

use gfxc::{Emit, Options};

use crate::language::cases;
use crate::{MODULE, assemble, contents, relocatable};

#[test]
fn runaway_text_meets_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("self.inc"), ".include \"self.inc\"").unwrap();
    let options = relocatable("gfx900").include_dir(folder.path());
    let nested =
        |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let metadata = |yaml: String| format!(".amdgpu_metadata\n{yaml}\n.end_amdgpu_metadata");
    let aliases = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1));
    for (text, words) in [
        (".macro m\nm\n.endm\nm".into(), "nest more than 256"),
        (".include \"self.inc\"".into(), "nest more than 256"),
        (".rept 1 << 40\n.endr".into(), "more than 256 MiB"),
        (
            format!(
                ".macro m a:vararg\n;{}\n.endm\nm {}",
                "\\a".repeat(1 << 13),
                "x".repeat(1 << 16)
            ),
            "256 MiB",
        ),
        (".fill 1 << 40, 8".into(), "up to 1 GiB"),
        (".p2align 40".into(), "from 0 to 20"),
        (format!(".long {}", nested("(", ")")), "256 deep"),
        (format!("s_nop {}", nested("-", "")), "256 deep"),
        (format!(".long {}", nested("x+", "")), "256 deep"),
        ("a = b\nb = a\n.long a".into(), "depends on itself"),
        (metadata(format!("a: {}", "[".repeat(99) + &"]".repeat(99))), "nests more than 32"),
        (
            metadata(format!("a0: &a0 {}\n{}", "x".repeat(1 << 16), aliases.collect::<String>())),
            "too large",
        ),
    ] {
        let error = gfxc::assemble(&text, &options).err().map(|error| error.to_string());
        assert!(error.as_ref().is_some_and(|error| error.contains(words)), "{words}: {error:?}");
    }
}

#[test]
fn long_chains_of_definitions_stay_cheap() {
    let text =
        "a = b\n.rept 60\na = a + a\n.endr\nc = b\n.rept 1000\nc = c + 1\n.endr\n.quad a, c\nb = 1";
    let expected = [1u64 << 60, 1001].map(u64::to_le_bytes);
    assert_eq!(contents(&assemble(text, &relocatable("gfx900")))[0], expected.as_flattened());
}

#[test]
fn mangled_text_is_refused_or_disassembles() {
    const PIECES: [&str; 24] = [
        "\\",
        "\"",
        "'",
        "(",
        ")",
        "/*",
        "*/",
        ",",
        ":",
        "=",
        "-",
        "@",
        "%",
        "<",
        "\n",
        " ",
        ".",
        "é",
        "\0",
        "0x7fffffffffffffff",
        "1b",
        "\n.endm\n",
        "\n.bss\n",
        "\n.altmacro\n",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let modules = std::iter::repeat_n(("gfx900", MODULE), 20);
    let sources: Vec<_> = cases().map(|case| (case.processor, case.text)).chain(modules).collect();
    let mut accepted = 0;
    for _ in 0..crate::rounds(1500) {
        let (processor, text) = sources[random.usize(..sources.len())];
        let mut text = text.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=text.len());
            let (end, from) =
                (text.len().min(start + random.usize(..6)), random.usize(..MODULE.len() - 20));
            let piece = match random.u8(..4) {
                0 => &[],
                1 => &MODULE.as_bytes()[from..][..random.usize(..20)],
                _ => PIECES[random.usize(..PIECES.len())].as_bytes(),
            };
            text.splice(start..end, piece.iter().copied());
        }
        let emit = if random.bool() { Emit::CodeObject } else { Emit::Relocatable };
        let outcome = std::panic::catch_unwind(|| {
            let object =
                gfxc::assemble(&text, &Options::new().processor(processor).emit(emit)).ok()?;
            Some(gfxc::disassemble(&object).unwrap())
        });
        let outcome = outcome.unwrap_or_else(|_| panic!("on:\n{}", String::from_utf8_lossy(&text)));
        accepted += usize::from(outcome.is_some());
    }
    assert!(accepted > 50, "only {accepted} were accepted");
}

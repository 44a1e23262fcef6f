//! The assembler and disassembler against LLVM: the shared vectors and opcode tables, mutated and
//! random instructions, and the code that LLVM compiles. Run with `--nocapture` to see the counts.

mod mutations;
mod vectors;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::fs;

use gfxc_mc::{LiteralSize, Numbered, Packet, decode, encode_packet, parse, print_packet};
use gfxc_targets::isa::{Fields, Layout, Op, Opcode};
use gfxc_targets::{Processor, Target};
use gfxc_tests::{Llvm, run, shared};

const THE_TWELVE: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];
const WAVE64: &str = "+wavefrontsize64";

fn target(processor: &str, features: &str) -> Target {
    Target::new(Processor::named(processor).unwrap()).with_features(features).unwrap()
}

fn unhex(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn printed(target: &Target, packet: &Packet) -> String {
    let mut text = String::new();
    print_packet(target, packet, &Numbered, &mut text).unwrap();
    text
}

/// Checks that `bytes` and `text` are the same instruction, and that it prints as `text`.
fn check_reading(target: &Target, bytes: &[u8], text: &str) -> Result<Packet, String> {
    let failed = |what: String| format!("{target} `{text}` {bytes:02x?}: {what}");
    let parsed = parse(target, text).map_err(|error| failed(error.to_string()))?;
    let (mut decoded, size) = decode(target, bytes).map_err(|error| failed(error.to_string()))?;
    // LLVM's text does not say that the sign of a 16-bit literal is extended, and ours does.
    for operand in decoded.first.operands_mut() {
        operand.literal.take_if(|size| *size == LiteralSize::Extended);
    }
    if (decoded, size) != (parsed, bytes.len()) || printed(target, &decoded) != text {
        return Err(failed(format!("decoded as `{}`, of {size} bytes", printed(target, &decoded))));
    }
    Ok(parsed)
}

fn check_both_ways(target: &Target, bytes: &[u8], text: &str) -> Result<(), String> {
    match encode_packet(target, &check_reading(target, bytes, text)?) {
        Ok(encoded) if encoded.bytes() == bytes => Ok(()),
        other => Err(format!("{target} `{text}` {bytes:02x?}: encoded as {other:02x?}")),
    }
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(
        faults.is_empty(),
        "{} faults, such as:\n{}",
        faults.len(),
        faults[..faults.len().min(30)].join("\n")
    );
}

/// The bytes that `llvm-mc` gives each line, or `None` where it refuses the line.
fn assemble_each(
    llvm: Llvm,
    processor: &str,
    features: &str,
    lines: &[&str],
) -> Vec<Option<Vec<u8>>> {
    let mut source = String::new();
    for (index, line) in lines.iter().enumerate() {
        writeln!(source, "line{index}:\n{line}").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, source).unwrap();
    let output =
        llvm.mc(processor, features).arg("-show-encoding").arg(file.path()).output().unwrap();
    assert!(output.status.code().is_some(), "llvm-mc crashed");

    let (mut results, mut index) = (vec![None; lines.len()], 0);
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let Some(label) = line.strip_prefix("line") {
            index = label.trim_end_matches(':').parse().unwrap();
        } else if let Some((_, list)) = line.split_once("; encoding: [") {
            results[index] = Some(unhex(&list.replace("0x", "").replace([',', ']'], "")));
        }
    }
    // Some errors do not stop it from printing an encoding.
    for line in
        String::from_utf8_lossy(&output.stderr).lines().filter(|line| line.contains(": error: "))
    {
        let number: usize = line.split(':').nth(1).unwrap().parse().unwrap();
        results[(number - 1) / 2] = None;
    }
    results
}

/// Every processor is given a sample of every instruction of every other.
#[test]
fn each_processor_has_the_instructions_that_llvm_gives_it() {
    let (Some(llvm), Some(folder)) = (Llvm::find(), shared::find("isa")) else { return };
    let tables = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let tables =
        tables.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("opcodes-"));
    let tables: Vec<String> = tables.map(|path| fs::read_to_string(path).unwrap()).collect();
    let rows = || {
        tables.iter().flat_map(|table| table.lines()).map(|row| row.split('\t').collect::<Vec<_>>())
    };

    // LLVM assembles a float here as zero.
    let is_sound = |text: &&str| !(text.starts_with("s_setreg_imm32_b32") && text.contains('.'));
    let is_sound = |text: &&str| is_sound(text) && vectors::known_difference(text).is_none();
    let samples: BTreeSet<&str> = rows().map(|row| row[3]).filter(is_sound).collect();
    let samples: Vec<&str> = samples.into_iter().collect();

    let mut faults = Vec::new();
    let mut answers = HashMap::new();
    for processor in Processor::all() {
        let target = Target::new(processor);
        let theirs = assemble_each(llvm, processor.name(), "", &samples);
        // Processors that share our tables need only be alike to LLVM.
        if let Some(earlier) = answers.get(&std::ptr::from_ref(target.instruction_set())) {
            assert!(
                *earlier == theirs,
                "{processor} differs from the others of its instruction set"
            );
            continue;
        }
        for (text, theirs) in samples.iter().zip(&theirs) {
            let ours = parse(&target, text).and_then(|packet| encode_packet(&target, &packet));
            match (&ours, theirs) {
                (Ok(ours), Some(theirs)) if ours.bytes() == theirs => {}
                (Err(_), None) => {}
                // LLVM also takes some operands in other families' spellings.
                (Err(_), Some(theirs)) if decode(&target, theirs).is_ok() => {}
                // We read the halves' names, and all the former mnemonics, where LLVM 22 takes only some.
                (Ok(ours), None)
                    if printed(&target, &decode(&target, ours.bytes()).unwrap().0) != *text => {}
                (Ok(_), None) if mutations::names_halves_unasked(&target, text) => {}
                _ => faults.push(format!(
                    "{processor} `{text}`: we give {:02x?}, LLVM {theirs:02x?}",
                    ours.as_ref().map(|ours| ours.bytes())
                )),
            }
        }
        answers.insert(std::ptr::from_ref(target.instruction_set()), theirs);
    }
    println!("{} samples on {} processors", samples.len(), Processor::all().len());
    assert_none(&faults);
}

/// Random fields for a layout, biased towards plain registers and awkward constants.
fn random_bytes(rng: &mut fastrand::Rng, opcode: &Opcode, layout: &Layout) -> Vec<u8> {
    const CODES: [u32; 12] = [106, 124, 125, 126, 128, 129, 193, 208, 240, 242, 255, 255];
    const LITERALS: [u32; 8] =
        [0x3c00, 0x3f80, 0xff9c, 0x1234, 0x3f80_0000, 0x3ff0_0000, 0x8000_0000, 0xffff_ff9c];
    let mut fields = Fields::default();
    for slot in layout.operands() {
        let vector = if rng.bool() { slot.placed & 0x100 } else { 0 };
        fields[usize::from(slot.field)] =
            if rng.u8(..4) == 0 { rng.choice(CODES).unwrap() } else { vector + 4 * rng.u32(..8) };
        for flag in [slot.neg, slot.abs, slot.sext, slot.scalar, slot.on] {
            let _ = flag.raise(rng.u8(..8) == 0, &mut fields);
        }
    }
    for slot in layout.modifiers() {
        let syntax = slot.syntax();
        let bits = syntax.default.filter(|_| rng.u8(..6) != 0).unwrap_or(rng.u32(..) & syntax.mask);
        slot.write(bits, &mut fields);
    }
    fields[0] = u32::from(opcode.code + layout.opcode.offset);
    let mut bytes =
        (layout.value | layout.format.pack(&fields)).to_le_bytes()[..layout.bytes.into()].to_vec();
    bytes.extend(u64::from(rng.choice(LITERALS).unwrap()).to_le_bytes());
    bytes
}

/// The compiler's direction: whatever we print, LLVM must not assemble to other bytes than ours.
#[test]
fn llvm_assembles_what_we_print_to_our_bytes() {
    const PER_FORM: usize = 3;
    let Some(llvm) = Llvm::find() else { return };
    let mut rng = fastrand::Rng::with_seed(1);
    let others = [
        ("gfx904", ""),
        ("gfx1011", ""),
        ("gfx1251", ""),
        ("gfx1010", WAVE64),
        ("gfx1030", WAVE64),
        ("gfx1100", WAVE64),
        ("gfx1201", WAVE64),
    ];
    let mut faults = Vec::new();
    for (processor, features) in
        THE_TWELVE.map(|processor| (processor, "")).into_iter().chain(others)
    {
        let target = target(processor, features);
        let mut ours = Vec::new();
        // From gfx11 on, this one sees an inline constant in both halves, which is not described.
        let ops = Op::all().filter(|&op| op != Op::VPkFmacF16);
        for opcode in ops.filter_map(|op| target.instruction_set().opcode(op)) {
            for layout in opcode.layouts() {
                let tries = std::iter::repeat_with(|| {
                    decode(&target, &random_bytes(&mut rng, opcode, layout))
                });
                for (mut packet, _) in tries.take(40).flatten().take(PER_FORM) {
                    // The compiler leaves the size of a literal to the encoder, and LLVM sometimes ignores `lit`.
                    packet
                        .first
                        .operands_mut()
                        .iter_mut()
                        .for_each(|operand| operand.literal = None);
                    ours.extend(
                        encode_packet(&target, &packet)
                            .map(|encoded| (printed(&target, &packet), encoded)),
                    );
                }
            }
        }
        // LLVM also finds inline floats in the literal mask of a 16-bit class test, to the same effect.
        // It takes the literal of a mixed operation for a half, whatever `op_sel_hi` says.
        ours.retain(|(text, _)| {
            vectors::known_difference(text).is_none()
                && !(text.contains("_mix") && text.contains("lit("))
                && !(text.contains("class_f16") && text.contains(", 0x"))
        });
        let lines: Vec<&str> = ours.iter().map(|(text, _)| text.as_str()).collect();
        let theirs = assemble_each(llvm, processor, features, &lines);
        for ((text, ours), theirs) in ours.iter().zip(&theirs) {
            if let Some(theirs) = theirs.as_ref().filter(|theirs| *theirs != ours.bytes()) {
                faults.push(format!(
                    "{processor} `{text}`: we give {:02x?}, LLVM {theirs:02x?}",
                    ours.bytes()
                ));
            }
        }
        // We do not yet refuse every combination that LLVM does.
        let is_refused = |(text, bytes): &(&&str, &Option<_>)| {
            bytes.is_none() && !mutations::names_halves_unasked(&target, text)
        };
        let refused: Vec<_> =
            lines.iter().zip(&theirs).filter(is_refused).map(|(text, _)| text).collect();
        println!("{processor} {features}: LLVM refuses {} of {}", refused.len(), lines.len());
        refused.iter().for_each(|text| println!("    {text}"));
        if refused.len() * 100 >= lines.len() {
            faults.push(format!("LLVM refuses more than 1% on {processor}: {refused:#?}"));
        }
    }
    assert_none(&faults);
}

/// The compiler sets some bits that mean nothing, so encoding need not give its bytes back.
#[test]
fn code_that_llvm_compiles_decodes() {
    let Some(llvm) = Llvm::find() else { return };
    let (object, mut faults) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    let wave64 = ["gfx1030", "gfx1100", "gfx1201"].map(|processor| (processor, WAVE64));
    for (processor, features) in
        THE_TWELVE.map(|processor| (processor, "")).into_iter().chain(wave64)
    {
        let mut clang = llvm.command("clang");
        clang.args([
            "--target=amdgcn-amd-amdhsa",
            &format!("-mcpu={processor}"),
            "-nogpulib",
            "-cl-std=CL2.0",
            "-O2",
            "-w",
            "-c",
        ]);
        clang.args((features == WAVE64).then_some("-mwavefrontsize64"));
        run(clang
            .arg(shared::checkout().join("tests/tests/isa/kernels.cl"))
            .arg("-o")
            .arg(object.path()))
        .unwrap();
        let listing = run(llvm
            .command("llvm-objdump")
            .arg(format!("--mattr={features}"))
            .arg("-d")
            .arg(object.path()))
        .unwrap();

        // A line is the text, `// ADDRESS:`, the words, and perhaps a branch's target.
        let listing = String::from_utf8(listing).unwrap();
        let lines: BTreeSet<_> = listing
            .lines()
            .filter_map(|line| line.split_once("//"))
            .map(|(text, rest)| (text.trim(), rest.split_once(':').unwrap().1))
            .collect();
        let target = target(processor, features);
        for (text, words) in &lines {
            // LLVM's disassembler spells this one in a way that its assembler refuses.
            let is_fmac = text.starts_with("v_fmac_f16");
            let text = &if is_fmac { text.replace(",0,1]", ",1,1]") } else { text.to_string() };
            let words =
                words.split_whitespace().map_while(|word| u32::from_str_radix(word, 16).ok());
            faults.extend(
                check_reading(&target, &words.flat_map(u32::to_le_bytes).collect::<Vec<_>>(), text)
                    .err(),
            );
        }
        let mnemonics: BTreeSet<_> =
            lines.iter().filter_map(|(text, _)| text.split(' ').next()).collect();
        println!(
            "{processor} {features}: {} distinct instructions, {} mnemonics",
            lines.len(),
            mnemonics.len()
        );
        assert!(mnemonics.len() > 200);
    }
    assert_none(&faults);
}

/// `gfxc-mc` tests itself on these without LLVM; here LLVM vouches for them.
#[test]
fn llvm_agrees_with_our_own_cases() {
    let Some(llvm) = Llvm::find() else { return };
    let cases =
        fs::read_to_string(shared::checkout().join("backend/mc/tests/instructions.txt")).unwrap();
    for section in cases.split("\n[").skip(1) {
        let (heading, rows) = section.split_once(']').unwrap();
        let (processor, features) = heading.split_once(' ').unwrap_or((heading, ""));
        let rows: Vec<_> = rows.lines().filter_map(|row| row.split_once(" => ")).collect();
        let lines: Vec<&str> = rows.iter().map(|(text, _)| *text).collect();
        for ((text, expected), theirs) in
            rows.iter().zip(assemble_each(llvm, processor, features, &lines))
        {
            assert_eq!(
                theirs,
                (!expected.starts_with("error"))
                    .then(|| unhex(expected.trim_end_matches(" (only read)"))),
                "{heading}: {text}"
            );
        }
    }
}

//! Vectors with one change each, which we and `llvm-mc` should both accept or both refuse.
//!
//! `GFXC_MUTATIONS` is the number of lines for each processor.

use std::collections::BTreeMap;
use std::env;

use fastrand::Rng;
use gfxc_mc::{encode_packet, parse};
use gfxc_targets::{HalfRegisters, Target};
use gfxc_tests::Llvm;

use crate::{THE_TWELVE, assemble_each, target, vectors};

const REGISTERS: &str = "v0 v1 v7 v130 v255 v256 a0 a3 s0 s1 s5 s101 s102 s105 s106 vcc vcc_lo vcc_hi exec \
    exec_lo exec_hi m0 null off ttmp0 ttmp[0:1] ttmp[4:7] v[0:1] v[1:2] v[2:4] v[4:7] v[8:15] a[0:1] a[0:3] \
    s[0:1] s[1:2] s[2:3] s[4:7] s[2:5] s[8:15] src_scc src_vccz src_shared_base lds_direct flat_scratch \
    flat_scratch_lo xnack_mask_lo v1.l v1.h";
const NUMBERS: &str = "0 1 -1 64 65 -16 -17 255 256 4095 4096 -32768 0x1234 0xffff 0x10000 0x12345678 \
    0xffffffff 0x100000000 0.5 1.0 -4.0 3.5 1e10 0.15915494";
const SUFFIXES: [&str; 5] = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];
const WRAPPERS: [(&str, &str); 6] =
    [("-", ""), ("|", "|"), ("-|", "|"), ("sext(", ")"), ("neg(", ")"), ("abs(", ")")];

/// Whether the text names halves on a processor for which LLVM 22 does not read them.
pub fn names_halves_unasked(target: &Target, text: &str) -> bool {
    let halves = [".l", ".h", "v_mov_b16", "v_swap_b16"];
    target.facts().half_registers == HalfRegisters::Unnamed
        && halves.iter().any(|half| text.contains(half))
}

/// A mnemonic, then operands, then modifiers.
struct Line {
    mnemonic: String,
    words: Vec<String>,
    operands: usize,
}

impl Line {
    fn split(text: &str) -> Line {
        let mut depth = 0;
        let is_gap = |letter: char| {
            depth +=
                i32::from(matches!(letter, '[' | '(')) - i32::from(matches!(letter, ']' | ')'));
            depth == 0 && letter == ' '
        };
        let mut words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
        let mnemonic = words.remove(0).to_owned();
        let operands = words
            .iter()
            .rposition(|word| word.ends_with(','))
            .map_or(words.len().min(1), |last| last + 2);
        Line { mnemonic, words: words.into_iter().map(str::to_owned).collect(), operands }
    }

    /// Changes a word, and keeps the comma after it.
    fn change(&mut self, index: usize, change: impl FnOnce(&str) -> String) {
        if let Some(word) = self.words.get_mut(index) {
            let bare = word.trim_end_matches(',');
            *word = change(bare) + &word[bare.len()..];
        }
    }
}

/// `word` with `change` applied to each number in it.
fn renumbered(word: &str, mut change: impl FnMut(u64) -> u64) -> String {
    let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let runs = runs.map(|run| str::from_utf8(run).unwrap());
    match word
        .split_once("0x")
        .and_then(|(before, digits)| Some((before, u64::from_str_radix(digits, 16).ok()?)))
    {
        Some((before, number)) => format!("{before}{:#x}", change(number)),
        None => runs
            .map(|run| run.parse().map_or(run.to_owned(), |number| change(number).to_string()))
            .collect(),
    }
}

fn mutate(rng: &mut Rng, text: &str, modifiers: &[Vec<String>], others: &[&str]) -> String {
    let mut line = Line::split(text);
    let pick = |rng: &mut Rng, words: &str| {
        rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap().to_owned()
    };
    let (operand, word) = (rng.usize(..line.operands.max(1)), rng.usize(..line.words.len().max(1)));
    match rng.u8(..14) {
        0 => return (*rng.choice(others).unwrap()).to_owned(),
        1 => {
            let stem = SUFFIXES.iter().find_map(|suffix| line.mnemonic.strip_suffix(suffix));
            let suffix = SUFFIXES.get(rng.usize(..SUFFIXES.len() + 2)).unwrap_or(&"");
            line.mnemonic = format!("{}{suffix}", stem.unwrap_or(&line.mnemonic));
        }
        2 | 3 => {
            let kind = rng.choice(modifiers).unwrap();
            let place = rng.usize(line.operands..=line.words.len());
            line.words.insert(place, rng.choice(kind).unwrap().clone());
        }
        4 | 5 => line.change(operand, |_| pick(rng, REGISTERS)),
        6 | 7 => line.change(operand, |_| pick(rng, NUMBERS)),
        8 => {
            let (open, close) = rng.choice(WRAPPERS).unwrap();
            line.change(operand, |old| format!("{open}{old}{close}"));
        }
        9 => {
            line.words = line
                .words
                .drain(..)
                .enumerate()
                .filter(|(index, _)| *index != word)
                .map(|(_, kept)| kept)
                .collect()
        }
        10 | 11 => {
            let (times, plus) = rng.choice([(1, 1), (1, 2), (2, 0), (1, 64), (16, 1)]).unwrap();
            line.change(word, |old| {
                renumbered(old, |number| number.wrapping_mul(times).wrapping_add(plus))
            });
        }
        12 => line.change(operand, |_| format!("s{}", rng.u8(..8))),
        _ => {
            let bare = |index: usize| {
                line.words.get(index).map_or("", |word| word.trim_end_matches(',')).to_owned()
            };
            let (first, second) = (bare(operand), bare(word));
            line.change(operand, |_| second);
            line.change(word, |_| first);
        }
    }
    format!("{} {}", line.mnemonic, line.words.join(" ").trim_end_matches(','))
}

/// The modifiers in these lines, grouped by name.
fn modifiers_of<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Vec<String>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for line in lines.map(Line::split) {
        for word in line
            .words
            .into_iter()
            .skip(line.operands)
            .filter(|word| word.starts_with(char::is_alphabetic))
        {
            by_name
                .entry(word.split([':', '(']).next().unwrap().to_owned())
                .or_default()
                .push(word);
        }
    }
    by_name.into_values().collect()
}

#[test]
fn mutated_lines_are_accepted_or_refused_as_by_llvm() {
    let (Some(llvm), Some(vectors)) = (Llvm::find(), vectors::read()) else { return };
    let count = env::var("GFXC_MUTATIONS").map_or(2000, |count| count.parse().unwrap());
    let texts = vectors.each_ref().map(|lines| {
        lines.lines().map(|line| line.split_once('\t').unwrap().1).collect::<Vec<_>>()
    });
    let (mut rng, all) = (Rng::with_seed(1), texts.concat());
    for (processor, texts) in THE_TWELVE.iter().zip(&texts) {
        let target = target(processor, "");
        // An instruction is given the modifiers of others whose mnemonics start alike.
        let mut modifiers = BTreeMap::new();
        let lines = std::iter::repeat_with(|| {
            let text = *rng.choice(texts).unwrap();
            let alike = texts
                .iter()
                .copied()
                .filter(|other| other[..2] == text[..2])
                .step_by(7)
                .chain(["s_nop 0 glc"]);
            mutate(
                &mut rng,
                text,
                modifiers.entry(&text[..2]).or_insert_with(|| modifiers_of(alike)),
                &all,
            )
        });
        let lines: Vec<_> =
            lines.filter(|line| !names_halves_unasked(&target, line)).take(count).collect();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        let (mut differing, mut other_bytes) = (Vec::new(), 0);
        for (line, theirs) in lines.iter().zip(assemble_each(llvm, processor, "", &lines)) {
            match (parse(&target, line).and_then(|packet| encode_packet(&target, &packet)), theirs)
            {
                (Ok(ours), Some(theirs)) => other_bytes += usize::from(ours.bytes() != theirs),
                (Err(_), None) => {}
                (ours, _) => differing
                    .push(format!("{line}: {:?}", ours.err().map(|error| error.to_string()))),
            }
        }
        println!(
            "{processor}: {} of {count} differ, and {other_bytes} give other bytes",
            differing.len()
        );
        assert!(
            100 * differing.len() <= count && 500 * other_bytes <= count,
            "{processor}: {differing:#?}"
        );
    }
}

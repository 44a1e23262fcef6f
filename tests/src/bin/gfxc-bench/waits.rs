//! Compares the waits in the loops of Triton's matrix products, which are pipelined: a wait that
//! lets fewer loads stay in flight than LLVM's does would undo that.

use std::collections::{BTreeMap, HashMap};

use gfxc_tests::Input;

use crate::assembly::as_instruction;
use crate::baseline::is_triton;
use crate::name_of;

pub fn is_pipelined(input: &Input) -> bool {
    is_triton(input) && name_of(input).starts_with("matmul")
}

/// Each counter on which our strongest wait is stronger than LLVM's, in words.
pub fn stronger(texts: [&str; 2]) -> Vec<String> {
    let [ours, theirs] = texts.map(lowest_counts);
    let compare = |(counter, ours): (&str, u32)| match theirs.get(counter) {
        Some(&theirs) => (ours < theirs).then(|| format!("{counter} {ours} against {theirs}")),
        None => Some(format!("{counter} {ours} against none")),
    };
    ours.into_iter().filter_map(compare).collect()
}

/// By counter of memory operations: the lowest count that a loop with a matrix product waits for.
fn lowest_counts(text: &str) -> BTreeMap<&'static str, u32> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut labels, mut lowest) = (HashMap::<&str, usize>::new(), BTreeMap::new());
    for (end, line) in lines.iter().enumerate() {
        labels.extend(line.split_once(':').map(|(label, _)| (label, end)));
        let is_branch = |it: &&str| it.starts_with("s_cbranch") || it.starts_with("s_branch");
        let target =
            as_instruction(line).filter(is_branch).and_then(|it| it.split_whitespace().nth(1));
        let Some(&start) = target.and_then(|label| labels.get(label)) else { continue };
        let body = lines[start..end].iter().filter_map(|line| as_instruction(line));
        if body.clone().any(|it| it.starts_with("v_mfma") || it.starts_with("v_wmma")) {
            for (counter, count) in body.flat_map(waits_of) {
                lowest
                    .entry(counter)
                    .and_modify(|it: &mut u32| *it = count.min(*it))
                    .or_insert(count);
            }
        }
    }
    lowest
}

fn waits_of(instruction: &str) -> Vec<(&'static str, u32)> {
    let mut words = instruction.split_whitespace();
    let (mnemonic, operand) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
    let number = u32::from_str_radix(operand.trim_start_matches("0x"), 16).unwrap_or(0);
    let named = |counter: &'static str| {
        let (_, rest) = instruction.split_once(counter)?;
        Some((counter, rest.strip_prefix('(')?.split_once(')')?.0.parse().ok()?))
    };
    match mnemonic {
        "s_waitcnt" => ["vmcnt", "lgkmcnt"].into_iter().filter_map(named).collect(),
        "s_wait_loadcnt" => vec![("loadcnt", number)],
        "s_wait_dscnt" => vec![("dscnt", number)],
        "s_wait_loadcnt_dscnt" => vec![("loadcnt", number >> 8), ("dscnt", number & 0xff)],
        "s_wait_storecnt_dscnt" => vec![("dscnt", number & 0xff)],
        "s_wait_asynccnt" => vec![("asynccnt", number)],
        "s_wait_tensorcnt" => vec![("tensorcnt", number)],
        _ => Vec::new(),
    }
}

//! Reads assembly, whoever wrote it, as text.

use std::collections::BTreeMap;

use gfxc_tests::{Llvm, run_with_input};

use crate::Target;

/// The lowest count that is waited for on each counter.
pub type Counts = BTreeMap<String, u32>;

/// The instructions of the functions `f0`, `f1` and so on.
pub fn functions(assembly: &str) -> Vec<Vec<&str>> {
    let mut bodies: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    let mut current = None;
    for line in assembly.lines().map(|line| line.split(';').next().unwrap().trim()) {
        let label = line.strip_prefix('f').and_then(|rest| rest.strip_suffix(':')?.parse().ok());
        current = label.or(current).filter(|_| !line.starts_with(".size"));
        if let Some(number) = current.filter(|_| !line.ends_with(':') && !line.starts_with('.')) {
            bodies.entry(number).or_default().extend((!line.is_empty()).then_some(line));
        }
    }
    bodies.into_values().collect()
}

pub fn llc(llvm: Llvm, (processor, features): Target, ir: &str) -> String {
    let mut llc = llvm.llc(processor, features);
    llc.args(["-O2", "-amdgpu-atomic-optimizer-strategy=None", "-o", "-"]);
    String::from_utf8(run_with_input(&mut llc, ir.as_bytes()).unwrap()).unwrap()
}

pub fn mnemonic(line: &str) -> &str {
    line.split(' ').next().unwrap()
}

pub fn is_memory(line: &str) -> bool {
    let kinds = [
        "flat_",
        "global_",
        "scratch_",
        "buffer_",
        "tbuffer_",
        "ds_",
        "image_",
        "s_buffer_",
        "cluster_",
        "tensor_",
    ];
    kinds.iter().any(|kind| line.starts_with(kind))
}

/// An instruction without its operands.
pub fn without_operands(line: &str) -> String {
    let is_operand = |word: &&str| {
        word.ends_with(',')
            || matches!(*word, "off" | "null" | "vcc_lo")
            || word
                .trim_start_matches(['v', 's', '['])
                .starts_with(|it: char| it.is_ascii_digit() || it == ':')
    };
    line.split_whitespace().filter(|word| !is_operand(word)).collect::<Vec<_>>().join(" ")
}

pub fn number(text: &str) -> u32 {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
        None => text.parse().unwrap(),
    }
}

/// Adds what an instruction waits for, if it waits on the counters of memory.
pub fn add_waits(line: &str, counts: &mut Counts) {
    let mut add = |counter: &str, count: u32| {
        let known = counts.entry(counter.to_owned()).or_insert(count);
        *known = count.min(*known);
    };
    let last = || number(line.rsplit(' ').next().unwrap());
    if let Some(fields) = line.strip_prefix("s_waitcnt ") {
        for (counter, count) in fields.split(' ').filter_map(|field| field.split_once('(')) {
            add(counter, number(count.trim_end_matches(')')));
        }
    } else if line.starts_with("s_waitcnt_vscnt") {
        add("vscnt", last());
    } else if let Some(counters) =
        mnemonic(line).strip_prefix("s_wait_").filter(|it| it.ends_with("cnt"))
    {
        for (place, counter) in counters.rsplit('_').enumerate() {
            add(counter, last() >> (8 * place) & 0xff);
        }
    }
}

/// A call that no access crosses, by which a place in the code can be found again.
pub fn landmark(number: usize) -> String {
    format!("call void @llvm.amdgcn.s.sleep(i32 {number})\n")
}

/// Each stretch of instructions that follows the landmark `number`, up to the next.
pub fn after_landmark<'l>(
    lines: &'l [&'l str],
    number: usize,
) -> impl Iterator<Item = &'l [&'l str]> {
    let landmark = |line: &str| line.strip_prefix("s_sleep ").map(self::number);
    let stretches = lines.chunk_by(move |_, next| landmark(next).is_none());
    stretches
        .filter(move |lines| landmark(lines[0]) == Some(number as u32))
        .map(|lines| &lines[1..])
}

//! Every cell of the book's tables of cache bits and fences is what compiles.

use std::fmt::Write;

use gfxc_targets::Processor;

use crate::assembly;
use crate::listing::{functions, is_memory, without_operands};

const POLICIES: &str = include_str!("../../../book/src/reference/cache-policy.md");
const FENCES: &str = include_str!("../../../book/src/reference/fences.md");

/// The rows of the table under a heading, its head first.
fn table(page: &'static str, heading: &str) -> Vec<Vec<&'static str>> {
    let section = page.lines().skip_while(|line| line.trim_end() != heading);
    let lines = section.skip_while(|line| !line.starts_with('|'));
    let rows = lines.take_while(|line| line.starts_with('|')).filter(|line| !line.contains("---"));
    rows.map(|row| row.trim_end()[1..].split_terminator('|').map(str::trim).collect()).collect()
}

/// A processor for each that a cell names, and for each family that it does.
fn processors(cell: &str) -> impl Iterator<Item = &'static str> {
    cell.split(", ").flat_map(|range| range.split(" to ")).map(|name| {
        let is_meant = |it: &Processor| it.name() == name || it.facts().family == name;
        Processor::all().find(is_meant).unwrap_or_else(|| panic!("{name} is unknown")).name()
    })
}

/// `found` gives what a cell should quote, from the memory instructions that `ir` becomes.
fn check(page: &'static str, heading: &str, ir: &str, found: fn(Vec<String>) -> Vec<String>) {
    let rows = table(page, heading);
    let (head, rows) = rows.split_first().unwrap();
    let mut module = String::new();
    for (number, scope) in head[2..].iter().enumerate() {
        let ir = ir.replace("SCOPE", &format!("syncscope(\"{}\")", scope.replace("system", "")));
        writeln!(module, "define void @f{number}(ptr addrspace(1) %p) {{ {ir} ret void }}")
            .unwrap();
    }
    assert!(rows.len() > 3, "{heading}");
    for row in rows {
        for processor in processors(row[0]) {
            let text = assembly(&module, (processor, row[1].trim_matches('`')));
            for (body, cell) in functions(&text).into_iter().zip(&row[2..]) {
                let accesses = body.into_iter().filter(|line| is_memory(line));
                let quoted = cell.split("; ").filter(|step| step.starts_with('`'));
                let quoted: Vec<_> = quoted.map(|step| step.trim_matches('`')).collect();
                assert_eq!(
                    found(accesses.map(without_operands).collect()),
                    quoted,
                    "{heading}: {row:?}"
                );
            }
        }
    }
}

#[test]
fn accesses_have_the_listed_bits() {
    let bits = |accesses: Vec<String>| {
        accesses[0].split_once(' ').map(|it| it.1.to_owned()).into_iter().collect()
    };
    for (heading, ir) in [
        ("## Atomic loads", "load atomic i32, ptr addrspace(1) %p SCOPE monotonic, align 4"),
        ("## Atomic stores", "store atomic i32 0, ptr addrspace(1) %p SCOPE monotonic, align 4"),
        (
            "## Atomic read-modify-writes",
            "atomicrmw add ptr addrspace(1) %p, i32 1 SCOPE monotonic",
        ),
    ] {
        check(POLICIES, heading, ir, bits);
    }
}

#[test]
fn fences_have_the_listed_cache_operations() {
    check(FENCES, "## Release", "fence SCOPE release", |operations| operations);
    check(FENCES, "## Acquire", "fence SCOPE acquire", |operations| operations);
}

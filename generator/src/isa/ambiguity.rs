//! Checks that no word could be two different operations.
//!
//! Encodings are split by the bits that all of them fix, again and again; only those that never
//! come apart are compared in pairs.

use gfxc_tdl::{Diagnostics, Record};

use super::{Operations, Shared};

#[derive(Clone, Copy)]
struct Pattern<'a> {
    mask: u128,
    value: u128,
    operation: usize,
    form: &'a str,
    /// Whether the decoder takes it in preference to an instruction that it starts with.
    prefixed: bool,
    row: Record<'a>,
}

/// `rows` has each opcode of `processor` with the row that gives it.
pub(super) fn check<'a>(
    processor: &str,
    rows: &[(usize, Record<'a>)],
    operations: &Operations,
    shared: &Shared<'a>,
    errors: &mut Diagnostics,
) {
    // The second half of a pair shares its word with the first, so those are checked apart.
    let (mut first, mut second) = (Vec::new(), Vec::new());
    for &(id, row) in rows {
        let opcode = &shared.opcodes[id];
        for layout in opcode.layouts.iter().map(|&id| &shared.layouts[id]) {
            let field = &shared.formats[layout.format].fields[0];
            let list = if layout.form.name.ends_with("_y") { &mut second } else { &mut first };
            list.push(Pattern {
                mask: layout.mask | field.spread(u32::MAX),
                value: layout.value
                    | field.spread(u32::from(opcode.code) + u32::from(layout.offset)),
                operation: opcode.operation,
                form: layout.form.name,
                prefixed: shared.formats[layout.format].prefixed,
                row,
            });
        }
    }
    let mut reported = Vec::new();
    let mut report = |a: &Pattern<'a>, b: &Pattern<'a>| {
        // The row that was written further down the tree of families made the clash.
        let depth = |row: Record| std::iter::successors(row.owner(), |at| at.parent()).count();
        let (a, b) = if depth(a.row) < depth(b.row) { (b, a) } else { (a, b) };
        if !reported.contains(&(a.row, b.row)) {
            reported.push((a.row, b.row));
            let (ours, theirs) = (operations[a.operation].name, operations[b.operation].name);
            let error = a.row.error(format!("`{ours}` and `{theirs}` have the same encoding"));
            let forms = format!("on {processor}, in the forms `{}` and `{}`", a.form, b.form);
            errors.push(error.label(b.row.span(), "the other opcode").note(forms));
        }
    };
    find_overlaps(&mut first, &mut report);
    find_overlaps(&mut second, &mut report);
}

fn find_overlaps<'a>(
    patterns: &mut [Pattern<'a>],
    report: &mut impl FnMut(&Pattern<'a>, &Pattern<'a>),
) {
    let Some(first) = patterns.first() else { return };
    let common = patterns.iter().fold(u128::MAX, |bits, pattern| bits & pattern.mask);
    if patterns.iter().any(|pattern| (pattern.value ^ first.value) & common != 0) {
        patterns.sort_by_key(|pattern| pattern.value & common);
        for group in patterns.chunk_by_mut(|a, b| (a.value ^ b.value) & common == 0) {
            find_overlaps(group, report);
        }
        return;
    }
    for (index, a) in patterns.iter().enumerate() {
        for b in &patterns[..index] {
            if a.operation != b.operation
                && a.prefixed == b.prefixed
                && (a.value ^ b.value) & a.mask & b.mask == 0
            {
                report(a, b);
            }
        }
    }
}

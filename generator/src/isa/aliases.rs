//! The mnemonics that a processor reads but does not print.

use std::collections::BTreeSet;

use gfxc_tdl::{Record, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{InstructionSet, Opcode, Operations, Shared};
use crate::Processor;

/// Each is an operation's index and a mnemonic.
type Names<'a> = BTreeSet<(usize, &'a str)>;

/// The processor's `Alias`es and, if it reads them, the mnemonics of the families that it comes from.
pub(super) fn read<'a>(
    processor: &Processor<'a>,
    operations: &Operations<'a>,
) -> Result<Names<'a>> {
    let operation = |row: Record<'a>| {
        operations
            .of(row.get("op")?)
            .ok_or_else(|| row.error("an operation must be a top-level def"))
    };
    let named = |row: Record<'a>| Ok((operation(row)?.index, row.get::<&str>("text")?));
    let mut names = processor.record.members_of("Alias").map(named).collect::<Result<Names>>()?;
    if processor.record.get("reads_former_mnemonics").unwrap_or(false) {
        for family in processor.ancestors() {
            let renamed =
                family.members_of("Mnemonic").map(named).collect::<Result<FxHashMap<_, _>>>()?;
            for row in family.members_of("Opcode") {
                let operation = operation(row)?;
                names.insert((
                    operation.index,
                    renamed.get(&operation.index).unwrap_or(&operation.name),
                ));
            }
        }
    }
    Ok(names)
}

/// Copies each named operation's opcode, and that of its returning twin, under the other name. A
/// name that is in use, or that of an operation which the processor lacks, gives none.
pub(super) fn copy_opcodes<'a>(
    set: &InstructionSet,
    names: &Names<'a>,
    operations: &Operations,
    shared: &mut Shared<'a>,
) -> Vec<usize> {
    let in_use: FxHashSet<_> = set.opcodes().map(|id| shared.opcodes[id].mnemonic).collect();
    let mut copies = Vec::new();
    for &(operation, mnemonic) in names.iter().filter(|(_, name)| !in_use.contains(name)) {
        for twin in std::iter::once(operation).chain(operations[operation].returning) {
            let copy =
                set.by_operation[twin].map(|id| Opcode { mnemonic, ..shared.opcodes[id].clone() });
            copies.extend(copy.map(|copy| shared.opcodes.intern(copy)));
        }
    }
    copies
}

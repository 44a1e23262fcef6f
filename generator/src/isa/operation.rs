//! Operations and their operands, which are the same on every processor.

use std::ops::Deref;

use gfxc_tdl::{Diagnostics, Record, RecordId, Records, Result};
use proc_macro2::Ident;
use rustc_hash::FxHashMap;

use super::interner::Interner;
use super::{Member, includes};
use crate::rust::camel;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand<'a> {
    pub role: Member<'a>,
    pub data: Member<'a>,
    /// The size of its type; 64 for a lane mask.
    pub bits: u32,
    pub kinds: Vec<Member<'a>>,
    pub extent: Member<'a>,
    pub read: bool,
    pub written: bool,
    pub neg_abs: bool,
    pub early_clobber: bool,
    /// Whether it can be either half of a register.
    pub halves: bool,
    /// The type that its constants are encoded in.
    pub constants: Member<'a>,
    /// The name of its own syntax, if it has one.
    pub syntax: &'a str,
    pub aligned: bool,
    /// The pair of bits of `s_set_vgpr_msb` that extends its register number.
    pub msb_pair: Option<u8>,
}

impl<'a> Operand<'a> {
    fn read(record: Record<'a>, sizes: &FxHashMap<Member, u32>) -> Result<Self> {
        let data: Member = record.get("data")?;
        let no_layout = || record.error(format!("the type `{}` has no `DataLayout`", data.name));
        Ok(Operand {
            role: record.get("role")?,
            data,
            bits: *sizes.get(&data).ok_or_else(no_layout)?,
            kinds: record.get("kinds")?,
            extent: record.get("extent")?,
            read: record.get("read")?,
            written: record.get("written")?,
            neg_abs: record.get("neg_abs")?,
            early_clobber: record.get("early_clobber")?,
            halves: record.get("halves")?,
            constants: record.get("constants")?,
            syntax: record.get("syntax")?,
            aligned: record.get("aligned")?,
            msb_pair: record.get("msb_pair")?,
        })
    }

    /// Whether it accepts the `OperandKind` of this name.
    pub fn accepts(&self, kind: &str) -> bool {
        includes(&self.kinds, kind)
    }

    pub fn is_lane_mask(&self) -> bool {
        self.data.name == "lane_mask"
    }

    /// 0 for `src0`, and so on.
    pub fn source_number(&self) -> Option<u32> {
        self.role.name.strip_prefix("src")?.parse().ok()
    }
}

pub struct Operation<'a> {
    pub record: Record<'a>,
    pub name: &'a str,
    /// Its place in the generated `Op`.
    pub index: usize,
    /// Results first, then sources.
    pub operands: Vec<Operand<'a>>,
    pub tags: Vec<Member<'a>>,
    /// Registers read without being named, `exec` included.
    pub reads: Vec<Member<'a>>,
    pub writes: Vec<Member<'a>>,
    pub flow: Member<'a>,
    /// The index of the operation that takes `src0` and `src1` the other way round.
    pub commuted: Option<usize>,
    /// The index of the twin that returns the old value and shares its opcode.
    pub returning: Option<usize>,
    pub modifiers: Vec<Member<'a>>,
    /// The names of modifier syntaxes that it asks for.
    pub syntaxes: Vec<&'a str>,
    pub restrictions: Vec<Member<'a>>,
    pub without: Vec<Member<'a>>,
    pub immediate: &'a str,
    /// Equal for operations that any encoding lays out alike.
    pub(super) shape: usize,
}

impl<'a> Operation<'a> {
    fn read(record: Record<'a>, index: usize, sizes: &FxHashMap<Member, u32>) -> Result<Self> {
        if record.is_anonymous() {
            return Err(record.error("an operation needs a name"));
        }
        let mut operands: Vec<Operand> = Vec::new();
        for described in record.get::<Vec<Record>>("operands")? {
            let operand = Operand::read(described, sizes)?;
            if operands.iter().any(|earlier| earlier.role == operand.role) {
                let role = operand.role.name;
                return Err(record.error(format!("`{record}` has two operands called `{role}`")));
            }
            operands.push(operand);
        }
        let mut tags: Vec<Member> = record.get("class_tags")?;
        tags.extend(record.get::<Vec<Member>>("tags")?);
        let mut reads: Vec<Member> = record.get("reads")?;
        if record.get("masked")? {
            let files = record.records().enum_named("RegisterFile").into_iter();
            let exec = files.flat_map(|files| &files.variants).find(|file| &*file.name == "exec");
            reads.extend(exec.map(|exec| Member { name: &exec.name, index: exec.index }));
        }
        Ok(Operation {
            record,
            name: record.name(),
            index,
            operands,
            tags,
            reads,
            writes: record.get("writes")?,
            flow: record.get("flow")?,
            commuted: record.get::<bool>("commutes")?.then_some(index),
            returning: None,
            modifiers: record.get("modifiers")?,
            syntaxes: record.get("syntaxes")?,
            restrictions: record.get("restrictions")?,
            without: record.get("without")?,
            immediate: record.get("immediate")?,
            shape: 0,
        })
    }

    /// Whether it has the `Tag` of this name.
    pub fn is(&self, tag: &str) -> bool {
        includes(&self.tags, tag)
    }

    pub fn operand(&self, role: &str) -> Option<&Operand<'a>> {
        self.operands.iter().find(|operand| operand.role.name == role)
    }

    /// Its variant of the generated `Op`.
    pub fn variant(&self) -> Ident {
        camel(self.name)
    }

    /// The size of its widest operand, lane masks aside.
    pub fn widest(&self) -> u32 {
        let values = self.operands.iter().filter(|operand| !operand.is_lane_mask());
        values.map(|operand| operand.bits).max().unwrap_or(0)
    }
}

/// Every operation, in the order of the generated `Op`. It derefs to a slice.
pub struct Operations<'a> {
    list: Vec<Operation<'a>>,
    by_record: FxHashMap<RecordId, usize>,
    records: &'a Records,
}

impl<'a> Operations<'a> {
    pub(super) fn read(records: &'a Records) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::new();
        let mut sizes = FxHashMap::default();
        for layout in records.defs_of("DataLayout") {
            let bits = layout.get::<u8>("width")? as u32 * layout.get::<u8>("elements")? as u32;
            sizes.insert(layout.get::<Member>("data")?, bits);
        }
        let mut operations =
            Operations { list: Vec::new(), by_record: FxHashMap::default(), records };
        let mut variants = FxHashMap::default();
        let mut shapes = Interner::default();
        for record in records.defs_of("Operation") {
            let index = operations.list.len();
            let Some(mut operation) = errors.report(Operation::read(record, index, &sizes)) else {
                continue;
            };
            if let Some(other) = variants.insert(operation.variant(), record) {
                errors.push(
                    record.error(format!(
                        "`{record}` and `{other}` would have the same name in Rust"
                    )),
                );
            }
            let Operation { operands, tags, modifiers, syntaxes, immediate, .. } = &operation;
            let spelling = (modifiers.clone(), syntaxes.clone(), *immediate);
            operation.shape = shapes.intern((operands.clone(), tags.clone(), spelling));
            operations.by_record.insert(record.id(), index);
            operations.list.push(operation);
        }
        for index in 0..operations.list.len() {
            errors.report(operations.link(index));
        }
        errors.finish(operations)
    }

    /// Resolves the operations that one names, and checks that it can be commuted if it says so.
    fn link(&mut self, index: usize) -> Result<()> {
        let record = self.list[index].record;
        let find = |field: &str| match record.get::<&str>(field)? {
            "" => Ok(None),
            name => self.named(name).map(|other| Some(other.index)).ok_or_else(|| {
                let error = record
                    .error_at(record.span_of(field), format!("no operation is called `{name}`"));
                error.suggest(name, self.list.iter().map(|operation| operation.name))
            }),
        };
        let (commuted, returning) =
            (find("reverse")?.or(self.list[index].commuted), find("returning")?);
        if let Some(other) = commuted {
            let (ours, theirs) = (&self.list[index], &self.list[other]);
            let size =
                |operation: &Operation, role| operation.operand(role).map(|operand| operand.bits);
            let exchangeable = size(ours, "src0").is_some()
                && size(ours, "src0") == size(theirs, "src1")
                && size(ours, "src1") == size(theirs, "src0")
                && ours.operands.iter().map(|o| o.role).eq(theirs.operands.iter().map(|o| o.role));
            if !exchangeable {
                return Err(record.error(format!(
                    "the sources of `{record}` cannot be exchanged to give `{}`",
                    theirs.name
                )));
            }
        }
        (self.list[index].commuted, self.list[index].returning) = (commuted, returning);
        Ok(())
    }

    pub fn named(&self, name: &str) -> Option<&Operation<'a>> {
        self.of(self.records.def(name)?)
    }

    pub fn of(&self, record: Record) -> Option<&Operation<'a>> {
        self.by_record.get(&record.id()).map(|&index| &self.list[index])
    }
}

impl<'a> Deref for Operations<'a> {
    type Target = [Operation<'a>];

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

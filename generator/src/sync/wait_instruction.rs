//! An instruction that waits, and where in its operand each counter lies.

use gfxc_tdl::{Expr, ExprKind, Record, Result};

use super::vocabulary::Scene;

/// The size of a wait instruction's operand.
const IMMEDIATE_BITS: u32 = 16;

#[derive(PartialEq)]
pub(super) struct WaitInstruction<'a> {
    pub op: &'a str,
    /// The bits that are always one.
    pub ones: u16,
    pub pieces: Vec<Piece<'a>>,
}

/// `width` bits of a counter, from its bit `from`, which stand at bit `at` of the operand.
#[derive(PartialEq)]
pub(super) struct Piece<'a> {
    pub counter: &'a str,
    pub from: u32,
    pub at: u32,
    pub width: u32,
}

impl<'a> WaitInstruction<'a> {
    pub fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        let op = record.get::<Record>("op")?.name();
        let index = scene.vocabulary.operation(op).filter(|&index| {
            let operation = &scene.vocabulary.operations[index];
            operation.tags.contains(&"wait") && operation.dwords("imm").is_some()
        });
        let not_a_wait =
            || record.error(format!("`{op}` needs the tag `wait` and an `imm` operand"));
        scene.require_operation(index.ok_or_else(not_a_wait)?, record.span_of("op"))?;

        let mut wait = WaitInstruction { op, ones: 0, pieces: Vec::new() };
        match record
            .get::<Option<&Expr>>("layout")?
            .filter(|layout| !matches!(layout.kind, ExprKind::Unset))
        {
            Some(layout) => wait.read_layout(scene, record, layout)?,
            None => wait.read_syntax(scene, record)?,
        }
        for counter in wait.counters() {
            let width: u32 = scene.own("Counter", counter, record.span())?.get("width")?;
            let mut bits: Vec<_> = wait
                .pieces_of(counter)
                .flat_map(|piece| piece.from..piece.from + piece.width)
                .collect();
            bits.sort_unstable();
            if !bits.into_iter().eq(0..width) {
                let message = format!(
                    "on `{}`, `{op}` must hold each of the {width} bits of `{counter}` once",
                    scene.processor.name
                );
                return Err(record.error(message));
            }
        }
        Ok(wait)
    }

    /// Takes the fields from the operand's syntax, where each name ends with that of a counter.
    fn read_syntax(&mut self, scene: &Scene<'_, 'a>, record: Record<'a>) -> Result<()> {
        let counters = scene.members("Counter");
        for (name, mut mask) in scene.isa.immediate_fields(scene.processor, self.op) {
            let named = counters
                .iter()
                .map(|counter| counter.name())
                .filter(|counter| name.ends_with(counter));
            let counter = named.max_by_key(|counter| counter.len()).ok_or_else(|| {
                record.error(format!(
                    "`{}` has no counter for the field `{name}`",
                    scene.processor.name
                ))
            })?;
            let mut from = 0;
            mask &= (1 << IMMEDIATE_BITS) - 1;
            while mask != 0 {
                let at = mask.trailing_zeros();
                let width = (mask >> at).trailing_ones();
                self.pieces.push(Piece { counter, from, at, width });
                mask &= u32::MAX << (at + width);
                from += width;
            }
        }
        match self.pieces.is_empty() {
            true => Err(record
                .error(format!("the syntax of `{}` names no counter: give a `layout`", self.op))),
            false => Ok(()),
        }
    }

    fn read_layout(
        &mut self,
        scene: &Scene<'_, 'a>,
        record: Record<'a>,
        layout: &Expr,
    ) -> Result<()> {
        let parts = match &layout.kind {
            ExprKind::Concat(parts) => &parts[..],
            _ => std::slice::from_ref(layout),
        };
        let mut at = 0;
        for part in parts.iter().rev() {
            let (value, slice) = match &part.kind {
                ExprKind::Slice { value, high, low } => {
                    (&**value, Some((*low, high.saturating_sub(*low) + 1)))
                }
                _ => (part, None),
            };
            let (from, width) = match slice {
                Some(slice) => slice,
                None => (0, counter_named(scene, value)?.get("width")?),
            };
            if from.max(width) > IMMEDIATE_BITS || at + width > IMMEDIATE_BITS {
                return Err(record
                    .error_at(layout.span, format!("this is wider than {IMMEDIATE_BITS} bits")));
            }
            match value.kind {
                ExprKind::Int(bits) => {
                    self.ones |= ((bits >> from & ((1 << width) - 1)) << at) as u16
                }
                _ => self.pieces.push(Piece {
                    counter: counter_named(scene, value)?.name(),
                    from,
                    at,
                    width,
                }),
            }
            at += width;
        }
        Ok(())
    }

    pub fn counters(&self) -> Vec<&'a str> {
        let mut counters: Vec<_> = self.pieces.iter().map(|piece| piece.counter).collect();
        counters.sort_unstable();
        counters.dedup();
        counters
    }

    pub fn pieces_of(&self, counter: &str) -> impl Iterator<Item = &Piece<'a>> {
        self.pieces.iter().filter(move |piece| piece.counter == counter)
    }
}

fn counter_named<'a>(scene: &Scene<'_, 'a>, expr: &Expr) -> Result<Record<'a>> {
    scene.own("Counter", scene.vocabulary.counter(expr)?, expr.span)
}

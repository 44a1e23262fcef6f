//! Waterfall groups, which the IR passes have checked and closed with one `loop.end` each.
//!
//! Only a region's bounds become nodes. Whether there is a loop between them is known once
//! uniformity is, and whatever is used after the loop is then carried out of it.

use gfxc_ir::{Block, InstId, Result, Type, Value, WaterfallRole};
use gfxc_targets::select::{Intrinsic, IrOp, ValueType};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Id, Opaque};
use crate::limits;

#[derive(Default)]
pub struct Waterfalls {
    /// The `begin` calls that another follows.
    continued: Option<FxHashSet<InstId>>,
    /// By such a call: the key so far.
    keys: FxHashMap<InstId, Vec<Id>>,
    /// Outermost first.
    open: Vec<Region>,
}

struct Region {
    token: InstId,
    begin: Id,
    /// What is read from the first lane.
    read: Vec<Id>,
    always_loops: bool,
}

impl Lowerer<'_> {
    pub(super) fn waterfall(&mut self, id: InstId, role: WaterfallRole) -> Result<Members> {
        let (token, value) = role.split(self.function.operands(id));
        let Some(value) = value else { return self.finish_region(token).map(|()| Members::new()) };
        let region = self.waterfalls.open.iter().rposition(|region| Some(region.token) == token);
        match role {
            WaterfallRole::Begin => self.add_key(id, token, value),
            WaterfallRole::ReadFirstLane => {
                let dwords = self.exact_bits(value)?;
                if let Some(region) = region {
                    self.waterfalls.open[region].read.extend(&dwords);
                }
                let first = |&dword| self.op(IrOp::FirstLane, ValueType::I32, [dword]);
                let dwords: Members = dwords.iter().map(first).collect();
                self.unpack(self.type_of(value), &dwords)
            }
            _ => {
                if let Some(region) = region {
                    self.waterfalls.open[region].always_loops |= role == WaterfallRole::LastUseVgpr;
                }
                self.value(value)
            }
        }
    }

    pub(super) fn warn_of_barrier(&self, intrinsic: Intrinsic) {
        if !self.waterfalls.open.is_empty() && intrinsic.name().starts_with("llvm.amdgcn.s.barrier")
        {
            let message = "a barrier in a waterfall region is reached once for each distinct key";
            self.properties.warnings.list().push(self.error(message));
        }
    }

    /// A value's dwords, with zeros in the bits that it does not have.
    fn exact_bits(&mut self, value: Value) -> Result<Members> {
        let (ty, members) = (self.type_of(value), self.value(value)?);
        let mut dwords = self.pack(ty, &members)?;
        let bits = self.module.types.bits(ty);
        if let Some(last) = dwords.get_mut((bits / 32) as usize).filter(|_| bits <= 32 * 8)
            && (self.lanes(ty) == 1 || self.module.types.bits(self.module.types.scalar(ty)) <= 16)
        {
            *last = self.op_with(IrOp::And, ValueType::I32, *last, (1 << (bits % 32)) - 1);
        }
        Ok(dwords)
    }

    fn add_key(&mut self, id: InstId, previous: Option<InstId>, value: Value) -> Result<Members> {
        let mut key = previous.and_then(|it| self.waterfalls.keys.remove(&it)).unwrap_or_default();
        key.extend(self.exact_bits(value)?);
        if key.len() > limits::WATERFALL_KEY_DWORDS {
            let most = limits::WATERFALL_KEY_DWORDS;
            return Err(self.error(format!("a waterfall key has more than {most} dwords")));
        }
        let (module, function) = (self.module, self.function);
        let continued = self.waterfalls.continued.get_or_insert_with(|| {
            let role = |id: InstId| WaterfallRole::of(module, &function[id]);
            let begins = function.blocks.iter().flatten();
            let begins = begins.filter(|&&id| role(id) == Some(WaterfallRole::Begin));
            begins.filter_map(|&id| WaterfallRole::Begin.split(function.operands(id)).0).collect()
        });
        if continued.contains(&id) {
            self.waterfalls.keys.insert(id, key);
        } else if self.waterfalls.open.len() == limits::WATERFALL_DEPTH {
            let most = limits::WATERFALL_DEPTH;
            return Err(self.error(format!("waterfall regions nest more than {most} deep")));
        } else {
            let begin = self.build.opaque(Opaque::WaterfallBegin, 0, &key);
            let region = Region { token: id, begin, read: Vec::new(), always_loops: false };
            self.waterfalls.open.push(region);
        }
        // Nothing reads a token's value.
        Ok(if function[id].ty == Type::TOKEN {
            smallvec![]
        } else {
            smallvec![self.build.dword(0)]
        })
    }

    fn finish_region(&mut self, token: Option<InstId>) -> Result<()> {
        let region = self.waterfalls.open.pop_if(|region| Some(region.token) == token);
        let Some(Region { begin, mut read, mut always_loops, .. }) = region else {
            return self.check_regions_are_closed();
        };
        // Inlining can bring branches in, but every lane must still come to the finish.
        let (first, last) = (self.build.graph[begin].block, self.build.graph.blocks.len() - 1);
        let leaves = |block| {
            self.function.successors(Block::new(block)).any(|to| to <= first || to.index() > last)
        };
        if (first.index()..last).any(leaves) {
            return Err(self.leaves_region(begin));
        }
        read.sort_unstable();
        read.dedup();
        always_loops |= read.len() > limits::WATERFALL_KEY_DWORDS;
        read.truncate(limits::WATERFALL_KEY_DWORDS);
        read.insert(0, begin);
        self.build.forget_after(begin);
        self.build.opaque(Opaque::WaterfallFinish { always_loops }, 0, &read);
        Ok(())
    }

    pub(super) fn check_regions_are_closed(&self) -> Result<()> {
        self.waterfalls.open.last().map_or(Ok(()), |region| Err(self.leaves_region(region.begin)))
    }

    fn leaves_region(&self, begin: Id) -> gfxc_ir::Error {
        let message = "a call in this waterfall region may never return, which is not supported";
        gfxc_ir::Error::new(self.build.graph[begin].origin, message)
    }
}

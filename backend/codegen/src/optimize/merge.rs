//! Merges the loads, and the stores, of one block that have one base and neighbouring offsets.
//!
//! A merged load takes the place of the first of its parts, and a merged store that of the last,
//! so accesses are gathered only until something comes that they must not pass. Two LDS accesses
//! that are not neighbours can still share an instruction that has two offsets.

use gfxc_ir::Block;
use gfxc_mc::modifier_range;
use gfxc_targets::isa::{Modifier, Op, Role};
use gfxc_targets::select::{IrOp, MemoryPath, ValueType};
use smallvec::SmallVec;

use super::{Editor, Memories, Place, Tie};
use crate::graph::{Access, Id, Kind, Size};
use crate::uniformity::Level;

/// For each size of element: the units of the offsets, in elements, and the load and the store.
const TWO_OFFSETS: [(u32, u32, Op, Op); 4] = [
    (4, 1, Op::DsLoad2addrB32, Op::DsStore2addrB32),
    (4, 64, Op::DsLoad2addrStride64B32, Op::DsStore2addrStride64B32),
    (8, 1, Op::DsLoad2addrB64, Op::DsStore2addrB64),
    (8, 64, Op::DsLoad2addrStride64B64, Op::DsStore2addrStride64B64),
];

/// The paths whose accesses are merged.
const PATHS: [MemoryPath; 2] = [MemoryPath::Global, MemoryPath::Lds];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    base: Id,
    /// It is a load by the scalar unit.
    is_scalar: bool,
    offset: u32,
    place: Place,
    bytes: u32,
    /// The alignment that its instruction needs, which it therefore has.
    alignment: u32,
    access: usize,
}

impl Part {
    fn end(&self) -> u32 {
        self.offset.saturating_add(self.bytes)
    }
}

pub fn run(editor: &mut Editor) {
    let (mut loads, mut stores) = (PATHS.map(|_| Vec::new()), PATHS.map(|_| Vec::<Part>::new()));
    editor.change_blocks(|editor, block| {
        for position in 0..editor.graph[block].nodes.len() {
            let (reads, writes) = match editor.graph.tie(editor.graph[block].nodes[position]) {
                Tie::Free => continue,
                Tie::Load(memories) => (memories, Memories(0)),
                Tie::Store(memories) => (Memories(0), memories),
                Tie::Fence | Tie::Wall => (Memories::ALL, Memories::ALL),
            };
            let found = editor.part(block, position);
            for (index, path) in PATHS.into_iter().enumerate() {
                let part = found.filter(|found| found.0 == path).map(|found| found.1);
                let (loads, stores) = (&mut loads[index], &mut stores[index]);
                if writes.meets(Memories::reached_by(path)) {
                    editor.merge(path, loads);
                    if part.zip(stores.last()).is_none_or(|(part, last)| part.base != last.base) {
                        editor.merge(path, stores);
                    }
                    stores.extend(part);
                } else if reads.meets(Memories::reached_by(path)) {
                    editor.merge(path, stores);
                    loads.extend(part);
                }
            }
        }
        for (index, path) in PATHS.into_iter().enumerate() {
            editor.merge(path, &mut loads[index]);
            editor.merge(path, &mut stores[index]);
        }
    });
}

impl Editor<'_> {
    fn part(&self, block: Block, position: usize) -> Option<(MemoryPath, Part)> {
        let place = self.place(block, position);
        let (access, transfer) = self.graph.plain_transfer(self.target, place.id)?;
        let part = Part {
            base: self.graph.operands(place.id)[0],
            is_scalar: self.graph[place.id].size != Size::NOTHING
                && self.level(place.id) == Level::Scalar,
            offset: self.graph.accesses[access].offset,
            place,
            bytes: transfer.bytes,
            alignment: transfer.alignment,
            access,
        };
        Some((transfer.path, part))
    }

    /// Merges what it can of some loads, or of some stores, and empties the list.
    fn merge(&mut self, path: MemoryPath, parts: &mut Vec<Part>) {
        if parts.len() > 1 {
            parts.sort_unstable();
            let is_store = self.graph.accesses[parts[0].access].essential;
            if !is_store {
                parts.dedup_by(|later, earlier| self.reuse_load(earlier, later));
            }
            // Stores that overlap must keep their order.
            if !is_store || parts.is_sorted_by(|a, b| a.end() <= b.offset) {
                for group in parts.chunk_by(|a, b| (a.base, a.is_scalar) == (b.base, b.is_scalar)) {
                    self.merge_group(path, group, is_store);
                }
            }
        }
        parts.clear();
    }

    /// Gives `later` the result of `earlier`, if they read the same bytes in the same way.
    fn reuse_load(&mut self, earlier: &Part, later: &Part) -> bool {
        let key = |part: &Part| (part.base, part.is_scalar, part.offset, part.bytes);
        let is_same = key(earlier) == key(later);
        if is_same {
            self.replace_by_dwords(later.place, later.place.id, earlier.place.id, 0);
        }
        is_same
    }

    fn merge_group(&mut self, path: MemoryPath, mut parts: &[Part], is_store: bool) {
        let mut single: Option<Part> = None;
        while let [first, ..] = *parts {
            let count = match self.widest_run(path, parts, is_store) {
                Some((count, op)) => {
                    self.join(&parts[..count], op, first.offset);
                    count
                }
                None => {
                    let shared = single
                        .and_then(|earlier| self.two_offsets(path, [earlier, first], is_store));
                    single = match single.zip(shared) {
                        Some((earlier, (op, offsets))) => {
                            self.join(&[earlier, first], op, offsets);
                            None
                        }
                        None => Some(first),
                    };
                    1
                }
            };
            parts = &parts[count..];
        }
    }

    /// The most parts, from the first, that one instruction can move, if that is several.
    fn widest_run(&self, path: MemoryPath, parts: &[Part], is_store: bool) -> Option<(usize, Op)> {
        let first = parts[0];
        let path = if first.is_scalar { MemoryPath::Scalar } else { path };
        let known = (self.graph.ones(first.base) | first.offset | 1 << 31).trailing_zeros();
        let alignment = u64::from(first.alignment).max(1 << known);
        let most_bytes = self.target.transfer(path, u64::MAX, alignment)?.bytes;
        let (mut bytes, mut widest) = (0, None);
        for (count, part) in (1..).zip(parts) {
            // No part may lie across two registers, and bytes are not gathered for a store.
            let is_whole = bytes % part.bytes.min(4) == 0 && !(is_store && part.bytes == 1);
            if part.offset != first.offset.wrapping_add(bytes)
                || !is_whole
                || bytes + part.bytes > most_bytes
            {
                break;
            }
            bytes += part.bytes;
            if count > 1 && bytes % 4 == 0 {
                let transfer = self
                    .target
                    .transfer(path, bytes.into(), alignment)
                    .filter(|it| it.bytes == bytes);
                let op = transfer.and_then(|it| if is_store { it.store } else { Some(it.load) });
                widest = op.map(|op| (count, op)).or(widest);
            }
        }
        widest
    }

    /// The instruction with two offsets for these parts, and the offsets as an access holds them.
    fn two_offsets(&self, path: MemoryPath, parts: [Part; 2], is_store: bool) -> Option<(Op, u32)> {
        let [first, second] = parts;
        if path != MemoryPath::Lds || first.bytes != second.bytes {
            return None;
        }
        TWO_OFFSETS.iter().filter(|row| row.0 == first.bytes).find_map(
            |&(bytes, step, load, store)| {
                let (op, unit) = (if is_store { store } else { load }, bytes * step);
                let range = modifier_range(self.target, op, Modifier::Offset0)?;
                let fits = |part: &Part| {
                    part.offset.is_multiple_of(unit)
                        && range.contains(&((part.offset / unit) as i32))
                };
                parts
                    .iter()
                    .all(fits)
                    .then(|| (op, (first.offset / unit) | ((second.offset / unit) << 16)))
            },
        )
    }

    fn join(&mut self, parts: &[Part], op: Op, offset: u32) {
        let first = parts[0];
        let access = &self.graph.accesses[first.access];
        let is_store = access.essential;
        self.graph.accesses.push(Access {
            op,
            scalar_op: first.is_scalar.then_some(op),
            offset,
            ..access.clone()
        });
        let kind = Kind::Access(self.graph.accesses.len() as u32 - 1);
        if is_store { self.join_stores(parts, kind, op) } else { self.join_loads(parts, kind) }
    }

    fn join_loads(&mut self, parts: &[Part], kind: Kind) {
        let place = parts.iter().map(|part| part.place).min().expect("there are several parts");
        let size = Size::Dwords((parts.iter().map(|part| part.bytes).sum::<u32>() / 4) as u8);
        let whole = self.insert(place, kind, size, &[parts[0].base]);
        self.levels[whole.index()] = self.level(place.id);
        let (mut done, mut dword) = (0, whole);
        for part in parts {
            let (id, low, width) = (part.place.id, 8 * (done % 4), 8 * part.bytes);
            if part.bytes >= 4 {
                self.replace_by_dwords(place, id, whole, (done / 4) as u8);
            } else {
                if low == 0 {
                    dword =
                        self.insert(place, Kind::Extract((done / 4) as u8), Size::DWORD, &[whole]);
                }
                self.replace_by_field(part.place, dword, low, width);
            }
            done += part.bytes;
        }
    }

    /// Makes `id` the dwords of `whole` from `first` on. What that needs goes before `place`.
    fn replace_by_dwords(&mut self, place: Place, id: Id, whole: Id, first: u8) {
        let count = (self.graph[id].size.bits() / 32) as u8;
        if count == 1 {
            return self.graph.replace(id, Kind::Extract(first), &[whole]);
        }
        let extract = |index| self.insert(place, Kind::Extract(index), Size::DWORD, &[whole]);
        let dwords: SmallVec<[Id; 4]> = (first..first + count).map(extract).collect();
        self.graph.replace(id, Kind::Tuple, &dwords);
    }

    fn replace_by_field(&mut self, place: Place, mut dword: Id, low: u32, width: u32) {
        if low + width == 32 {
            return self.replace_by_shift(place.id, dword, low);
        }
        if low > 0 {
            let amount = self.constant(low);
            dword = self.insert(
                place,
                Kind::Operation(IrOp::Lshr, ValueType::I32),
                Size::DWORD,
                &[dword, amount],
            );
        }
        let mask = self.constant((1 << width) - 1);
        self.graph.replace(place.id, Kind::Operation(IrOp::And, ValueType::I32), &[dword, mask]);
    }

    fn join_stores(&mut self, parts: &[Part], kind: Kind, op: Op) {
        let place = parts.iter().map(|part| part.place).max().expect("there are several parts");
        let data = |part: &Part| self.graph.operands(part.place.id)[1];
        let values: SmallVec<[Id; 8]> = parts.iter().map(data).collect();
        let mut operands: SmallVec<[Id; 3]> = smallvec::smallvec![parts[0].base];
        if op.info().position(Role::Data1).is_some() {
            operands.extend(values);
        } else {
            let (mut dwords, mut low_half) = (SmallVec::<[Id; 4]>::new(), None);
            for (part, value) in parts.iter().zip(values) {
                match (part.bytes, low_half.take()) {
                    (2, None) => low_half = Some(value),
                    (2, Some(low)) => {
                        let pack = Kind::Operation(IrOp::Pack, ValueType::Void);
                        dwords.push(self.insert(place, pack, Size::DWORD, &[low, value]));
                    }
                    (4, _) => dwords.push(value),
                    (bytes, _) => {
                        let extract =
                            |index| self.insert(place, Kind::Extract(index), Size::DWORD, &[value]);
                        dwords.extend((0..(bytes / 4) as u8).map(extract));
                    }
                }
            }
            operands.push(self.insert(
                place,
                Kind::Tuple,
                Size::Dwords(dwords.len() as u8),
                &dwords,
            ));
        }
        // With no effect left, the other parts are pruned.
        parts.iter().for_each(|part| self.graph.replace(part.place.id, Kind::Tuple, &[]));
        self.graph.replace(place.id, kind, &operands);
    }
}

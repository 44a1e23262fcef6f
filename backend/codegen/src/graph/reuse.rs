//! Finds the latest node that equals one about to be made.
//!
//! Most nodes are the first user of their newest operand. Those are filed under that operand,
//! which was made a moment ago and so is near in memory. Only the rest go in a hash table.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Graph, Id, Kind, Size};

pub struct Reusable {
    /// By node: the first that had it as newest operand, or a later one equal to that.
    first_users: Vec<Id>,
    /// By hash: the latest node that had it.
    others: FxHashMap<u32, Id>,
}

const UNUSED: Id = Id(u32::MAX);
/// The operand's other users may still be among `others`.
const FORGOTTEN: Id = Id(u32::MAX - 1);

impl Reusable {
    pub fn new(expected_nodes: usize) -> Reusable {
        Reusable {
            first_users: Vec::with_capacity(expected_nodes),
            others: FxHashMap::with_capacity_and_hasher(expected_nodes / 4, FxBuildHasher),
        }
    }

    /// An equal node that `reaches` accepts. If there is none, the caller must add it to `graph` next.
    #[inline(always)]
    pub fn find_or_expect(
        &mut self,
        graph: &Graph,
        kind: Kind,
        size: Size,
        operands: &[Id],
        reaches: impl Fn(Id) -> bool,
    ) -> Option<Id> {
        let new = Id(graph.nodes.len() as u32);
        let is_equal = |id: Id| {
            (graph[id].kind, graph[id].size) == (kind, size) && graph.operands(id) == operands
        };
        if let Some(newest) = operands.iter().max() {
            if newest.index() >= self.first_users.len() {
                self.first_users.resize(new.index() + 64, UNUSED);
            }
            let user = &mut self.first_users[newest.index()];
            if *user != FORGOTTEN && (*user == UNUSED || is_equal(*user)) {
                let found = Some(*user).filter(|&id| id != UNUSED && reaches(id));
                *user = found.unwrap_or(new);
                return found;
            }
        }
        match self.others.entry(hash_of(kind, size, operands)) {
            Entry::Occupied(latest) if reaches(*latest.get()) && is_equal(*latest.get()) => {
                return Some(*latest.get());
            }
            entry => _ = entry.insert_entry(new),
        }
        None
    }

    /// Stops `id` from being found.
    pub fn forget(&mut self, graph: &Graph, id: Id) {
        let operands = graph.operands(id);
        match operands.iter().max().and_then(|newest| self.first_users.get_mut(newest.index())) {
            Some(user) if *user == id => *user = FORGOTTEN,
            _ => _ = self.others.remove(&hash_of(graph[id].kind, graph[id].size, operands)),
        }
    }
}

/// Nodes that it fails to tell apart only miss a chance of being reused.
#[inline(always)]
fn hash_of(kind: Kind, size: Size, operands: &[Id]) -> u32 {
    let what = match kind {
        Kind::Constant(bits) => bits.rotate_left(8) ^ 1,
        Kind::Operation(op, ty) => (op as u64) << 16 | (ty as u64) << 8 | 2,
        Kind::Extract(index) => u64::from(index) << 8 | 3,
        Kind::Tuple => 4,
        other => FxBuildHasher.hash_one(other),
    };
    let mut hasher = FxBuildHasher.build_hasher();
    hasher
        .write_u64(what ^ u64::from(size == Size::DWORD) << 4 ^ u64::from(size == Size::Mask) << 5);
    operands.iter().for_each(|operand| hasher.write_u32(operand.0));
    hasher.finish() as u32
}

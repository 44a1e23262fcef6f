//! The names that a file defines, and the expression trees that refer to them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gfxc_targets::Target;
use rustc_hash::FxHashMap;

use super::{Expr, Fault, Node, Operator, Sum};

/// Starts the names of numbered labels and of `.`, which no symbol table lists.
const UNNAMED: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SymbolId(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub section: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Undefined,
    Label(Place),
    /// A use sees the latest value, or the first if it comes before them all.
    Variable {
        first: Expr,
        latest: Expr,
    },
}

/// The instruction parser adds trees while it holds a shared reference, so they are in cells.
pub(crate) struct Symbols {
    pub target: Target,
    names: RefCell<Names>,
    pub(super) nodes: RefCell<Vec<Node>>,
    /// The values of shared trees. Defining a symbol can change them, and so empties this.
    pub(super) values: RefCell<FxHashMap<u32, Sum>>,
    /// How often each numbered label, such as `1:`, has been defined.
    numbered: FxHashMap<u64, u32>,
    /// What `.` means.
    pub here: Place,
    /// The offset of the furthest expression read in an instruction, and what was wrong with it.
    furthest: Cell<(usize, Option<Fault>)>,
}

#[derive(Default)]
struct Names {
    ids: FxHashMap<Rc<[u8]>, SymbolId>,
    entries: Vec<(Rc<[u8]>, Meaning)>,
}

impl Symbols {
    pub fn new(target: Target) -> Symbols {
        Symbols {
            target,
            names: RefCell::default(),
            nodes: RefCell::default(),
            values: RefCell::default(),
            numbered: FxHashMap::default(),
            here: Place::default(),
            furthest: Cell::default(),
        }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = SymbolId> + use<> {
        (0..self.names.borrow().entries.len() as u32).map(SymbolId)
    }

    /// How many symbols and tree nodes there are.
    pub fn size(&self) -> usize {
        self.ids().len() + self.nodes.borrow().len()
    }

    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.names.borrow().ids.get(name).copied()
    }

    /// The symbol called `name`, which is undefined if it is new.
    pub fn intern(&self, name: &[u8]) -> SymbolId {
        self.find(name).unwrap_or_else(|| {
            let id = self.add(name, Meaning::Undefined);
            let key = self.name(id);
            self.names.borrow_mut().ids.insert(key, id);
            id
        })
    }

    fn add(&self, name: &[u8], meaning: Meaning) -> SymbolId {
        let entries = &mut self.names.borrow_mut().entries;
        entries.push((name.into(), meaning));
        SymbolId(entries.len() as u32 - 1)
    }

    pub fn name(&self, id: SymbolId) -> Rc<[u8]> {
        self.names.borrow().entries[id.0 as usize].0.clone()
    }

    /// Its name, for a message.
    pub fn shown(&self, id: SymbolId) -> String {
        let name = self.name(id);
        let written = match &*name {
            [UNNAMED, rest @ ..] => rest.split(|&byte| byte == UNNAMED).next().unwrap_or(rest),
            name => name,
        };
        String::from_utf8_lossy(written).into_owned()
    }

    /// Whether it is left out of the object's symbol table.
    pub fn is_temporary(&self, id: SymbolId) -> bool {
        matches!(*self.name(id), [UNNAMED, ..] | [b'.', b'L', ..])
    }

    pub fn meaning(&self, id: SymbolId) -> Meaning {
        self.names.borrow().entries[id.0 as usize].1
    }

    /// Makes an undefined symbol a label. Says whether it was undefined.
    pub fn define(&mut self, id: SymbolId, place: Place) -> bool {
        let is_new = self.meaning(id) == Meaning::Undefined;
        if is_new {
            self.change(id, Meaning::Label(place));
        }
        is_new
    }

    /// Gives a value to a symbol that is not a label. Says whether it was not.
    pub fn assign(&mut self, id: SymbolId, value: Expr) -> bool {
        match &mut self.names.get_mut().entries[id.0 as usize].1 {
            Meaning::Label(_) => return false,
            Meaning::Variable { latest, .. } => *latest = value,
            Meaning::Undefined => {
                self.change(id, Meaning::Variable { first: value, latest: value })
            }
        }
        true
    }

    fn change(&mut self, id: SymbolId, meaning: Meaning) {
        self.names.get_mut().entries[id.0 as usize].1 = meaning;
        if !self.values.get_mut().is_empty() {
            self.values.take();
        }
    }

    /// The symbol that a new definition of a numbered label defines.
    pub fn next_numbered(&mut self, number: u64) -> SymbolId {
        let id = self.numbered_label(number, true);
        *self.numbered.entry(number).or_default() += 1;
        id
    }

    /// What `1f` or `1b` names.
    pub(super) fn numbered_label(&self, number: u64, forward: bool) -> SymbolId {
        let instance = self.numbered.get(&number).copied().unwrap_or(0) + u32::from(forward);
        self.intern(format!("\0{number}:\0{instance}").as_bytes())
    }

    /// What a name means where it is used.
    pub fn reference(&self, id: SymbolId) -> Expr {
        match self.meaning(id) {
            Meaning::Variable { latest, .. } => latest,
            _ => self.tree(Node::Symbol(id)),
        }
    }

    pub fn difference(&self, to: SymbolId, from: SymbolId) -> Expr {
        self.binary(Operator::Subtract, self.reference(to), self.reference(from))
    }

    /// A label with no name, at the current place.
    pub fn dot(&self) -> Expr {
        self.tree(Node::Symbol(self.add(b"\0.", Meaning::Label(self.here))))
    }

    pub(super) fn tree(&self, node: Node) -> Expr {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        Expr::Tree(nodes.len() as u32 - 1)
    }

    /// Merges offsets, so that a variable that steps from an address stays a shallow tree.
    pub(super) fn binary(&self, operator: Operator, left: Expr, right: Expr) -> Expr {
        let inner = match left {
            Expr::Tree(index) => Some(self.nodes.borrow()[index as usize].clone()),
            Expr::Known(_) => None,
        };
        let step = match (operator, right) {
            (Operator::Add, Expr::Known(step)) => step,
            (Operator::Subtract, Expr::Known(step)) => step.wrapping_neg(),
            _ => return self.tree(Node::Binary(operator, left, right)),
        };
        let (base, offset) = match inner {
            Some(Node::Binary(Operator::Add, base, Expr::Known(offset))) => (base, offset),
            _ => (left, 0),
        };
        self.tree(Node::Binary(Operator::Add, base, Expr::Known(offset.wrapping_add(step))))
    }

    /// Notes how reading an expression in an instruction went. The parser tries many readings and
    /// keeps no reasons, and the one that got furthest is the best explanation of a failure.
    pub fn note(&self, offset: usize, fault: Option<Fault>) {
        if offset >= self.furthest.get().0 {
            self.furthest.set((offset, fault));
        }
    }

    /// The fault of the furthest expression since the last call, with its offset.
    pub fn take_fault(&self) -> Option<(usize, Fault)> {
        let (offset, fault) = self.furthest.take();
        Some((offset, fault?))
    }
}

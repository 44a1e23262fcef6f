//! Interned constants.

use super::{Flags, Md, Op, Symbol, Type, TypeKind, Types};
use rustc_hash::FxHashMap;
use std::ops::Index;

index! {
    /// A constant in [`Constants`]: `module.constants[constant]` is its [`Constant`].
    /// A constant's parts always have lower indices than it has.
    Const
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstKind {
    /// Zero-extended from the width of its type.
    Int(u128),
    /// The bits, in the format of its type.
    Float(u64),
    /// A null pointer, or a vector, array or struct of zeros. A zero number is an `Int` or a `Float`.
    Zero,
    Undef,
    Poison,
    /// The members of a vector, array or struct.
    Aggregate(Box<[Const]>),
    /// A vector of equal lanes.
    Splat(Const),
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// The address of a global or a function: see [`Module::definition`](super::Module::definition).
    Address(Symbol),
    /// After `prepare`, only initialisers hold these.
    Expr(Box<ConstExpr>),
    /// A `metadata` argument of a call.
    Metadata(Md),
}

/// A cast, `getelementptr` or integer operation on constants, with the operands of the instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstExpr {
    pub op: Op,
    pub flags: Flags,
    pub operands: Box<[Const]>,
}

impl ConstKind {
    /// The constants that this one is made of.
    pub fn parts(&self) -> &[Const] {
        match self {
            ConstKind::Aggregate(members) => members,
            ConstKind::Splat(lane) => std::slice::from_ref(lane),
            ConstKind::Expr(expr) => &expr.operands,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Constants {
    entries: Vec<Constant>,
    /// The `i32` numbers, which are most constants and need a much smaller table than the rest.
    numbers: FxHashMap<u32, Const>,
    known: FxHashMap<Constant, Const>,
    /// By value: the small `i32` constants, which most operands and mask lanes are.
    small: Vec<Option<Const>>,
}

impl Index<Const> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, constant: Const) -> &Constant {
        &self.entries[constant.index()]
    }
}

impl Constants {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn intern(&mut self, ty: Type, kind: ConstKind) -> Const {
        let mut add = |constant| {
            self.entries.push(constant);
            Const::new(self.entries.len() - 1)
        };
        match kind {
            ConstKind::Int(value)
                if ty == Type::I32
                    && let Ok(number) = u32::try_from(value) =>
            {
                *self.numbers.entry(number).or_insert_with(|| add(Constant { ty, kind }))
            }
            _ => *self.known.entry(Constant { ty, kind }).or_insert_with_key(|it| add(it.clone())),
        }
    }

    /// The names in address constants. Changing one may leave two equal constants, which does no harm.
    pub(crate) fn addresses_mut(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.entries.iter_mut().filter_map(|constant| match &mut constant.kind {
            ConstKind::Address(name) => Some(name),
            _ => None,
        })
    }

    /// Truncates `value` to the integer type `ty`.
    pub fn int(&mut self, types: &Types, ty: Type, value: u128) -> Const {
        const SMALL: usize = 128;
        if ty != Type::I32 || value >= SMALL as u128 {
            return self.intern(ty, ConstKind::Int(value & (u128::MAX >> (128 - types.bits(ty)))));
        }
        self.small.resize(SMALL, None);
        let constant =
            self.small[value as usize].unwrap_or_else(|| self.intern(ty, ConstKind::Int(value)));
        *self.small[value as usize].insert(constant)
    }

    pub fn zero(&mut self, types: &Types, ty: Type) -> Const {
        let kind = match types[ty] {
            TypeKind::Int(_) => ConstKind::Int(0),
            _ if types.is_float(ty) => ConstKind::Float(0),
            _ => ConstKind::Zero,
        };
        self.intern(ty, kind)
    }

    #[inline]
    pub fn as_int(&self, constant: Const) -> Option<u128> {
        if let ConstKind::Int(value) = self[constant].kind { Some(value) } else { None }
    }

    #[inline]
    pub fn as_signed(&self, types: &Types, constant: Const) -> Option<i128> {
        let value = self.as_int(constant)?;
        let unused = 128 - types.bits(self[constant].ty);
        Some(((value << unused) as i128) >> unused)
    }

    /// One lane of a constant vector of integers, such as a shuffle mask; `None` if it is undefined.
    pub fn int_lane(&self, vector: Const, lane: usize) -> Option<u128> {
        match &self[vector].kind {
            ConstKind::Zero => Some(0),
            ConstKind::Splat(value) => self.as_int(*value),
            ConstKind::Aggregate(lanes) => self.as_int(*lanes.get(lane)?),
            _ => None,
        }
    }
}

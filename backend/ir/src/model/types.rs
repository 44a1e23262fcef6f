//! Interned types, and their layout in memory by the AMDGPU data layout.
//!
//! Structs are compared by their fields, so their names are not kept. Typed pointers are plain pointers.

use crate::limits;
use rustc_hash::FxHashMap;
use std::ops::Index;

/// The numbers that IR gives to address spaces.
pub mod address_space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
    pub const BUFFER_FAT_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED_POINTER: u32 = 9;

    pub fn pointer_bits(space: u32) -> u32 {
        match space {
            REGION | LOCAL | PRIVATE | CONSTANT_32BIT => 32,
            BUFFER_FAT_POINTER => 160,
            BUFFER_RESOURCE => 128,
            BUFFER_STRIDED_POINTER => 192,
            _ => 64,
        }
    }

    /// The width in which `getelementptr` computes offsets.
    pub fn index_bits(space: u32) -> u32 {
        match space {
            BUFFER_FAT_POINTER | BUFFER_STRIDED_POINTER => 32,
            BUFFER_RESOURCE => 48,
            _ => pointer_bits(space),
        }
    }
}

index! {
    /// A type in [`Types`]: `module.types[ty]` is its [`TypeKind`]. Equal types have equal indices.
    Type
}

impl Type {
    pub const VOID: Type = Type(0);
    pub const I1: Type = Type(1);
    pub const I8: Type = Type(2);
    pub const I16: Type = Type(3);
    pub const I32: Type = Type(4);
    pub const I64: Type = Type(5);
    pub const HALF: Type = Type(6);
    pub const BFLOAT: Type = Type(7);
    pub const FLOAT: Type = Type(8);
    pub const DOUBLE: Type = Type(9);
    pub const LABEL: Type = Type(10);
    pub const METADATA: Type = Type(11);
    pub const TOKEN: Type = Type(12);
    pub const OPAQUE: Type = Type(13);
    /// A flat pointer.
    pub const PTR: Type = Type(14);
    pub const PRIVATE_PTR: Type = Type(Type::PTR.0 + address_space::PRIVATE);
}

/// What the constants of [`Type`] stand for, in order. Pointers follow.
const PREDEFINED: [TypeKind; Type::PTR.0 as usize] = [
    TypeKind::Void,
    TypeKind::Int(1),
    TypeKind::Int(8),
    TypeKind::Int(16),
    TypeKind::Int(32),
    TypeKind::Int(64),
    TypeKind::Half,
    TypeKind::BFloat,
    TypeKind::Float,
    TypeKind::Double,
    TypeKind::Label,
    TypeKind::Metadata,
    TypeKind::Token,
    TypeKind::Opaque,
];
const PREDEFINED_POINTERS: u32 = 10;

pub const NAMED_BARRIER_BYTES: u64 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    /// Holds the width in bits.
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// Holds the address space.
    Pointer(u32),
    Vector {
        element: Type,
        lanes: u32,
    },
    Array {
        element: Type,
        length: u64,
    },
    Struct {
        fields: Box<[Type]>,
        packed: bool,
    },
    /// `target("amdgcn.named.barrier", 0)`
    NamedBarrier,
    Label,
    Metadata,
    Token,
    /// A struct whose fields are not given.
    Opaque,
}

#[derive(Clone, Debug)]
struct Entry {
    kind: TypeKind,
    bits: u64,
    size: u64,
    /// Zero for types that cannot be in memory.
    align: u64,
    depth: u32,
    field_offsets: Box<[u64]>,
}

#[derive(Clone, Debug)]
pub struct Types {
    entries: Vec<Entry>,
    known: FxHashMap<TypeKind, Type>,
}

impl Default for Types {
    fn default() -> Types {
        let known = FxHashMap::with_capacity_and_hasher(56, Default::default());
        let mut types = Types { entries: Vec::with_capacity(56), known };
        for kind in PREDEFINED.into_iter().chain((0..PREDEFINED_POINTERS).map(TypeKind::Pointer)) {
            types.intern(kind);
        }
        types
    }
}

impl Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        &self.entries[ty.index()].kind
    }
}

impl Types {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if let Some(&ty) = self.known.get(&kind) {
            return ty;
        }
        let ty = Type::new(self.entries.len());
        self.entries.push(self.lay_out(kind.clone()));
        self.known.insert(kind, ty);
        ty
    }

    #[inline]
    pub fn int(&mut self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.intern(TypeKind::Int(bits)),
        }
    }

    #[inline]
    pub fn pointer(&mut self, space: u32) -> Type {
        if space < PREDEFINED_POINTERS {
            Type(Type::PTR.0 + space)
        } else {
            self.intern(TypeKind::Pointer(space))
        }
    }

    pub fn vector(&mut self, element: Type, lanes: u32) -> Type {
        self.intern(TypeKind::Vector { element, lanes })
    }

    /// `scalar`, or a vector of it if `like` is a vector.
    pub fn shaped_like(&mut self, scalar: Type, like: Type) -> Type {
        self.lanes(like).map_or(scalar, |lanes| self.vector(scalar, lanes))
    }

    /// The element of a vector; any other type itself.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        if let TypeKind::Vector { element, .. } = self[ty] { element } else { ty }
    }

    #[inline]
    pub fn lanes(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Vector { lanes, .. } = self[ty] { Some(lanes) } else { None }
    }

    #[inline]
    pub fn is_int(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Int(_))
    }

    #[inline]
    pub fn is_float(&self, ty: Type) -> bool {
        matches!(ty, Type::HALF | Type::BFLOAT | Type::FLOAT | Type::DOUBLE)
    }

    #[inline]
    pub fn is_pointer(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Pointer(_))
    }

    /// Whether it is an array or a struct.
    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Array { .. } | TypeKind::Struct { .. })
    }

    /// Whether values of the type can be in memory.
    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.entries[ty.index()].align != 0
    }

    /// The address space of a pointer or a vector of pointers.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        if let TypeKind::Pointer(space) = self[self.scalar(ty)] { Some(space) } else { None }
    }

    /// The width of a value; for an aggregate, that of its memory.
    #[inline]
    pub fn bits(&self, ty: Type) -> u64 {
        self.entries[ty.index()].bits
    }

    /// The bytes that a store writes.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.bits(ty).div_ceil(8)
    }

    /// The bytes from one array element to the next.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.entries[ty.index()].size
    }

    #[inline]
    pub fn align(&self, ty: Type) -> u64 {
        self.entries[ty.index()].align.max(1)
    }

    /// Empty unless the type is a struct.
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        &self.entries[ty.index()].field_offsets
    }

    /// The number of lanes, elements or fields; zero for a scalar.
    pub fn member_count(&self, ty: Type) -> u64 {
        match &self[ty] {
            TypeKind::Vector { lanes, .. } => u64::from(*lanes),
            TypeKind::Array { length, .. } => *length,
            TypeKind::Struct { fields, .. } => fields.len() as u64,
            _ => 0,
        }
    }

    /// The type and byte offset of a lane, element or field. Lanes that are not whole bytes round down.
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        match self[ty] {
            _ if index >= self.member_count(ty) => None,
            TypeKind::Vector { element, .. } => Some((element, self.bits(element) * index / 8)),
            TypeKind::Array { element, .. } => Some((element, self.size(element) * index)),
            TypeKind::Struct { ref fields, .. } => {
                Some((fields[index as usize], self.field_offsets(ty)[index as usize]))
            }
            _ => None,
        }
    }

    /// How many types are nested in this one.
    pub fn depth(&self, ty: Type) -> u32 {
        self.entries[ty.index()].depth
    }

    /// Sizes stop growing just past the limit, which the parser then reports.
    fn lay_out(&self, kind: TypeKind) -> Entry {
        let natural = |bits: u64| (bits, bits.div_ceil(8).next_power_of_two());
        let capped = |bytes: u64| bytes.min(limits::TYPE_BYTES + 1);
        let mut field_offsets = Vec::new();
        let mut depth = 0;
        let (bits, align) = match kind {
            TypeKind::Int(bits) => (u64::from(bits), natural(bits.into()).1.min(8)),
            TypeKind::Half | TypeKind::BFloat => natural(16),
            TypeKind::Float => natural(32),
            TypeKind::Double => natural(64),
            TypeKind::NamedBarrier => (8 * NAMED_BARRIER_BYTES, 4),
            TypeKind::Pointer(space) => natural(address_space::pointer_bits(space).into()),
            TypeKind::Vector { element, lanes } => {
                depth = 1;
                natural(self.bits(element) * u64::from(lanes))
            }
            TypeKind::Array { element, length } => {
                depth = self.depth(element) + 1;
                (capped(self.size(element).saturating_mul(length)) * 8, self.align(element))
            }
            TypeKind::Struct { ref fields, packed } => {
                let (mut end, mut align) = (0u64, 1);
                for &field in fields {
                    let field_align = if packed { 1 } else { self.align(field) };
                    let offset = end.next_multiple_of(field_align);
                    field_offsets.push(offset);
                    end = capped(offset + self.size(field));
                    align = align.max(field_align);
                    depth = depth.max(self.depth(field) + 1);
                }
                (end.next_multiple_of(align) * 8, align)
            }
            TypeKind::Void
            | TypeKind::Label
            | TypeKind::Metadata
            | TypeKind::Token
            | TypeKind::Opaque => (0, 0),
        };
        let size = bits.div_ceil(8).next_multiple_of(align.max(1));
        Entry { kind, bits, size, align, depth, field_offsets: field_offsets.into() }
    }
}

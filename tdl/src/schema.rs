//! Types, classes, fields and enums: the shapes of records.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Name, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EnumId(pub(crate) usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int,
    String,
    /// The width is `None` where it depends on the record's parameters.
    Bits(Option<u32>),
    List(Arc<Type>),
    Expr,
    Enum(EnumId),
    Class(ClassId),
    /// Fits every value. No field of loaded records has this type.
    Any,
}

/// A field or a parameter, as declared.
#[derive(Debug)]
pub struct Field {
    pub name: Name,
    pub ty: Type,
    pub doc: Name,
    pub span: Span,
    pub is_key: bool,
    pub is_parameter: bool,
}

#[derive(Debug)]
pub struct Enum {
    pub id: EnumId,
    pub name: Name,
    pub doc: Name,
    pub span: Span,
    pub variants: Vec<Variant>,
}

/// A member of an enum.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: Name,
    pub doc: Name,
    pub span: Span,
    pub owner: EnumId,
    /// Its position in the enum.
    pub index: usize,
}

#[derive(Debug)]
pub struct Class {
    pub id: ClassId,
    pub name: Name,
    pub doc: Name,
    pub span: Span,
    pub(crate) layout: Arc<Layout>,
}

impl Class {
    /// Its parameters and fields, inherited ones first.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.layout.visible().map(|(_, field)| field)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.layout.by_name.get(name).map(|&slot| &*self.layout.slots[slot])
    }

    /// Whether this is `other` or derives from it.
    pub fn is_a(&self, other: ClassId) -> bool {
        self.layout.classes.contains(&other)
    }
}

/// Where a record keeps each value. Records of the same classes share one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// Every class, parents before their heirs.
    pub classes: Vec<ClassId>,
    pub slots: Vec<Arc<Field>>,
    /// A parameter named like an inherited field has a slot, but the name stays with the inherited one.
    pub by_name: FxHashMap<Name, usize>,
    /// The slot of each declaration, by the span of its name.
    pub by_declaration: FxHashMap<Span, usize>,
}

impl Layout {
    pub fn visible(&self) -> impl Iterator<Item = (usize, &Field)> {
        let slots = self.slots.iter().map(|field| &**field).enumerate();
        slots.filter(|(slot, field)| self.by_name[&field.name] == *slot)
    }
}

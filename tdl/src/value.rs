//! The values of fields, and their conversion to Rust types.

use std::fmt;
use std::sync::Arc;

use crate::expr::commas;
use crate::{
    Bit, Bits, Diagnostic, EnumId, Expr, Name, Record, RecordId, Records, Result, Span, Spanned,
    Variant,
};

/// A value as it is stored, with the place where it was written.
pub(crate) type Stored = Spanned<Data>;

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Unset,
    Bool(bool),
    Int(i128),
    String(Name),
    Bits(Bits),
    List(Arc<[Stored]>),
    Enum(EnumId, usize),
    Record(RecordId),
    Expr(Arc<Expr>),
}

/// The value of a field, or an element of one.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(crate) stored: &'a Stored,
    pub(crate) record: Record<'a>,
    pub(crate) field: &'a str,
}

#[derive(Clone, Debug)]
pub enum ValueKind<'a> {
    Unset,
    Bool(bool),
    Int(i128),
    String(&'a str),
    Bits(&'a Bits),
    List(Vec<Value<'a>>),
    Enum(&'a Variant),
    Record(Record<'a>),
    Expr(&'a Expr),
}

impl<'a> Value<'a> {
    pub fn kind(self) -> ValueKind<'a> {
        let records: &'a Records = self.record.records;
        match &self.stored.value {
            Data::Unset => ValueKind::Unset,
            Data::Bool(value) => ValueKind::Bool(*value),
            Data::Int(value) => ValueKind::Int(*value),
            Data::String(text) => ValueKind::String(text),
            Data::Bits(bits) => ValueKind::Bits(bits),
            Data::List(items) => {
                ValueKind::List(items.iter().map(|stored| Value { stored, ..self }).collect())
            }
            Data::Enum(id, index) => ValueKind::Enum(&records.enum_by_id(*id).variants[*index]),
            Data::Record(id) => ValueKind::Record(records.record(*id)),
            Data::Expr(expr) => ValueKind::Expr(expr),
        }
    }

    /// Where the value was written. For one passed on through parameters, that is the original argument.
    pub fn span(self) -> Span {
        self.stored.span
    }

    /// False for `?`, and for bits that are all unset.
    pub fn is_set(self) -> bool {
        match &self.stored.value {
            Data::Unset => false,
            Data::Bits(bits) => bits.as_slice().iter().any(|bit| *bit != Bit::Unset),
            _ => true,
        }
    }

    pub fn get<T: FromValue<'a>>(self) -> Result<T> {
        T::from_value(self)
    }

    /// An error at this value that also shows its record.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.record.error_at(self.span(), message)
    }

    fn mismatch(self, wanted: &str) -> Diagnostic {
        let (field, record) = (self.field, self.record);
        if self.is_set() {
            self.error(format!("`{field}` must be {wanted}, but is `{self}`"))
        } else {
            record
                .error(format!("`{record}` needs a value for `{field}`"))
                .label(self.span(), "left unset here")
        }
    }
}

/// As source text.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            ValueKind::Unset => f.write_str("?"),
            ValueKind::Bool(value) => write!(f, "{value}"),
            ValueKind::Int(value) => write!(f, "{value}"),
            ValueKind::String(text) => write!(f, "{text:?}"),
            ValueKind::Bits(bits) => write!(f, "{bits}"),
            ValueKind::List(items) => write!(f, "[{}]", commas(items)),
            ValueKind::Enum(variant) => f.write_str(&variant.name),
            ValueKind::Record(record) => write!(f, "{record}"),
            ValueKind::Expr(expr) => write!(f, "{expr}"),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Rust types that a value converts to: `bool`, the integers (range-checked; also from constant bits),
/// `&str` and `String` (also an enum member's name), `&Variant`, `Record`, `&Bits`, `&Expr`, `Value`,
/// `Vec<T>`, `Spanned<T>`, and `Option<T>`, which alone accepts an unset value.
pub trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Result<Self>;
}

macro_rules! from_kind {
    ($($ty:ty, $wanted:literal, $($pattern:pat => $result:expr),+;)*) => {$(
        impl<'a> FromValue<'a> for $ty {
            fn from_value(value: Value<'a>) -> Result<Self> {
                match value.kind() {
                    $($pattern => Ok($result),)+
                    _ => Err(value.mismatch($wanted)),
                }
            }
        }
    )*};
}

from_kind! {
    bool, "a bool", ValueKind::Bool(value) => value;
    &'a str, "a string", ValueKind::String(text) => text, ValueKind::Enum(variant) => &variant.name;
    &'a Variant, "an enum member", ValueKind::Enum(variant) => variant;
    &'a Bits, "bits", ValueKind::Bits(bits) => bits;
    &'a Expr, "an expression", ValueKind::Expr(expr) => expr;
    Record<'a>, "a record", ValueKind::Record(record) => record;
}

macro_rules! from_int {
    ($($ty:ty)*) => {$(
        impl<'a> FromValue<'a> for $ty {
            fn from_value(value: Value<'a>) -> Result<Self> {
                let number = match value.kind() {
                    ValueKind::Int(number) => Self::try_from(number).ok(),
                    ValueKind::Bits(bits) => bits.to_int().and_then(|number| Self::try_from(number).ok()),
                    _ => None,
                };
                number.ok_or_else(|| value.mismatch(&format!("an integer from {} to {}", Self::MIN, Self::MAX)))
            }
        }
    )*};
}

from_int!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128);

impl<'a> FromValue<'a> for Value<'a> {
    fn from_value(value: Value<'a>) -> Result<Self> {
        Ok(value)
    }
}

impl<'a> FromValue<'a> for String {
    fn from_value(value: Value<'a>) -> Result<Self> {
        value.get::<&str>().map(str::to_owned)
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: Value<'a>) -> Result<Self> {
        match value.kind() {
            ValueKind::List(items) => items.into_iter().map(T::from_value).collect(),
            _ => Err(value.mismatch("a list")),
        }
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Result<Self> {
        value.is_set().then(|| value.get()).transpose()
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Spanned<T> {
    fn from_value(value: Value<'a>) -> Result<Self> {
        Ok(Spanned { value: value.get()?, span: value.span() })
    }
}

//! IR operations, and the types at which rules use them.

use gfxc_tdl::{Diagnostic, Expr, ExprKind, Record, Result, Spanned};
use proc_macro2::TokenStream;
use quote::quote;

use crate::rust::camel;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Void,
    I1,
    I32,
    I64,
    F16,
    F32,
    F64,
    /// Whichever type the operation is used at.
    Any,
}

impl Type {
    const NAMES: [(Type, &str); 8] = [
        (Type::Void, "void"),
        (Type::I1, "i1"),
        (Type::I32, "i32"),
        (Type::I64, "i64"),
        (Type::F16, "f16"),
        (Type::F32, "f32"),
        (Type::F64, "f64"),
        (Type::Any, "T"),
    ];

    pub fn named(name: &str) -> Option<Type> {
        Type::NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// A type that a value can have.
    pub fn of_values(name: &str) -> Option<Type> {
        Type::named(name).filter(|ty| !matches!(ty, Type::Void | Type::Any))
    }

    pub fn name(self) -> &'static str {
        Type::NAMES[self as usize].1
    }

    /// The integer type that shares its registers.
    pub fn storage(self) -> Type {
        match self {
            Type::F16 | Type::F32 => Type::I32,
            Type::F64 => Type::I64,
            other => other,
        }
    }

    pub fn mask(self) -> u64 {
        match self.storage() {
            Type::I1 => 1,
            Type::I64 => u64::MAX,
            _ => u32::MAX.into(),
        }
    }

    pub fn bits_of_float(self, value: f64) -> Option<u64> {
        match self {
            Type::F16 => Some(half::f16::from_f64(value).to_bits().into()),
            Type::F32 => Some((value as f32).to_bits().into()),
            Type::F64 => Some(value.to_bits()),
            _ => None,
        }
    }

    pub fn emit(self) -> TokenStream {
        let name = camel(self.name());
        quote!(ValueType::#name)
    }
}

struct Signature {
    operands: Vec<Type>,
    result: Type,
    immediates: u32,
}

impl Signature {
    /// From `result(type, type name, imm name)`.
    fn read(expr: &Expr) -> Result<Signature> {
        let wrong =
            |span| Diagnostic::error(span, "a signature reads `result(type, type name, imm name)`");
        let ExprKind::Call { name, args } = &expr.kind else { return Err(wrong(expr.span)) };
        let result = Type::named(&name.value).filter(|&ty| ty != Type::Any);
        let result = result.ok_or_else(|| wrong(name.span))?;
        let mut signature = Signature { operands: Vec::new(), result, immediates: 0 };
        for (position, arg) in (0..).zip(args) {
            let ty = match &arg.value.kind {
                ExprKind::Binder { ty, .. } if &*ty.value == "imm" => {
                    signature.immediates |= 1u32.unbounded_shl(position);
                    Some(Type::I32)
                }
                ExprKind::Binder { ty, .. } => Type::of_values(&ty.value),
                _ => arg.value.as_name().and_then(Type::of_values),
            };
            signature.operands.push(ty.ok_or_else(|| wrong(arg.value.span))?);
        }
        Ok(signature)
    }
}

pub struct IrOperation<'a> {
    pub record: Record<'a>,
    pub operands: Vec<Type>,
    pub result: Type,
    /// A bit for each operand that must be a constant.
    pub immediates: u32,
    /// What `T` can be: just `Void` for an operation that does not mention it.
    pub types: Vec<Type>,
    pub commutes: bool,
    pub built_in: bool,
    pub is_pure: bool,
}

impl<'a> IrOperation<'a> {
    pub fn read(record: Record<'a>) -> Result<Self> {
        let known = |name: &str| {
            Type::named(name).ok_or_else(|| record.error(format!("gfxc has no type `{name}`")))
        };
        let list = |field| -> Result<Vec<Type>> {
            record.get::<Vec<&str>>(field)?.into_iter().map(known).collect()
        };
        let signature = match record.is_a("InstructionIntrinsic") {
            true => Signature::read(record.get("signature")?)?,
            false => Signature {
                operands: list("operands")?,
                result: known(record.get("result")?)?,
                immediates: 0,
            },
        };
        let mut operation = IrOperation {
            record,
            operands: signature.operands,
            result: signature.result,
            immediates: signature.immediates,
            types: list("types")?,
            commutes: record.get("commutes")?,
            built_in: record.get("built_in")?,
            is_pure: record.get::<&str>("effect")? == "pure",
        };
        if operation.is_generic() == operation.types.is_empty() {
            return Err(record.error("an operation lists `types` exactly when it mentions `T`"));
        }
        if operation.commutes && operation.operands.len() < 2 {
            return Err(record.error("an operation that commutes needs two operands"));
        }
        if !operation.is_generic() {
            operation.types.push(Type::Void);
        }
        Ok(operation)
    }

    pub fn name(&self) -> &'a str {
        self.record.name()
    }

    pub fn is_generic(&self) -> bool {
        self.result == Type::Any || self.operands.contains(&Type::Any)
    }

    pub fn emit(&self) -> TokenStream {
        let name = camel(self.name());
        quote!(IrOp::#name)
    }

    /// The listed type that serves for `wanted`, or else one of the same size.
    pub fn instance(&self, wanted: Option<Type>, name: &Spanned<gfxc_tdl::Name>) -> Result<Type> {
        let listed = |ty: &Type| self.types.contains(ty);
        let fail = |message: String| Diagnostic::error(name.span, message);
        match (wanted, &self.types[..]) {
            (_, [Type::Void]) => Ok(Type::Void),
            (None, [only]) => Ok(*only),
            (None, _) => Err(fail(format!("the type of this `{}` is not clear", self.name()))
                .help("give an operand a type, as in `f32 a`, or the result, as in `f32(...)`")),
            (Some(wanted), _) => {
                let float = if wanted == Type::I64 { Type::F64 } else { Type::F32 };
                [wanted, wanted.storage(), float]
                    .into_iter()
                    .find(|ty| listed(ty) && ty.storage() == wanted.storage())
                    .ok_or_else(|| {
                        fail(format!("`{}` does not take `{}`", self.name(), wanted.name()))
                    })
            }
        }
    }
}

/// `declared`, with `T` standing for `instance`.
pub fn substitute(declared: Type, instance: Type) -> Type {
    if declared == Type::Any { instance } else { declared }
}

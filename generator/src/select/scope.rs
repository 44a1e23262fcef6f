//! The names that a rule has bound, and the types of its expressions.

use gfxc_tdl::{Argument, Diagnostic, Expr, ExprKind, Name, Result, Span, Spanned};
use proc_macro2::Ident;
use quote::format_ident;

use super::operations::{IrOperation, Type, substitute};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// A value of the program.
    Value(Type),
    /// A constant, as a number.
    Immediate(Type),
    /// What an instruction of the pattern gave: so many registers, or a lane mask.
    Registers(Option<u32>),
}

pub struct Scope<'s, 'a> {
    pub operations: &'s [IrOperation<'a>],
    pub names: Vec<(String, Meaning)>,
    /// The compiler checks that the operations below the root can be taken in.
    pub fuses: bool,
}

/// An operation, applied to the right number of operands.
pub struct Application<'s, 'a> {
    pub index: usize,
    pub operation: &'s IrOperation<'a>,
    /// The type at which the compiler knows the operation.
    pub instance: Type,
    /// The types of its operands, which tell how to read literals.
    pub operands: Vec<Type>,
    pub result: Type,
}

/// The Rust variable for a name in a rule.
pub fn variable(name: &str) -> Ident {
    format_ident!("the_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// `f32(x)`, as the type and `x`.
pub fn as_cast(expr: &Expr) -> Option<(Type, &Expr)> {
    match &expr.kind {
        ExprKind::Call { name, args } if args.len() == 1 => {
            Some((Type::of_values(&name.value)?, &args[0].value))
        }
        _ => None,
    }
}

pub fn check_size(span: Span, found: Type, wanted: Type) -> Result<()> {
    if found.storage() == wanted.storage() {
        return Ok(());
    }
    let (found, wanted) = (found.name(), wanted.name());
    Err(Diagnostic::error(span, format!("expected `{wanted}`, found `{found}`")))
}

impl<'s, 'a> Scope<'s, 'a> {
    pub fn meaning(&self, name: &str) -> Option<Meaning> {
        self.names.iter().rfind(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn unknown_name(&self, span: Span, name: &str) -> Diagnostic {
        Diagnostic::error(span, format!("the rule does not name `{name}`"))
            .suggest(name, self.names.iter().map(|entry| &entry.0))
    }

    pub fn operation(&self, name: &str) -> Option<(usize, &'s IrOperation<'a>)> {
        self.operations.iter().enumerate().find(|(_, operation)| operation.name() == name)
    }

    /// The type that an expression has whatever is expected of it.
    pub fn evident_type(&self, expr: &Expr) -> Option<Type> {
        match &expr.kind {
            ExprKind::Bool(_) => Some(Type::I1),
            ExprKind::Binder { ty, .. } => Type::of_values(&ty.value),
            ExprKind::Name(name) => match self.meaning(name) {
                Some(Meaning::Value(ty)) => Some(ty),
                Some(_) => None,
                None => Type::of_values(name),
            },
            ExprKind::Call { name, args } => as_cast(expr).map(|cast| cast.0).or_else(|| {
                let (_, operation) = self.operation(&name.value)?;
                match operation.result {
                    Type::Any => self.type_of_operands(operation, args),
                    result => Some(result),
                }
            }),
            _ => None,
        }
    }

    fn type_of_operands(&self, operation: &IrOperation, args: &[Argument]) -> Option<Type> {
        let generic = args.iter().zip(&operation.operands).filter(|(_, ty)| **ty == Type::Any);
        generic.into_iter().find_map(|(arg, _)| self.evident_type(&arg.value))
    }

    pub fn apply(
        &self,
        name: &Spanned<Name>,
        args: &[Argument],
        expected: Option<Type>,
    ) -> Result<Application<'s, 'a>> {
        let Some((index, operation)) = self.operation(&name.value) else {
            return Err(Diagnostic::error(
                name.span,
                format!("there is no operation `{}`", name.value),
            )
            .suggest(&name.value, self.operations.iter().map(IrOperation::name)));
        };
        let count = operation.operands.len();
        if args.len() != count || args.iter().any(|arg| arg.name.is_some()) {
            let message = format!("`{}` takes {count} operands, without names", name.value);
            return Err(Diagnostic::error(name.span, message));
        }
        let from_result = expected.filter(|_| operation.result == Type::Any);
        let written = self.type_of_operands(operation, args).or(from_result);
        let instance = operation.instance(written, name)?;
        // `select` of floats is an integer operation, but its literals are floats.
        let seen = written.filter(|_| instance == instance.storage()).unwrap_or(instance);
        let application = Application {
            index,
            operation,
            instance,
            operands: operation.operands.iter().map(|&ty| substitute(ty, seen)).collect(),
            result: substitute(operation.result, seen),
        };
        expected.map_or(Ok(()), |wanted| check_size(name.span, application.result, wanted))?;
        Ok(application)
    }
}

/// The bits of an integer, float or truth value at a type. `None` if it is no literal.
pub fn literal_bits(expr: &Expr, ty: Type) -> Result<Option<u64>> {
    let bits = match expr.kind {
        ExprKind::Bool(value) if ty == Type::I1 => Some(value.into()),
        ExprKind::Int(value) if value.unsigned_abs() <= ty.mask().into() => {
            Some(value as u64 & ty.mask())
        }
        ExprKind::Float(value) => ty.bits_of_float(value),
        ExprKind::Bool(_) | ExprKind::Int(_) => None,
        _ => return Ok(None),
    };
    let misfit = || Diagnostic::error(expr.span, format!("`{expr}` is not an `{}`", ty.name()));
    bits.map(Some).ok_or_else(misfit)
}

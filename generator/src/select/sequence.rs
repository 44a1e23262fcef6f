//! The right side of a pattern, as Rust that emits its instructions.

use gfxc_tdl::{
    Argument, Diagnostic, Expr, ExprKind, Name, Record, Records, Result, Span, Spanned, UnaryOp,
};
use proc_macro2::TokenStream;
use quote::quote;

use super::operations::Type;
use super::scope::{Meaning, Scope, variable};
use crate::rust::{camel, int};

/// Registers, or `None` for a lane mask or a number, which fit any operand.
type Size = Option<u32>;

/// Rust for a source, and its size.
type Source = (TokenStream, Size);

/// An instruction that a pattern emits.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub operation: Record<'a>,
    pub span: Span,
}

pub struct Sequence<'q, 's, 'a> {
    pub records: &'a Records,
    pub scope: &'q mut Scope<'s, 'a>,
    pub instructions: Vec<Named<'a>>,
}

/// An instruction's operand.
struct Slot<'a> {
    role: &'a str,
    written: bool,
    read: bool,
    size: Size,
    float: Option<Type>,
}

fn size_of(ty: Type) -> Size {
    match ty.storage() {
        Type::I32 => Some(1),
        Type::I64 => Some(2),
        _ => None,
    }
}

fn check_fit(span: Span, found: Size, wanted: Size) -> Result<()> {
    match (found, wanted) {
        (Some(found), Some(wanted)) if found != wanted => {
            let (found, wanted) = (32 * found, 32 * wanted);
            Err(Diagnostic::error(span, format!("expected {wanted} bits, found {found}")))
        }
        _ => Ok(()),
    }
}

impl<'a> Sequence<'_, '_, 'a> {
    /// A bare instruction name takes the values that the tree names, in order.
    pub fn whole(&mut self, expr: &Expr, result: Type) -> Result<TokenStream> {
        let (source, size) = match &expr.kind {
            ExprKind::Name(name) if self.scope.meaning(name).is_none() => {
                let argument = |(name, _): &(String, Meaning)| Argument {
                    name: None,
                    value: Expr { kind: ExprKind::Name(name.as_str().into()), span: expr.span },
                };
                let args = self.scope.names.iter().map(argument).collect();
                let name = Spanned { value: name.clone(), span: expr.span };
                self.source(&Expr { kind: ExprKind::Call { name, args }, span: expr.span }, None)?
            }
            _ => self.source(expr, None)?,
        };
        check_fit(expr.span, size, size_of(result))?;
        Ok(source)
    }

    fn sized(&mut self, expr: &Expr, size: Size, float: Option<Type>) -> Result<TokenStream> {
        let (source, found) = self.source(expr, float)?;
        check_fit(expr.span, found, size).map(|()| source)
    }

    fn source(&mut self, expr: &Expr, float: Option<Type>) -> Result<Source> {
        let wrong = |what: &str| Diagnostic::error(expr.span, format!("`{expr}` {what}"));
        if self.scope.is_integer(expr) {
            let number = self.scope.integer(expr)?;
            return Ok((quote!(graph.number(#number as u64)), None));
        }
        match &expr.kind {
            ExprKind::Float(value) => {
                let bits = float.and_then(|ty| ty.bits_of_float(*value));
                let bits = int(bits.ok_or_else(|| wrong("needs an operand that is a float"))?);
                Ok((quote!(graph.number(#bits)), None))
            }
            ExprKind::Name(name) => self.named(name, expr.span),
            ExprKind::Unary(UnaryOp::Neg, operand) if float.is_some() => {
                self.adjusted(quote!(Adjust::Negate), operand)
            }
            ExprKind::Tuple(items) if items.is_empty() => Ok((quote!(graph.number(0)), None)),
            ExprKind::Call { name, args } => self.call(name, args),
            ExprKind::Block { statements, result } => {
                let mut steps = Vec::new();
                for statement in statements {
                    steps.push(self.step(&statement.names, &statement.value)?);
                }
                let (result, size) = match result {
                    Some(result) => self.source(result, float)?,
                    None => (quote!(graph.number(0)), None),
                };
                Ok((quote!({ #(#steps)* #result }), size))
            }
            _ => Err(wrong("cannot be an operand")),
        }
    }

    fn named(&self, name: &str, span: Span) -> Result<Source> {
        let variable = variable(name);
        match self.scope.meaning(name) {
            Some(Meaning::Value(ty)) => Ok((quote!(graph.value(#variable)), size_of(ty))),
            Some(Meaning::Registers(size)) => Ok((quote!(#variable), size)),
            _ if self.is_member("RegisterFile", name) => {
                let file = camel(name);
                Ok((quote!(graph.register(RegisterFile::#file)), None))
            }
            _ => Err(self.scope.unknown_name(span, name)),
        }
    }

    fn is_member(&self, of: &str, name: &str) -> bool {
        self.members(of).any(|member| member == name)
    }

    fn members(&self, of: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let variants = self.records.enum_named(of).map_or(&[][..], |found| &found.variants);
        variants.iter().map(|variant| &*variant.name)
    }

    fn step(&mut self, names: &[Spanned<Name>], value: &Expr) -> Result<TokenStream> {
        let (source, sizes) = match (names, &value.kind) {
            ([_, _, ..], ExprKind::Call { name, args }) => self.instruction(name, args)?,
            _ => self.source(value, None).map(|(source, size)| (quote!([#source]), vec![size]))?,
        };
        if names.len() > sizes.len() {
            return Err(Diagnostic::error(value.span, format!("this has {} results", sizes.len())));
        }
        for (name, size) in names.iter().zip(sizes) {
            self.scope.names.push((name.value.to_string(), Meaning::Registers(size)));
        }
        let variables = names.iter().map(|name| variable(&name.value));
        Ok(quote!(let [#(#variables,)* ..] = #source;))
    }

    fn adjusted(&mut self, how: TokenStream, operand: &Expr) -> Result<Source> {
        let (source, size) = self.source(operand, None)?;
        Ok((quote!({ let source = #source; graph.adjust(source, #how) }), size))
    }

    fn call(&mut self, name: &Spanned<Name>, args: &[Argument]) -> Result<Source> {
        match (&*name.value, args) {
            ("vector", [operand]) => self.adjusted(quote!(Adjust::Vector), &operand.value),
            ("even", [operand]) => self.adjusted(quote!(Adjust::Even), &operand.value),
            (half @ ("lo" | "hi"), [operand]) => {
                let (source, half) = (self.sized(&operand.value, Some(2), None)?, camel(half));
                Ok((quote!({ let source = #source; graph.adjust(source, Adjust::#half) }), Some(1)))
            }
            ("set", [register, value]) => {
                let (register, value) =
                    (self.source(&register.value, None)?.0, self.source(&value.value, None)?.0);
                Ok((
                    quote!({ let (register, value) = (#register, #value); graph.set_register(register, value) }),
                    None,
                ))
            }
            ("pair", [low, high]) => {
                let low = self.sized(&low.value, Some(1), None)?;
                let high = self.sized(&high.value, Some(1), None)?;
                Ok((quote!({ let halves = [#low, #high]; graph.pair(halves) }), Some(2)))
            }
            _ if self.scope.operation(&name.value).is_some() => {
                let applied = self.scope.apply(name, args, None)?;
                let operands = args.iter().map(|arg| self.scope.matched_value(&arg.value));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let (operation, ty) = (applied.operation.emit(), applied.instance.emit());
                Ok((
                    quote!(graph.select(#operation, #ty, &[#(#operands),*])),
                    size_of(applied.result),
                ))
            }
            _ => {
                let (results, sizes) = self.instruction(name, args)?;
                Ok((quote!((#results)[0]), sizes.first().copied().flatten()))
            }
        }
    }

    /// Rust for an array of its results, and their sizes.
    fn instruction(
        &mut self,
        name: &Spanned<Name>,
        args: &[Argument],
    ) -> Result<(TokenStream, Vec<Size>)> {
        let (op, slots) = self.resolve(name)?;
        let sources: Vec<_> = slots.iter().filter(|slot| !slot.written).collect();
        let (positional, named): (Vec<_>, Vec<_>) = args.iter().partition(|arg| arg.name.is_none());
        if positional.len() != sources.len() {
            let roles: Vec<_> = sources.iter().map(|slot| slot.role).collect();
            let message = format!("`{}` takes {} sources", name.value, sources.len());
            return Err(Diagnostic::error(name.span, message)
                .note(format!("they are: {}", roles.join(", "))));
        }
        let sources = positional.iter().zip(sources);
        let sources = sources.map(|(arg, slot)| self.sized(&arg.value, slot.size, slot.float));
        let sources = sources.collect::<Result<Vec<_>>>()?;

        let (mut old, mut vcc, mut modifiers) = (None, None, Vec::new());
        for Argument { name, value } in named {
            let Some(name) = name else { continue };
            match (&*name.value, slots.first()) {
                ("dst", Some(slot)) if slot.written => {
                    old = Some(self.sized(value, slot.size, slot.float)?)
                }
                ("vcc", _) => vcc = Some(self.sized(value, None, None)?),
                (modifier, _) if self.is_member("Modifier", modifier) => {
                    let (modifier, value) = (camel(modifier), self.scope.integer(value)?);
                    modifiers.push(quote!((Modifier::#modifier, #value as i32)));
                }
                (other, _) => {
                    return Err(Diagnostic::error(
                        name.span,
                        format!("there is no modifier `{other}`"),
                    )
                    .suggest(other, self.members("Modifier")));
                }
            }
        }
        if old.is_none() && slots.iter().any(|slot| slot.read && slot.written) {
            let message = format!("`{}` reads its result: give that as `dst = ...`", name.value);
            return Err(Diagnostic::error(name.span, message));
        }
        let [old, vcc] =
            [old, vcc].map(|source| source.map_or(quote!(None), |some| quote!(Some(#some))));
        let emit = quote!({
            let (sources, modifiers) = ([#(#sources),*], [#(#modifiers),*]);
            let (op, old, vcc) = (#op, #old, #vcc);
            graph.emit(Request { op, sources: &sources, old, vcc, modifiers: &modifiers })
        });
        Ok((emit, slots.iter().filter(|slot| slot.written).map(|slot| slot.size).collect()))
    }

    /// Rust for the `Op`, and its operands.
    fn resolve(&mut self, name: &Spanned<Name>) -> Result<(TokenStream, Vec<Slot<'a>>)> {
        let (records, span, variant) = (self.records, name.span, camel(&name.value));
        match records.def(&name.value) {
            Some(operation) if operation.is_a("Operation") => {
                self.instructions.push(Named { operation, span });
                Ok((quote!(Op::#variant), slots_of(operation)?))
            }
            Some(mask) if mask.is_a("MaskInstruction") => {
                let mut slots = slots_of(mask.get("in_wave64")?)?;
                slots.iter_mut().for_each(|slot| slot.size = None);
                Ok((quote!(MaskOp::#variant.on(graph.target())), slots))
            }
            _ => Err(Diagnostic::error(span, format!("there is no instruction `{}`", name.value))
                .suggest(&name.value, records.defs_of("Operation").map(Record::name))),
        }
    }
}

fn slots_of(operation: Record) -> Result<Vec<Slot>> {
    let slot = |operand: Record<'_>, role| -> Result<_> {
        let data: &str = operand.get("data")?;
        let mut layouts = operation.records().defs_of("DataLayout");
        let layout = layouts.find(|layout| layout.get("data") == Ok(data) && data != "lane_mask");
        let bits =
            layout.map(|layout| Ok(layout.get::<u32>("width")? * layout.get::<u32>("elements")?));
        Ok(Slot {
            role,
            written: operand.get("written")?,
            read: operand.get("read")?,
            size: bits.transpose()?.map(|bits: u32| bits.div_ceil(32)),
            float: Type::named(data).filter(|ty| *ty != ty.storage()),
        })
    };
    let operands: Vec<Record> = operation.get("operands")?;
    operands.into_iter().map(|operand| slot(operand, operand.get("role")?)).collect()
}

//! Checks calls: of loops, of primitives and of described functions.

use gfxc_tdl::{
    Argument, Diagnostic, Diagnostics, Expr, ExprKind, Name, Record, Records, Result, Spanned,
};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use rustc_hash::FxHashMap;

use super::check::{Checker, Scope, variable};
use super::primitives::{LOOPS, PRIMITIVES, Primitive, Slot};
use super::types::{BOOL, CONSTANT, INT, Term, Type};
use crate::rust::identifier;

/// How many functions may be in the middle of calling each other.
const CALL_DEPTH: usize = 8;
/// How many combinations of a function and argument types there may be.
const INSTANCES: usize = 10_000;

pub struct Function<'a> {
    pub record: Record<'a>,
    pub name: &'a str,
    pub parameters: Vec<&'a str>,
    pub body: &'a Expr,
}

impl<'a> Function<'a> {
    fn read(record: Record<'a>) -> Result<Self> {
        let call: &Expr = record.get("call")?;
        let malformed = || record.error_at(call.span, "expected a name and parameters: `f(a, b)`");
        let ExprKind::Call { name, args } = &call.kind else { return Err(malformed()) };
        let mut parameters = Vec::new();
        for argument in args {
            match argument.value.as_name() {
                Some(name) if argument.name.is_none() && !parameters.contains(&name) => {
                    parameters.push(name);
                }
                _ => return Err(malformed()),
            }
        }
        Ok(Function { record, name: &name.value, parameters, body: record.get("body")? })
    }
}

/// The Rust name and the result type of a function, for one list of argument types.
type Instance = (Ident, Type);

/// The described functions. Each is checked and emitted once for each list of argument types.
#[derive(Default)]
pub struct Functions<'a> {
    pub list: Vec<Function<'a>>,
    by_name: FxHashMap<&'a str, usize>,
    instances: FxHashMap<(usize, Vec<Type>), Result<Instance>>,
    in_progress: Vec<usize>,
    pub rust: TokenStream,
}

impl<'a> Functions<'a> {
    pub fn read(records: &'a Records, errors: &mut Diagnostics) -> Self {
        let mut functions = Functions::default();
        for record in records.defs_of("Function") {
            let Some(function) = errors.report(Function::read(record)) else { continue };
            let name = function.name;
            let built_in = LOOPS.contains(&name) || PRIMITIVES.iter().any(|p| p.name == name);
            if built_in || functions.by_name.contains_key(name) {
                errors.push(record.error(format!("there is already a function called `{name}`")));
                continue;
            }
            functions.by_name.insert(name, functions.list.len());
            functions.list.push(function);
        }
        functions
    }
}

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        name: &'a Spanned<Name>,
        args: &'a [Argument],
        scope: &mut Scope<'a>,
    ) -> Result<Term> {
        if let Some(label) = args.iter().find_map(|argument| argument.name.as_ref()) {
            return Err(Diagnostic::error(label.span, "arguments in a meaning have no names"));
        }
        if LOOPS.contains(&&*name.value) {
            return self.repeat(name, args, scope);
        }
        let terms = args.iter().map(|argument| self.check(&argument.value, scope));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        if let Some(&index) = self.functions.by_name.get(&*name.value) {
            return self.call_function(name, index, terms);
        }
        let on_float = terms.first().is_some_and(|term| term.ty.is_float());
        let named = PRIMITIVES.iter().filter(|primitive| primitive.name == &*name.value);
        let Some(primitive) = named.max_by_key(|primitive| primitive.takes_float() == on_float)
        else {
            let functions = self.functions.list.iter().map(|function| function.name);
            let known = PRIMITIVES.iter().map(|primitive| primitive.name).chain(functions);
            let message = format!("there is no primitive or function called `{}`", name.value);
            return Err(Diagnostic::error(name.span, message).suggest(&name.value, known));
        };
        call_primitive(name, primitive, args, terms)
    }

    fn repeat(
        &mut self,
        name: &Spanned<Name>,
        args: &'a [Argument],
        scope: &mut Scope<'a>,
    ) -> Result<Term> {
        let malformed = || {
            let message = format!("`{}` takes a name, a count and an expression", name.value);
            Diagnostic::error(name.span, message)
        };
        let [counter, count, body] = args else { return Err(malformed()) };
        let counter = counter.value.as_name().ok_or_else(malformed)?;
        let count = self.expect(&count.value, INT, scope)?;
        let mut inner = scope.clone();
        let (variable, function) = (variable(counter), identifier(&name.value));
        inner.alias(counter, INT, quote!(#variable));
        let wanted = if &*name.value == "sum" { INT } else { BOOL };
        let body = self.expect(&body.value, wanted, &mut inner)?;
        Ok(Term::new(INT, quote!(integer::#function(#count, |#variable: i128| #body))))
    }

    fn call_function(
        &mut self,
        name: &Spanned<Name>,
        index: usize,
        terms: Vec<Term>,
    ) -> Result<Term> {
        expect_count(name, self.functions.list[index].parameters.len(), terms.len())?;
        let key = (index, terms.iter().map(|term| term.ty).collect::<Vec<_>>());
        let instance = match self.functions.instances.get(&key) {
            Some(instance) => instance.clone(),
            None => {
                self.may_enter(name, index)?;
                self.functions.in_progress.push(index);
                let instance = self.instantiate(index, &key.1);
                self.functions.in_progress.pop();
                self.functions.instances.insert(key, instance.clone());
                instance
            }
        };
        let (function, ty) = instance.map_err(|error| error.label(name.span, "in this call"))?;
        let arguments = terms.into_iter().map(|term| term.code);
        Ok(Term::new(ty, quote!(#function(c, #(#arguments),*))))
    }

    fn may_enter(&self, name: &Spanned<Name>, index: usize) -> Result<()> {
        let Functions { in_progress, instances, .. } = &self.functions;
        let message = if in_progress.contains(&index) {
            format!("`{}` calls itself", name.value)
        } else if in_progress.len() == CALL_DEPTH {
            format!("functions may call each other only {CALL_DEPTH} deep")
        } else if instances.len() >= INSTANCES {
            format!("functions are called with more than {INSTANCES} lists of types")
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(name.span, message))
    }

    fn instantiate(&mut self, index: usize, types: &[Type]) -> Result<Instance> {
        let function = &self.functions.list[index];
        let (mut scope, mut parameters) = (Scope::default(), Vec::new());
        for (&name, &ty) in function.parameters.iter().zip(types) {
            let (variable, rust) = (variable(name), ty.rust());
            scope.alias(name, ty, quote!(#variable));
            parameters.push(quote!(#variable: #rust));
        }
        let name = identifier(function.name);
        let Term { ty, code } = self.check(function.body, &mut scope)?;
        let (name, result) =
            (format_ident!("call_{}_{name}", self.functions.instances.len()), ty.rust());
        let rust = quote!(#[inline] fn #name(c: &Context, #(#parameters),*) -> #result { #code });
        self.functions.rust.extend(rust);
        Ok((name, ty))
    }
}

fn expect_count(name: &Spanned<Name>, wanted: usize, given: usize) -> Result<()> {
    if wanted == given {
        return Ok(());
    }
    let noun = if wanted == 1 { "argument" } else { "arguments" };
    let message = format!("`{}` takes {wanted} {noun}, not {given}", name.value);
    Err(Diagnostic::error(name.span, message))
}

fn call_primitive(
    name: &Spanned<Name>,
    primitive: &Primitive,
    args: &[Argument],
    terms: Vec<Term>,
) -> Result<Term> {
    expect_count(name, primitive.parameters.len(), terms.len())?;
    let slots = || primitive.parameters.iter().map(|(_, slot)| *slot);
    let floats = slots().zip(&terms).filter(|(slot, _)| *slot == Slot::Float);
    let float = floats.fold(CONSTANT, |float, (_, term)| float.common(term.ty));
    if primitive.takes_float() && float == CONSTANT && primitive.shared.is_none() {
        let message = format!("`{}` needs a float whose format is known", name.value);
        return Err(Diagnostic::error(name.span, message));
    }
    let resolve = |slot| if let Slot::Is(kind) = slot { Type::One(kind) } else { float };
    let arguments = (terms.into_iter().zip(slots()).zip(args))
        .map(|((term, slot), argument)| term.convert(resolve(slot), argument.value.span))
        .collect::<Result<Vec<_>>>()?;
    let module = if primitive.takes_float() { quote!(float) } else { quote!(integer) };
    let function = match primitive.shared {
        Some((function, format)) => {
            let (function, format) = (identifier(function), format.rust());
            quote!(#function::<#format>)
        }
        None => identifier(primitive.name).into_token_stream(),
    };
    Ok(Term::new(resolve(primitive.result), quote!(#module::#function(c, #(#arguments),*))))
}

//! Expressions that select instructions, such as `vmem && store && dwords(data) > 2`.
//!
//! An expression is evaluated for every operation at once. What the operation alone cannot decide
//! is left as Rust code that asks the instruction.

use std::rc::Rc;

use gfxc_tdl::{Argument, BinaryOp, Diagnostic, Expr, ExprKind, Result, UnaryOp};
use proc_macro2::TokenStream;
use quote::quote;
use rustc_hash::FxHashMap;

use super::vocabulary::{Operation, Scene, Vocabulary, as_call, as_int, as_list};
use crate::rust::{camel, int};

/// Sets that name other sets can make a test grow exponentially. Real ones are far shorter.
const MAX_TEST_LENGTH: usize = 10_000;
const MAX_SET_DEPTH: usize = 32;
const BUILT_IN: [&str; 6] = ["any", "none", "dpp", "soft", "marked_async", "overwrites_source"];

/// Whether the instructions of one operation are selected.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verdict {
    Never,
    Always,
    /// If this Rust expression over `inst` holds.
    When(Rc<str>),
}

impl Verdict {
    fn of(holds: bool) -> Verdict {
        if holds { Verdict::Always } else { Verdict::Never }
    }

    fn not(&self) -> Verdict {
        match self {
            Verdict::When(test) => Verdict::When(format!("!({test})").into()),
            known => Verdict::of(*known == Verdict::Never),
        }
    }

    /// `self op other`, where `neutral` leaves the other side as it is.
    fn join(&self, op: &str, neutral: &Verdict, other: &Verdict) -> Verdict {
        match (self, other) {
            (Verdict::When(a), Verdict::When(b)) => {
                Verdict::When(format!("({a}) {op} ({b})").into())
            }
            (side, only) | (only, side) if side == neutral => only.clone(),
            _ => neutral.not(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Selector {
    /// One for each operation.
    pub verdicts: Vec<Verdict>,
    /// The operations that it names one by one.
    operations: Vec<usize>,
    counters: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SelectorId(usize);

/// Every expression that has been evaluated.
#[derive(Default)]
pub(super) struct Selectors {
    pub list: Vec<Selector>,
    by_text: FxHashMap<String, SelectorId>,
    /// The named sets that are being evaluated.
    open: Vec<String>,
}

impl std::ops::Index<SelectorId> for Selectors {
    type Output = [Verdict];

    fn index(&self, id: SelectorId) -> &[Verdict] {
        &self.list[id.0].verdicts
    }
}

impl Scene<'_, '_> {
    /// Evaluates `expr`, and checks that the processor has all that it names.
    pub fn select(&mut self, expr: &Expr) -> Result<SelectorId> {
        let id = self.selectors.intern(expr, self.vocabulary)?;
        let selector = &self.selectors.list[id.0];
        for &operation in &selector.operations {
            self.require_operation(operation, expr.span)?;
        }
        for counter in &selector.counters {
            self.own("Counter", counter, expr.span)?;
        }
        Ok(id)
    }

    /// The processor's operations that `selector` may select.
    pub fn selected(&self, selector: SelectorId) -> impl Iterator<Item = usize> {
        let verdicts = &self.selectors[selector];
        (0..verdicts.len()).filter(|&op| self.available[op] && verdicts[op] != Verdict::Never)
    }
}

impl Selectors {
    pub fn intern(&mut self, expr: &Expr, words: &Vocabulary) -> Result<SelectorId> {
        let text = expr.to_string();
        if let Some(&id) = self.by_text.get(&text) {
            return Ok(id);
        }
        let selector = self.evaluate(expr, words)?;
        self.list.push(selector);
        Ok(*self.by_text.entry(text).or_insert(SelectorId(self.list.len() - 1)))
    }

    fn evaluate(&mut self, expr: &Expr, words: &Vocabulary) -> Result<Selector> {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let mut selector = self.evaluate(operand, words)?;
                selector.verdicts.iter_mut().for_each(|verdict| *verdict = verdict.not());
                Ok(selector)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                let (mut a, b) = (self.evaluate(a, words)?, self.evaluate(b, words)?);
                let neutral = Verdict::of(*op == BinaryOp::And);
                for (verdict, other) in a.verdicts.iter_mut().zip(&b.verdicts) {
                    *verdict = verdict.join(op.symbol(), &neutral, other);
                    if matches!(verdict, Verdict::When(test) if test.len() > MAX_TEST_LENGTH) {
                        return Err(Diagnostic::error(expr.span, "this test is too large"));
                    }
                }
                a.operations.extend(b.operations);
                a.operations.sort_unstable();
                a.operations.dedup();
                a.counters.extend(b.counters);
                a.counters.sort_unstable();
                a.counters.dedup();
                Ok(a)
            }
            ExprKind::Binary(op, value, bound) => comparison(expr, *op, value, bound, words),
            ExprKind::Name(name) => self.named(expr, name, words),
            ExprKind::Call { name, args } => function(expr, &name.value, args, words),
            _ => Err(not_a_set(expr)),
        }
    }

    fn named(&mut self, expr: &Expr, name: &str, words: &Vocabulary) -> Result<Selector> {
        let is_member = |enumeration| words.members(enumeration).any(|member| member == name);
        let set = words.records.def(name).filter(|record| record.is_a("InstructionSet"));
        Ok(match (name, words.operation(name), set) {
            ("any", ..) => fixed(words, |_| true),
            ("none", ..) => fixed(words, |_| false),
            ("dpp", ..) => asked(words, |op| op.tags.contains(&"valu"), quote!(inst.is_dpp())),
            ("soft", ..) => asked(words, is_wait, quote!(inst.is_soft())),
            ("marked_async", ..) => asked(words, |_| true, quote!(inst.is_marked_async())),
            ("overwrites_source", ..) => asked(words, |_| true, quote!(inst.overwrites_source())),
            _ if is_member("Tag") => fixed(words, |op| op.tags.contains(&name)),
            _ if is_member("Flow") => fixed(words, |op| op.flow == name),
            (_, Some(index), _) => {
                Selector { operations: vec![index], ..fixed(words, |op| op.name == name) }
            }
            (_, _, Some(set)) => {
                if self.open.iter().any(|open| open == name) {
                    return Err(
                        set.error_at(expr.span, format!("`{name}` is defined in terms of itself"))
                    );
                }
                if self.open.len() == MAX_SET_DEPTH {
                    return Err(set.error(format!("sets may be nested only {MAX_SET_DEPTH} deep")));
                }
                let members = set.get("members")?;
                self.open.push(name.to_owned());
                let id = self.intern(members, words);
                self.open.pop();
                self.list[id?.0].clone()
            }
            _ => {
                let sets = words.records.defs_of("InstructionSet").map(|set| set.name());
                let known =
                    words.members("Tag").chain(words.members("Flow")).chain(sets).chain(BUILT_IN);
                let known = known.chain(words.operations.iter().map(|op| op.name));
                return Err(not_a_set(expr).suggest(name, known));
            }
        })
    }
}

fn not_a_set(expr: &Expr) -> Diagnostic {
    Diagnostic::error(expr.span, format!("`{expr}` is not a set of instructions"))
}

fn is_wait(op: &Operation) -> bool {
    op.tags.contains(&"wait")
}

/// The operations for which `holds`.
fn fixed(words: &Vocabulary, holds: impl Fn(&Operation) -> bool) -> Selector {
    let verdicts = words.operations.iter().map(|op| Verdict::of(holds(op))).collect();
    Selector { verdicts, ..Selector::default() }
}

/// The instructions that pass `test`, among the operations for which it `can_hold`.
fn asked(words: &Vocabulary, can_hold: impl Fn(&Operation) -> bool, test: TokenStream) -> Selector {
    let test = Verdict::When(test.to_string().into());
    let verdict = |op| if can_hold(op) { test.clone() } else { Verdict::Never };
    Selector { verdicts: words.operations.iter().map(verdict).collect(), ..Selector::default() }
}

fn function(
    expr: &Expr,
    name: &str,
    arguments: &[Argument],
    words: &Vocabulary,
) -> Result<Selector> {
    match (name, arguments) {
        ("named", [Argument { value: Expr { kind: ExprKind::String(pattern), .. }, .. }]) => {
            Ok(fixed(words, |op| fits(pattern, op.name)))
        }
        ("is_set", [modifier]) => {
            let modifier = camel(words.member("Modifier", &modifier.value)?);
            Ok(asked(words, |_| true, quote!(inst.modifier(Modifier::#modifier).is_some())))
        }
        ("in_form", [form]) => {
            let form = camel(words.member("Form", &form.value)?);
            Ok(asked(words, |_| true, quote!(inst.form() == Some(Form::#form))))
        }
        ("is_register" | "is_vector" | "is_high", [role]) => {
            let role = words.member("Role", &role.value)?;
            let variant = camel(role);
            let test = match name {
                "is_high" => quote!(inst.is_high(Role::#variant)),
                "is_vector" => quote!(inst.is_vector(Role::#variant)),
                _ => quote!(inst.register(Role::#variant).is_some()),
            };
            Ok(asked(words, |op| op.dwords(role).is_some(), test))
        }
        ("waits", [_, ..]) => {
            let names = arguments.iter().map(|argument| words.counter(&argument.value));
            let names = names.collect::<Result<Vec<_>>>()?;
            Ok(waits_for_zero(words, &names))
        }
        _ => Err(not_a_set(expr)
            .help("the functions are named(\"pattern\"), is_set(modifier), in_form(form), is_register(role), is_vector(role), is_high(role) and waits(counters)")),
    }
}

fn waits_for_zero(words: &Vocabulary, counters: &[&str]) -> Selector {
    let set = super::emit::counter_set(counters);
    let counters = counters.iter().map(|&name| name.to_owned()).collect();
    Selector { counters, ..asked(words, is_wait, quote!(inst.waits_for_zero(#set))) }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = name.strip_prefix(parts.next().unwrap_or("")) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

fn comparison(
    expr: &Expr,
    op: BinaryOp,
    value: &Expr,
    bound: &Expr,
    words: &Vocabulary,
) -> Result<Selector> {
    let compare: fn(&i128, &i128) -> bool = match op {
        BinaryOp::Eq | BinaryOp::In => i128::eq,
        BinaryOp::Ne => i128::ne,
        BinaryOp::Lt => i128::lt,
        BinaryOp::Le => i128::le,
        BinaryOp::Gt => i128::gt,
        BinaryOp::Ge => i128::ge,
        _ => return Err(not_a_set(expr)),
    };
    let bounds = if op == BinaryOp::In { as_list(bound)? } else { std::slice::from_ref(bound) };
    let bounds = bounds.iter().map(as_int::<i64>).collect::<Result<Vec<_>>>()?;
    if let Some(("dwords", [role])) = as_call(value) {
        let role = words.member("Role", &role.value)?;
        let holds = |dwords| bounds.iter().any(|&bound| compare(&dwords, &bound.into()));
        return Ok(fixed(words, |op| op.dwords(role).is_some_and(holds)));
    }
    let (value, bounds) = (number(value, words)?, bounds.into_iter().map(int));
    let test = match op {
        BinaryOp::In => quote!([#(#bounds),*].contains(&(#value))),
        _ => {
            let op: TokenStream = op.symbol().parse().expect("comparisons are Rust's");
            quote!((#value) #op #(#bounds)*)
        }
    };
    Ok(asked(words, |_| true, test))
}

/// A number that belongs to an instruction, as a Rust `i64` over `inst`.
pub(super) fn number(expr: &Expr, words: &Vocabulary) -> Result<TokenStream> {
    if let ExprKind::Slice { value, high: high @ ..32, low } = &expr.kind
        && low <= high
    {
        let (value, mask, low) =
            (number(value, words)?, int((2u64 << (high - low)) - 1), int(*low));
        return Ok(quote!((#value) >> #low & #mask));
    }
    match as_call(expr) {
        Some(("imm", [])) => Ok(quote!(inst.immediate())),
        Some(("opcode", [])) => Ok(quote!(inst.op() as i64)),
        Some(("accumulator", [])) => Ok(quote!(inst.register(inst.accumulator()).unwrap_or(-1))),
        Some(("modifier", [modifier])) => {
            let modifier = camel(words.member("Modifier", &modifier.value)?);
            Ok(quote!(i64::from(inst.modifier(Modifier::#modifier).unwrap_or(0))))
        }
        Some(("register", [role])) => {
            let role = camel(words.member("Role", &role.value)?);
            Ok(quote!(inst.register(Role::#role).unwrap_or(-1)))
        }
        _ => Err(Diagnostic::error(
            expr.span,
            format!("`{expr}` is not a number of an instruction"),
        )
        .help(
            "write imm, opcode, accumulator, modifier(name) or register(role), or a slice of one",
        )),
    }
}

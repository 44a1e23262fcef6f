//! The few intrinsics that the passes understand. A call with an odd signature is left to code generation.

use crate::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    /// Has no effect, and no result but a token for operand bundles, which are not kept.
    Hint,
    /// Gives its first argument.
    Identity,
    /// `destination, source, length, volatile`
    Copy,
    /// `destination, byte, length, volatile`
    Fill,
}

const STEMS: &[(&str, Known)] = &[
    ("dbg", Known::Hint),
    ("lifetime", Known::Hint),
    ("assume", Known::Hint),
    ("donothing", Known::Hint),
    ("fake.use", Known::Hint),
    ("experimental.noalias.scope.decl", Known::Hint),
    ("experimental.convergence", Known::Hint),
    ("sideeffect", Known::Hint),
    ("pseudoprobe", Known::Hint),
    ("invariant.end", Known::Hint),
    ("var.annotation", Known::Hint),
    ("annotation", Known::Identity),
    ("ptr.annotation", Known::Identity),
    ("launder.invariant.group", Known::Identity),
    ("strip.invariant.group", Known::Identity),
    ("preserve.static.offset", Known::Identity),
    ("expect", Known::Identity),
    ("ssa.copy", Known::Identity),
    ("memcpy", Known::Copy),
    ("memmove", Known::Copy),
    ("memset", Known::Fill),
];

pub struct Intrinsics {
    by_symbol: Vec<Option<Known>>,
}

impl Intrinsics {
    pub fn new(module: &Module) -> Intrinsics {
        let recognise = |index| {
            let name = module.symbols[Symbol::new(index)].strip_prefix("llvm.")?;
            let has_stem = |stem| {
                name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            STEMS.iter().find(|(stem, _)| has_stem(stem)).map(|&(_, known)| known)
        };
        Intrinsics { by_symbol: (0..module.symbols.count()).map(recognise).collect() }
    }

    /// The name of a copy from the address space `from` to `to`, with an `i64` length.
    pub fn copy(&mut self, module: &mut Module, to: u32, from: u32) -> Callee {
        let name = module.symbols.intern(&format!("llvm.memcpy.p{to}.p{from}.i64"));
        self.by_symbol.resize(module.symbols.count(), None);
        self.by_symbol[name.index()] = Some(Known::Copy);
        Callee::Intrinsic(name)
    }

    #[inline]
    pub fn recognise(&self, module: &Module, function: &Function, id: InstId) -> Option<Known> {
        let Op::Call { callee: Callee::Intrinsic(name), .. } = function[id].op else { return None };
        let known = self.by_symbol[name.index()]?;
        let type_of = |value| function.type_of(&module.constants, value);
        let is_pointer = |value| module.types.is_pointer(type_of(value));
        let suits = match (known, function[id].ty, function.operands(id)) {
            (Known::Hint, Type::VOID | Type::TOKEN, _) => true,
            (Known::Identity, ty, &[value, ..]) => type_of(value) == ty,
            (Known::Copy, Type::VOID, &[to, from, _, _]) => is_pointer(to) && is_pointer(from),
            (Known::Fill, Type::VOID, &[to, byte, _, _]) => {
                is_pointer(to) && type_of(byte) == Type::I8
            }
            _ => false,
        };
        suits.then_some(known)
    }
}

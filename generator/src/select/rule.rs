//! One rewrite or pattern, checked and turned into Rust.

use gfxc_tdl::{Expr, ExprKind, Record, Result};
use proc_macro2::TokenStream;
use quote::quote;

use super::operations::{IrOperation, Type};
use super::scope::Scope;
use super::sequence::{Named, Sequence};
use super::tree::Tree;
use crate::isa::Isa;
use crate::rust::camel;
use crate::{Condition, Processor, Processors};

/// In the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Rewrite,
    ScalarPattern,
    Pattern,
}

pub struct Rule<'a> {
    pub record: Record<'a>,
    pub kind: Kind,
    pub tree: Tree,
    /// The root's operation, and the type that it is used at.
    pub root: (usize, Type),
    pub when: Condition,
    pub optional: bool,
    pub fuses: bool,
    pub instructions: Vec<Named<'a>>,
    pub guard: Option<TokenStream>,
    body: TokenStream,
}

impl<'a> Rule<'a> {
    pub fn read(
        record: Record<'a>,
        operations: &[IrOperation<'a>],
        processors: &Processors,
    ) -> Result<Self> {
        let is_intrinsic = record.is_a("InstructionIntrinsic");
        let kind = match (record.is_a("Pattern") || is_intrinsic, record.is_a("ScalarPattern")) {
            (false, _) => Kind::Rewrite,
            (true, true) => Kind::ScalarPattern,
            (true, false) => Kind::Pattern,
        };
        let fuses = record.is_a("Pattern") && record.get("fuses")?;
        let mut scope = Scope { operations, names: Vec::new(), fuses };
        let mut from =
            record.get::<&Expr>(if is_intrinsic { "signature" } else { "from" })?.clone();
        if let (true, ExprKind::Call { name, .. }) = (is_intrinsic, &mut from.kind) {
            name.value = record.name().into();
        }
        let (tree, result) = Tree::read(&from, None, &mut scope)?;
        let Tree::Operation { index, instance, .. } = tree else {
            return Err(record.error_at(from.span, "a rule must match an operation"));
        };
        let guard: &Expr = record.get("guard")?;
        let is_guarded = !matches!(guard.kind, ExprKind::Bool(true));
        let guard = is_guarded.then(|| scope.guard(guard)).transpose()?;

        let to = record.get(if is_intrinsic { "instructions" } else { "to" })?;
        let (body, instructions) = if kind == Kind::Rewrite {
            (scope.replacement(to, result)?, Vec::new())
        } else {
            let records = record.records();
            let mut sequence = Sequence { records, scope: &mut scope, instructions: Vec::new() };
            (sequence.whole(to, result)?, sequence.instructions)
        };
        Ok(Rule {
            record,
            kind,
            tree,
            root: (index, instance),
            when: Condition::of(record, "when", processors)?,
            optional: is_intrinsic || (kind != Kind::Rewrite && record.get("optional")?),
            fuses,
            instructions,
            guard,
            body,
        })
    }

    /// Rules with lower keys are tried first.
    pub fn precedence(&self) -> impl Ord + use<> {
        (self.root, self.kind, std::cmp::Reverse(self.tree.size()), self.guard.is_none())
    }

    /// The first of its instructions that a processor does not have.
    pub fn lacking(&self, processor: &Processor, isa: &Isa) -> Option<&Named<'a>> {
        let has = |record| isa.operation_of(record).is_some_and(|found| isa.has(processor, found));
        self.instructions.iter().find(|named| !has(named.operation))
    }

    /// Whether it fires for any operands.
    pub fn is_total(&self) -> bool {
        self.guard.is_none() && self.tree.is_total()
    }

    /// Tests on `target`, all of which must hold.
    pub fn emit_applicability(&self) -> Vec<TokenStream> {
        let mut tests = Vec::new();
        if self.when != Condition::ALWAYS {
            let when = self.when.emit();
            tests.push(quote!((#when)));
        }
        let needed = self.instructions.iter().filter(|_| self.optional);
        let needed = needed.map(|instruction| camel(instruction.operation.name()));
        tests.extend(needed.map(|op| quote!(target.has(Op::#op))));
        tests
    }

    /// Statements that return the result if the rule fires.
    pub fn emit(&self, operations: &[IrOperation]) -> TokenStream {
        let scalar = self.kind == Kind::ScalarPattern;
        let inner_test = if scalar { Some("is_scalar") } else { self.fuses.then_some("can_fuse") };
        let attempts = self.tree.orders(operations).into_iter().map(|tree| {
            let mut tests = vec![if scalar { quote!(scalar) } else { quote!(true) }];
            tests.extend(tree.emit_tests(operations, inner_test));
            tests.extend(self.emit_applicability());
            tests.extend(self.guard.clone());
            let body = &self.body;
            quote!(if #(#tests)&&* { return Some(#body); })
        });
        attempts.collect()
    }
}

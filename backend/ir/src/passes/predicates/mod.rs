//! Feature predicates: checks the guards for every target, then resolves them for the selected one.
//!
//! `questions` finds the predicates and `annotations` the attributes that limit functions. `flow` works
//! out what runs where, which `guards` checks. This file folds the answers through the code.

mod annotations;
mod flow;
mod guards;
mod questions;
mod targets;

pub use annotations::module_processor;
pub use targets::{Subject, TargetSet, Targets, Truth};

use super::{reachable, simplify, with_function};
use crate::edit::Replacements;
use crate::*;
use annotations::Stamp;
use flow::Flow;
use rustc_hash::{FxHashMap, FxHashSet};

/// How strictly guards are checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guarding {
    /// By default there are warnings only if the module uses a predicate or `"target-can-invoke"`.
    pub warn: Option<bool>,
    /// A test for one processor under a test for another is only a warning.
    pub allow_nested: bool,
}

/// What is left to do once calls are inlined.
#[derive(Clone, Debug, Default)]
pub struct Resolved {
    has_predicates: bool,
    pure_intrinsics: FxHashSet<Symbol>,
    /// The functions whose annotations exclude the selected processor. They are now declarations.
    excluded: FxHashSet<Symbol>,
    selected: String,
}

/// Checks guards, replaces each predicate by its answer, and removes the code that this rules out. It
/// comes before [`prepare`], and costs nothing for a module with neither predicates nor annotations.
pub fn resolve_predicates(
    module: &mut Module,
    targets: &dyn Targets,
    guarding: Guarding,
    warnings: &mut Vec<Error>,
) -> Result<()> {
    if !(guarding.warn == Some(true)
        || questions::may_be_present(module)
        || annotations::may_be_present(module))
    {
        return Ok(());
    }
    super::promote_variables(module, &super::Intrinsics::new(module))?;
    // Lowering a switch leaves the blocks out of order.
    for index in 0..module.functions.len() {
        with_function(module, index, |module, function| simplify::run(module, function));
    }
    questions::check_initialisers(module)?;
    let (functions, stamp) = (module.functions.iter(), Stamp::of(module));
    let questions = functions.clone().map(|function| questions::find(module, function));
    let questions = questions.collect::<Result<Vec<_>>>()?;
    let annotations = functions.clone().map(|function| stamp.annotation(module, function, targets));
    let annotations = annotations.collect::<Result<Vec<_>>>()?;
    let has_predicates = questions.iter().any(|found| !found.is_empty());
    let is_portable = has_predicates || module.symbols.find(annotations::CAN_INVOKE).is_some();

    let names = (0..module.symbols.count()).map(Symbol::new);
    let selected = targets.selected().members().next().map_or("", |it| targets.processor_name(it));
    let mut resolved = Resolved {
        has_predicates,
        pure_intrinsics: names.filter(|&name| targets.is_pure(&module.symbols[name])).collect(),
        excluded: FxHashSet::default(),
        selected: selected.to_owned(),
    };

    let mut found = Vec::new();
    let checker = guards::Checker {
        module,
        targets,
        guarding,
        resolved: &resolved,
        annotations: &annotations,
        questions: &questions,
    };
    let checked = checker.run(&mut found);
    warnings.extend(found.into_iter().filter(|_| guarding.warn.unwrap_or(is_portable)));
    checked?;

    let mut answers = Vec::new();
    for (function, questions) in functions.zip(&questions) {
        let features =
            if questions.is_empty() { String::new() } else { stamp.features_of(module, function) };
        let answer = |(&id, question): (&InstId, &questions::Question)| {
            Ok((id, question.here(targets, &features, one_target(), function[id].offset)?))
        };
        answers.push(questions.iter().map(answer).collect::<Result<FxHashMap<_, _>>>()?);
    }
    for (index, answers) in answers.iter().enumerate() {
        if annotations[index].is_some_and(|annotation| !annotation.admits_selected) {
            resolved.excluded.insert(module.functions[index].name);
            warnings.extend(
                leave_out(module, index, selected).filter(|_| guarding.warn != Some(false)),
            );
        } else if module.functions[index].is_defined() && is_portable {
            with_function(module, index, |module, function| {
                resolved.fold(module, function, answers)
            });
        }
    }
    module.resolved = resolved;
    Ok(())
}

/// Stands for the selected target, once the answers are known.
fn one_target() -> TargetSet {
    TargetSet::from_iter([0])
}

/// Drops the body of a function. Gives a warning if others could have linked to it.
fn leave_out(module: &mut Module, index: usize, selected: &str) -> Option<Error> {
    let function = &module.functions[index];
    let warning = reachable::is_exported(function).then(|| {
        let name = module.display_name(function.name);
        Error::new(
            function.offset,
            format!("`{name}` is left out, as its attributes exclude {selected}"),
        )
    });
    module.functions[index].blocks.clear();
    module.functions[index].linkage = Linkage::External;
    warning
}

impl Resolved {
    /// Folds the answers that were passed to, or returned by, a function that is now inlined.
    pub fn fold_inlined(&self, module: &mut Module, function: &mut Function) {
        if self.has_predicates {
            self.fold(module, function, &FxHashMap::default());
        }
    }

    /// Refuses a reference to an excluded function. Everything unused must be gone.
    pub fn check_references(&self, module: &mut Module) -> Result<()> {
        if self.excluded.is_empty() {
            return Ok(());
        }
        // By constant: an excluded function whose address it holds.
        let mut held: Vec<Option<Symbol>> = Vec::new();
        for constant in (0..module.constants.count()).map(Const::new) {
            held.push(match &module.constants[constant].kind {
                ConstKind::Address(name) => self.excluded.get(name).copied(),
                kind => kind.parts().iter().find_map(|part| held[part.index()]),
            });
        }
        let used_by = |function: &Function, id: InstId| match function[id].op {
            Op::Call { callee: Callee::Direct(name), .. } if self.excluded.contains(&name) => {
                Some(name)
            }
            _ => function.operands(id).iter().find_map(|operand| held[operand.as_const()?.index()]),
        };
        let in_code = module.functions.iter().find_map(|function| {
            function.placed().find_map(|id| Some((used_by(function, id)?, function[id].offset)))
        });
        let in_data =
            module.globals.iter().find_map(|it| Some((held[it.initializer?.index()]?, it.offset)));
        if let Some((name, offset)) = in_code.or(in_data) {
            let (name, selected) = (module.display_name(name), &self.selected);
            let message = format!("`{name}` is used here, but its attributes exclude {selected}");
            return Err(Error::new(offset, message));
        }
        reachable::drop_functions(module, |function| self.excluded.contains(&function.name));
        Ok(())
    }

    fn is_pure(&self, module: &Module, inst: &Inst) -> bool {
        match inst.op {
            Op::Call { callee: Callee::Intrinsic(name), .. } => {
                self.pure_intrinsics.contains(&name)
            }
            Op::Call { callee: Callee::Asm(index), .. } => {
                let asm = module.inline_asm[index as usize];
                !asm.side_effects
                    && inst.ty != Type::VOID
                    && !module.symbols[asm.constraints].contains("memory")
            }
            Op::Load(access) => {
                access.ordering == Ordering::NotAtomic && !inst.flags.contains(Flags::VOLATILE)
            }
            Op::Call { .. } | Op::Fence { .. } | Op::Alloca { .. } | Op::DynamicAlloca { .. } => {
                false
            }
            op => !op.is_terminator() && op.access().is_none(),
        }
    }

    /// Replaces what the answers decide, and removes the code that is then unreachable or unused.
    fn fold(
        &self,
        module: &mut Module,
        function: &mut Function,
        answers: &FxHashMap<InstId, Truth>,
    ) {
        let flow = Flow::solve(module, function, one_target(), answers);
        let mut replacements = Replacements::default();
        let mut constants = Vec::new();
        for id in function.placed() {
            let operands = function.operands(id);
            if let Some(value) = flow.constant(id.into()) {
                constants.push((id, value));
            } else if function[id].op == Op::Select
                && let Some(condition) = flow.constant(operands[0])
            {
                replacements.insert(id, operands[if condition != 0 { 1 } else { 2 }]);
            }
        }
        for (id, value) in constants {
            replacements.insert(id, module.int(function[id].ty, value));
        }
        replacements.apply(function);
        simplify::run(module, function);

        let mut pending: Vec<InstId> =
            function.placed().filter(|&id| !self.is_pure(module, &function[id])).collect();
        let mut is_used = vec![false; function.insts.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_used[id.index()], true) {
                pending
                    .extend(function.operands(id).iter().filter_map(|operand| operand.as_inst()));
            }
        }
        function.retain(|id, _| is_used[id.index()]);
        simplify::run(module, function);
    }
}

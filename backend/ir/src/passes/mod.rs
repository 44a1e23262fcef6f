//! The passes between parsing and code generation, and their order.
//!
//! A pass takes a function out of its module, so that it can change both.

mod address_spaces;
mod allocas;
mod atomics;
mod call_graph;
mod denormals;
mod exits;
mod fold;
mod inline;
mod intrinsics;
mod irreducible;
mod loops;
mod predicates;
mod promote;
mod reachable;
mod routines;
mod shape;
mod simplify;
mod switches;
mod tidy;
mod unroll;
mod waterfall;

use crate::*;
pub use atomics::{AtomicReach, AtomicSupport, AtomicUpdate};
pub use inline::Inlining;
use intrinsics::Intrinsics;
pub(crate) use predicates::Resolved;
pub use predicates::{
    Guarding, Subject, TargetSet, Targets, Truth, module_processor, resolve_predicates,
};
pub use unroll::unroll;
pub use waterfall::WaterfallRole;

/// Brings a verified module into the form that code generation takes. After an error the module is of no use.
///
/// Afterwards:
/// - Calls are inlined as [`Inlining`] says, and what nothing refers to is dropped.
/// - Function bodies hold no constant expression, `switch`, `unreachable` or call that is only a hint.
/// - No operation needs control flow of its own: `routines` lists those that are replaced.
/// - Local variables are SSA values where that is possible. The other allocas open the entry block,
///   have a count of 1 and are in the private address space, or are [`Op::DynamicAlloca`]s.
/// - Memory is accessed through a flat pointer only where its address space is not known.
/// - Atomic updates are those that the target has an instruction for.
/// - Blocks are ordered as [`Shape`] describes. A loop with no exit gets one, which a `br i1 true` never takes.
pub fn prepare(module: &mut Module, atomics: AtomicSupport, inlining: Inlining) -> Result<()> {
    if waterfall::is_used(module) {
        for_each_body(module, waterfall::delimit)?;
    }
    let mut intrinsics = Intrinsics::new(module);
    let resolved = std::mem::take(&mut module.resolved);
    reachable::localize_kernel_bodies(module);
    reachable::drop_unused(module);
    promote_variables(module, &intrinsics)?;
    for index in inline::run(module, &mut intrinsics, inlining)? {
        with_function(module, index, |module, function| {
            simplify::run(module, function);
            promote::run(module, function, &intrinsics)
                .map(|()| resolved.fold_inlined(module, function))
        })?;
    }
    reachable::drop_unused(module);
    if routines::call(module, &intrinsics)? {
        intrinsics = Intrinsics::new(module);
        for index in inline::run(module, &mut intrinsics, inlining)? {
            with_function(module, index, |module, function| simplify::run(module, function));
        }
        reachable::drop_unused(module);
    }
    reachable::drop_used_lists(module)?;
    resolved.check_references(module)?;
    denormals::inherit(module);
    for_each_body(module, |module, function| {
        allocas::make_private(module, function)?;
        address_spaces::infer(module, function, &intrinsics);
        atomics::expand(module, function, atomics);
        exits::unify(module, function);
        shape::run(module, function)
    })?;
    debug_assert_eq!(verify(module), Ok(()), "the passes must leave valid IR");
    Ok(())
}

/// Tidies each function on its own, and turns what variables it can into values.
fn promote_variables(module: &mut Module, intrinsics: &Intrinsics) -> Result<()> {
    let with_expressions = tidy::constants_with_expressions(module);
    for_each_body(module, |module, function| {
        simplify::run(module, function);
        if tidy::run(module, function, intrinsics, &with_expressions) {
            simplify::run(module, function);
        }
        if switches::lower(module, function) {
            simplify::run(module, function);
        }
        atomics::upgrade(module, function);
        allocas::hoist(module, function, intrinsics)?;
        promote::run(module, function, intrinsics)
    })
}

fn with_function<T>(
    module: &mut Module,
    index: usize,
    pass: impl FnOnce(&mut Module, &mut Function) -> T,
) -> T {
    let mut function =
        std::mem::replace(&mut module.functions[index], Function::new(Symbol::EMPTY, 0));
    let result = pass(module, &mut function);
    module.functions[index] = function;
    result
}

fn for_each_body(
    module: &mut Module,
    mut pass: impl FnMut(&mut Module, &mut Function) -> Result<()>,
) -> Result<()> {
    for index in 0..module.functions.len() {
        if module.functions[index].is_defined() {
            with_function(module, index, &mut pass)?;
        }
    }
    Ok(())
}

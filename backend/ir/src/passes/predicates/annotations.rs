//! The attributes by which a function says which targets it needs.
//!
//! A front end stamps its own processor and features on every function. So what all kernels share, or
//! all definitions if there is no kernel, is not an annotation.

use super::questions::Question;
use super::targets::{Subject, TargetSet, Targets};
use crate::*;

const PROCESSOR: &str = "target-cpu";
const FEATURES: &str = "target-features";
pub const CAN_INVOKE: &str = "target-can-invoke";

#[derive(Clone, Copy)]
pub struct Annotation {
    /// The targets that it admits.
    pub targets: TargetSet,
    /// Of the last attribute that narrowed them.
    pub offset: u32,
    pub admits_selected: bool,
}

fn items<'a>(
    module: &'a Module,
    function: &Function,
    key: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let list = module.attribute_text(function, key).unwrap_or("");
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn stamped(module: &Module) -> impl Iterator<Item = &Function> {
    let definitions = module.functions.iter().filter(|function| function.is_defined());
    let has_kernel = definitions.clone().any(Function::is_kernel);
    definitions.filter(move |function| function.is_kernel() == has_kernel)
}

/// The `"target-cpu"` attribute that speaks for the whole module, and a function that has it.
pub fn module_processor(module: &Module) -> Option<(&Function, &Attribute)> {
    let function = stamped(module).next()?;
    let first = module.attribute(function, PROCESSOR)?;
    let agrees =
        |other| module.attribute(other, PROCESSOR).is_some_and(|it| it.value == first.value);
    stamped(module).all(agrees).then_some((function, first))
}

/// A quick test: without predicates, a module for which this is false needs no checks.
pub fn may_be_present(module: &Module) -> bool {
    let differs = |key| {
        let value = |function| module.attribute(function, key).map(|attribute| attribute.value);
        let usual = stamped(module).next().and_then(value);
        let is_stamp = stamped(module).all(|function| value(function) == usual);
        module.functions.iter().any(|it| value(it).is_some() && !(is_stamp && value(it) == usual))
    };
    module.symbols.find(CAN_INVOKE).is_some() || differs(PROCESSOR) || differs(FEATURES)
}

pub struct Stamp<'a> {
    processor: Option<Symbol>,
    features: Vec<&'a str>,
}

impl<'a> Stamp<'a> {
    pub fn of(module: &'a Module) -> Stamp<'a> {
        let mut functions = stamped(module);
        let first = functions.next().into_iter().flat_map(|first| items(module, first, FEATURES));
        let mut features: Vec<_> = first.collect();
        features.sort_unstable();
        for function in functions {
            let own: rustc_hash::FxHashSet<_> = items(module, function, FEATURES).collect();
            features.retain(|item| own.contains(item));
        }
        Stamp { processor: module_processor(module).map(|found| found.1.value), features }
    }

    /// A function without features of its own runs in the modes of the kernels.
    pub fn features_of(&self, module: &Module, function: &Function) -> String {
        module
            .attribute_text(function, FEATURES)
            .map_or_else(|| self.features.join(","), str::to_owned)
    }

    /// `None` if the function has none.
    pub fn annotation(
        &self,
        module: &Module,
        function: &Function,
        targets: &dyn Targets,
    ) -> Result<Option<Annotation>> {
        let mut found = None;
        let mut narrow = |to: TargetSet, offset: u32, admits_selected: bool| {
            let whole = Annotation { targets: targets.all(), offset, admits_selected };
            let so_far = found.get_or_insert(whole);
            if !(so_far.targets - to).is_empty() {
                (so_far.targets, so_far.offset) = (so_far.targets & to, offset);
            }
            so_far.admits_selected &= admits_selected;
        };
        let has_selected = |set: TargetSet| !(set & targets.selected()).is_empty();
        if let Some(&Attribute { value, offset, .. }) = module.attribute(function, PROCESSOR)
            && Some(value) != self.processor
            && !matches!(&module.symbols[value], "" | "generic")
        {
            let question = Question { subject: Subject::Processor, text: &module.symbols[value] };
            let set = question.everywhere(targets, offset)?.yes;
            narrow(set, offset, has_selected(set));
        }
        let offset_of = |key| module.attribute(function, key).map_or(0, |it| it.offset);
        for item in items(module, function, FEATURES) {
            // A name that is not known may come from a newer LLVM.
            if self.features.binary_search(&item).is_err()
                && let Some(truth) =
                    targets.everywhere(Subject::Feature, item.trim_start_matches('+'))
                && truth.yes != targets.all()
            {
                narrow(truth.yes, offset_of(FEATURES), has_selected(truth.yes));
            }
        }
        for text in items(module, function, CAN_INVOKE) {
            let offset = offset_of(CAN_INVOKE);
            let set =
                Question { subject: Subject::Intrinsic, text }.everywhere(targets, offset)?.yes;
            let features = self.features_of(module, function);
            narrow(set, offset, targets.here(Subject::Intrinsic, text, &features));
        }
        match found {
            Some(Annotation { targets, offset, .. }) if targets.is_empty() => {
                let name = module.display_name(function.name);
                Err(Error::new(offset, format!("the attributes of `{name}` admit no target")))
            }
            _ => Ok(found),
        }
    }
}

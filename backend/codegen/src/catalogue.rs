//! Tells the IR's feature predicates what the descriptions say of each target.

use std::cell::OnceCell;

use gfxc_ir::{Subject, TargetSet, Targets, Truth};
use gfxc_targets::select::{FOREIGN_PROCESSORS, Intrinsic};
use gfxc_targets::{Processor, Setting, Switch, Target};

pub struct Catalogue<'a> {
    selected: Target,
    /// A feature string, which wins over the functions' own.
    overrides: &'a str,
    /// Each processor at each of its wave sizes. Most modules never ask.
    members: OnceCell<Vec<Target>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(selected: Target, overrides: &'a str) -> Catalogue<'a> {
        Catalogue { selected, overrides, members: OnceCell::new() }
    }

    fn members(&self) -> &[Target] {
        self.members.get_or_init(|| {
            let sized = |processor| {
                [Switch::Wave32, Switch::Wave64].map(|size| Target::new(processor).with(size, true))
            };
            Processor::all().flat_map(sized).flatten().collect()
        })
    }

    fn wherever(&self, test: impl Fn(&Target) -> bool) -> TargetSet {
        self.members()
            .iter()
            .enumerate()
            .filter(|(_, it)| test(it))
            .map(|(index, _)| index)
            .collect()
    }

    fn split(&self, test: impl Fn(&Target) -> bool) -> Truth {
        let yes = self.wherever(test);
        Truth { yes, no: self.all() - yes }
    }

    fn switch_named(&self, feature: &str) -> Option<Switch> {
        Switch::ALL.into_iter().find(|&switch| self.selected.switch_name(switch) == feature)
    }
}

fn is_on(target: &Target, switch: Switch) -> bool {
    match switch {
        Switch::Wave32 => target.wave32(),
        Switch::Wave64 => target.wave64(),
        Switch::CuMode => {
            target.explicit_cu_mode()
                || target.processor().has_llvm_feature(target.switch_name(switch))
        }
        Switch::Tgsplit => target.tgsplit(),
        Switch::Xnack => target.xnack_setting() == Setting::On,
        Switch::Sramecc => target.sramecc_setting() == Setting::On,
    }
}

/// The processor of a target id.
fn without_modes(id: &str) -> &str {
    id.split_once(':').map_or(id, |(processor, _)| processor)
}

/// Whether it is a choice that no processor makes by itself.
fn is_optional(feature: &str) -> bool {
    !Processor::all().any(|processor| processor.has_llvm_feature(feature))
}

impl Targets for Catalogue<'_> {
    fn all(&self) -> TargetSet {
        (0..self.members().len()).collect()
    }

    fn selected(&self) -> TargetSet {
        self.wherever(|target| target.processor() == self.selected.processor())
    }

    fn processor_name(&self, target: usize) -> &str {
        self.members()[target].processor().name()
    }

    fn wave_size(&self, target: usize) -> u32 {
        self.members()[target].wave_size()
    }

    fn everywhere(&self, subject: Subject, name: &str) -> Option<Truth> {
        match (subject, self.switch_named(name)) {
            (Subject::Processor, _) => {
                let is_foreign = FOREIGN_PROCESSORS.split(' ').any(|it| it == without_modes(name));
                (is_foreign || name.parse::<Target>().is_ok())
                    .then(|| self.split(|target| target.processor().name() == without_modes(name)))
            }
            (Subject::Intrinsic, _) if let Some(intrinsic) = Intrinsic::called(name) => {
                Some(self.split(|target| intrinsic.is_allowed(target)))
            }
            (Subject::Intrinsic, _) => {
                Intrinsic::is_invocable(name, &self.selected)?;
                Some(self.split(|target| Intrinsic::is_invocable(name, target) == Some(true)))
            }
            (Subject::Feature, Some(size @ (Switch::Wave32 | Switch::Wave64))) => {
                Some(self.split(|target| is_on(target, size)))
            }
            (Subject::Feature, Some(mode)) => {
                Some(Truth { yes: self.wherever(|target| target.supports(mode)), no: self.all() })
            }
            (Subject::Feature, None) if is_optional(name) => {
                let is_known =
                    !name.starts_with(['+', '-']) && Target::check_feature_names(name).is_ok();
                is_known.then(|| Truth { yes: self.all(), no: self.all() })
            }
            (Subject::Feature, None) => {
                Some(self.split(|target| target.processor().has_llvm_feature(name)))
            }
        }
    }

    fn here(&self, subject: Subject, name: &str, features: &str) -> bool {
        // Features that the processor cannot take are reported if the function is compiled.
        let apply = |target: Target, list| target.with_features(list).unwrap_or(target);
        let target = apply(apply(self.selected, features), self.overrides);
        match (subject, self.switch_named(name)) {
            (Subject::Processor, _) => target.processor().name() == without_modes(name),
            (Subject::Intrinsic, _) => Intrinsic::is_invocable(name, &target) == Some(true),
            (Subject::Feature, Some(mode)) => is_on(&target, mode),
            (Subject::Feature, None) => {
                let mut items = features.split(',').chain(self.overrides.split(',')).map(str::trim);
                match items.rfind(|item| item.trim_start_matches(['+', '-']) == name) {
                    Some(item) if item.starts_with('-') => false,
                    Some(_) if is_optional(name) => true,
                    _ => target.processor().has_llvm_feature(name),
                }
            }
        }
    }

    fn is_pure(&self, intrinsic: &str) -> bool {
        Intrinsic::called(intrinsic).is_some_and(Intrinsic::is_pure)
    }
}

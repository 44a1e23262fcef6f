//! One processor's hazards: their steps, what ends them, and their cures.

use gfxc_tdl::{Argument, BinaryOp, Diagnostic, Diagnostics, Expr, ExprKind, Record, Result};

use super::selector::{SelectorId, Verdict, number};
use super::sequence::{Action, Template};
use super::vocabulary::{Scene, as_call, as_int, as_list};
use crate::Condition;

/// As many as the generated `Hazard` can hold.
const MAX_DISTANCES: usize = 2;
/// Sets of rules are held in one `u128`.
const MAX_RULES: usize = 128;
const MAX_STEPS: usize = 8;
/// The methods that test registers, named as the generated `Usage` names them.
const USAGES: [&str; 10] = [
    "reads",
    "writes",
    "overwrites",
    "touches",
    "reads_named",
    "reads_apart",
    "reads_mask",
    "reads_data",
    "reads_accumulator",
    "reads_factor",
];
const OTHER_METHODS: [&str; 6] = ["operand", "pairs", "within", "remember", "same", "differs"];
const VECTOR_FILES: [&str; 2] = ["vgpr", "agpr"];

#[derive(PartialEq)]
pub(super) struct HazardModel<'a> {
    pub rules: Vec<Hazard<'a>>,
    pub constraints: Vec<Constraint<'a>>,
}

#[derive(PartialEq)]
pub(super) struct Constraint<'a> {
    pub record: Record<'a>,
    pub instructions: SelectorId,
    pub cure: &'a str,
    pub advisory: bool,
    pub source: &'a str,
}

#[derive(PartialEq)]
pub(super) struct Hazard<'a> {
    pub record: Record<'a>,
    /// A condition on modes alone.
    pub when: Condition,
    pub steps: Vec<Step<'a>>,
    pub until: Vec<Step<'a>>,
    /// A count, and what is counted if not wait states.
    pub distances: Vec<(u8, Option<Step<'a>>)>,
    pub marks: bool,
    pub cure: Cure<'a>,
    pub cure_after: bool,
    pub also_wait: Vec<&'a str>,
    pub assumed_at_calls: bool,
    pub assumed_at_launch: bool,
    pub ignores_calls: bool,
    pub source: &'a str,
    pub source_at_calls: &'a str,
}

#[derive(PartialEq)]
pub(super) struct Step<'a> {
    pub instructions: SelectorId,
    pub tests: Vec<(Usage<'a>, Registers<'a>)>,
    pub pairs: bool,
    /// `remember`, `same` or `differs`, and the Rust expression that it applies to.
    pub key: Option<(&'static str, String)>,
    /// It must come within this much of the first distance, which then starts again.
    pub within: Option<u8>,
}

#[derive(PartialEq)]
pub(super) enum Usage<'a> {
    Named(&'static str),
    Operand(Vec<&'a str>),
}

#[derive(PartialEq)]
pub(super) enum Registers<'a> {
    It,
    That,
    Marked,
    Fixed(RegisterRanges<'a>),
}

/// Whole files, or a first register and a count in each.
type RegisterRanges<'a> = Vec<(&'a str, Option<(u16, u8)>)>;

#[derive(PartialEq)]
pub(super) enum Cure<'a> {
    Insert(Template<'a>),
    Wait(Vec<&'a str>),
    Pad(usize),
}

impl<'a> HazardModel<'a> {
    pub fn read(scene: &mut Scene<'_, 'a>) -> Result<Self, Diagnostics> {
        let mut errors = Diagnostics::new();
        let mut rules = scene.read_all("Hazard", &mut errors, Hazard::read);
        rules.retain(|rule| rule.when != Condition::NEVER);
        let constraints = scene.read_all("Constraint", &mut errors, Constraint::read);
        let model = HazardModel { rules, constraints };
        errors.report(scene.check_class_count(model.classes().len().max(model.values().len())));
        if model.rules.len() > MAX_RULES {
            let message = format!("a processor has at most {MAX_RULES} hazards");
            errors.report::<()>(Err(scene.processor.record.error(message)));
        }
        errors.finish(model)
    }

    fn steps(&self) -> impl Iterator<Item = &Step<'a>> {
        self.rules.iter().flat_map(|rule| {
            let units = rule.distances.iter().filter_map(|(_, unit)| unit.as_ref());
            rule.steps.iter().chain(&rule.until).chain(units)
        })
    }

    /// The sets that instructions are sorted into.
    pub fn classes(&self) -> Vec<SelectorId> {
        let constrained = self.constraints.iter().map(|rule| rule.instructions);
        distinct(self.steps().map(|step| step.instructions).chain(constrained))
    }

    /// The values that steps remember and compare.
    pub fn values(&self) -> Vec<&str> {
        distinct(self.steps().filter_map(|step| Some(step.key.as_ref()?.1.as_str())))
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}

impl<'a> Constraint<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        if record.is_anonymous() {
            return Err(record.error("a constraint needs a name, by which it is reported"));
        }
        Ok(Constraint {
            record,
            instructions: scene.select(record.get("instructions")?)?,
            cure: record.get("cure")?,
            advisory: record.get("advisory")?,
            source: record.get("source")?,
        })
    }
}

impl<'a> Hazard<'a> {
    fn read(scene: &mut Scene<'_, 'a>, record: Record<'a>) -> Result<Self> {
        if record.is_anonymous() {
            return Err(record.error("a hazard needs a name, by which it is reported"));
        }
        let mut steps = vec![Step::read(scene, record.get("first")?)?];
        for middle in as_list(record.get("via")?)? {
            steps.push(Step::read(scene, middle)?);
        }
        steps.push(Step::read(scene, record.get("second")?)?);

        let at_calls: &str = record.get("at_calls")?;
        let mut hazard = Hazard {
            record,
            when: Condition::of(record, "when", scene.processors)?.on(scene.processor),
            steps,
            until: Vec::new(),
            distances: Vec::new(),
            marks: record.get("marks")?,
            cure: Cure::read(scene, record.get("cure")?)?,
            cure_after: record.get("cure_after")?,
            also_wait: scene.own_names("Counter", record, "also_wait")?,
            assumed_at_calls: at_calls.starts_with("assume"),
            assumed_at_launch: at_calls == "assume_always",
            ignores_calls: at_calls == "ignore",
            source: record.get("source")?,
            source_at_calls: record.get("source_at_calls")?,
        };
        let states: u8 = record.get("states")?;
        hazard.distances.extend((states > 0).then_some((states, None)));
        hazard.read_until(scene, record.get("until")?)?;
        hazard.check_steps()?;
        hazard.check_cure(scene)?;
        if let (Cure::Wait(_), false) = (&hazard.cure, hazard.cure_after) {
            // `wait(..)` is ended by `waits(..)` without saying so.
            let mut done = record.get::<&Expr>("cure")?.clone();
            if let ExprKind::Call { name, .. } = &mut done.kind {
                name.value = "waits".into();
            }
            hazard.until.push(Step::read(scene, &done)?);
        }
        Ok(hazard)
    }

    fn read_until(&mut self, scene: &mut Scene<'_, 'a>, expr: &Expr) -> Result<()> {
        match (&expr.kind, as_call(expr)) {
            (ExprKind::Binary(BinaryOp::Or, a, b), _) => {
                self.read_until(scene, a)?;
                self.read_until(scene, b)?;
            }
            (_, Some(("none", []))) => {}
            (_, Some(("after", [count, unit]))) => {
                self.distances
                    .push((as_distance(&count.value)?, Some(Step::read(scene, &unit.value)?)));
            }
            _ => self.until.push(Step::read(scene, expr)?),
        }
        Ok(())
    }

    fn require(&self, holds: bool, field: &str, message: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.record.error_at(self.record.span_of(field), message)) }
    }

    fn check_steps(&self) -> Result<()> {
        let (first, second) = (&self.steps[0], &self.steps[self.steps.len() - 1]);
        let (later, middle) = (&self.steps[1..], &self.steps[1..self.steps.len() - 1]);
        let any_uses = |steps: &[Step], registers| steps.iter().any(|step| step.uses(&registers));
        let key = |step: &Step| step.key.as_ref().map(|key| key.0);
        let is_free = |step: &Step| !step.uses(&Registers::It) && !step.uses(&Registers::That);

        self.require(
            self.steps.len() <= MAX_STEPS,
            "via",
            &format!("a hazard has at most {MAX_STEPS} steps"),
        )?;
        self.require(
            self.distances.len() <= MAX_DISTANCES,
            "until",
            &format!("a hazard has at most {MAX_DISTANCES} distances"),
        )?;
        self.require(
            is_free(first),
            "first",
            "`it` and `that` mean nothing yet in the first step",
        )?;
        let uses_it = any_uses(later, Registers::It) || any_uses(&self.until, Registers::It);
        self.require(
            !uses_it || !first.tests.is_empty(),
            "first",
            "`it` is used, but this selects no registers",
        )?;
        self.require(
            !any_uses(&self.steps, Registers::Marked)
                && (self.marks || !any_uses(&self.until, Registers::Marked)),
            "until",
            "`marked` belongs in the `until` of a rule that `marks`",
        )?;
        let binds_that = middle.iter().any(|step| !step.tests.is_empty() && is_free(step));
        self.require(
            binds_that || !any_uses(later, Registers::That),
            "via",
            "`that` is used, but no step here selects registers",
        )?;
        let mut units = self.distances.iter().filter_map(|(_, unit)| unit.as_ref());
        self.require(
            units.all(is_free),
            "until",
            "what a distance counts cannot depend on `it` or `that`",
        )?;

        self.require(
            matches!(key(first), None | Some("remember")),
            "first",
            "the first step has nothing to compare with",
        )?;
        let compares_wrongly =
            |step| key(step).is_some_and(|own| own == "remember" || key(first).is_none());
        self.require(
            !later.iter().chain(&self.until).any(compares_wrongly),
            "second",
            "the first step must `remember`, and only later ones compare",
        )?;
        self.require(
            key(first).is_none() || !self.assumed_at_calls,
            "at_calls",
            "a remembered value cannot be assumed",
        )?;

        self.require(
            first.within.or(second.within).is_none(),
            "via",
            "only the steps in `via` can use `within`",
        )?;
        let restarts = middle.iter().any(|step| step.within.is_some());
        self.require(
            !restarts || !self.distances.is_empty(),
            "via",
            "`within` needs a distance to take its unit from",
        )?;
        self.require(
            !self.marks || !middle.is_empty(),
            "marks",
            "a mark needs a step in `via`, or nothing could cure it",
        )?;
        self.require(
            !self.marks || self.assumed_at_calls,
            "marks",
            "a mark cannot be settled: set `at_calls = assume`",
        )
    }

    /// Checks that the cure can be made wherever it is needed, and that it ends the hazard.
    fn check_cure(&self, scene: &Scene) -> Result<()> {
        let is_in =
            |op: usize, step: &Step| scene.selectors[step.instructions][op] == Verdict::Always;
        let is_wait = matches!(self.cure, Cure::Wait(_));
        self.require(
            !self.cure_after || is_wait,
            "cure",
            "only a wait can go after the instruction",
        )?;
        self.require(self.also_wait.is_empty() || is_wait, "also_wait", "the cure is not a wait")?;
        let can_settle = !self.cure_after
            && !matches!(&self.cure, Cure::Insert(cure) if cure.borrowed().next().is_some());
        let never_settles = self.ignores_calls || (self.assumed_at_calls && self.steps.len() == 2);
        self.require(
            can_settle || never_settles,
            "cure",
            "this cannot be made at a call: it needs `at_calls = assume`, and no `via`",
        )?;
        match &self.cure {
            Cure::Wait(_) => Ok(()),
            Cure::Pad(op) => {
                let counts = self
                    .distances
                    .first()
                    .map(|(_, unit)| unit.as_ref().is_none_or(|unit| is_in(*op, unit)));
                self.require(
                    counts.is_some(),
                    "cure",
                    "there is no distance to pad: set `states`, or `until = after(..)`",
                )?;
                self.require(
                    counts == Some(true),
                    "cure",
                    "the hazard's distance does not count this instruction",
                )
            }
            Cure::Insert(cure) => {
                self.require(
                    self.until
                        .iter()
                        .any(|step| scene.selectors[step.instructions][cure.op] != Verdict::Never),
                    "cure",
                    "this does not end the hazard: it is not in `until`",
                )?;
                for op in scene.selected(self.steps[self.steps.len() - 1].instructions) {
                    let operation = &scene.vocabulary.operations[op];
                    if let Some(role) =
                        cure.borrowed().find(|role| operation.dwords(role).is_none())
                    {
                        self.require(
                            false,
                            "cure",
                            &format!("`{}` has no `{role}` to borrow", operation.name),
                        )?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn as_distance(expr: &Expr) -> Result<u8> {
    match as_int(expr)? {
        0 => Err(Diagnostic::error(expr.span, "a distance is at least 1")),
        count => Ok(count),
    }
}

impl<'a> Step<'a> {
    /// A set of instructions, followed by any number of methods.
    fn read(scene: &mut Scene<'_, 'a>, expr: &Expr) -> Result<Self> {
        let ExprKind::Method { receiver, name, args } = &expr.kind else {
            let instructions = scene.select(expr)?;
            return Ok(Step {
                instructions,
                tests: Vec::new(),
                pairs: false,
                key: None,
                within: None,
            });
        };
        let mut step = Step::read(scene, receiver)?;
        let known = || USAGES.into_iter().chain(OTHER_METHODS);
        let Some(method) = known().find(|&method| *method == *name.value) else {
            let message = format!("a step has no method `{}`", name.value);
            return Err(Diagnostic::error(name.span, message).suggest(&name.value, known()));
        };
        match (method, &args[..]) {
            ("operand", [role, registers]) => {
                step.tests.push((
                    Usage::Operand(roles(scene, &role.value)?),
                    Registers::read(scene, registers)?,
                ));
            }
            ("pairs", []) => step.pairs = true,
            ("within", [count]) => step.within = Some(as_distance(&count.value)?),
            ("remember" | "same" | "differs", [value]) if step.key.is_none() => {
                step.key = Some((method, number(&value.value, scene.vocabulary)?.to_string()));
            }
            ("remember" | "same" | "differs", [high, low]) if step.key.is_none() => {
                let [high, low] = [high, low].map(|value| number(&value.value, scene.vocabulary));
                step.key = Some((method, format!("({}) << 32 ^ ({})", high?, low?)));
            }
            (_, [registers]) if USAGES.contains(&method) => {
                step.tests.push((Usage::Named(method), Registers::read(scene, registers)?));
            }
            _ => {
                return Err(Diagnostic::error(
                    name.span,
                    format!("`{method}` cannot take these arguments here"),
                ));
            }
        }
        Ok(step)
    }

    fn uses(&self, registers: &Registers) -> bool {
        self.tests.iter().any(|(_, among)| among == registers)
    }
}

impl<'a> Registers<'a> {
    fn read(scene: &Scene<'_, 'a>, argument: &Argument) -> Result<Self> {
        match argument.value.as_name() {
            Some("it") => Ok(Registers::It),
            Some("that") => Ok(Registers::That),
            Some("marked") => Ok(Registers::Marked),
            _ => Ok(Registers::Fixed(fixed_registers(scene, &argument.value)?)),
        }
    }
}

/// One role, or several joined by `|`.
fn roles<'a>(scene: &Scene<'_, 'a>, expr: &Expr) -> Result<Vec<&'a str>> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::BitOr, a, b) => {
            Ok([roles(scene, a)?, roles(scene, b)?].concat())
        }
        _ => Ok(vec![scene.vocabulary.member("Role", expr)?]),
    }
}

fn fixed_registers<'a>(scene: &Scene<'_, 'a>, expr: &Expr) -> Result<RegisterRanges<'a>> {
    let files = |wanted: fn(bool) -> bool| {
        let files = scene.vocabulary.members("RegisterFile");
        files.filter(|file| wanted(VECTOR_FILES.contains(file))).map(|file| (file, None)).collect()
    };
    Ok(match (&expr.kind, expr.as_name()) {
        (ExprKind::Binary(BinaryOp::BitOr, a, b), _) => {
            [fixed_registers(scene, a)?, fixed_registers(scene, b)?].concat()
        }
        (_, Some("register")) => files(|_| true),
        (_, Some("vector")) => files(|is_vector| is_vector),
        (_, Some("scalar")) => files(|is_vector| !is_vector),
        _ => vec![scene.register(expr)?],
    })
}

impl<'a> Cure<'a> {
    fn read(scene: &Scene<'_, 'a>, expr: &Expr) -> Result<Self> {
        if let Some(("pad", [filler])) = as_call(expr) {
            let op = scene.operation(&filler.value)?;
            let operation = &scene.vocabulary.operations[op];
            if !operation.operands.is_empty() && operation.name != "s_nop" {
                return Err(Diagnostic::error(
                    filler.value.span,
                    "padding is `s_nop`, or takes no operands",
                ));
            }
            return Ok(Cure::Pad(op));
        }
        Ok(match scene.action(expr)? {
            Action::Wait(counters) => Cure::Wait(counters),
            Action::Issue(template) => Cure::Insert(template),
        })
    }
}

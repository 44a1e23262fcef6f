//! Finds the predicates of a module, in each of their forms, and answers them.

use super::targets::{Subject, TargetSet, Targets, Truth};
use crate::*;
use rustc_hash::FxHashMap;

const SPECIALISATION: &str = "llvm.spv.named.boolean.spec.constant";
const PROCESSOR_IS: &str = "llvm.amdgcn.processor.is";
const IS_INVOCABLE: &str = "llvm.amdgcn.is.invocable";
const VARIABLE_PREFIX: &str = "llvm.amdgcn.";

/// What a predicate asks. For features, the text is an expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Question<'a> {
    pub subject: Subject,
    pub text: &'a str,
}

impl<'a> Question<'a> {
    /// From `is.PROCESSOR` or `has.FEATURES`.
    fn named(name: &'a str) -> Option<Question<'a>> {
        match name.split_once('.')? {
            ("is", text) => Some(Question { subject: Subject::Processor, text }),
            ("has", text) => Some(Question { subject: Subject::Feature, text }),
            _ => None,
        }
    }

    fn of_variable(module: &'a Module, name: Symbol) -> Option<Question<'a>> {
        Question::named(module.symbols[name].strip_prefix(VARIABLE_PREFIX)?)
    }

    pub fn everywhere(self, targets: &dyn Targets, offset: u32) -> Result<Truth> {
        self.answer(targets.all(), offset, &|name| targets.everywhere(self.subject, name))
    }

    /// The answer for a function with these `"target-features"`, on each of `all`.
    pub fn here(
        self,
        targets: &dyn Targets,
        features: &str,
        all: TargetSet,
        offset: u32,
    ) -> Result<Truth> {
        self.answer(all, offset, &|name| {
            Some(Truth::constant(targets.here(self.subject, name, features), all))
        })
    }

    fn answer(
        self,
        all: TargetSet,
        offset: u32,
        look_up: &dyn Fn(&str) -> Option<Truth>,
    ) -> Result<Truth> {
        let known = |name: &str| {
            look_up(name).ok_or_else(|| {
                let kind = format!("{:?}", self.subject).to_lowercase();
                format!("unknown {kind} `{}`", name.escape_debug())
            })
        };
        let answer = match self.subject {
            Subject::Feature if self.text.trim().is_empty() => Ok(Truth::constant(true, all)),
            Subject::Feature => {
                Features { whole: self.text, rest: self.text, known: &known }.read()
            }
            _ => known(self.text),
        };
        answer.map_err(|message| Error::new(offset, message))
    }
}

type Answer = std::result::Result<Truth, String>;

/// Evaluates a list such as `a,(b|c)`.
struct Features<'a> {
    whole: &'a str,
    rest: &'a str,
    known: &'a dyn Fn(&str) -> Answer,
}

impl Features<'_> {
    fn read(mut self) -> Answer {
        let truth = self.alternatives(0)?;
        if self.rest.trim().is_empty() { Ok(truth) } else { Err(self.malformed()) }
    }

    fn malformed(&self) -> String {
        format!("`{}` is not a list of features", self.whole.escape_debug())
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn alternatives(&mut self, depth: u32) -> Answer {
        let mut any = self.conjunction(depth)?;
        while self.eat('|') {
            any = any.or(self.conjunction(depth)?);
        }
        Ok(any)
    }

    fn conjunction(&mut self, depth: u32) -> Answer {
        let mut all = self.term(depth)?;
        while self.eat(',') {
            all = all.and(self.term(depth)?);
        }
        Ok(all)
    }

    fn term(&mut self, depth: u32) -> Answer {
        if depth < limits::NESTING && self.eat('(') {
            let inner = self.alternatives(depth + 1)?;
            return if self.eat(')') { Ok(inner) } else { Err(self.malformed()) };
        }
        let name;
        (name, self.rest) =
            self.rest.split_at(self.rest.find([',', '|', '(', ')']).unwrap_or(self.rest.len()));
        if name.trim().is_empty() { Err(self.malformed()) } else { (self.known)(name.trim()) }
    }
}

/// A quick test, which is also true of a module that only declares a predicate.
pub fn may_be_present(module: &Module) -> bool {
    [SPECIALISATION, PROCESSOR_IS, IS_INVOCABLE].iter().any(|it| module.symbols.find(it).is_some())
        || module.globals.iter().any(|global| Question::of_variable(module, global.name).is_some())
}

/// The instructions of a function that give the value of a predicate.
pub type Questions<'a> = FxHashMap<InstId, Question<'a>>;

/// The blocks must be in reverse post-order.
pub fn find<'a>(module: &'a Module, function: &Function) -> Result<Questions<'a>> {
    let mut found = Questions::default();
    // The casts of the addresses of predicate variables.
    let mut casts = FxHashMap::default();
    let variable = |casts: &FxHashMap<InstId, Symbol>, value: Value| match value.kind() {
        ValueKind::Inst(id) => casts.get(&id).copied(),
        ValueKind::Const(constant) => variable_in(module, constant),
        ValueKind::Block(_) => None,
    };
    for id in function.placed() {
        if let Op::Cast(CastOp::AddrSpaceCast) = function[id].op {
            casts.extend(variable(&casts, function.operands(id)[0]).map(|name| (id, name)));
        }
    }
    for id in function.placed() {
        let inst = &function[id];
        let used = function.operands(id).iter().find_map(|&operand| variable(&casts, operand));
        match (inst.op, used) {
            (Op::Cast(CastOp::AddrSpaceCast), _) => {}
            (Op::Load(_), Some(name)) if module.types.is_int(inst.ty) => {
                found.extend(Question::of_variable(module, name).map(|question| (id, question)));
            }
            (_, Some(name)) => return Err(misused(module, name, inst.offset)),
            (Op::Call { callee: Callee::Intrinsic(name), .. }, None) => {
                found.extend(of_call(module, function, id, name)?.map(|question| (id, question)));
            }
            _ => {}
        }
    }
    Ok(found)
}

fn misused(module: &Module, name: Symbol, offset: u32) -> Error {
    let name = module.display_name(name);
    Error::new(offset, format!("the predicate `{name}` can only be loaded, as an integer"))
}

/// A predicate variable whose address is part of a constant. The parser limits how deep this recurses.
fn variable_in(module: &Module, constant: Const) -> Option<Symbol> {
    match &module.constants[constant].kind {
        &ConstKind::Address(name) => Question::of_variable(module, name).map(|_| name),
        kind => kind.parts().iter().find_map(|&part| variable_in(module, part)),
    }
}

pub fn check_initialisers(module: &Module) -> Result<()> {
    let mut variables = module.globals.iter().filter(|global| global.linkage != Linkage::Appending);
    match variables.find_map(|it| Some((variable_in(module, it.initializer?)?, it.offset))) {
        Some((name, offset)) => Err(misused(module, name, offset)),
        None => Ok(()),
    }
}

fn of_call<'a>(
    module: &'a Module,
    function: &Function,
    id: InstId,
    name: Symbol,
) -> Result<Option<Question<'a>>> {
    let name = &module.symbols[name];
    let (subject, parameters) = match name {
        SPECIALISATION => (None, "i32, i1, metadata"),
        PROCESSOR_IS => (Some(Subject::Processor), "metadata"),
        IS_INVOCABLE => (Some(Subject::Intrinsic), "metadata"),
        _ => return Ok(None),
    };
    let fail = |message: String| Error::new(function[id].offset, message);
    let operands = function.operands(id);
    if operands.len() != parameters.split(',').count() || function[id].ty != Type::I1 {
        return Err(fail(format!("`{name}` takes `{parameters}` and returns `i1`")));
    }
    let node = operands.last().and_then(|&last| module.md_node(module.md_of(last)?));
    let Some(text) = node.filter(|node| node.len() == 1).and_then(|node| module.md_string(node[0]))
    else {
        return Err(fail(format!("`{name}` needs a metadata node that holds one string")));
    };
    match subject.map_or(Question::named(text), |subject| Some(Question { subject, text })) {
        None => Err(fail(format!(
            "the predicate `{}` starts with neither `is.` nor `has.`",
            text.escape_debug()
        ))),
        question => Ok(question),
    }
}

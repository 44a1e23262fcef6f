//! Syntax trees to records, in four steps.
//!
//! 1. `declare` and `arguments` resolve what needs no evaluation: types, classes, arguments and columns.
//! 2. `expand` runs the top-level statements, which declares the records.
//! 3. Each record is built (`build`): its classes, arguments and `let`s give each field a chain of bindings,
//!    and its body declares its members. Fields are then evaluated on demand (`fields`, `terms`, `quote`).
//! 4. `members` merges each record's members with the inherited ones, which are shared and never copied.
//!
//! An error is reported where it arises; whatever depends on it fails silently, so errors do not cascade.

mod arguments;
mod build;
mod declare;
mod expand;
mod fields;
mod functions;
mod members;
mod operators;
mod quote;
mod report;
mod scope;
mod sketch;
mod stale;
mod terms;
mod types;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use functions::is_function;

use crate::records::{Origin, RecordData, Slot};
use crate::schema::Layout;
use crate::syntax::ast::{Statement, StatementKind};
use crate::value::Stored;
use crate::{Class, ClassId, Diagnostics, Name, RecordId, Records, Span, limits};
use build::Node;
use declare::Declarations;
use expand::{Extension, Rank, Site};

/// An error that has been reported already.
#[derive(Clone, Copy)]
struct Failed;

type Eval<T> = Result<T, Failed>;

/// Something computed on first use.
#[derive(Clone, Default)]
enum Memo<T> {
    #[default]
    Pending,
    Running,
    Done(Eval<T>),
}

/// What is being evaluated, for error messages and for a `let` that reads its own field.
#[derive(Clone, Default)]
struct Context {
    record: Option<RecordId>,
    /// The class in whose text the evaluation stands.
    class: Option<ClassId>,
    binding: Option<usize>,
    origin: Option<Arc<Origin>>,
}

struct Evaluator<'a> {
    declared: &'a Declarations<'a>,
    nodes: Vec<Node<'a>>,
    globals: FxHashMap<Name, RecordId>,
    top_level: Vec<(Rank, RecordId)>,
    extensions: FxHashMap<Name, Vec<Extension<'a>>>,
    constants: Vec<Memo<Stored>>,
    merged_layouts: FxHashMap<Vec<ClassId>, Arc<Layout>>,
    keys: FxHashMap<String, u32>,
    /// The record that stands for all instances of the class that `sketch` is checking.
    sketch: Option<RecordId>,

    context: Context,
    /// The values whose evaluation is under way, outermost first.
    running: Vec<Span>,
    depth: usize,
    steps: usize,

    errors: Diagnostics,
    reported: FxHashSet<Span>,
    /// A limit was passed, and everything fails from now on.
    halted: bool,
    /// An error kept some top-level records from being declared, so an unknown name may be no fault.
    globals_incomplete: bool,
    missed_a_name: bool,
}

pub fn evaluate(files: &[Vec<Statement>]) -> Result<Records, Diagnostics> {
    let mut errors = Diagnostics::new();
    let declared = Declarations::collect(files, &mut errors);
    let mut evaluator = expand_top_level(&declared, files);
    evaluator.check_extensions();
    evaluator.evaluate_everything();
    evaluator.sketch_classes();
    let mut errors: Vec<_> =
        errors.into_iter().chain(std::mem::take(&mut evaluator.errors)).collect();
    errors.sort_by_key(|error| error.span());
    let mut sorted = Diagnostics::new();
    sorted.extend(errors);
    sorted.finish(())?;

    let (records, top_level, by_name) = evaluator.finish();
    let classes = declared.classes.iter().enumerate().map(|(index, class)| Class {
        id: ClassId(index),
        name: class.template.name.value.clone(),
        doc: class.doc.clone(),
        span: class.template.name.span,
        layout: class.layout.clone(),
    });
    let classes: Vec<Class> = classes.collect();
    let class_by_name = classes.iter().map(|class| (class.name.clone(), class.id)).collect();
    let only_class = records
        .iter()
        .map(|record| record.classes.first().copied().filter(|_| record.classes.len() == 1))
        .collect();
    Ok(Records {
        only_class,
        records,
        top_level,
        by_name,
        classes,
        class_by_name,
        enums: declared.enums,
    })
}

/// Declares every top-level record. A `foreach` or `defm` may need a record that a later one declares: then
/// the expansion starts afresh with the failed statements last, for as long as that helps.
fn expand_top_level<'a>(
    declared: &'a Declarations<'a>,
    files: &'a [Vec<Statement>],
) -> Evaluator<'a> {
    fn extends(statement: &Statement) -> bool {
        matches!(statement.kind, StatementKind::Extend { .. }) || statement.children().any(extends)
    }
    let mut order: Vec<(usize, &Statement)> = files.iter().flatten().enumerate().collect();
    order.sort_by_cached_key(|(_, statement)| !extends(statement));
    let (mut earlier_failures, mut steps) = (usize::MAX, 0);
    loop {
        let mut evaluator = Evaluator::new(declared, steps);
        let (plain, computed): (Vec<_>, Vec<_>) = order
            .iter()
            .partition(|(_, statement)| evaluator.is_plain(statement, &Site::default()));
        let mut run = |&(position, statement): &(usize, &'a Statement)| {
            evaluator.expand(statement, &Site::top_level(position)).is_ok()
        };
        for entry in &plain {
            run(entry);
        }
        let (done, failed): (Vec<_>, Vec<_>) = computed.into_iter().partition(run);
        if failed.is_empty()
            || failed.len() >= earlier_failures
            || !evaluator.missed_a_name
            || evaluator.halted
        {
            evaluator.globals_incomplete = !failed.is_empty();
            return evaluator;
        }
        (earlier_failures, steps) = (failed.len(), evaluator.steps + 8 * order.len());
        order = [plain, done, failed].concat();
    }
}

impl<'a> Evaluator<'a> {
    fn new(declared: &'a Declarations<'a>, steps: usize) -> Self {
        Self {
            declared,
            nodes: Vec::new(),
            globals: FxHashMap::default(),
            top_level: Vec::new(),
            extensions: FxHashMap::default(),
            constants: vec![Memo::Pending; declared.constants.len()],
            merged_layouts: FxHashMap::default(),
            keys: FxHashMap::default(),
            sketch: None,
            context: Context::default(),
            running: Vec::new(),
            depth: 0,
            steps,
            errors: Diagnostics::new(),
            reported: FxHashSet::default(),
            halted: false,
            globals_incomplete: false,
            missed_a_name: false,
        }
    }

    fn node(&self, id: RecordId) -> &Node<'a> {
        &self.nodes[id.index()]
    }

    fn node_mut(&mut self, id: RecordId) -> &mut Node<'a> {
        &mut self.nodes[id.index()]
    }

    /// Counts work, and memory that stays in use, against the limit.
    fn spend(&mut self, steps: usize, span: Span) -> Eval<()> {
        self.steps += steps;
        if self.halted {
            return Err(Failed);
        } else if self.steps > limits::STEPS {
            return Err(
                self.halt(span, format!("evaluation takes more than {} steps", limits::STEPS))
            );
        }
        Ok(())
    }

    /// Every recursion that the syntax does not bound passes through here.
    fn deeper<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Eval<T>) -> Eval<T> {
        self.spend(1, span)?;
        if self.depth >= limits::EVALUATION_DEPTH {
            return Err(self.halt(
                span,
                format!("evaluation goes more than {} levels deep", limits::EVALUATION_DEPTH),
            ));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn within<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = work(self);
        self.context = outer;
        result
    }

    fn context_of(&self, record: RecordId, class: Option<ClassId>) -> Context {
        Context {
            record: Some(record),
            class,
            binding: None,
            origin: self.node(record).origin.clone(),
        }
    }

    fn evaluate_everything(&mut self) {
        for index in 0..self.constants.len() {
            let _ = self.constant(index);
        }
        // Evaluating one record may add more.
        let mut next = 0;
        while next < self.nodes.len() && !self.halted {
            let _ = self.complete(RecordId(next as u32));
            next += 1;
        }
        self.top_level.sort_by_key(|entry| entry.0);
        let top_level: Vec<RecordId> = self.top_level.iter().map(|entry| entry.1).collect();
        self.check_distinct_keys(&top_level);
        for index in 0..next {
            let _ = self.check_inherited_readings(RecordId(index as u32));
        }
    }

    fn complete(&mut self, id: RecordId) -> Eval<()> {
        self.build(id)?;
        for slot in 0..self.node(id).layout.slots.len() {
            let _ = self.field(id, slot);
        }
        self.check_assertions(id);
        self.members(id).map(drop)
    }

    /// Called only when there are no errors, so that every value is there.
    fn finish(self) -> (Vec<RecordData>, Vec<RecordId>, FxHashMap<Name, RecordId>) {
        let records = self.nodes.into_iter().map(|node| {
            let slots: Vec<Slot> = node
                .fields
                .decided()
                .map(|(stored, set_at)| Slot { stored: stored.clone(), set_at })
                .collect();
            assert_eq!(slots.len(), node.layout.slots.len(), "a field failed with no error");
            RecordData {
                slots,
                name: node.name,
                doc: node.doc,
                span: node.span,
                origin: node.origin,
                classes: node.classes,
                layout: node.layout,
                owner: node.owner,
                parent: node.parent,
                key: node.key.done().flatten(),
                members: node.nest.merged.done().flatten(),
            }
        });
        (records.collect(), self.top_level.into_iter().map(|entry| entry.1).collect(), self.globals)
    }
}

impl<T> Memo<T> {
    fn done(self) -> Option<T> {
        match self {
            Self::Done(result) => result.ok(),
            _ => None,
        }
    }
}

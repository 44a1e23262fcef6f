//! One processor's memory model: tables by scope, checked to have one row for each scope and mode.

use gfxc_tdl::{Diagnostics, Record, Result};

use super::sequence::{Action, Setting};
use super::vocabulary::Scene;
use crate::processors::Mode;
use crate::{Condition, Modes};

#[derive(PartialEq)]
pub(super) struct MemoryModel<'a> {
    pub load_visible: Vec<Row<'a, Vec<Setting<'a>>>>,
    pub store_available: Vec<Row<'a, Vec<Setting<'a>>>>,
    pub atomic_update: Vec<Row<'a, Vec<Setting<'a>>>>,
    pub release: Vec<Row<'a, FenceHalf<'a>>>,
    pub acquire: Vec<Row<'a, FenceHalf<'a>>>,
    /// The scopes that `av` accesses widen, and to what.
    pub av_scopes: Vec<Row<'a, &'a str>>,
    /// The counters of each member of `Traffic`.
    pub traffic: Vec<Vec<&'a str>>,
    /// One for each member of `AccessTrait`.
    pub policies: Vec<AccessPolicy<'a>>,
    pub aux_fields: Vec<AuxField<'a>>,
    pub barrier: Vec<Action<'a>>,
}

#[derive(PartialEq)]
pub(super) struct Row<'a, T> {
    pub record: Record<'a>,
    pub scopes: Vec<&'a str>,
    /// A condition on modes alone.
    pub when: Condition,
    pub value: T,
}

#[derive(PartialEq)]
pub(super) struct FenceHalf<'a> {
    pub waits: bool,
    pub cache_control: Vec<Action<'a>>,
}

#[derive(PartialEq)]
pub(super) struct AccessPolicy<'a> {
    pub settings: Vec<Setting<'a>>,
    pub wait_first: Vec<&'a str>,
}

#[derive(PartialEq)]
pub(super) struct AuxField<'a> {
    pub mask: u32,
    pub meaning: &'a str,
    pub modifier: Option<&'a str>,
}

impl<'a> MemoryModel<'a> {
    pub fn read(scene: &mut Scene<'_, 'a>) -> Result<Self, Diagnostics> {
        let scene = &*scene;
        let bits = |record| scene.settings(record, "policy");
        let half = |record: Record<'a>, field| {
            Ok(FenceHalf {
                waits: record.get("waits")?,
                cache_control: scene.sequence(record, field)?,
            })
        };
        let av_scope = |record: Record<'a>| {
            row(scene, record, vec![record.get("scope")?], record.get("widened")?)
        };
        let policy = |record| {
            Ok(AccessPolicy {
                settings: bits(record)?,
                wait_first: scene.own_names("Counter", record, "wait_first")?,
            })
        };
        let [barrier] = scene.members("BarrierSequence")[..] else {
            return Err(scene
                .processor
                .record
                .error("a processor needs exactly one `BarrierSequence`")
                .into());
        };
        Ok(MemoryModel {
            load_visible: scope_table(scene, "LoadVisible", bits)?,
            store_available: scope_table(scene, "StoreAvailable", bits)?,
            atomic_update: scope_table(scene, "AtomicUpdate", bits)?,
            release: scope_table(scene, "Release", |record| half(record, "write_back"))?,
            acquire: scope_table(scene, "Acquire", |record| half(record, "invalidate"))?,
            av_scopes: scene.members("AvScope").into_iter().map(av_scope).collect::<Result<_>>()?,
            traffic: one_each(scene, "TrafficCounters", "traffic", "Traffic", |record| {
                scene.own_names("Counter", record, "counters")
            })?,
            policies: one_each(scene, "AccessPolicy", "access", "AccessTrait", policy)?,
            aux_fields: aux_fields(scene)?,
            barrier: scene.sequence(barrier, "sequence")?,
        })
    }
}

fn row<'a, T>(
    scene: &Scene,
    record: Record<'a>,
    scopes: Vec<&'a str>,
    value: T,
) -> Result<Row<'a, T>> {
    let when = Condition::of(record, "when", scene.processors)?.on(scene.processor);
    Ok(Row { record, scopes, when, value })
}

fn scope_table<'a, T>(
    scene: &Scene<'_, 'a>,
    class: &str,
    value: impl Fn(Record<'a>) -> Result<T>,
) -> Result<Vec<Row<'a, T>>> {
    let read = |record: Record<'a>| row(scene, record, record.get("scopes")?, value(record)?);
    let mut rows = scene.members(class).into_iter().map(read).collect::<Result<Vec<_>>>()?;
    rows.retain(|row| row.when != Condition::NEVER);
    let processor = scene.processor;
    for scope in scene.vocabulary.members("Scope") {
        for &modes in processor.modes() {
            let mut fitting = rows
                .iter()
                .filter(|row| row.scopes.contains(&scope) && row.when.holds(processor, modes));
            let place = || format!("scope `{scope}` on `{}` ({})", processor.name, describe(modes));
            match (fitting.next(), fitting.next()) {
                (Some(_), None) => {}
                (Some(first), Some(second)) => {
                    let error =
                        second.record.error(format!("two `{class}` rows cover {}", place()));
                    return Err(error.label(first.record.span(), "this is the other"));
                }
                (None, _) => {
                    let near = rows.first().map_or(processor.record, |row| row.record);
                    return Err(near.error(format!("no `{class}` row covers {}", place())));
                }
            }
        }
    }
    Ok(rows)
}

fn describe(modes: Modes) -> String {
    let holding = Mode::ALL.into_iter().filter(|mode| mode.holds(modes));
    holding.map(Mode::name).collect::<Vec<_>>().join(", ")
}

/// A value for each member of `enumeration`, from the record of `class` whose `key` it is.
fn one_each<'a, T>(
    scene: &Scene<'_, 'a>,
    class: &str,
    key: &str,
    enumeration: &str,
    value: impl Fn(Record<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let records = scene.members(class);
    let read = |member| match records.iter().rfind(|record| record.get(key) == Ok(member)) {
        Some(&record) => value(record),
        None => Err(scene
            .processor
            .record
            .error(format!("`{}` has no `{class}` for `{member}`", scene.processor.name))),
    };
    scene.vocabulary.members(enumeration).map(read).collect()
}

fn aux_fields<'a>(scene: &Scene<'_, 'a>) -> Result<Vec<AuxField<'a>>> {
    let mut fields: Vec<AuxField> = Vec::new();
    for record in scene.members("AuxField") {
        let (low, width) =
            (u32::from(record.get::<u8>("low")?), u32::from(record.get::<u8>("width")?));
        if width == 0 || low + width > u32::BITS {
            return Err(record.error("the bits of `aux` are 0 to 31"));
        }
        let mask = u32::MAX >> (u32::BITS - width) << low;
        let field =
            AuxField { mask, meaning: record.get("meaning")?, modifier: record.get("modifier")? };
        if fields.iter().any(|other| other.mask & mask != 0) {
            return Err(record.error(format!(
                "on `{}`, this overlaps another field of `aux`",
                scene.processor.name
            )));
        }
        if field.modifier.is_some() != (field.meaning == "sets_modifier") {
            return Err(record.error("`modifier` goes with `sets_modifier`, and only with it"));
        }
        fields.push(field);
    }
    fields.sort_by_key(|field| field.mask);
    Ok(fields)
}

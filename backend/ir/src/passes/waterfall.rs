//! Checks waterfall groups as they were written, and marks where each region finishes.
//!
//! Afterwards each group has exactly one `loop.end`, so later passes are free to split its block.

use rustc_hash::FxHashMap;

use crate::*;

const PREFIX: &str = "llvm.amdgcn.waterfall.";
const LOOP_END: &str = "llvm.amdgcn.waterfall.loop.end";
const MOST_VALUE_BITS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaterfallRole {
    Begin,
    ReadFirstLane,
    End,
    LastUse,
    LastUseVgpr,
    LoopEnd,
}

use WaterfallRole::*;

impl WaterfallRole {
    /// The part that an instruction plays in a waterfall group, if any.
    pub fn of(module: &Module, inst: &Inst) -> Option<WaterfallRole> {
        let Op::Call { callee: Callee::Intrinsic(name), .. } = inst.op else { return None };
        let name = module.symbols[name].strip_prefix(PREFIX)?;
        let stems = [
            ("begin", Begin),
            ("readfirstlane", ReadFirstLane),
            ("end", End),
            ("last.use.vgpr", LastUseVgpr),
            ("last.use", LastUse),
            ("loop.end", LoopEnd),
        ];
        let has_stem = |stem: &str| {
            name.strip_prefix(stem)
                .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('.'))
        };
        stems.into_iter().find(|(stem, _)| has_stem(stem)).map(|(_, role)| role)
    }

    /// A call's token, unless it is a start token, and its value.
    pub fn split(self, operands: &[Value]) -> (Option<InstId>, Option<Value>) {
        match (self, operands) {
            (Begin, &[key]) => (None, Some(key)),
            _ => (operands.first().and_then(|it| it.as_inst()), operands.get(1).copied()),
        }
    }
}

/// Positions are within the block of its `begin` calls.
struct Group {
    last_begin: InstId,
    start: usize,
    finish: Option<usize>,
    last_read: Option<(usize, InstId)>,
}

pub fn is_used(module: &Module) -> bool {
    (0..module.symbols.count()).any(|index| module.symbols[Symbol::new(index)].starts_with(PREFIX))
}

pub fn delimit(module: &mut Module, function: &mut Function) -> Result<()> {
    let mut homes = FxHashMap::default();
    for block in function.block_ids() {
        for &id in &function[block] {
            if let Some(role) = WaterfallRole::of(module, &function[id]) {
                check_signature(module, function, id, role)?;
                homes.insert(id, (role, block));
            }
        }
    }
    let blocks = function.block_ids().filter(|_| !homes.is_empty());
    let groups = blocks.map(|block| groups_of(function, block, &homes));
    for (block, groups) in function.block_ids().zip(groups.collect::<Result<Vec<_>>>()?) {
        check_regions(function, &groups)?;
        let loop_end = Callee::Intrinsic(module.symbols.intern(LOOP_END));
        let call = Op::Call { callee: loop_end, attributes: CallAttributes::NONE };
        // Inner regions close first.
        let mut closing: Vec<_> =
            groups.iter().rev().map(|it| (it.finish, it.last_begin)).collect();
        closing.sort_by_key(|&(finish, _)| finish);
        let mut closing = closing.into_iter().peekable();
        for (position, id) in std::mem::take(&mut function[block]).into_iter().enumerate() {
            if homes.get(&id).is_none_or(|home| home.0 != LoopEnd) {
                function[block].push(id);
            }
            while let Some((_, begin)) = closing.next_if(|it| it.0 == Some(position)) {
                let inst = Inst::new(call, Type::VOID, function[id].offset);
                function.append(block, inst, &[begin.into()]);
            }
        }
    }
    Ok(())
}

fn check_signature(
    module: &Module,
    function: &Function,
    id: InstId,
    role: WaterfallRole,
) -> Result<()> {
    let (inst, operands, types) = (&function[id], function.operands(id), &module.types);
    let fail = |message: String| Err(Error::new(inst.offset, message));
    let type_of = |value| function.type_of(&module.constants, value);
    let is_token = |ty| matches!(ty, Type::I32 | Type::TOKEN);
    let (token, value) = match (role, operands) {
        (Begin, &[key]) if inst.ty == Type::I32 => (None, Some(key)),
        (Begin, &[token, key]) if inst.ty == type_of(token) => (Some(token), Some(key)),
        (LoopEnd, &[token]) if inst.ty == Type::VOID => (Some(token), None),
        (ReadFirstLane | End | LastUse | LastUseVgpr, &[token, value]) => {
            (Some(token), Some(value))
        }
        _ => return fail("this call does not match the waterfall intrinsic's signature".into()),
    };
    if let Some(token) = token {
        let is_begin = |id: InstId| WaterfallRole::of(module, &function[id]) == Some(Begin);
        let is_start = module.is_undefined(token)
            || module.int_of(token) == Some(0)
            || (type_of(token) == Type::TOKEN && token.as_const().is_some());
        if !is_token(type_of(token)) || !(is_start || token.as_inst().is_some_and(is_begin)) {
            return fail("a waterfall token must be a start token or come from `begin`".into());
        }
    }
    let Some(ty) = value.map(type_of) else { return Ok(()) };
    if role != Begin && inst.ty != ty {
        let [result, operand] = [inst.ty, ty].map(|ty| types.display(ty));
        return fail(format!("this waterfall call takes `{operand}` but gives `{result}`"));
    }
    if !types.is_sized(ty) || types.is_aggregate(ty) || types.bits(ty) > MOST_VALUE_BITS {
        return fail(format!(
            "a waterfall value of type `{}` is not supported: it must be a number, a pointer or a \
             vector, of up to {MOST_VALUE_BITS} bits",
            types.display(ty)
        ));
    }
    Ok(())
}

/// The groups of one block, in the order of their starts.
fn groups_of(
    function: &Function,
    block: Block,
    homes: &FxHashMap<InstId, (WaterfallRole, Block)>,
) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    // By `begin` or `last.use`: its group.
    let mut membership: FxHashMap<InstId, usize> = FxHashMap::default();
    let last = function[block].len() - 1;
    for (position, &id) in function[block].iter().enumerate() {
        let fail = |message: &str| Err(Error::new(function[id].offset, message));
        let (role, operands) = (homes.get(&id).map(|home| home.0), function.operands(id));
        let token = role.and_then(|role| role.split(operands).0);
        for (index, used) in operands.iter().enumerate() {
            let Some((used, &(kind, home))) =
                used.as_inst().and_then(|it| Some((it, homes.get(&it)?)))
            else {
                continue;
            };
            let is_elsewhere = home != block || function[id].op == Op::Phi;
            let has_group = kind.split(function.operands(used)).0.is_some();
            match kind {
                Begin if index > 0 || token != Some(used) => {
                    return fail("a waterfall token can only be passed to its group's intrinsics");
                }
                Begin | LastUse | LastUseVgpr if is_elsewhere && (kind == Begin || has_group) => {
                    return fail("a waterfall group must lie within one basic block");
                }
                LastUse | LastUseVgpr if let Some(&group) = membership.get(&used) => {
                    groups[group].finish = Some(position.min(last - 1));
                }
                _ => {}
            }
        }
        let Some(role) = role else { continue };
        let Some((token, &index)) = token.and_then(|it| Some((it, membership.get(&it)?))) else {
            if role == Begin {
                membership.insert(id, groups.len());
                groups.push(Group {
                    last_begin: id,
                    start: position,
                    finish: None,
                    last_read: None,
                });
            }
            continue;
        };
        let group = &mut groups[index];
        let has_members = group.finish.is_some() || group.last_read.is_some();
        if token != group.last_begin || (role == Begin && has_members) {
            return fail(
                "only the token of a waterfall group's last `begin` can have members, and its chain cannot fork",
            );
        }
        match role {
            Begin => (group.last_begin, group.start) = (id, position),
            ReadFirstLane => group.last_read = Some((position, id)),
            End | LastUse | LastUseVgpr | LoopEnd => group.finish = Some(position),
        }
        membership.insert(id, index);
    }
    groups.sort_by_key(|group| group.start);
    Ok(groups)
}

fn check_regions(function: &Function, groups: &[Group]) -> Result<()> {
    let mut open: Vec<usize> = Vec::new();
    for group in groups {
        let fail = |id: InstId, message: &str| Err(Error::new(function[id].offset, message));
        let Some(finish) = group.finish else {
            let message = "this waterfall group has no `end`, `last.use`, `last.use.vgpr` or `loop.end` in its block";
            return fail(group.last_begin, message);
        };
        if let Some((_, read)) = group.last_read.filter(|&(position, _)| position > finish) {
            return fail(
                read,
                "this `readfirstlane` comes after its waterfall region has finished",
            );
        }
        while open.pop_if(|outer| *outer < group.start).is_some() {}
        if open.last().is_some_and(|&outer| outer < finish) {
            return fail(
                group.last_begin,
                "this waterfall region overlaps another without lying inside it",
            );
        }
        open.push(finish);
    }
    Ok(())
}

//! Writes cures into assembly, as new lines, and leaves the rest of the text as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use gfxc_mc::assembler::{Assembled, Listed};

use super::distances::Distances;
use super::plan::{Insertion, plan};
use super::source::{Listing, Source};
use super::{Action, Cure, Error};

/// Text that takes the place of some bytes, which may be none.
#[derive(PartialEq)]
pub(super) struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// `text`, from which `assembled` was made with a listing, with the cures that it lacks. `None` if
/// it lacks none. A cure in the body of a macro serves all its uses, so it may be more than some
/// need, and may call for others: the result should be fixed again.
pub fn fix(text: &[u8], assembled: &Assembled, pedantic: bool) -> Result<Option<Vec<u8>>, Error> {
    let object = &assembled.object;
    let mut plan = plan(object, pedantic)?;
    if plan.is_empty() {
        return Ok(None);
    }
    let (source, listing) = (Source::new(text), Listing::new(assembled));

    let mut by_statement = BTreeMap::<_, Insertion>::new();
    for (&(section, offset, action), insertion) in &plan {
        let cannot = |reason| Error::CannotFix { section, offset, reason };
        // The assembler may have put a no-op between a branch and the next instruction of the text.
        let is_padding = |next: &&Listed| {
            let word = object.sections[section].bytes.get(offset as usize..next.offset as usize);
            word == Some(&object.target.facts().gap_padding_word.to_le_bytes())
        };
        let listed = listing
            .at(section, offset)
            .or_else(|| listing.at(section, offset + 4).filter(is_padding));
        let listed = listed.ok_or(cannot("the instruction is written as data"))?;
        let statement = source.statement(listed).filter(|_| listed.file == 0);
        let Range { start, end } = statement.ok_or(cannot("it is in an included file"))?;
        let place = by_statement.entry((start, end, action));
        place.and_modify(|other| other.absorb(insertion)).or_insert_with(|| insertion.clone());
    }
    // What is added to the body of a macro is added to each of its uses.
    for listed in listing.all().iter().filter(|listed| listed.expanded && listed.file == 0) {
        let Some(Range { start, end }) = source.statement(listed) else { continue };
        for action in [Action::InsertBefore, Action::InsertAfter] {
            let insertion = by_statement.get(&(start, end, action));
            plan.extend(
                insertion.map(|found| ((listed.section, listed.offset, action), found.clone())),
            );
        }
    }

    let mut edits = Distances { object, source: &source, plan: &plan }.edits(&listing)?;
    for ((start, end, action), Insertion { target, insts }) in by_statement {
        let lines = Cure { action, offset: 0, insts }.lines(&target);
        edits.push(new_lines(&source, start..end, action, &lines));
    }
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup_by_key(|edit| edit.range.start);
    let (mut fixed, mut copied) = (Vec::with_capacity(text.len() + 32 * edits.len()), 0);
    for edit in edits {
        fixed.extend_from_slice(&text[copied.min(edit.range.start)..edit.range.start]);
        fixed.extend_from_slice(edit.text.as_bytes());
        copied = edit.range.end;
    }
    fixed.extend_from_slice(&text[copied..]);
    Ok(Some(fixed))
}

/// Puts `lines` beside a statement, indented as it is. After a label, the statement moves down.
fn new_lines(source: &Source, statement: Range<usize>, action: Action, lines: &[String]) -> Edit {
    let before = &source.text[source.line_at(statement.start).0.start..statement.start];
    let indent = match str::from_utf8(before) {
        Ok(blanks) if blanks.trim_ascii().is_empty() => blanks,
        _ => "\t",
    };
    let separator = format!("{}{indent}", source.line_ending(statement.end));
    let lines = lines.join(&separator);
    match action {
        Action::InsertAfter => {
            Edit { range: statement.end..statement.end, text: separator + &lines }
        }
        _ => Edit { range: statement.start..statement.start, text: lines + &separator },
    }
}

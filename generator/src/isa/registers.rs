//! The operand codes of registers and inline constants.

use std::ops::Range;

use gfxc_tdl::{Record, Records, Result};

use super::Member;

/// The code of the first vector register. Vector files share their codes.
const FIRST_VECTOR_CODE: u16 = 256;

pub struct Registers<'a> {
    pub file: Member<'a>,
    pub text: &'a str,
    pub naming: Member<'a>,
    pub code: u16,
    pub count: u16,
    pub reach: u16,
    pub alias: &'a str,
    /// The only forms that can name them, if there are any.
    pub only_in: Vec<Member<'a>>,
}

/// Reads a processor's register files, and checks that no operand code has two meanings.
pub(super) fn read<'a>(
    records: &'a Records,
    files: impl Iterator<Item = Record<'a>>,
) -> Result<Vec<Registers<'a>>> {
    let mut claims: Vec<(Range<u32>, Record)> = Vec::new();
    let mut claim = |record: Record<'a>, count: u32| {
        let code = u32::from(record.get::<u8>("code")?);
        let codes = code..code + count;
        if codes.end > u32::from(FIRST_VECTOR_CODE) {
            return Err(record.error(format!("scalar operand codes end at {FIRST_VECTOR_CODE}")));
        }
        if let Some((other, owner)) =
            claims.iter().find(|(other, _)| other.start < codes.end && codes.start < other.end)
        {
            let code = other.start.max(codes.start);
            return Err(record
                .error(format!("operand code {code} has two meanings"))
                .label(owner.span(), "the other one"));
        }
        claims.push((codes, record));
        Ok(())
    };
    for record in records.defs_of("InlineIntegers") {
        claim(record, u32::from(record.get::<i8>("first")?.abs_diff(record.get("last")?)) + 1)?;
    }
    for record in records.defs_of("InlineFloat") {
        claim(record, 1)?;
    }
    let mut list = Vec::new();
    for record in files {
        let (code, count) = (record.get("code")?, record.get::<u16>("count")?);
        if code != FIRST_VECTOR_CODE {
            claim(record, count.into())?;
        }
        list.push(Registers {
            file: record.get("file")?,
            text: record.get("text")?,
            naming: record.get("naming")?,
            only_in: record.get("only_in")?,
            alias: record.get("alias")?,
            reach: record.get("reach")?,
            code,
            count,
        });
    }
    Ok(list)
}

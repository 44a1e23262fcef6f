//! Draws an encoding as an HTML table with one column for each bit and one row for each 32-bit word.
//! The book's style sheet knows its classes.

use gfxc_tdl::{Bit, Bits};

const WORD: usize = 32;
/// How many letters of a field's name fit across one bit. A longer name is set upright.
const LETTERS_IN_A_BIT: usize = 3;

pub fn diagram(bits: &Bits) -> String {
    let numbers: String = (0..WORD).rev().map(|bit| format!("<th>{bit}</th>")).collect();
    let rows = bits.as_slice().chunks(WORD).map(|word| {
        let cells: String = word.chunk_by(together).rev().map(|run| cell(run, bits)).collect();
        format!("<tr>{cells}</tr>\n")
    });
    format!("<table class=\"bits\">\n<tr>{numbers}</tr>\n{}</table>", rows.collect::<String>())
}

fn together(low: &Bit, high: &Bit) -> bool {
    match (low, high) {
        (Bit::Field { name: a, index: i }, Bit::Field { name: b, index: j }) => {
            a == b && i + 1 == *j
        }
        _ => false,
    }
}

/// A constant bit, or neighbouring bits of one field. Names hold nothing that HTML would need escaped.
fn cell(run: &[Bit], all: &Bits) -> String {
    let Bit::Field { name, index } = &run[0] else {
        return format!("<td>{}</td>", u8::from(run[0] == Bit::One));
    };
    let is_split = all.runs().iter().any(|other| other.field == &**name && other.field_offset > 0);
    let text = match (*index as usize, run.len()) {
        _ if !is_split || &**name == "ignored" => name.to_string(),
        (low, 1) => format!("{name}[{low}]"),
        (low, width) => format!("{name}[{}:{low}]", low + width - 1),
    };
    let class = if text.len() > LETTERS_IN_A_BIT * run.len() { "field upright" } else { "field" };
    format!("<td colspan=\"{}\" class=\"{class}\"><span>{text}</span></td>", run.len())
}

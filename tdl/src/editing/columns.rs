//! Writes out formatted lines, with the cells of neighbouring table rows in columns.

/// Rows are not aligned with each other if that would take one past this width,
const LINE_WIDTH: usize = 140;
/// or leave a wider gap than the eye can follow.
const WIDEST_PADDING: usize = 48;
const GAP: usize = 2;

pub struct Line {
    pub indent: usize,
    /// A line with no table cells is one cell.
    pub cells: Vec<String>,
    /// A row starts after something else on the line, so there are no columns.
    pub has_several_items: bool,
    follows_gap: bool,
    /// The table whose row starts the line.
    table: Option<u32>,
}

impl Line {
    pub fn new(indent: usize, follows_gap: bool, table: Option<u32>) -> Line {
        Line { indent, cells: vec![String::new()], has_several_items: false, follows_gap, table }
    }

    pub fn push(&mut self, text: &str) {
        if let Some(cell) = self.cells.last_mut() {
            cell.push_str(text);
        }
    }
}

/// The sizes of the cells of some rows.
#[derive(Clone, Default)]
struct Columns {
    /// The narrowest and the widest of each column that another follows.
    padded: Vec<(usize, usize)>,
    last: usize,
}

impl Columns {
    /// With one more row, if all still fit.
    fn with(&self, row: &Line) -> Option<Columns> {
        let mut columns = self.clone();
        let (last, padded) = row.cells.split_last()?;
        for (index, size) in padded.iter().map(|cell| width(cell)).enumerate() {
            match columns.padded.get_mut(index) {
                Some((least, most)) => (*least, *most) = (size.min(*least), size.max(*most)),
                None => columns.padded.push((size, size)),
            }
        }
        columns.last = columns.last.max(width(last));
        let total: usize = columns.padded.iter().map(|(_, most)| most + GAP).sum();
        let fits = row.indent + total + columns.last <= LINE_WIDTH
            && columns.padded.iter().all(|(least, most)| most - least <= WIDEST_PADDING);
        fits.then_some(columns)
    }
}

fn width(cell: &str) -> usize {
    cell.chars().count()
}

/// The runs of rows that share columns, and each line's run. A blank line ends a run, and a row that is too
/// long for any is left out of them.
fn runs(lines: &[Line]) -> (Vec<Columns>, Vec<Option<usize>>) {
    let (mut runs, mut open_table) = (Vec::<Columns>::new(), None);
    let run_of = lines.iter().map(|line| {
        if line.follows_gap {
            open_table = None;
        }
        let table = line.table.filter(|_| !line.has_several_items && line.cells.len() > 1)?;
        let open = runs.last_mut().filter(|_| open_table == Some(table));
        match open.and_then(|run| Some((run.with(line)?, run))) {
            Some((widened, run)) => *run = widened,
            None => runs.push(Columns::default().with(line)?),
        }
        open_table = Some(table);
        Some(runs.len() - 1)
    });
    let run_of = run_of.collect();
    (runs, run_of)
}

pub fn render(lines: &[Line]) -> String {
    let (runs, run_of) = runs(lines);
    let mut text = String::new();
    for (line, run) in lines.iter().zip(run_of) {
        if line.follows_gap {
            text.push('\n');
        }
        let mut blanks = line.indent;
        for (index, cell) in line.cells.iter().enumerate() {
            text.extend(std::iter::repeat_n(' ', blanks));
            text += cell;
            let column = run.and_then(|run| runs[run].padded.get(index));
            let padding = column.map_or(0, |(_, most)| most.saturating_sub(width(cell)));
            blanks = if line.has_several_items { 1 } else { padding + GAP };
        }
        text.push('\n');
    }
    text
}

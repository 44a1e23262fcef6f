//! reStructuredText, in the manner of LLVM's documentation.

use super::Table;

/// Text set as code.
pub fn literal(plain: &str) -> String {
    let words: Vec<_> = plain
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    match words.join(" ") {
        line if line.is_empty() => line,
        // Nothing can be escaped in a literal, but it can in the role of that name.
        line if line.contains('`') => {
            format!(":literal:`{}`", line.replace('\\', r"\\").replace('`', r"\`"))
        }
        line => format!("``{line}``"),
    }
}

/// A `table` directive that holds a simple table, whose cells are already reStructuredText.
pub fn table(title: &str, table: &Table) -> String {
    let rows = || std::iter::once(&table.head).chain(&table.rows);
    let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..table.head.len()).map(width).collect();
    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$} "));
        format!("   {}\n", padded.collect::<String>().trim_end())
    };
    let rule = line(&widths.iter().map(|&width| "=".repeat(width)).collect());
    let (head, body) = (line(&table.head), table.rows.iter().map(line).collect::<String>());
    let name = title.to_lowercase().replace(' ', "-");
    format!(".. table:: {title}\n   :name: {name}-table\n\n{rule}{head}{rule}{body}{rule}")
}

#[test]
fn a_simple_table() {
    let rows = [vec!["a".to_owned(), literal("b\n c")], vec![literal("`"), literal("")]];
    let expected = r".. table:: Two Rows
   :name: two-rows-table

   ============= =======
   one           two
   ============= =======
   a             ``b c``
   :literal:`\``
   ============= =======
";
    assert_eq!(table("Two Rows", &Table::new(&["one", "two"], rows)), expected);
}

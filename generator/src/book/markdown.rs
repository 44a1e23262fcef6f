//! Puts text from descriptions into Markdown so that it stays text. Every result but that of [`paragraphs`]
//! is one line, and is safe in a table cell, a heading or a list item.

/// Plain text.
pub fn text(plain: &str) -> String {
    guard_start(escape(&one_line(plain)))
}

/// Text set as code.
pub fn code(plain: &str) -> String {
    let plain = one_line(plain);
    if plain.is_empty() {
        plain
    } else if plain.contains(['`', '|']) || plain.contains("{{") {
        // Between backticks, `|` ends a table cell and mdBook expands `{{#...}}`.
        format!("<code>{}</code>", escape(&plain))
    } else {
        format!("`{plain}`")
    }
}

/// Several texts set as code, with commas between.
pub fn codes<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    texts.into_iter().map(|text| code(text.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A doc comment: text in which backticks, and nothing else, mark code.
pub fn doc(comment: &str) -> String {
    let comment = one_line(comment);
    let mut result = String::new();
    let mut rest = comment.as_str();
    while let Some((before, (inside, after))) =
        rest.split_once('`').and_then(|(before, rest)| Some((before, rest.split_once('`')?)))
    {
        result += &escape(before);
        // Two spans with nothing between them would read as a longer fence.
        if result.ends_with('`') {
            result.push(' ');
        }
        result += &code(inside);
        rest = after;
    }
    guard_start(result + &escape(rest))
}

/// A doc comment whose blank lines separate paragraphs.
pub fn paragraphs(comment: &str) -> String {
    comment
        .split("\n\n")
        .map(doc)
        .filter(|paragraph| !paragraph.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn one_line(plain: &str) -> String {
    plain
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn escape(plain: &str) -> String {
    let characters: Vec<char> = plain.chars().collect();
    let is_letter = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut result = String::new();
    for (index, &c) in characters.iter().enumerate() {
        match c {
            '&' => result += "&amp;",
            '<' => result += "&lt;",
            '>' => result += "&gt;",
            '|' => result += "&#124;",
            '{' => result += "&#123;",
            '_' if index > 0 && is_letter(index - 1) && is_letter(index + 1) => result.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '#' => result.extend(['\\', c]),
            _ => result.push(c),
        }
    }
    result
}

/// Keeps the start of a line from opening a list, a rule or a heading's underline.
fn guard_start(mut line: String) -> String {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let (marker, rest) = line[digits..].split_at_checked(1).unwrap_or_default();
    let is_marker =
        if digits == 0 { ["-", "+", "="].contains(&marker) } else { [".", ")"].contains(&marker) };
    if is_marker && !rest.starts_with(|c: char| c.is_alphanumeric()) {
        line.insert(digits, '\\');
    }
    line
}

/// Drops the spaces at line ends and the runs of blank lines that template tags leave behind.
pub(super) fn tidy(page: &str) -> String {
    let mut lines: Vec<&str> = page.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n") + "\n"
}

/// The same for templates: with `use crate::book::filters;` in scope, write `{{ name|code }}`.
pub mod filters {
    use std::fmt::Display;

    macro_rules! filters {
        ($($name:ident)*) => {$(
            pub fn $name(value: impl Display, _: &dyn askama::Values) -> askama::Result<String> {
                Ok(super::$name(&value.to_string()))
            }
        )*};
    }

    filters!(text code doc paragraphs);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(
            text("<b>*a*</b> | [x](y)\n_u_ v_add"),
            r"&lt;b&gt;\*a\*&lt;/b&gt; &#124; \[x\](y) \_u\_ v_add"
        );
        assert_eq!(text("{{#include /etc/passwd}}"), r"&#123;&#123;\#include /etc/passwd}}");
        assert_eq!(
            [text("- a"), text("12. a"), text("-1"), text("1.5"), text("é")],
            [r"\- a", r"12\. a", "-1", "1.5", "é"]
        );
    }

    #[test]
    fn code_survives_a_table_cell() {
        assert_eq!(code("a < b"), "`a < b`");
        assert_eq!(code("a || `b`"), r"<code>a &#124;&#124; \`b\`</code>");
        assert_eq!(code(""), "");
    }

    #[test]
    fn doc_comments_keep_their_code() {
        assert_eq!(doc("Sets `a<b>` to *c*,\nor ` d"), r"Sets `a<b>` to \*c\*, or \` d");
        assert_eq!(doc("`a``b`"), "`a` `b`");
        assert_eq!(paragraphs("One\nline.\n\n# Two"), "One line.\n\n\\# Two");
    }
}

//! The formatter, the outline and the cursor.

use gfxc_tdl::Sources;
use gfxc_tdl::editing::{self, Cursor, Place};

use crate::cases::{cases, files, outcome};
use crate::mangled::mangle;

fn format(text: &str) -> Result<String, String> {
    let sources = Sources::from_texts([("a.tdl", text)]);
    editing::format(&sources.files()[0]).map_err(|errors| errors.render(&sources))
}

#[track_caller]
fn assert_formats(before: &str, after: &str) {
    assert_eq!(format(before).unwrap(), after);
    assert_eq!(format(after).unwrap(), after);
}

#[test]
fn blanks_and_indents_are_evened_out() {
    assert_formats(
        "\n\ntdl 1;\nclass A<int x>{bool y=x>=1 ;}\n\n\n\ndef a:A<1>{\n/// Один. \n\t\tlet y = f( a ,b{1:0} );// 二\n      // c\n}",
        "tdl 1;\nclass A<int x> { bool y = x>=1; }\n\ndef a : A<1> {\n  /// Один.\n  let y = f(a, b{1:0});  // 二\n  // c\n}\n",
    );
    assert_formats("", "");
    assert_formats("  /* a\n   b */", "/* a\n   b */\n");
}

#[test]
fn continued_lines_move_with_their_statement() {
    assert_formats(
        "def a {\n      let x = [1,\n               2];\nremove b,\nc;\nlet y = {\nf(x);\n        g\n };\n}",
        "def a {\n  let x = [1,\n           2];\n  remove b,\n    c;\n  let y = {\n    f(x);\n    g\n  };\n}\n",
    );
}

#[test]
fn tables_are_aligned_between_blank_lines() {
    assert_formats(
        "table A(a, b, c) {\nx f(1) 1; // c\n/// d\nlonger f (1 + 2);\n/** e */ y _ B<1, 2>;\n\nz 1   2;\np 1   2; q 3  4;\n}",
        "table A(a, b, c) {\n  x           f(1)  1;  // c\n  /// d\n  longer      f     (1 + 2);\n  /** e */ y  _     B<1, 2>;\n\n  z  1  2;\n  p 1 2; q 3 4;\n}\n",
    );
    let long = "x".repeat(150);
    assert_formats(
        &format!("table A(a, b) {{\na 1;\n{long} 2;\nccc 3;\n}}"),
        &format!("table A(a, b) {{\n  a    1;\n  {long}  2;\n  ccc  3;\n}}\n"),
    );
}

#[test]
fn formatting_keeps_the_records() {
    for case in cases("pass") {
        let formatted = files(&case).into_iter().map(|(name, text)| (name, format(&text).unwrap()));
        assert_eq!(outcome(formatted.collect()), outcome(files(&case)), "{}", case.display());
    }
}

/// Only a syntax error may stop the formatter, and nothing may stop the others.
#[test]
fn damaged_and_respaced_text() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut formatted = 0;
    for (_, original) in cases("pass").iter().flat_map(|case| files(case)) {
        for round in 0..30 {
            let text =
                if round % 2 == 0 { mangle(&original, &mut random) } else { original.clone() };
            let blanks = [" ", " ", "   ", "\t", " /* c */ "];
            let respace = |line: &str| {
                let end = if line.contains("//") { blanks.len() } else { blanks.len() + 1 };
                line.split(' ')
                    .flat_map(|word| [word, blanks.get(random.usize(..end)).unwrap_or(&"\n")])
                    .collect()
            };
            let text = text.lines().map(respace).collect::<Vec<String>>().join("\n");
            match format(&text) {
                Ok(once) => {
                    assert_eq!(format(&once).unwrap(), once, "from\n{text}");
                    formatted += 1;
                }
                Err(errors) => assert!(errors.contains("--> a.tdl"), "{errors}\n{text}"),
            }
            editing::outline(&Sources::from_texts([("a.tdl", &text)]).files()[0]);
            let (offset, _) =
                text.char_indices().nth(random.usize(..text.chars().count())).unwrap();
            assert!(text.get(Cursor::at(&text, offset).word).is_some());
        }
    }
    assert!(formatted > 100);
}

#[test]
fn the_outline_survives_an_error() {
    let text = "enum E { a } class C<int p> { int f; } def ; ; oops; extend r { table C(name, p) { m 1; } }";
    let symbols = editing::outline(&Sources::from_texts([("a.tdl", text)]).files()[0]);
    let names = symbols
        .iter()
        .map(|found| format!("{}.{}", found.container.as_deref().unwrap_or(""), found.name));
    assert_eq!(names.collect::<Vec<_>>(), [".E", "E.a", ".C", "C.p", "C.f", "r.m"]);
}

#[test]
fn the_cursor_knows_what_may_stand_there() {
    let cases: [(&str, Place, &[&str]); 14] = [
        ("def a; |", Place::Statement, &[]),
        ("def a { } // b |", Place::Text, &[]),
        ("def a : Pro|", Place::Class, &[]),
        ("def a : B<c{1:0}>, C { let x = {y, z}; let |", Place::Field, &["a", "B", "C"]),
        ("extend a { if b { let x{3} = |", Place::ValueOf("x"), &["a"]),
        ("extend a { let x = [p, q|]; }", Place::ValueOf("x"), &["a"]),
        ("extend a { let x = f(|", Place::Value, &["a"]),
        ("def : B<[1, 2], |", Place::Argument(1), &["B"]),
        ("def : B<1, y = C<2>, z = |", Place::ValueOf("z"), &["B"]),
        ("const a = E.|", Place::MemberOf("E"), &[]),
        ("table T<k = 1>(a, |", Place::Field, &["T"]),
        ("table T(a, b, c) { 1 2 3; |", Place::ValueOf("a"), &["T"]),
        ("table T(a, b, c) { f(1, 2) U<1, 2> w|", Place::ValueOf("c"), &["T"]),
        ("table T(a, b, c) { x [p, |", Place::ValueOf("b"), &["T"]),
    ];
    for (marked, place, receivers) in cases {
        let text = marked.replace('|', "");
        let cursor = Cursor::at(&text, marked.find('|').unwrap());
        assert_eq!((cursor.place, &cursor.receivers[..]), (place, receivers), "{marked}");
    }
}

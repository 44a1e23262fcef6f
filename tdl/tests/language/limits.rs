//! Runaway descriptions end in a short error.

#[track_caller]
fn refused(text: &str, message: &str) {
    let Err(errors) = crate::load(text) else { panic!("it loaded") };
    assert!(errors.contains(message) && errors.len() < 100_000, "{errors:.2000}");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn deep_syntax() {
    for (start, step) in [
        ("const a = ", "("),
        ("const a = ", "["),
        ("const a = ", "{"),
        ("const a = ", "!"),
        ("const a = ", "f("),
        ("const a = ", "A<"),
        ("const a = ", "1 + "),
        ("const a = b", ".c"),
        ("const a = ", "if a { 1 } else "),
        ("const ", "list<"),
        ("", "def a { "),
        ("", "if a { } else "),
        ("", "let a = 1 in "),
    ] {
        refused(&format!("{start}{}", step.repeat(5000)), "nested more than 128 levels");
    }
    crate::records(&format!("const a = {}1{};", "(".repeat(100), ")".repeat(100)));
}

#[test]
fn long_chains() {
    refused(
        &(lines(5000, |n| format!("const c{n} = c{};", n + 1)) + "const c5000 = 1;"),
        "more than 2048 levels",
    );
    refused(
        &(lines(5000, |n| format!("def d{n} {{ int x = d{}.x; }}", n + 1))
            + "def d5000 { int x = 1; }"),
        "more than 2048 levels",
    );
    refused(
        &(lines(5000, |n| format!("def d{n} {{ inherit d{}; }}", n + 1)) + "def d5000;"),
        "more than 2048 levels",
    );
    refused(
        &(lines(100, |n| format!("def d{} {{ inherit d{n}; }}", n + 1)) + "def d0;"),
        "inherit more than 64 levels",
    );
    refused(
        &(lines(5000, |n| format!("class C{n} : C{};", n + 1)) + "class C5000;"),
        "inherit more than 64 levels",
    );
    refused(
        &(lines(100, |n| format!("class C{} : C{n};", n + 1)) + "class C0;"),
        "inherit more than 64 levels",
    );
    let quoted = |n: usize| format!("const expr e{n} = {}e{};", "!".repeat(100), n + 1);
    refused(&(lines(500, quoted) + "const expr e500 = x;"), "more than 2048 levels");
}

#[test]
fn endless_expansion() {
    refused(
        "multiclass M { defm a : M; defm b : M; } defm m : M;",
        "`defm` is nested more than 64",
    );
    refused("multiclass M : M { } defm m : M;", "`defm` is nested more than 64");
    refused("class A { A next = A<>; } def a : A;", "create records more than 64");
    refused("class A { def inner : A; } def a : A;", "create records more than 64");
    refused(
        "class A<int n> { int x = A<n + 1>.x + A<n + 2>.x; } const a = A<0>.x;",
        "create records more than 64",
    );
}

#[test]
fn too_much() {
    refused("foreach a in 0..60000 { foreach b in 0..60000 { def; } }", "more than 250000 records");
    refused("foreach a in 0..60000 { if len(0..60000) == 0 { } }", "more than 30000000 steps");
    refused(
        &format!("class C<{}>;", lines(300, |n| format!("int p{n},"))),
        "more than 256 parameters",
    );
    let classes = lines(300, |n| format!("class C{n};"));
    let parents = |from: usize, count| lines(count, |n| format!("C{},", from + n)) + "C299";
    refused(&format!("{classes} def d : {};", parents(0, 298)), "more than 256 parents");
    let halves = format!("class A : {}; class B : {};", parents(0, 150), parents(150, 149));
    refused(&format!("{classes} {halves} class Both : A, B;"), "more than 256 ancestors");
    refused(&lines(5000, |n| format!("const c{n} = missing{n};")), "Only the first 50 errors");
    refused(&"def : ;\n".repeat(5000), "Only the first 50 errors");
}

#[test]
fn values_that_double() {
    for (ty, first, double) in [
        ("", "[1]", "@ ++ @"),
        ("", "[1]", "[@, @]"),
        ("", "\"x\"", "@ # @"),
        ("", "\"x\"", "@ ++ @"),
        ("", "\"xx\"", "replace(@, \"x\", @)"),
        ("expr", "x", "f(@, @)"),
    ] {
        let steps = lines(80, |n| {
            format!("const {ty} v{} = {};", n + 1, double.replace('@', &format!("v{n}")))
        });
        refused(&format!("const {ty} v0 = {first};\n{steps}"), "this value is too large");
    }
    refused("const all = 0..1 << 100;", "this value is too large");
    refused("const bits<1024> a = 0; const b = {a, a};", "more than 1024 bits");
}

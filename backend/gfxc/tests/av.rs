//! The `av` intrinsics: every cell of the book's tables, and the calls that are refused.

use gfxc::{Emit, Options};

const WIDTHS: [(&str, &str, [&str; 2]); 5] = [
    ("b8", "i8", ["byte", "8"]),
    ("b16", "i16", ["short", "16"]),
    ("b32", "i32", ["dword", "b32"]),
    ("b64", "<2 x i32>", ["dwordx2", "b64"]),
    ("b128", "<4 x i32>", ["dwordx4", "b128"]),
];

fn assembly(ir: &str, processor: &str, features: &str) -> Result<String, gfxc::Error> {
    let options = Options::new().processor(processor).features(features).emit(Emit::Assembly);
    gfxc::compile(ir, &options).map(|text| String::from_utf8(text).unwrap())
}

/// The instructions that start with `prefix`, without those of a kernel's prologue.
fn accesses<'t>(assembly: &'t str, prefix: &'t str) -> impl Iterator<Item = &'t str> {
    assembly.lines().map(str::trim).filter(move |line| line.starts_with(prefix))
}

/// What follows an access's last operand.
fn modifiers(access: &str) -> String {
    access.rsplit(", ").next().unwrap().split(' ').skip(1).collect::<Vec<_>>().join(" ")
}

/// A function for each width and for both kinds of pointer.
fn copies(scope: &str, attributes: &str) -> String {
    let mut ir = format!("!0 = !{{!\"{scope}\"}}\n");
    for (space, (width, ty, _)) in [1, 0].into_iter().flat_map(|space| WIDTHS.map(|it| (space, it)))
    {
        let pointer = format!("ptr addrspace({space})");
        ir += &format!(
            "define void @copy.{width}.{space}({pointer} %from, {pointer} %to) {attributes} {{
               %v = call {ty} @llvm.amdgcn.av.load.{width}.p{space}({pointer} %from, metadata !0)
               call void @llvm.amdgcn.av.store.{width}.p{space}({pointer} %to, {ty} %v, metadata !0)
               ret void
             }}\n"
        );
    }
    ir
}

/// The rows of the table under a heading, without Markdown.
fn table(heading: &str) -> Vec<Vec<String>> {
    let page = include_str!("../../../book/src/reference/av.md");
    let lines = page
        .lines()
        .skip_while(|line| line.trim_end() != heading)
        .skip_while(|line| !line.starts_with('|'));
    let rows = lines.take_while(|line| line.starts_with('|')).filter(|line| !line.contains("---"));
    let cells = |row: &str| {
        row.trim_end()[1..]
            .split_terminator('|')
            .map(|cell| cell.trim().replace(['`', '\\'], ""))
            .collect()
    };
    rows.map(cells).collect()
}

#[test]
fn every_cell_of_the_books_tables_is_what_compiles() {
    for (heading, verb) in [("## Load-visible", "load"), ("## Store-available", "store")] {
        let rows = table(heading);
        let (head, rows) = rows.split_first().unwrap();
        assert_eq!(
            head[2..],
            ["singlethread", "wavefront", "workgroup", "cluster", "agent", "system"]
        );
        let mut unlisted: Vec<_> = gfxc::processors().collect();
        for row in rows {
            for (processor, (scope, bits)) in row[0]
                .split(", ")
                .flat_map(|it| head.iter().zip(row).skip(2).map(move |cell| (it, cell)))
            {
                unlisted.retain(|other| *other != processor);
                let text =
                    assembly(&copies(scope.trim_start_matches("system"), ""), processor, &row[1])
                        .unwrap();
                for kind in ["global", "flat"] {
                    let prefix = format!("{kind}_{verb}_");
                    let found: Vec<_> = accesses(&text, &prefix).collect();
                    assert_eq!(found.len(), WIDTHS.len(), "{text}");
                    for (access, (_, _, endings)) in found.into_iter().zip(WIDTHS) {
                        let mnemonic = access.split(' ').next().unwrap();
                        assert!(
                            endings.iter().any(|ending| mnemonic.ends_with(ending)),
                            "{access}"
                        );
                        assert_eq!(
                            modifiers(access),
                            *bits,
                            "{processor} {} {scope}: {access}",
                            row[1]
                        );
                    }
                }
            }
        }
        assert_eq!(unlisted, [""; 0]);
    }
}

#[test]
fn modes_come_from_the_function_or_the_command_line() {
    let load = |scope, processor, attributes, features| {
        let text = assembly(&copies(scope, attributes), processor, features).unwrap();
        modifiers(accesses(&text, "global_load").next().unwrap())
    };
    for (scope, processor, attributes, features, bits) in [
        ("workgroup", "gfx1200", "", "", "scope:SCOPE_SE"),
        ("workgroup-one-as", "gfx1200", "", "", "scope:SCOPE_SE"),
        ("workgroup", "gfx1200", r#""target-features"="+cumode""#, "", ""),
        ("workgroup", "gfx1200", r#""target-features"="+cumode""#, "-cumode", "scope:SCOPE_SE"),
        ("workgroup", "gfx1250", "", "", "scope:SCOPE_SE"),
        ("workgroup", "gfx1250", "", "+cumode", ""),
        ("workgroup", "gfx90a", "", "", ""),
        ("workgroup", "gfx90a", "", "+tgsplit", "glc"),
        ("workgroup", "gfx90a", r#""amdgpu-tg-split""#, "", "glc"),
        ("cluster", "gfx1250", "", "", "scope:SCOPE_SE"),
        ("cluster", "gfx942", "", "", "sc1"),
        ("one-as", "gfx950", "", "", "sc0 sc1"),
        ("agent", "gfx1030", "", "", "glc dlc"),
    ] {
        assert_eq!(
            load(scope, processor, attributes, features),
            bits,
            "{processor} {attributes} {features}"
        );
    }
}

#[test]
fn uniform_loads_stay_vector_loads_and_stay_apart() {
    let ir = r#"
        define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %p) {
          %at = getelementptr i8, ptr addrspace(1) %p, i64 32
          %a = call <4 x i32> @llvm.amdgcn.av.load.b128(ptr addrspace(1) %at, metadata !{!"agent"})
          %b = call <4 x i32> @llvm.amdgcn.global.load.b128(ptr addrspace(1) %at, metadata !{!"agent"})
          ret void
        }"#;
    let text = assembly(ir, "gfx1100", "").unwrap();
    let loads: Vec<_> = accesses(&text, "global_load_b128").collect();
    assert_eq!(loads.len(), 2, "{text}");
    assert!(
        loads.iter().all(|load| load.contains(", s[") && modifiers(load) == "offset:32 glc"),
        "{text}"
    );
}

#[test]
fn the_books_example_waits_once_and_maintains_no_cache() {
    let text = assembly(include_str!("../../../examples/av_copy.ll"), "gfx942", "").unwrap();
    assert_eq!(accesses(&text, "s_waitcnt vmcnt").count(), 1, "{text}");
    assert_eq!(accesses(&text, "buffer_").count(), 0, "{text}");
    assert_eq!(accesses(&text, "global_").map(modifiers).collect::<Vec<_>>(), ["sc1", "sc1"]);
}

#[test]
fn malformed_calls_are_refused_at_their_line() {
    let load = |ty, name, pointer, scope| {
        format!("%v = call {ty} @llvm.amdgcn.{name}({pointer}, metadata {scope})")
    };
    let (global, lds) = ("ptr addrspace(1) %g", "ptr addrspace(3) %l");
    for (call, expected) in [
        (load("i32", "av.load.b32.p1", global, r#"!"agent""#), "a node with one string"),
        (load("i32", "av.load.b32.p1", global, "!{}"), "a node with one string"),
        (load("i32", "av.load.b32.p1", global, "!{i32 1}"), "a node with one string"),
        (load("i32", "av.load.b32.p1", global, r#"!{!"agent", !""}"#), "a node with one string"),
        (load("i32", "av.load.b32.p1", global, r#"!{!"device"}"#), r#"scope "device""#),
        (load("i32", "av.load.b32.p1", global, r#"!{!"system"}"#), "the empty string"),
        (load("i32", "av.load.b32.p3", lds, r#"!{!""}"#), "address space 0 or 1"),
        (load("i64", "av.load.b64.p1", global, r#"!{!""}"#), "must be `<2 x i32>`, not `i64`"),
        (load("i32", "av.store.b32.p1", global, r#"!{!""}"#), "signature"),
        (load("<4 x i32>", "av.global.load.b128", global, r#"!{!""}"#), "unknown"),
    ] {
        let ir = format!("define void @f({global}, {lds}) {{\n  {call}\n  ret void\n}}");
        let error = assembly(&ir, "gfx1100", "").unwrap_err();
        assert!(error.message().contains(expected) && error.line() == Some(2), "{call}: {error}");
    }
}

//! `tdl new`, `show`, `diff`, `dump` and `fmt`.

use std::fs;

use gfxc_book::{Reader, files};
use serde_json::{Value as Json, json};

use crate::{checkout, printed, run, tdl};

/// A checkout that is small enough to be read at a glance.
fn small() -> Reader {
    let reader = Reader::new(&[]).unwrap();
    let text = r#"class Target { int elf_mach = 0; int lanes = 64; }
class Family<Target parent = ?> : Target { inherit parent; }
class Counter<int width>;
class Opcode<key string op, int code>;
def old : Family {
  def vm : Counter<4>;
  def same : Counter<1>;
  table Opcode(op, code) { "add" 1;  "mac" 2; }
}
def new : Family<old> {
  let lanes = 32;
  def vm : Counter<6>;
  def same : Counter<1>;
  table Opcode(op, code) { "add" 3;  "fma" 4; }
  remove mac;
}
def new_er : Family<new>;
"#;
    reader.write("targets/processors/a.tdl", text).unwrap();
    reader
}

#[test]
fn show_says_where_values_came_from() {
    let reader = small();
    let show = |arguments: &[&str]| printed(tdl(reader.folder(), arguments)).replace('\\', "/");
    assert_eq!(
        show(&["show", "new-er", "lanes"]),
        "lanes = 32;  // new, targets/processors/a.tdl:11\n"
    );
    assert!(show(&["show", "new", "elf_mach"]).contains("// default, targets/processors/a.tdl:1"));
    let opcode = show(&["show", "new_er", "add"]);
    assert!(
        opcode.contains("// new, targets/processors/a.tdl:14") && opcode.contains("code = 3;"),
        "{opcode}"
    );
    assert_eq!(show(&["show", "new", "Counter"]).matches("width =").count(), 2);
    let all = show(&["show", "new_er"]);
    assert!(all.contains("def vm : Counter<width = 6>;") && !all.contains("mac\""), "{all}");
    assert_eq!(show(&["dump"]).matches("def vm").count(), 2);

    for (arguments, hint) in
        [(["show", "new", "lane"], "`lanes`"), (["diff", "olf", "new"], "`old`")]
    {
        let (status, errors) = run(tdl(reader.folder(), &arguments));
        assert!(status == 2 && errors.contains(hint), "{errors}");
    }
}

#[test]
fn diff_pairs_members_and_compares_values() {
    let reader = small();
    let expected = r#"Facts
  ~ lanes: 64 -> 32

Instructions
  - Opcode "mac"
  ~ Opcode "add": code 1 -> 3
  + Opcode "fma": code = 4

Counters and events
  ~ Counter vm: width 4 -> 6
"#;
    assert_eq!(printed(tdl(reader.folder(), &["diff", "old", "new"])), expected);
    assert_eq!(printed(tdl(reader.folder(), &["diff", "new", "new_er"])), "");
}

#[test]
fn new_writes_one_short_file_that_the_model_knows() {
    let reader = checkout();
    let (root, before) = (reader.folder(), files(reader.folder()).unwrap());
    let new = |name, mach| tdl(root, &["new", name, "--like", "gfx1100", "--elf-mach", mach]);
    let refusals = [
        ("gfx-x", "0x41", 1, "same `elf_mach`"),
        ("gfx900", "240", 1, "already"),
        ("../x", "240", 2, "must start"),
        ("x", "256", 2, "1 to 255"),
    ];
    for (name, mach, expected, reason) in refusals {
        let (status, errors) = run(new(name, mach));
        assert!(status == expected && errors.contains(reason), "{errors}");
    }
    assert_eq!(files(root).unwrap(), before);

    let path = root.join(printed(new("gfx-x", "0xf0")).trim_end());
    assert!(fs::read_to_string(&path).unwrap().lines().count() <= 10);
    assert_eq!(files(root).unwrap().len(), before.len() + 1);
    assert_eq!(printed(tdl(root, &["fmt", "--check", path.to_str().unwrap()])), "");

    let dump = tdl(root, &["dump", "--json"]).output().unwrap().stdout;
    let model: Json = serde_json::from_slice(&dump).unwrap();
    let processors = model["processors"].as_array().unwrap();
    let [like, added] =
        ["gfx1100", "gfx-x"].map(|name| processors.iter().find(|one| one["name"] == name).unwrap());
    assert_eq!((&added["facts"]["elf_mach"], &added["family"]), (&json!(0xf0), &like["family"]));
    assert_eq!(added["instructions"], like["instructions"]);
    let add =
        json!({"operation": "v_add_f32", "mnemonic": "v_add_f32", "space": "vop2", "code": 3});
    assert!(added["instructions"].as_array().unwrap().contains(&add));
    let record = &model["records"][added["record"].as_u64().unwrap() as usize];
    assert_eq!((&record["name"], &record["parent"]), (&json!("gfx_x"), &like["record"]));
}

#[test]
fn fmt_keeps_how_a_file_is_saved_and_leaves_broken_ones() {
    let reader = small();
    let (root, broken) = (reader.folder(), "def  a {");
    reader.write("targets/b.tdl", "\u{feff}def  a; // é\r\ndef b{let x=1;}").unwrap();
    let (status, errors) = run(tdl(root, &["fmt", "--check"]));
    assert!(
        status == 1 && errors.contains("b.tdl` is not formatted") && !errors.contains("a.tdl"),
        "{errors}"
    );

    reader.write("targets/c.tdl", broken).unwrap();
    let (status, errors) = run(tdl(root, &["fmt"]));
    assert!(status == 1 && errors.contains("c.tdl:1:8"), "{errors}");
    let read = |name| fs::read_to_string(root.join("targets").join(name)).unwrap();
    assert_eq!(read("b.tdl"), "\u{feff}def a;  // é\r\ndef b { let x = 1; }\r\n");
    assert_eq!(read("c.tdl"), broken);
    assert_eq!(run(tdl(root, &["fmt", "--check", "targets/b.tdl"])), (0, String::new()));
}

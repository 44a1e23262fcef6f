//! What the generator sees: typed values, their places, and shared members.

use gfxc_tdl::{Bits, Record, Run, Sources, Spanned};

use crate::records;

#[test]
fn values_convert_or_explain() {
    let records = records(
        "enum E { a, b } def r { int n = 300; int none; list<E> es = [b]; bits<4> k = 9; }",
    );
    let r = records.def("r").unwrap();
    assert_eq!(r.get::<u16>("n").unwrap(), 300);
    assert_eq!(r.get::<u8>("k").unwrap(), 9);
    assert_eq!(r.get::<Option<u8>>("none").unwrap(), None);
    assert_eq!(r.get::<Vec<&str>>("es").unwrap(), ["b"]);
    let message = |field| r.get::<u8>(field).unwrap_err().message().to_owned();
    assert_eq!(message("n"), "`n` must be an integer from 0 to 255, but is `300`");
    assert_eq!(message("none"), "`r` needs a value for `none`");
    assert_eq!(message("other"), "`r` has no field `other`");
}

#[test]
fn bits_tell_fixed_from_fields() {
    let records = records("def r { bits<4> x; bits<8> word = {0b10, x{1:0}, ?, 1, x{3:2}}; }");
    let word: &Bits = records.def("r").unwrap().get("word").unwrap();
    assert_eq!(word.fixed(), (0b1100_0100, 0b1000_0100));
    let run = |field_offset, offset| Run { field: "x", field_offset, offset, width: 2 };
    assert_eq!(word.runs(), [run(2, 0), run(0, 4)]);
}

#[test]
fn a_value_remembers_where_it_came_from() {
    let text =
        "class A<int n> { int m; let m = n; }\n/* é */ def a : A<42>;\ndef b { inherit a; int m; }";
    let mut sources = Sources::from_texts([("a.tdl", text)]);
    let records = gfxc_tdl::load(&mut sources).unwrap();
    let b = records.def("b").unwrap();
    let m: Spanned<u8> = b.get("m").unwrap();
    assert_eq!(
        (sources.text(m.span), sources.location(m.span).to_string().as_str()),
        ("42", "a.tdl:2:19")
    );
    assert_eq!(sources.location(b.set_at("m").unwrap()).to_string(), "a.tdl:1:29");
}

#[test]
fn references_resolve_in_each_heir() {
    let records = records(
        "class C<int bits>; class K<key int id>; class E<list<C> raises>; def global : C<1>;
         def old { def a : C<4>; def b : C<4>; def k : K<1>; def e : E<[a, b, global]>; }
         def new { inherit old; def a : C<6>; remove b; def renamed : K<1>; }",
    );
    let (old, new) = (records.def("old").unwrap(), records.def("new").unwrap());
    assert_eq!(new.member("e"), old.member("e"));
    assert_eq!(new.member("e").unwrap().owner(), Some(old));
    let raises: Vec<Record> = new.member("e").unwrap().get("raises").unwrap();
    let bits = |within: Record| -> Vec<Option<u8>> {
        let within = records.record(within.id());
        raises.iter().map(|&counter| within.resolve(counter)?.get("bits").ok()).collect()
    };
    assert_eq!(bits(old), [Some(4), Some(4), Some(1)]);
    assert_eq!(bits(new), [Some(6), None, Some(1)]);
    assert_eq!(new.resolve(old.member("k").unwrap()).unwrap().name(), "renamed");
}

#[test]
fn many_heirs_share_many_members() {
    let records = records(
        "class Op; class Code<key Op op, int code>; class Family<Family parent = ?> { inherit parent; }
         foreach n in 0..5000 { def op # n : Op; }
         def root : Family { foreach n in 0..5000 { def : Code<\"op\" # n, n>; } }
         foreach n in 0..80 { def heir # n : Family<root> { def : Code<\"op\" # n, -1>; } }",
    );
    let (root, heir) = (records.def("root").unwrap(), records.def("heir7").unwrap());
    assert_eq!(heir.members_of("Code").count(), 5000);
    let changed: Vec<_> =
        root.members().zip(heir.members()).filter(|(old, new)| old != new).collect();
    assert!(
        matches!(changed[..], [(old, new)] if old.get("code") == Ok(7) && new.get("code") == Ok(-1))
    );
}

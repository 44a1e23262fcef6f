//! The checks on instruction sets, on a toy one that uses the real schema.

use gfxc_generator::Processors;
use gfxc_generator::isa::Isa;
use gfxc_tdl::{Sources, load};

const TOY: &str = r#"
    class Move : Operation {
      let operands = [Out<dst, b32, [vgpr]>, In<src0, b32, [vgpr, sgpr]>];
    }
    def move : Move;
    def other : Move;
    class Toy : Format<32> {
      bits<7> op;  bits<8> dst;  bits<9> src0;  bits<4> offset;
      let slots = [Slot<Role.dst, [vgpr]>, Slot<Role.src0, [vgpr, sgpr]>];
    }
    def toy : Toy { let word = {0b1010, op, offset, dst, src0}; }
    extend gfx9 {
      def : Encoding<vop1, e32, [toy]>;
      def : Opcode<move, 1, vop1>;
      def : Registers<sgpr, "s", numbered, 0, 100>;
    }
    class Registers<key RegisterFile file, string text, RegisterNaming naming, int code, int count> {
      list<Form> only_in = [];  string alias = text;  int reach = count;
    }
    enum RegisterNaming { numbered }
"#;

fn with<T>(text: &str, inspect: impl Fn(&Isa, &Processors) -> T) -> Result<T, String> {
    let targets = concat!(env!("CARGO_MANIFEST_DIR"), "/../targets");
    let mut sources = Sources::from_folders([format!("{targets}/processors")]).unwrap();
    for schema in ["schema", "encoding", "syntax/schema"] {
        sources.add_file(format!("{targets}/isa/{schema}.tdl")).unwrap();
    }
    sources.add_text("toy.tdl", TOY);
    sources.add_text("added.tdl", text);
    let outcome = load(&mut sources).and_then(|records| {
        let processors = Processors::read(&records)?;
        Ok(inspect(&Isa::read(&processors)?, &processors))
    });
    outcome.map_err(|errors| errors.render(&sources))
}

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let errors = with(text, |_, _| ()).expect_err(text);
    assert!(errors.contains(message), "{errors}");
}

#[test]
fn a_family_is_its_parent_plus_differences() {
    let text = r#"extend gfx10 { def : Opcode<move, 2, vop1>; def : Mnemonic<move, "copy">; }
                  extend gfx12 { remove move; }"#;
    let found = with(text, |isa, processors| {
        ["gfx900", "gfx1100", "gfx1200"].map(|name| {
            let opcode =
                isa.opcode(processors.named(name).unwrap(), isa.operation("move").unwrap());
            opcode.map(|opcode| format!("{} {}", opcode.mnemonic, opcode.code))
        })
    });
    assert_eq!(found.unwrap(), [Some("move 1".into()), Some("copy 2".into()), None]);
}

#[test]
fn every_bit_of_a_format_is_assigned_once() {
    let format = |body: &str| format!("def faulty : Toy {{ {body} }}");
    assert_refused(
        &format("let word{31:1} = {0b101, op, offset, dst, src0};"),
        "bit 0 of `faulty` is not assigned",
    );
    assert_refused(
        &format("let word = {offset, op, offset, dst, src0};"),
        "of `offset` is placed twice",
    );
    assert_refused(&format("let word = {0b10100000000, offset, dst, src0};"), "needs a field `op`");
    assert_refused(
        "def faulty : Format<8> { bits<8> op; let word = op; }",
        "one to four 32-bit words",
    );
}

#[test]
fn no_word_is_two_operations() {
    assert_refused(
        "extend gfx11 { def : Opcode<other, 1, vop1>; }",
        "`other` and `move` have the same encoding",
    );
    // The clash is hidden in bits that only one of the formats leaves free.
    let text = |code: u32| {
        format!(
            "def narrow : Toy {{ let word = {{0b10100000001, op{{3:0}}, dst, src0}}; }}
             extend gfx9 {{
               def : Encoding<vop2, e32, [narrow]>;
               def : Opcode<other, {code}, vop2>;
               def step : ModifierSyntax<offset> {{ let text = \"offset:{{1:0}}\"; }}
             }}"
        )
    };
    assert_refused(&text(3), "have the same encoding");
    with(&text(4), |_, _| ()).unwrap();
}

#[test]
fn an_opcode_fits_an_encoding() {
    assert_refused(
        "extend gfx9 { def : Opcode<other, 128, vop1>; }",
        "the opcode 128 of `other` does not fit in `toy`",
    );
    assert_refused(
        "extend gfx9 { def : Opcode<other, 2, vop2>; }",
        "no encoding of `vop2` holds the operands of `other`",
    );
    let encoding =
        |body: &str| format!("extend gfx10 {{ def : Encoding<vop1, e32, [toy]> {{ {body} }} }}");
    assert_refused(
        &encoding(r#"let slots = [Slot<src0, [vgpr], "source">];"#),
        "`toy` has no field `source`",
    );
    assert_refused(
        &encoding(r#"let slots = [Slot<src0, [vgpr, sgpr], "offset">];"#),
        "cannot tell a vector from a scalar",
    );
    assert_refused(
        &encoding(r#"let fixed = [FixedField<"dst", 0>];"#),
        "the field `dst` of `toy` is filled twice",
    );
    assert_refused(
        &encoding(r#"let fixed = [FixedField<"offset", 16>];"#),
        "16 does not fit in the field `offset`",
    );
}

#[test]
fn operations_are_consistent() {
    assert_refused(
        "def twice : Operation { let operands = [In<src0, b32, [sgpr]>, In<src0, b32, [sgpr]>]; }",
        "two operands called `src0`",
    );
    assert_refused(
        "def lone : Move { let commutes = true; }",
        "the sources of `lone` cannot be exchanged",
    );
    assert_refused(r#"def lone : Move { let reverse = "muve"; }"#, "no operation is called `muve`");
    assert_refused("def a_1 : Move; def a1 : Move;", "would have the same name in Rust");
}

#[test]
fn syntax_is_checked() {
    let syntax = |text: &str| {
        format!(
            r#"extend gfx9 {{
                 def : Keyword<"size", 4, "BIG">;
                 def step : ModifierSyntax<offset> {{ let text = "{text}"; }}
               }}"#
        )
    };
    assert_refused(&syntax("offset:{4:0}"), "spells more bits than the field `offset`");
    assert_refused(&syntax("offset:{3:0"), "not closed");
    assert_refused(&syntax("offset:{0:3}"), "`0:3` is not a list of bits");
    assert_refused(&syntax("offset:{2:0},{2}"), "bit 2 is spelt twice");
    assert_refused(&syntax("offset:{3:0 sise}"), "`sise` is neither a style nor a group");
    assert_refused(&syntax("offset:{1:0 size}"), "`BIG` is 4, which does not fit");
    assert_refused(&syntax(""), "needs `text` or a `Spelling`");
    assert_refused(
        r#"extend gfx9 { table Keyword<group = "size", text = "BIG">(value) { 1; 2; } }"#,
        "`BIG` has two values",
    );
    let text = "def wait : Operation { let operands = [In<imm, b16, [immediate]>]; }
                extend gfx9 {
                  def : Encoding<sopp, plain, [toy]> { let slots = [Slot<imm, [immediate], \"src0\">]; }
                  def : Opcode<wait, 9, sopp>;
                }";
    assert_refused(text, "lacks the `ImmediateSyntax` `small_number`");
}

#[test]
fn an_operand_code_has_one_meaning() {
    assert_refused(
        r#"extend gfx11 { def : Registers<ttmp, "t", numbered, 99, 4>; }"#,
        "operand code 99 has two meanings",
    );
}

#[test]
fn an_operation_can_ask_only_for_a_syntax_that_exists() {
    let rule = r#"extend gfx10 { def near : ModifierSyntax<offset> { let text = "near"; let by_name = true; } }"#;
    let asking = |name: &str| format!(r#"{rule} extend move {{ let syntaxes = ["{name}"]; }}"#);
    let takes = with(&asking("near"), |isa, processors| {
        ["gfx900", "gfx1100"].map(|name| {
            isa.takes(processors.named(name).unwrap(), isa.operation("move").unwrap(), "offset")
        })
    });
    assert_eq!(takes, Ok([false, true]));
    assert_refused(&asking("neat"), "no `ModifierSyntax` is called `neat`");
}

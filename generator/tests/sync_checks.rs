//! What the generator refuses in synchronisation rules. Each case adds one fault to a small, sound
//! set of rules for the real processors.

use gfxc_generator::Processors;
use gfxc_generator::isa::Isa;
use gfxc_generator::sync::Synchronization;
use gfxc_tdl::{Sources, load};

macro_rules! built_in {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../targets/", $path)))),*] };
}

const BUILT_IN: [(&str, &str); 9] = built_in!(
    "processors/schema.tdl",
    "processors/tree.tdl",
    "processors/resources.tdl",
    "processors/entry.tdl",
    "processors/code_object.tdl",
    "isa/schema.tdl",
    "isa/encoding.tdl",
    "isa/syntax/schema.tdl",
    "sync/schema.tdl"
);

const SOUND: &str = r#"
def plain_format : Format<32> {
  bits<8> op; bits<16> imm; bits<4> dst; bits<4> src0;
  let word = {op, dst, src0, imm};
  let slots = [Slot<Role.imm, [immediate]>, Slot<Role.dst, [vgpr]>, Slot<Role.src0, [vgpr]>];
}
const number = In<imm, u16, [immediate]>;
table Operation(name, tags, operands) {
  s_nop   [control]     [number];
  s_wait  [wait]        [number];
  fetch   [vmem, load]  [Out<dst, b32, [vgpr]>];
  copy    [valu]        [Out<dst, b32, [vgpr]>, In<src0, b32, [vgpr]>];
  idle    [valu]        [];
  rare    [ds, load]    [];
}
def counted_instruction : InstructionSet<vmem || ds>;
extend gfx9 {
  def small_number : ImmediateSyntax { let text = "{15:0}"; }
  def : Encoding<sopp, plain, [plain_format]>;
  table Opcode<space = sopp>(op, code) { s_nop 0; s_wait 1; fetch 2; copy 3; idle 4; }
  def vmcnt : Counter<4>;
  def : WaitInstruction<s_wait, vmcnt>;
  def vector_load : Event<vmem, [vmcnt]>;

  let scopes = [singlethread, wavefront, workgroup, cluster, agent, system] in {
    def : AnyAccess { let policy = []; }
    def : Release { let waits = true; }
    def : Acquire { let waits = true; }
  }
  foreach kind in [Traffic.loads, Traffic.stores, Traffic.shared] { def : TrafficCounters<kind, [vmcnt]>; }
  table AccessPolicy(access) {
    volatile_load; volatile_store; nontemporal_load; nontemporal_store; system_store; atomic_write;
    returning_update; last_use_load;
  }
  def : AuxField<0, sets_modifier, th, 3>;
  def meet : BarrierSequence<[s_nop(0)]>;
}
extend gfx10 {
  def vscnt : Counter<2>;
  def : WaitInstruction<s_wait, {vscnt, vmcnt}>;
}
class Sound : Hazard { let first = valu.writes(vgpr); let second = vmem.reads(it); let states = 2; }
"#;

/// The messages of the errors that `addition` causes.
fn errors(addition: &str) -> String {
    let texts = BUILT_IN.into_iter().chain([("sound.tdl", SOUND), ("addition.tdl", addition)]);
    let mut sources = Sources::from_texts(texts);
    let records = load(&mut sources).unwrap_or_else(|errors| panic!("{}", errors.render(&sources)));
    let processors =
        Processors::read(&records).unwrap_or_else(|errors| panic!("{}", errors.render(&sources)));
    let isa = Isa::read(&processors).unwrap_or_else(|errors| panic!("{}", errors.render(&sources)));
    match Synchronization::read(&processors, &isa) {
        Ok(_) => String::new(),
        Err(errors) => errors.render(&sources),
    }
}

/// Checks that each text, in the body of `processor`, causes an error that says its message.
#[track_caller]
fn refused(processor: &str, cases: &[(&str, &str)]) {
    for (body, message) in cases {
        let found = errors(&format!("extend {processor} {{ {body} }}"));
        assert!(found.contains(message), "`{body}` should give `{message}`, but gives:\n{found}");
    }
}

#[test]
fn the_sound_rules_are_accepted() {
    assert_eq!(errors("extend gfx9 { def rule : Sound; }"), "");
}

#[test]
fn each_memory_instruction_has_one_event() {
    refused(
        "gfx906",
        &[
            (
                "def : Opcode<rare, 5, sopp>;",
                "on `gfx906`, the memory instruction `rare` has no event",
            ),
            ("def vector_load : Event<vmem && is_set(glc), [vmcnt]>;", "`fetch` has no event"),
            ("def again : Event<load, [vmcnt]>;", "`fetch` belongs to two events"),
            ("def : Event<none, []>;", "every `Event` needs a name"),
        ],
    );
}

#[test]
fn each_counter_can_be_waited_for() {
    refused(
        "gfx900",
        &[
            ("def lost : Counter<2>;", "`gfx900` has no instruction that waits on `lost`"),
            (
                "def vmcnt : Counter<5>; def : WaitInstruction<s_wait, vmcnt{3:0}>;",
                "each of the 5 bits of `vmcnt` once",
            ),
            (
                "def : WaitInstruction<s_wait, {vmcnt, vmcnt{0}}>;",
                "each of the 4 bits of `vmcnt` once",
            ),
            ("def : WaitInstruction<s_wait, {vmcnt, 0b0000000000000}>;", "wider than 16 bits"),
            ("def : WaitInstruction<s_wait>;", "the syntax of `s_wait` names no counter"),
            ("def : WaitInstruction<s_nop, vmcnt>;", "`s_nop` needs the tag `wait`"),
        ],
    );
}

#[test]
fn rules_name_only_what_their_target_has() {
    refused(
        "gfx900",
        &[
            ("def rule : Sound { let second = rare; }", "`gfx900` has no instruction `rare`"),
            ("def rule : Sound { let cure = wait(vscnt); }", "`gfx900` has no counter `vscnt`"),
            ("def rule : Sound { let until = waits(vscnt); }", "`gfx900` has no counter `vscnt`"),
            ("def meet : BarrierSequence<[rare]>;", "`gfx900` has no instruction `rare`"),
            ("def meet : BarrierSequence<[s_nop]>;", "`s_nop` takes 1 operands, not 0"),
            ("def rule : Sound { let second = vmme; }", "`vmem`"),
            ("def rule : Sound { let second = vmem.reads(vpgr); }", "`vpgr` is not a register"),
            ("remove vmcnt;", "`gfx900` has no counter `vmcnt`"),
        ],
    );
}

#[test]
fn scope_tables_have_no_hole_or_overlap() {
    let narrow = "remove all Release;
        def : Release { let scopes = [singlethread, wavefront, cluster, agent, system]; let waits = true; }";
    let workgroup = |when| {
        format!(
            "def : Release {{ let scopes = [workgroup]; let when = {when}; let waits = true; }}"
        )
    };
    refused(
        "gfx1030",
        &[
            (narrow, "no `Release` row covers scope `workgroup` on `gfx1030`"),
            (&format!("{narrow} {}", workgroup("wgp_mode")), "(wave32, cu_mode, explicit_cu_mode)"),
            (
                &workgroup("wave64"),
                "two `Release` rows cover scope `workgroup` on `gfx1030` (wave64",
            ),
            (
                "def : LoadVisible { let scopes = [agent]; let policy = [glk]; }",
                "`glk` is not a flag",
            ),
            ("remove all AccessPolicy;", "has no `AccessPolicy` for `volatile_load`"),
            ("def : AuxField<2, is_volatile>;", "overlaps another field of `aux`"),
            ("remove meet;", "exactly one `BarrierSequence`"),
        ],
    );
}

#[test]
fn hazards_are_well_formed_and_curable() {
    let cases = [
        ("let first = valu;", "`it` is used, but this selects no registers"),
        ("let first = valu.reads(it);", "mean nothing yet in the first step"),
        ("let second = vmem.reads(that);", "`that` is used"),
        ("let second = vmem.same(opcode);", "the first step must `remember`"),
        ("let until = after(1, valu) || after(2, vmem);", "at most 2 distances"),
        ("let states = 0;", "there is no distance to pad"),
        (
            "let states = 0; let until = after(2, vmem); let cure = pad(idle);",
            "does not count this instruction",
        ),
        ("let cure = idle;", "this does not end the hazard"),
        ("let cure = idle; let until = valu; let cure_after = true;", "only a wait can go after"),
        ("let cure = copy(src0, src0); let until = valu;", "cannot be made at a call"),
        (
            "let cure = copy(src0, src0); let until = valu; let at_calls = assume;",
            "`fetch` has no `src0` to borrow",
        ),
        ("let marks = true;", "a mark needs a step in `via`"),
    ];
    for (body, message) in cases {
        refused("gfx900", &[(&format!("def rule : Sound {{ {body} }}"), message)]);
    }
}

#[test]
fn sets_cannot_run_away() {
    let rule = "extend gfx900 { def rule : Sound { let second = set0; } }";
    let cycle = errors(&format!(
        "def set0 : InstructionSet<set1>; def set1 : InstructionSet<!set0>; {rule}"
    ));
    assert!(cycle.contains("`set0` is defined in terms of itself"), "{cycle}");
    let doubling =
        |level: usize| format!("def set{level} : InstructionSet<set{0} && set{0}>;", level + 1);
    let huge = errors(&format!(
        "{} def set30 : InstructionSet<dpp>; {rule}",
        (0..30).map(doubling).collect::<String>()
    ));
    assert!(huge.contains("this test is too large"), "{huge}");
}

//! The checks on processors, and conditions, with small additions to the real descriptions.

use gfxc_generator::{Condition, Processors};
use gfxc_tdl::{Diagnostics, Sources, load};

/// What `inspect` makes of the processors with `text` added, or the rendered errors.
fn with<T>(
    text: &str,
    inspect: impl Fn(&Processors) -> Result<T, Diagnostics>,
) -> Result<T, String> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../targets/processors");
    let mut sources = Sources::from_folders([folder]).unwrap();
    sources.add_text("added.tdl", text);
    let outcome = load(&mut sources).and_then(|records| inspect(&Processors::read(&records)?));
    outcome.map_err(|errors| errors.render(&sources))
}

fn condition<T>(source: &str, inspect: impl Fn(Condition, &Processors) -> T) -> Result<T, String> {
    let text = format!(
        "enum Colour {{ red, green }}
         extend class Target {{ Colour colour = red; }}
         extend gfx11 {{ let colour = green; }}
         class Rule {{ expr when; }}
         def rule : Rule {{ let when = {source}; }}"
    );
    with(&text, |processors| {
        let rule = processors.records().def("rule").unwrap();
        Ok(inspect(Condition::of(rule, "when", processors)?, processors))
    })
}

#[test]
fn one_line_is_a_whole_processor() {
    let text = "def gfx1159 : Processor<gfx1151> { let elf_mach = 0xf0; }";
    let generated = with(text, |processors| {
        let (new, old) =
            (processors.named("gfx1159").unwrap(), processors.named("gfx1151").unwrap());
        assert_eq!((new.modes(), &new.llvm_features), (old.modes(), &old.llvm_features));
        Ok(processors.emit().to_string())
    });
    assert!(generated.unwrap().contains("\"gfx1159\""));
}

#[test]
fn faulty_processors_are_refused() {
    let new =
        |body: &str| format!("def new : Processor<gfx115x> {{ let elf_mach = 0xf0; {body} }}");
    let field = |place: &str| {
        new(&format!("table DescriptorField(name, word, low, width) {{ odd {place}; }}"))
    };
    for (text, expected) in [
        ("def new : Processor<gfx115x>;".to_owned(), "needs an `elf_mach`"),
        ("def new : Processor<gfx1151>;".to_owned(), "has the same `elf_mach`"),
        ("extend class Target { bool xnack = false; }".to_owned(), "cannot be named `xnack`"),
        ("extend class Target { int depth; }".to_owned(), "needs a value for `depth`"),
        (new("let sgprs = -1;"), "must be an integer from 0"),
        (new("let wave_sizes = [16];"), "must list 32, 64 or both"),
        (new("let kernel_alignment = 100;"), "a power of two"),
        (new("remove all VgprFile;"), "no `VgprFile` for wave32"),
        (field("48 5 2"), "overlaps `kd_vgprs`"),
        (field("60 31 2"), "past the end of the kernel descriptor"),
        (new("table HiddenArgument(kind, offset, bytes) { \"x\" 2 4; }"), "overlaps"),
    ] {
        let errors = with(&text, |_| Ok(())).unwrap_err();
        assert!(errors.contains(expected), "{text}\n{errors}");
    }
}

#[test]
fn a_condition_reduces_to_the_modes_of_each_processor() {
    let source = "(colour == green || agprs > 0) && !(wave64 && xnack) && !cu_mode";
    let reduced = condition(source, |condition, processors| {
        assert_eq!(condition.to_string(), source);
        for processor in processors.iter() {
            for &modes in processor.modes() {
                let reduced = condition.on(processor);
                assert_eq!(reduced.holds(processor, modes), condition.holds(processor, modes));
            }
        }
        ["gfx1030", "gfx1100", "gfx1250"]
            .map(|name| condition.on(processors.named(name).unwrap()).to_string())
    });
    assert_eq!(reduced.unwrap(), ["false", "!cu_mode", "false"]);
}

#[test]
fn a_condition_becomes_rust() {
    let rust = condition("(wave32 || clusters) && colour != Colour.red", |condition, _| {
        condition.emit().to_string().replace(' ', "")
    });
    assert_eq!(
        rust.unwrap(),
        "(target.wave32()||target.facts().clusters)&&!(target.facts().colour==crate::Colour::Red)"
    );
}

#[test]
fn faulty_conditions_are_refused() {
    for (source, expected) in [
        ("wgp_mdoe", "did you mean `wgp_mode`?"),
        ("sgprs", "is not a bool"),
        ("sgprs + 1", "is not a condition"),
        ("sgprs == red", "compared with a number"),
        ("colour == gren", "did you mean `green`?"),
        ("colour < green", "cannot be compared with `<`"),
    ] {
        let errors = condition(source, |_, _| ()).unwrap_err();
        assert!(errors.contains(expected), "{source}\n{errors}");
    }
}

//! Small functions written as text, with the changes that a pass should make marked in them.
//!
//! Instructions are separated by `;` or a line break. `+` marks one that the pass must add, `-` one
//! that it must remove, and `~` a soft wait that it must remove or replace. `N:` starts block N.

use gfxc_mc::{Block, Code, Inst, Names, Operand, parse, print};
use gfxc_sync::FunctionKind;
use gfxc_targets::{Processor, Target};

pub type Pass = fn(&Target, &mut Code, FunctionKind);

/// A processor's name, and perhaps features after a space.
pub fn target(name: &str) -> Target {
    let (processor, features) = name.split_once(' ').unwrap_or((name, ""));
    Target::new(Processor::named(processor).unwrap()).with_features(features).unwrap()
}

/// The function before the pass.
pub fn input(target: &Target, text: &str) -> Code {
    read(target, text, &['+'])
}

fn read(target: &Target, text: &str, left_out: &[char]) -> Code {
    let mut code = Code { blocks: vec![Block::default()] };
    for line in text.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(label) = line.strip_suffix(':') {
            assert_eq!(label.parse(), Ok(code.blocks.len()), "blocks are numbered in order");
            code.blocks.push(Block::default());
        } else if !line.starts_with(left_out) {
            let mut inst = instruction(target, line.trim_start_matches(['+', '-', '~']));
            inst.soft = line.starts_with('~');
            code.blocks.last_mut().unwrap().insts.push(inst);
        }
    }
    code
}

pub fn instruction(target: &Target, text: &str) -> Inst {
    let mut inst =
        parse(target, text.trim()).unwrap_or_else(|error| panic!("{text}: {error}")).first;
    if let Some(position) = inst.op.info().position(gfxc_targets::isa::Role::Target) {
        let block = inst.operands()[position].as_constant().unwrap();
        inst.operands_mut()[position] = Operand::label(block as u32);
    }
    inst
}

struct Numbers;

impl Names for Numbers {
    fn label(&self, block: u32, text: &mut String) {
        *text += &block.to_string();
    }

    fn symbol(&self, symbol: u32, text: &mut String) {
        self.label(symbol, text);
    }
}

pub fn text_of(target: &Target, inst: &Inst) -> String {
    let mut text = String::new();
    print(target, inst, &Numbers, &mut text).unwrap_or_else(|error| panic!("{inst:?}: {error}"));
    text
}

fn listing(target: &Target, code: &Code) -> String {
    let block =
        |block: &Block| block.insts.iter().map(|inst| text_of(target, inst) + "\n").collect();
    code.blocks.iter().map(block).collect::<Vec<String>>().join("--\n")
}

/// Checks that `pass` makes the marked changes on each of `targets`, and no more when run again.
#[track_caller]
pub fn check(pass: Pass, kind: FunctionKind, targets: &[&str], text: &str) {
    for name in targets {
        let target = target(name);
        let expected = listing(&target, &read(&target, text, &['-', '~']));
        let mut code = input(&target, text);
        for run in ["first", "second"] {
            pass(&target, &mut code, kind);
            let found = listing(&target, &code);
            assert!(found == expected, "{name}, {run} run, expected:\n{expected}\nfound:\n{found}");
        }
        let mut insts = code.blocks.iter().flat_map(|block| &block.insts);
        assert!(insts.all(|inst| inst.form.is_some() && !inst.soft), "{name}: {code:?}");
    }
}

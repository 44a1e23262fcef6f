//! The object writers against `llvm-mc`, `llvm-readelf`, `llvm-objdump` and `ld.lld`.

use gfxc_mc::object::*;
use gfxc_mc::{Block, Code, Inst, Operand, Reg, SymbolPart, SymbolRef};
use gfxc_targets::isa::Op;
use gfxc_targets::{EntryValue, Processor, RegisterUse, Target};
use gfxc_tests::Llvm;
use gfxc_tests::compare::{Outputs, section};
use object::{Object, ObjectSection, ObjectSymbol};

const RELATIVE: [SymbolPart; 2] = [SymbolPart::Rel32Lo, SymbolPart::Rel32Hi];

fn end() -> Vec<Inst> {
    vec![Inst::new(Op::SEndpgm, &[Operand::constant(0)])]
}

fn branch(block: u32) -> Vec<Inst> {
    vec![Inst::new(Op::SCbranchScc0, &[Operand::label(block)])]
}

fn filler(count: usize) -> Vec<Inst> {
    vec![Inst::new(Op::VMovB32, &[Reg::vgpr(9, 1).into(), Reg::sgpr(21, 1).into()]); count]
}

/// Puts the address of a symbol, or of its place in the offset table, in `s[0:1]`.
fn address(symbol: u32, parts: [SymbolPart; 2]) -> Vec<Inst> {
    let add = |op, half: usize| {
        let reg = Reg::sgpr(half as u16, 1).into();
        Inst::new(op, &[reg, reg, SymbolRef { symbol, addend: 0, part: parts[half] }.into()])
    };
    vec![
        Inst::new(Op::SGetpcB64, &[Reg::sgpr(0, 2).into()]),
        add(Op::SAddU32, 0),
        add(Op::SAddcU32, 1),
    ]
}

fn function(target: Target, name: &str, blocks: Vec<Vec<Inst>>, kernel: Option<Kernel>) -> Symbol {
    let code = Code { blocks: blocks.into_iter().map(|insts| Block { insts }).collect() };
    Symbol::new(name, Definition::Function(Function::new(target, &code, kernel, true)))
}

fn data(name: &str, writable: bool, bytes: Vec<u8>, pointers: Vec<Pointer>) -> Symbol {
    Symbol::new(name, Definition::Data(Data { size: 40, alignment: 16, writable, bytes, pointers }))
}

fn argument(index: u32, kind: ArgumentKind) -> Argument {
    Argument { name: None, kind, offset: 8 * index, size: 8, alignment: 8 }
}

fn plain_kernel(target: Target) -> Kernel {
    Kernel::new(&target, EntryState::new(&target, []))
}

fn outputs(module: &Module) -> Outputs {
    Outputs {
        assembly: module.assembly().unwrap(),
        relocatable: module.relocatable().unwrap(),
        code_object: module.code_object().unwrap(),
    }
}

/// One of each kind of symbol, reference and kernel property.
fn varied_module(target: Target) -> Module {
    let agprs = target.facts().agprs.min(11);
    let busy = Kernel {
        arguments: vec![
            argument(0, ArgumentKind::GlobalPointer),
            argument(1, ArgumentKind::LdsPointer { pointee_alignment: 4 }),
            argument(2, ArgumentKind::Value),
        ],
        hidden_arguments: Some(vec!["hidden_queue_ptr"]),
        registers: RegisterUse { sgprs: 45, vgprs: 37, agprs, vcc: true, flat_scratch: false },
        lds_bytes: 4096,
        scratch_bytes: 48,
        dynamic_stack: true,
        vgpr_spills: 3,
        float_modes: FloatModes {
            f32_denormals: Denormals::Flush,
            ieee: false,
            ..FloatModes::default()
        },
        max_workgroup_size: 128,
        required_workgroup_size: Some([64, 2, 1]),
        uniform_workgroups: true,
        ..Kernel::new(&target, EntryState::new(&target, EntryValue::ALL))
    };
    let blocks = vec![
        branch(2),
        filler(0x3f),
        [1, 3, 4, 5].into_iter().flat_map(|symbol| address(symbol, RELATIVE)).collect(),
        address(7, [SymbolPart::GotPcRel32Lo, SymbolPart::GotPcRel32Hi]),
        branch(1),
        end(),
    ];
    let back = vec![vec![Inst::new(Op::SSetpcB64, &[Reg::sgpr(30, 2).into()])]];
    let pointers = [(8, 3, 5), (16, 1, 0), (24, 7, -8)];
    let pointers = pointers.map(|(offset, symbol, addend)| Pointer { offset, symbol, addend });
    let symbols = vec![
        function(target, "busy", blocks, Some(busy)),
        Symbol { linkage: Linkage::Local, ..function(target, "helper", back, None) },
        function(target, "empty", vec![end()], Some(plain_kernel(target))),
        data("table", false, (1..=20).collect(), vec![]),
        Symbol { hidden: true, ..data("zeros", true, vec![], vec![]) },
        Symbol { linkage: Linkage::Weak, ..data("counter", true, vec![9], vec![]) },
        data("pointers", false, vec![1; 40], pointers.into()),
        Symbol::new("outside", Definition::ExternalData),
    ];
    Module { symbols, ..Module::new(target) }
}

/// What a linked [`varied_module`] exports, and the symbol that each of its references leads to.
fn links(bytes: &[u8]) -> Vec<String> {
    let file = object::File::parse(bytes).unwrap();
    let name_of = |address: u64| {
        let holds =
            |symbol: &object::Symbol| address.wrapping_sub(symbol.address()) < symbol.size();
        match file.symbols().find(holds) {
            Some(symbol) => format!("{}+{}", symbol.name().unwrap(), address - symbol.address()),
            None => "the offset table".to_owned(),
        }
    };
    let word = |address: u64| {
        let mut code =
            [".text", ".rodata"].into_iter().filter_map(|name| file.section_by_name(name));
        let found = code.find_map(|section| section.data_range(address, 4).unwrap());
        u64::from(u32::from_le_bytes(found.unwrap().try_into().unwrap()))
    };
    let address = |name| file.symbol_by_name(name).unwrap().address();

    let mut lines = Vec::new();
    for symbol in file.dynamic_symbols() {
        lines.push(format!("{:?} {} {:?}", symbol.name(), symbol.size(), symbol.flags()));
    }
    for entry in section(bytes, ".rela.dyn").chunks(24) {
        let field = |index: usize| u64::from_le_bytes(entry[8 * index..][..8].try_into().unwrap());
        let symbol =
            file.dynamic_symbols().find(|symbol| symbol.index().0 as u64 == field(1) >> 32);
        let destination = match symbol {
            Some(symbol) => format!("{}{:+}", symbol.name().unwrap(), field(2) as i64),
            None => name_of(field(2)),
        };
        lines.push(format!("{} holds {destination} by {}", name_of(field(0)), field(1) as u32));
    }
    lines.sort();
    for descriptor in ["busy.kd", "empty.kd"].map(address) {
        lines.push(name_of(descriptor + word(descriptor + 16)));
    }
    // The five sequences of 20 bytes end before the kernel's last two instructions.
    let end = address("busy") + file.symbol_by_name("busy").unwrap().size() - 8;
    for start in (1..=5).map(|index| end - 20 * index) {
        lines.push(name_of((start + 4).wrapping_add(word(start + 8) | word(start + 16) << 32)));
    }
    lines
}

#[test]
fn every_processor_and_mode_agrees_with_llvm() {
    let Some(llvm) = Llvm::find() else { return };
    for processor in Processor::all() {
        let other_modes = ["+wavefrontsize64", "+cumode", "+tgsplit", "-xnack", "+sramecc"];
        let default = Target::new(processor);
        let changes =
            |feature: &&str| default.with_features(feature).is_ok_and(|new| new != default);
        let other_modes: Vec<_> = other_modes.into_iter().filter(changes).collect();
        for (features, version) in [(String::new(), None), (other_modes.join(","), Some(6))] {
            let mut module = varied_module(default.with_features(&features).unwrap());
            module.code_object_version = version;
            let outputs = outputs(&module);
            let linked = outputs.check(llvm, processor.name(), &features);
            let linked =
                linked.unwrap_or_else(|problem| panic!("{processor} {features}: {problem}"));
            assert_eq!(links(&outputs.code_object), links(&linked), "{processor}");
        }
    }
}

#[test]
fn names_stay_text() {
    let Some(llvm) = Llvm::find() else { return };
    let target: Target = "gfx1100".parse().unwrap();
    let words = "v0 exec 0 1e3 n true ~ - a;b//c/* it's ядро 核🙂 .end_amdgpu_metadata ...";
    let mut module = Module::new(target);
    for (index, name) in words.split(' ').chain(["a b", "#: x", "\u{85}\u{2028}"]).enumerate() {
        let mut kernel = plain_kernel(target);
        for (index, name) in [(0, name.to_owned()), (1, format!("{name}\"\\\n"))] {
            kernel
                .arguments
                .push(Argument { name: Some(name), ..argument(index, ArgumentKind::Value) });
        }
        let blocks = vec![address(index as u32, RELATIVE), branch(0), end()];
        module.symbols.push(function(target, name, blocks, Some(kernel)));
    }
    let itself = Pointer { offset: 0, symbol: module.symbols.len() as u32, addend: 0 };
    module.symbols.push(data("quote\"and\\", false, vec![], vec![itself]));
    for like_a_label in [".LBB0_0", ".LBB_0_0"] {
        module
            .symbols
            .push(Symbol { linkage: Linkage::Local, ..data(like_a_label, false, vec![], vec![]) });
    }
    outputs(&module).check(llvm, "gfx1100", "").unwrap();

    module.symbols[0].name = "new\nline".into();
    assert!(module.assembly().unwrap_err().message.contains("cannot be spelt in assembly"));
    assert!(module.code_object().is_ok());
}

#[test]
fn far_branches_and_empty_modules_assemble() {
    let Some(llvm) = Llvm::find() else { return };
    for name in ["gfx942", "gfx1010"] {
        let target: Target = name.parse().unwrap();
        let mut module = Module::new(target);
        outputs(&module).check(llvm, name, "").unwrap();

        let blocks = vec![branch(3), filler(40_000), branch(0), end()];
        module.symbols.push(function(target, "far", blocks, Some(plain_kernel(target))));
        outputs(&module).check(llvm, name, "").unwrap();
    }
}

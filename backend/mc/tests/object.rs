//! Entry state, branch layout, linking and refusals. The `tests` package compares with LLVM.

use gfxc_mc::object::{Data, Definition, EntryState, Function, Kernel, Module, Pointer, Symbol};
use gfxc_mc::{Block, Code, Inst, Operand, Reg, SymbolPart, SymbolRef, decode};
use gfxc_targets::isa::{Op, RegisterFile};
use gfxc_targets::{EntryValue, Target};
use object::{Object, ObjectSection, ObjectSymbol};

fn target(id: &str) -> Target {
    id.parse().unwrap()
}

fn inst(op: Op, operand: Operand) -> Inst {
    Inst::new(op, &[operand])
}

fn end() -> Inst {
    inst(Op::SEndpgm, Operand::constant(0))
}

/// Four bytes each.
fn filler(count: usize) -> Vec<Inst> {
    vec![Inst::new(Op::VMovB32, &[Reg::vgpr(0, 1).into(), Reg::vgpr(1, 1).into()]); count]
}

fn module(target: Target, blocks: Vec<Vec<Inst>>) -> Module {
    let code = Code { blocks: blocks.into_iter().map(|insts| Block { insts }).collect() };
    let kernel = Some(Kernel::new(&target, EntryState::new(&target, [])));
    let function = Definition::Function(Function::new(target, &code, kernel, true));
    Module { symbols: vec![Symbol::new("k", function)], ..Module::new(target) }
}

fn function(module: &mut Module) -> &mut Function {
    match &mut module.symbols[0].definition {
        Definition::Function(function) => function,
        _ => unreachable!(),
    }
}

fn text(module: &Module) -> Vec<u8> {
    let file = module.relocatable().unwrap();
    let file = object::File::parse(&*file).unwrap();
    let size = file.symbol_by_name("k").unwrap().size() as usize;
    file.section_by_name(".text").unwrap().data().unwrap()[..size].to_vec()
}

#[test]
fn values_arrive_where_each_family_puts_them() {
    use EntryValue::*;
    let needs =
        [KernargPtr, DispatchPtr, WorkgroupIdZ, WorkitemIdZ, ScratchDescriptor, ScratchWaveOffset];
    let place = |id, features, value| {
        let entry = EntryState::new(&target(id).with_features(features).unwrap(), needs);
        entry.get(value).map(|found| (found.reg, found.low, found.width))
    };
    assert_eq!(place("gfx900", "", KernargPtr), Some((Reg::sgpr(6, 2), 0, 32)));
    assert_eq!(place("gfx900", "", ScratchWaveOffset), Some((Reg::sgpr(10, 1), 0, 32)));
    assert_eq!(place("gfx900", "", WorkitemIdZ), Some((Reg::vgpr(2, 1), 0, 32)));
    assert_eq!(place("gfx942", "", KernargPtr), Some((Reg::sgpr(2, 2), 0, 32)));
    assert_eq!(place("gfx942", "", ScratchWaveOffset), None);
    assert_eq!(place("gfx942", "", WorkitemIdX), Some((Reg::vgpr(0, 1), 0, 10)));
    assert_eq!(place("gfx1100", "", WorkgroupIdZ), Some((Reg::sgpr(15, 1), 0, 32)));
    assert_eq!(place("gfx1100", "+wavefrontsize64", WorkgroupIdZ), Some((Reg::sgpr(5, 1), 0, 32)));
    assert_eq!(
        place("gfx1201", "", WorkgroupIdZ),
        Some((Reg::new(RegisterFile::Ttmp, 7, 1), 16, 16))
    );
}

/// Checks, from the bytes, that every block is intact and that every branch reaches its block.
/// Block `n` is a marker, `lengths[n]` fillers and a branch to `destinations[n]`.
fn check_branches(target: Target, lengths: &[usize], destinations: &[usize]) {
    let marker = |block: usize| inst(Op::SSleep, Operand::constant(block as u64));
    let mut blocks: Vec<_> = (0..lengths.len())
        .map(|n| {
            let branch = inst(Op::SCbranchScc1, Operand::label(destinations[n] as u32));
            [vec![marker(n)], filler(lengths[n]), vec![branch]].concat()
        })
        .collect();
    blocks.push(vec![marker(lengths.len()), end()]);
    let text = text(&module(target, blocks));

    // Decoding each of the many fillers would be slow.
    let (first_filler, filler) = (&text[4..8], filler(1)[0]);
    let at = |pc: usize| match text[pc..].starts_with(first_filler) {
        true => filler,
        false => decode(&target, &text[pc..]).unwrap().0.first,
    };
    let destination = |pc: usize| {
        let words = i16::from_le_bytes([text[pc], text[pc + 1]]);
        assert!(!target.facts().faulty_branch_offsets.contains(&(words as u32)));
        (pc + 4).checked_add_signed(4 * isize::from(words)).unwrap()
    };
    let skip_added = |mut pc: usize| loop {
        match at(pc).op {
            Op::SBranch => pc = destination(pc),
            Op::SNop | Op::SWaitcntVscnt => pc += 4,
            _ => return pc,
        }
    };
    let block_at = |pc| (at(pc).op, at(pc).operands()[0].as_constant());
    let (mut pc, mut moves) = (0, Vec::new());
    while at(pc).op != Op::SEndpgm {
        match at(pc).op {
            Op::SSleep => {
                assert_eq!(block_at(pc).1, Some(moves.len() as u64));
                moves.push(0);
            }
            Op::SCbranchScc1 => {
                let expected = destinations[moves.len() - 1] as u64;
                assert_eq!(block_at(skip_added(destination(pc))), (Op::SSleep, Some(expected)));
            }
            _ => *moves.last_mut().unwrap() += 1,
        }
        pc = skip_added(pc + 4);
    }
    assert_eq!(moves[..lengths.len()], *lengths);
}

#[test]
fn no_branch_keeps_a_faulty_offset() {
    // In some of these, the no-op after one branch gives the branch before it the faulty offset.
    for second in 28..34 {
        for third in 26..34 {
            check_branches(target("gfx1010"), &[1, second, third, 60 - third, 1], &[3, 4, 5, 0, 5]);
        }
    }
}

#[test]
fn far_branches_arrive() {
    for id in ["gfx900", "gfx1010", "gfx1201"] {
        check_branches(target(id), &[1, 32765, 1], &[2, 2, 1]);
        check_branches(target(id), &[1, 32766, 1], &[2, 1, 0]);
        check_branches(target(id), &[1, 5, 70_000, 3, 9000], &[4, 4, 2, 0, 1]);
    }
}

#[test]
fn relative_references_count_from_the_program_counter() {
    let add = |op, index, part| {
        let (reg, symbol) = (Reg::sgpr(index, 1).into(), SymbolRef { symbol: 1, addend: 12, part });
        Inst::new(op, &[reg, reg, symbol.into()])
    };
    let code = vec![
        inst(Op::SGetpcB64, Reg::sgpr(0, 2).into()),
        inst(Op::SNop, Operand::constant(0)),
        add(Op::SAddU32, 0, SymbolPart::Rel32Lo),
        add(Op::SAddcU32, 1, SymbolPart::Rel32Hi),
        end(),
    ];
    let mut module = module(target("gfx942"), vec![code]);
    let table = Data { size: 16, bytes: vec![7], alignment: 4, ..Data::default() };
    module.symbols.push(Symbol::new("table", Definition::Data(table)));

    let file = module.code_object().unwrap();
    let file = object::File::parse(&*file).unwrap();
    let address = |name| file.symbol_by_name(name).unwrap().address();
    let text = file.section_by_name(".text").unwrap().data().unwrap();
    let distance = u64::from_le_bytes([&text[12..16], &text[20..24]].concat().try_into().unwrap());
    assert_eq!((address("k") + 4).wrapping_add(distance), address("table") + 12);

    let descriptor = file.section_by_name(".rodata").unwrap().data().unwrap();
    let distance = u64::from_le_bytes(descriptor[16..24].try_into().unwrap());
    assert_eq!(address("k.kd") + distance, address("k"));
}

#[test]
fn what_cannot_be_loaded_is_refused() {
    fn kernel(module: &mut Module) -> &mut Kernel {
        function(module).kernel.as_mut().unwrap()
    }
    fn add(module: &mut Module, name: &str, data: Data) {
        module.symbols.push(Symbol::new(name, Definition::Data(Data { alignment: 8, ..data })));
    }
    let refused = |expected: &str, spoil: fn(&mut Module)| {
        let mut module = module(target("gfx900:xnack-"), vec![vec![end()]]);
        spoil(&mut module);
        let message = module.code_object().unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    };
    refused("needs 65537 bytes of LDS", |module| kernel(module).lds_bytes = 65537);
    refused("needs 65 VGPRs", |module| kernel(module).registers.vgprs = 65);
    refused("does not locate any", |module| kernel(module).scratch_bytes = 4);
    refused("version 4 is not supported", |module| module.code_object_version = Some(4));
    refused("built for gfx900:xnack+", |module| function(module).target = target("gfx900:xnack+"));
    refused("a kernel's descriptor", |module| add(module, "k.kd", Data::default()));
    refused("too large", |module| add(module, "big", Data { size: 1 << 31, ..Data::default() }));
    refused("`absent` is used but not defined", |module| {
        module.symbols.push(Symbol::new("absent", Definition::ExternalFunction));
        let pointers = vec![Pointer { offset: 0, symbol: 1, addend: 0 }];
        add(module, "callback", Data { size: 8, pointers, ..Data::default() });
    });
    refused("needs code object version 6", |module| {
        module.symbols.clear();
        (module.target, module.code_object_version) = (target("gfx11-generic"), Some(5));
    });
}

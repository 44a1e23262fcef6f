//! Random functions with branches, loops and calls, made of any operations that a target has.
//! They use few registers, so that most instructions depend on a neighbour.

use fastrand::Rng;
use gfxc_mc::{Block, Code, Inst, Operand, Reg, choose_form, modifier_range};
use gfxc_sync::FunctionKind;
use gfxc_targets::Target;
use gfxc_targets::isa::{
    Data, Extent, Flow, Modifier, Op, OperandInfo, OperandKind, RegisterFile, Role, Tag,
};

/// A kind of operation, and how often it comes.
type Kind = (fn(Op) -> bool, usize);

fn writes_scalar(op: Op) -> bool {
    op.info().operands().iter().any(|info| info.written && info.accepts(OperandKind::Sgpr))
}

fn reads_mask(op: Op) -> bool {
    op.info().operands().iter().any(|info| info.read && info.data == Data::LaneMask)
        || op.name().contains("div_fmas")
}

const KINDS: [Kind; 20] = [
    (|op| op.is(Tag::Valu) && !op.is(Tag::Compare) && !op.is(Tag::Matrix), 8),
    (|op| matches!(op, Op::VMovB32 | Op::VAddF32 | Op::VFmaF16 | Op::VNop), 5),
    (|op| op.is(Tag::Valu) && writes_scalar(op), 3),
    (|op| op.is(Tag::Valu) && reads_mask(op), 3),
    (|op| op.is(Tag::Valu) && op.is(Tag::CrossLane), 3),
    (|op| op.is(Tag::Trans), 3),
    (|op| op.is(Tag::Matrix) || op.name().contains("accvgpr"), 3),
    (|op| op.is(Tag::Dot) || op.is(Tag::Packed), 1),
    (|op| op.is(Tag::Salu) && !op.is(Tag::SideEffects), 6),
    (|op| op.name().contains("saveexec"), 1),
    (|op| op.is(Tag::Smem), 2),
    (|op| op.is(Tag::Vmem) && op.is(Tag::Load) && !op.is(Tag::Store), 4),
    (|op| op.is(Tag::Vmem) && op.is(Tag::Store) && !op.is(Tag::Atomic), 2),
    (|op| op.is(Tag::Vmem), 1),
    (|op| op.is(Tag::Ds), 3),
    (|op| op.is(Tag::Vmem) && !op.is(Tag::Load) && !op.is(Tag::Store), 1),
    (
        |op| {
            matches!(
                op,
                Op::SGetregB32
                    | Op::SSetregB32
                    | Op::SDenormMode
                    | Op::SSendmsg
                    | Op::SBarrier
                    | Op::SNop
            )
        },
        1,
    ),
    (|op| op.is(Tag::Wait), 1),
    (|op| op.is(Tag::Export) || op.is(Tag::Interpolate), 1),
    (|op| op.is(Tag::Ds) && op.is(Tag::SideEffects), 1),
];

pub struct Generator {
    target: Target,
    random: Rng,
    kinds: Vec<Vec<Op>>,
    /// The kinds that the current function draws from, each as often as it should come.
    mix: Vec<usize>,
    /// How many registers of each file the current function uses.
    spread: u16,
    /// The current instruction takes accumulation registers where it can.
    uses_agprs: bool,
    /// The only matrix product of the current function, if it has joins. There, LLVM takes the
    /// distance from the product on one path and the latency from that on another.
    product: Option<Op>,
}

impl Generator {
    /// Uses the operations of `target` that are `allowed`.
    pub fn new(target: Target, seed: u64, allowed: fn(Op) -> bool) -> Generator {
        let usable = |op: Op| target.has(op) && op.info().flow == Flow::Next && allowed(op);
        let ops = |kind: &Kind| Op::all().filter(|&op| usable(op) && kind.0(op)).collect();
        Generator {
            target,
            random: Rng::with_seed(seed),
            kinds: KINDS.iter().map(ops).collect(),
            mix: Vec::new(),
            spread: 4,
            uses_agprs: false,
            product: None,
        }
    }

    pub fn function(&mut self, kind: FunctionKind, blocks: u32) -> Code {
        // Leaving kinds out lets the others meet without something in between that ends a hazard.
        self.mix = vec![1];
        for (index, (_, weight)) in KINDS.iter().enumerate() {
            if !self.kinds[index].is_empty() && self.random.bool() {
                self.mix.extend(std::iter::repeat_n(index, *weight));
            }
        }
        self.spread = [4, 8, 24][self.random.usize(..3)];
        let products = self.kinds.iter().flatten().filter(|op| op.is(Tag::Matrix) && blocks > 1);
        self.product = self.random.choice(products.copied().collect::<Vec<_>>());
        let mut code =
            Code { blocks: (0..blocks).map(|index| self.block(index, blocks)).collect() };
        code.blocks.push(Block {
            insts: vec![match kind {
                FunctionKind::Kernel => Inst::new(Op::SEndpgm, &[Operand::constant(0)]),
                FunctionKind::Callable => Inst::new(Op::SSetpcB64, &[Reg::sgpr(30, 2).into()]),
            }],
        });
        code
    }

    /// Every block but the first may be a target, and every block can reach the next.
    fn block(&mut self, index: u32, blocks: u32) -> Block {
        let mut insts: Vec<_> = (0..self.random.usize(..14)).map(|_| self.instruction()).collect();
        if self.random.usize(..20) == 0 {
            insts.push(Inst::new(
                Op::SSwappcB64,
                &[Reg::sgpr(30, 2).into(), Reg::sgpr(2, 2).into()],
            ));
        }
        if blocks > 1 && self.random.usize(..4) > 0 {
            let op =
                [Op::SCbranchScc0, Op::SCbranchVccnz, Op::SCbranchExecz][self.random.usize(..3)];
            let (mut taken, mut other) = (self.random.u32(1..=blocks), index + 1);
            if self.random.usize(..4) == 0 {
                std::mem::swap(&mut taken, &mut other);
            }
            // Where `vccz` can be stale, LLVM takes it to be so at the start of every block.
            if op == Op::SCbranchVccnz
                && self.target.facts().wave_sizes.len() == 1
                && self.target.wave64()
            {
                insts.push(Inst::new(Op::SMovB64, &[Reg::vcc(2).into(), Reg::sgpr(0, 2).into()]));
            }
            insts.push(Inst::new(op, &[Operand::label(taken)]));
            insts.extend(
                (other != index + 1).then(|| Inst::new(Op::SBranch, &[Operand::label(other)])),
            );
        }
        Block { insts }
    }

    fn instruction(&mut self) -> Inst {
        loop {
            let ops = &self.kinds[self.mix[self.random.usize(..self.mix.len())]];
            let op = ops[self.random.usize(..ops.len())];
            let op = self.product.filter(|_| op.is(Tag::Matrix)).unwrap_or(op);
            if let Some(inst) = self.instance(op) {
                return inst;
            }
        }
    }

    /// `op` with random operands, if any that are tried can be encoded.
    pub fn instance(&mut self, op: Op) -> Option<Inst> {
        (0..8).find_map(|_| {
            let mut inst = self.attempt(op);
            choose_form(&self.target, &mut inst).ok().map(|()| inst)
        })
    }

    fn attempt(&mut self, op: Op) -> Inst {
        // The judge crashes on these with accumulation registers.
        let needs_vgprs = op.is(Tag::Atomic) || op.name().contains("permute");
        self.uses_agprs =
            self.random.usize(..if op.is(Tag::Matrix) { 2 } else { 8 }) == 0 && !needs_vgprs;
        let has_base =
            op.info().position(Role::Saddr).is_some() && !op.is(Tag::Flat) && self.random.bool();
        let operands: Vec<_> =
            op.info().operands().iter().map(|info| self.operand(op, info, has_base)).collect();
        let mut inst = Inst::new(op, &operands);
        if op.is(Tag::Vmem) && op.info().position(Role::Rsrc).is_some() {
            inst.set(Modifier::Offen, 1);
        }
        if op.is(Tag::Matrix)
            && operands[3].as_reg().map(|reg| reg.dwords)
                == operands[0].as_reg().map(|reg| reg.dwords)
            // The judge takes the addend of any WMMA to be its result.
            && (self.random.bool() || !op.name().contains("mfma"))
        {
            inst.operands_mut()[3] = operands[0];
        }
        if op.name().ends_with("f8f6f4") && self.random.bool() {
            for (position, format) in [(1, Modifier::AFormat), (2, Modifier::BFormat)] {
                let half = operands[position].as_reg().map(|reg| reg.part(0, reg.dwords / 2));
                inst.operands_mut()[position] = half.map_or(Operand::OFF, Operand::from);
                inst.set(format, 4);
            }
        }
        // After another wait, LLVM overlooks this one.
        if modifier_range(&self.target, op, Modifier::WaitExp).is_some() {
            inst.set(Modifier::WaitExp, 7);
        }
        // Each register of a packed export is written twice.
        if op == Op::ExportV2f16 {
            (inst.operands_mut()[2], inst.operands_mut()[4]) = (operands[1], operands[3]);
        }
        if op.name().starts_with("v_div_scale") {
            inst.operands_mut()[2] = operands[3];
        }
        let selects = matches!(op, Op::VMovB32 | Op::VAddF32 | Op::VRcpF32 | Op::VCndmaskB32)
            && operands.iter().take(3).all(|operand| operand.as_reg().is_some_and(Reg::is_vector));
        match self.random.usize(..6) {
            0 if selects => inst.with(Modifier::DppCtrl, 0x111),
            1 if selects => {
                inst.with(Modifier::DstSel, self.random.i32(4..=6)).with(Modifier::DstUnused, 0)
            }
            2 | 3 if op == Op::VFmaF16 => {
                inst.operands_mut()[0].high = true;
                inst
            }
            _ => inst,
        }
    }

    fn operand(&mut self, op: Op, info: &OperandInfo, has_base: bool) -> Operand {
        let dwords = match info.extent {
            Extent::Address if has_base => 1,
            Extent::BufferAddress => 1,
            _ => info.dwords(self.target.lane_mask_dwords() as u8),
        };
        let index =
            self.random.u16(..self.spread) & !(u16::from(dwords).next_power_of_two().min(4) - 1);
        // These take few scalar sources.
        let is_picky = op.name().contains("v_div_")
            || op.name().contains("mac")
            || op.is(Tag::Packed)
            || op.is(Tag::Dot)
            || op.is(Tag::Matrix);
        let is_factor = matches!(info.role, Role::Src0 | Role::Src1);
        let choice = if is_picky { 0 } else { self.random.usize(..16) };
        match info.role {
            Role::Imm => Operand::constant(self.immediate(op)),
            _ if info.accepts(OperandKind::Agpr)
                && (!info.accepts(OperandKind::Vgpr)
                    || (self.uses_agprs && !(is_factor && self.random.bool()))) =>
            {
                Reg::new(RegisterFile::Agpr, index, dwords).into()
            }
            Role::Saddr if !has_base => Operand::OFF,
            Role::Src0 if op.is(Tag::Wait) => Reg::null(1).into(),
            _ if info.accepts(OperandKind::Vgpr)
                && (choice < 11 || !info.accepts(OperandKind::Sgpr)) =>
            {
                Reg::vgpr(index, dwords).into()
            }
            _ if info.accepts(OperandKind::Off) && choice == 14 => Operand::OFF,
            _ if !info.accepts(OperandKind::Sgpr)
                || (info.accepts(OperandKind::Inline) && choice == 15) =>
            {
                Operand::constant(0)
            }
            _ => match self.random.usize(..10) {
                0 | 1 if dwords <= 2 => Reg::vcc(dwords).into(),
                2 if dwords <= 2 && op.is(Tag::Salu) => Reg::exec(dwords).into(),
                3 if dwords == 1 && op.is(Tag::Salu) => Reg::M0.into(),
                _ => Reg::sgpr(index, dwords).into(),
            },
        }
    }

    fn immediate(&mut self, op: Op) -> u64 {
        match op {
            Op::SWaitcnt | Op::SWaitAlu => u64::from(self.random.u16(..) | self.random.u16(..)),
            Op::SSendmsg => 1,
            // Not the lowest bit of MODE: LLVM pads that however much padding is there.
            Op::SSetregB32 => [0x41, 2][self.random.usize(..2)],
            _ => self.random.u64(..3),
        }
    }
}

//! Inline assembly: reads its constraints, and makes one node of it.

use gfxc_ir::{InstId, Result, Type, Value};
use gfxc_mc::Reg;
use gfxc_targets::isa::RegisterFile;

use super::Lowerer;
use super::values::Members;
use crate::graph::{Assembly, AssemblyOperand, Id, Opaque, Placement};
use crate::limits;

/// The constraints that ask for a constant. The assembler checks its range.
const CONSTANT_CODES: [&str; 9] = ["i", "n", "I", "J", "A", "B", "C", "^DA", "^DB"];

/// `v3`, `s[4:7]`, `vcc` and the like.
fn register_named(name: &str, mask_dwords: u8) -> Option<Reg> {
    let special = match name {
        "vcc" => Some(Reg::vcc(mask_dwords)),
        "vcc_lo" => Some(Reg::vcc(1)),
        "vcc_hi" => Some(Reg::vcc(2).part(1, 1)),
        "m0" => Some(Reg::M0),
        _ => None,
    };
    special.or_else(|| {
        let file = file_named(name.get(..1)?)?;
        let range =
            name[1..].strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(&name[1..]);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
        Some(Reg::new(file, first, u8::try_from(last.checked_sub(first)?).ok()?.checked_add(1)?))
    })
}

fn file_named(code: &str) -> Option<RegisterFile> {
    match code {
        "v" | "^VA" => Some(RegisterFile::Vgpr),
        "s" | "r" => Some(RegisterFile::Sgpr),
        "a" => Some(RegisterFile::Agpr),
        _ => None,
    }
}

/// The choices that one constraint offers: letters, `^` with two letters, or a name in braces.
fn alternatives(mut code: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        code = code.trim_start_matches(['|', '%']);
        let length = match code.chars().next()? {
            '{' => code.find('}').map_or(code.len(), |end| end + 1),
            '^' => 3,
            '0'..='9' => code.find(|it: char| !it.is_ascii_digit()).unwrap_or(code.len()),
            letter => letter.len_utf8(),
        };
        let first;
        (first, code) = code.split_at_checked(length).unwrap_or((code, ""));
        Some(first)
    })
}

impl Lowerer<'_> {
    pub(super) fn inline_assembly(&mut self, id: InstId, index: u32) -> Result<Members> {
        let (module, source) = (self.module, self.module.inline_asm[index as usize]);
        let result = self.function[id].ty;
        let outputs: Vec<Type> = self.pieces(result)?.iter().map(|piece| piece.0).collect();
        let (mut types, mut arguments) = (outputs.iter(), self.function.operands(id).iter());
        let mut assembly = Assembly {
            text: module.symbols[source.text].into(),
            operands: Vec::new(),
            clobbers: Vec::new(),
            has_effects: source.side_effects || outputs.is_empty(),
            origin: self.build.origin,
        };
        let mismatch = "the constraints of this inline assembly do not match its operands";
        let (mut inputs, mut result_dwords) = (Vec::new(), 0);
        for constraint in module.symbols[source.constraints].split(',').filter(|it| !it.is_empty())
        {
            if let Some(name) = constraint.strip_prefix('~') {
                assembly.has_effects |= name == "{memory}";
                assembly.clobbers.extend(self.clobbered(name)?);
            } else if let Some(code) = constraint.strip_prefix('=') {
                let ty = *types
                    .next()
                    .filter(|_| inputs.is_empty())
                    .ok_or_else(|| self.error(mismatch))?;
                let dwords = self.operand_dwords(ty)?;
                let placement = self.placement(code.trim_start_matches('&'), dwords)?;
                if matches!(placement, Placement::Register(Reg::M0)) {
                    return Err(self.unsupported("`m0` as a result of inline assembly"));
                }
                let is_early = code.starts_with('&');
                assembly.operands.push(AssemblyOperand::Output { placement, dwords, is_early });
                result_dwords += usize::from(dwords);
            } else {
                let argument = *arguments.next().ok_or_else(|| self.error(mismatch))?;
                let operand = self.input(constraint, argument, &assembly.operands, &mut inputs)?;
                assembly.operands.push(operand);
            }
        }
        if types.next().is_some() || arguments.next().is_some() {
            return Err(self.error(mismatch));
        }
        if inputs.len().max(result_dwords).max(assembly.operands.len()) > limits::ASSEMBLY_DWORDS {
            let most = limits::ASSEMBLY_DWORDS;
            return Err(self.error(format!(
                "inline assembly has more than {most} dwords of inputs or results"
            )));
        }
        self.build.graph.assembly.push(assembly);
        let opaque = Opaque::Assembly(self.build.graph.assembly.len() as u32 - 1);
        let node = self.build.opaque(opaque, result_dwords as u8, &inputs);
        let (dwords, mut members, mut done) = (self.build.dwords(node), Members::new(), 0);
        for ty in outputs {
            let count = usize::from(self.operand_dwords(ty)?);
            members.extend(self.unpack(ty, &dwords[done..done + count])?);
            done += count;
        }
        Ok(members)
    }

    fn operand_dwords(&self, ty: Type) -> Result<u8> {
        let types = &self.module.types;
        let (bits, lane) = (types.bits(ty), types.bits(types.scalar(ty)));
        if types.is_aggregate(ty) || lane < 8 || !lane.is_power_of_two() || bits > 1024 {
            return Err(self.unsupported_on("inline assembly", ty));
        }
        Ok(bits.div_ceil(32) as u8)
    }

    fn input(
        &mut self,
        code: &str,
        argument: Value,
        earlier: &[AssemblyOperand],
        inputs: &mut Vec<Id>,
    ) -> Result<AssemblyOperand> {
        let (ty, members) = (self.type_of(argument), self.value(argument)?);
        let takes_constant = alternatives(code).any(|it| CONSTANT_CODES.contains(&it));
        let bits = self.module.types.bits(ty);
        if takes_constant && bits <= 64 && !self.module.types.is_aggregate(ty) {
            let dwords = self.pack(ty, &members)?;
            let value = self.build.tuple(&dwords);
            if let Some(value) = self.build.graph.constant(value) {
                let unused = if bits == 1 { 0 } else { 64 - bits };
                return Ok(AssemblyOperand::Constant((value << unused) as i64 >> unused));
            }
        }
        if alternatives(code).all(|it| CONSTANT_CODES.contains(&it)) {
            return Err(self.error(format!("the constraint `{code}` needs a constant")));
        }
        let dwords = self.operand_dwords(ty)?;
        inputs.extend(self.pack(ty, &members)?);
        let Ok(output) = code.parse::<u8>() else {
            return Ok(AssemblyOperand::Input { placement: self.placement(code, dwords)?, dwords });
        };
        let is_taken =
            earlier.iter().any(|it| matches!(it, AssemblyOperand::Tied(other) if *other == output));
        match earlier.get(usize::from(output)) {
            Some(AssemblyOperand::Output { dwords: size, .. }) if *size == dwords && !is_taken => {
                Ok(AssemblyOperand::Tied(output))
            }
            _ => {
                Err(self.error(format!("the constraint `{code}` names no free result of its size")))
            }
        }
    }

    fn placement(&self, code: &str, dwords: u8) -> Result<Placement> {
        let target = &self.properties.target;
        for choice in alternatives(code).filter(|_| !code.contains('*')) {
            let name = choice.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
            if let Some(reg) =
                name.and_then(|it| register_named(it, target.lane_mask_dwords() as u8))
            {
                // A single register stands for the tuple that starts there.
                let is_numbered = !matches!(reg.file, RegisterFile::Vcc | RegisterFile::M0);
                if reg.dwords != dwords && !(reg.dwords == 1 && is_numbered) {
                    return Err(self.error(format!("`{choice}` is not the size of its operand")));
                }
                return self.usable(Reg { dwords, ..reg }, choice).map(Placement::Register);
            }
            if let Some(file) = file_named(choice) {
                self.usable(Reg::new(file, 0, 0), choice)?;
                return Ok(Placement::File(file));
            }
        }
        Err(self.unsupported(format_args!("the inline assembly constraint `{code}`")))
    }

    fn usable(&self, reg: Reg, name: &str) -> Result<Reg> {
        let facts = self.properties.target.facts();
        let count = match reg.file {
            RegisterFile::Sgpr => facts.sgprs,
            RegisterFile::Vgpr => facts.vgprs,
            RegisterFile::Agpr => facts.agprs,
            _ => 2,
        };
        if reg.indices().end.max(1) > count as usize {
            return Err(self.error(format!("{} has no register for `{name}`", facts.name)));
        }
        Ok(reg)
    }

    /// Nothing is kept in `scc`, `m0` or the like across inline assembly, so they need no entry.
    fn clobbered(&self, name: &str) -> Result<Option<Reg>> {
        let bare = name.trim_matches(['{', '}']).to_ascii_lowercase().replace("gpr", "");
        let reg = register_named(&bare, 2).filter(|reg| *reg != Reg::M0);
        reg.map(|reg| self.usable(reg, name)).transpose()
    }
}

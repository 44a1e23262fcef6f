//! Sends each directive to the code that obeys it.

use object::elf;
use smallvec::SmallVec;

use super::data::string;
use super::diagnostic::{Flaw, Step, expect_end, shown};
use super::input::Line;
use super::{Assembler, Severity};
use crate::object::Linkage;
use crate::text::Lexer;

pub(super) fn lower_case(name: &[u8]) -> SmallVec<[u8; 64]> {
    name.iter().map(u8::to_ascii_lowercase).collect()
}

/// Debug information, and hints that change no code or data.
fn is_ignored(name: &[u8]) -> bool {
    const NAMES: [&[u8]; 12] = [
        b".loc",
        b".loc_label",
        b".file",
        b".line",
        b".ident",
        b".extern",
        b".addrsig",
        b".addrsig_sym",
        b".cg_profile",
        b".no_dead_strip",
        b".list",
        b".nolist",
    ];
    NAMES.contains(&name) || name.starts_with(b".cfi_")
}

fn unknown(name: &[u8], start: usize) -> Flaw {
    let problem = match name {
        b".endm" | b".endmacro" => "has no `.macro`",
        b".endr" => "has no `.rept`, `.irp` or `.irpc`",
        b".end_amdgpu_metadata" => "has no `.amdgpu_metadata`",
        b".end_amdhsa_kernel" => "has no `.amdhsa_kernel`",
        b".amd_kernel_code_t"
        | b".amdgpu_hsa_kernel"
        | b".hsa_code_object_version"
        | b".hsa_code_object_isa"
        | b".amd_amdgpu_hsa_metadata" => {
            "belongs to code object version 2; use `.amdhsa_kernel` and `.amdgpu_metadata`"
        }
        b".amdgpu_pal_metadata" | b".amd_amdgpu_pal_metadata" => {
            "is for PAL, which is not supported"
        }
        _ if name.starts_with(b".amdhsa_") => "must be inside `.amdhsa_kernel`",
        _ => "is not a directive or a macro",
    };
    Flaw::new(start, format_args!("`{}` {problem}", shown(name)))
}

impl<'a> Assembler<'a> {
    pub(super) fn directive(
        &mut self,
        written: &[u8],
        line: &Line<'a>,
        start: usize,
        lexer: &mut Lexer,
    ) -> Step {
        // A compiler writes this before most instructions.
        if written == b".loc" {
            return Ok(());
        }
        let name = &*lower_case(written);
        match name {
            _ if is_ignored(name) => return Ok(()),
            b".set" | b".equ" | b".equiv" => self.set(name == b".equiv", lexer),
            b".macro" => self.define_macro(start, lexer),
            b".purgem" => self.purge_macro(lexer),
            b".exitm" => self.exit_macro(start),
            b".altmacro" | b".noaltmacro" => {
                self.macros.alternate = name == b".altmacro";
                Ok(())
            }
            b".rept" | b".rep" | b".irp" | b".irpc" => {
                self.start_repetition(name, line, start, lexer)
            }
            b".include" => self.include(line, lexer),
            b".end" => {
                self.conditions.clear();
                self.input.stop();
                Ok(())
            }
            b".error" | b".err" | b".abort" | b".warning" | b".print" => {
                self.message(name, line, start, lexer)
            }

            b".text" | b".data" | b".bss" | b".rodata" => {
                self.sections.switch_to(&shown(name).to_string(), start)
            }
            b".section" => self.section(lexer),
            b".pushsection" => {
                self.sections.push();
                self.section(lexer)
            }
            b".popsection" => self.sections.pop(start),
            b".previous" => {
                self.sections.swap();
                Ok(())
            }

            b".globl" | b".global" => {
                self.each_symbol(lexer, |it| it.linkage = Some(Linkage::Global))
            }
            b".weak" => self.each_symbol(lexer, |it| it.linkage = Some(Linkage::Weak)),
            b".local" => self.each_symbol(lexer, |it| it.linkage = Some(Linkage::Local)),
            b".hidden" => self.each_symbol(lexer, |it| it.visibility = elf::STV_HIDDEN),
            b".protected" => self.each_symbol(lexer, |it| it.visibility = elf::STV_PROTECTED),
            b".internal" => self.each_symbol(lexer, |it| it.visibility = elf::STV_INTERNAL),
            b".type" => self.symbol_type(lexer),
            b".size" => self.symbol_size(line, lexer),
            b".comm" | b".common" | b".lcomm" | b".amdgpu_lds" => self.reserve_symbol(name, lexer),

            b".amdgcn_target" => self.name_target(lexer),
            b".amdhsa_code_object_version" => self.name_version(lexer),
            b".amdhsa_kernel" => self.open_kernel(line, start, lexer),
            b".end_amdhsa_kernel" if self.is_in_kernel() => self.close_kernel(start),
            _ if self.is_in_kernel() && name.starts_with(b".amdhsa_") => {
                self.kernel_setting(name, line, start, lexer)
            }
            b".amdgpu_metadata" => self.metadata(start),
            _ => self.data(name, line, lexer).unwrap_or_else(|| Err(unknown(written, start))),
        }?;
        expect_end(lexer)
    }

    fn message(&mut self, name: &[u8], line: &Line, start: usize, lexer: &mut Lexer) -> Step {
        let message = match lexer.at_end() {
            true => format!("`{}` was reached", shown(name)),
            false => shown(&string(lexer)?).to_string(),
        };
        match name {
            b".warning" => self.remark(Severity::Warning, line, Flaw::new(start, message)),
            b".print" => self.remark(Severity::Note, line, Flaw::new(start, message)),
            b".abort" => return Err(Flaw::fatal(start, message)),
            _ => return Err(Flaw::new(start, message)),
        }
        Ok(())
    }
}

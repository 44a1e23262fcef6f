//! Writes a module as text that LLVM and [`parse`] both read. It is for people and tests, not for speed.
//!
//! Values are numbered in order, and block `n` is `%bn`. What the parser does not keep is not printed.

mod instructions;
mod values;

use crate::*;
use std::fmt::{self, Display, Formatter};
use values::{list, show};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some((triple, _)) = self.triple {
            writeln!(f, "target triple = {}", self.display_string(triple))?;
        }
        for global in &self.globals {
            self.write_global(f, global)?;
        }
        for function in &self.functions {
            self.display_function(function).fmt(f)?;
        }
        self.write_intrinsics(f)?;
        self.write_nodes(f)
    }
}

impl Module {
    pub fn display_function(&self, function: &Function) -> impl Display {
        show(move |f| {
            self.write_header(f, function)?;
            if !function.is_defined() {
                return writeln!(f);
            }
            for &(kind, md) in &function.metadata {
                write!(f, " !{} ", &self.symbols[kind])?;
                self.write_metadata(f, md)?;
            }
            instructions::write_body(f, self, function)
        })
    }

    fn write_global(&self, f: &mut Formatter, global: &Global) -> fmt::Result {
        write!(f, "{} =", self.display_name(global.name))?;
        if global.initializer.is_none() && global.linkage == Linkage::External {
            f.write_str(" external")?;
        }
        write_linkage(f, global.linkage, global.visibility)?;
        if global.address_space != address_space::FLAT {
            write!(f, " addrspace({})", global.address_space)?;
        }
        if global.externally_initialized {
            f.write_str(" externally_initialized")?;
        }
        f.write_str(if global.is_constant { " constant " } else { " global " })?;
        match global.initializer {
            Some(initializer) => self.display_typed(initializer).fmt(f)?,
            None => self.types.display_whole(global.ty).fmt(f)?,
        }
        if let Some(section) = global.section {
            write!(f, ", section {}", self.display_string(section))?;
        }
        if let Some(align) = global.align {
            write!(f, ", align {}", align.bytes())?;
        }
        writeln!(f)
    }

    fn write_header(&self, f: &mut Formatter, function: &Function) -> fmt::Result {
        f.write_str(if function.is_defined() { "define" } else { "declare" })?;
        write_linkage(f, function.linkage, function.visibility)?;
        if function.convention != CallingConvention::C {
            write!(f, " {}", function.convention.keyword())?;
        }
        let params = function.params.iter().enumerate().map(|(index, param)| {
            let (ty, attributes) =
                (self.types.display_whole(param.ty), self.display_attributes(param.attributes));
            format!("{ty}{attributes} %{index}")
        });
        write!(
            f,
            "{} {} {}({})",
            self.display_attributes(function.return_attributes),
            self.types.display_whole(function.return_type),
            self.display_name(function.name),
            list(params.chain(function.variadic.then(|| "...".into()))),
        )?;
        // Keywords come out as string attributes, which every release of LLVM reads.
        for attribute in function.attributes.iter() {
            write!(f, " {}", self.display_string(attribute.key))?;
            if attribute.value != Symbol::EMPTY {
                write!(f, "={}", self.display_string(attribute.value))?;
            }
        }
        function.align.map_or(Ok(()), |align| write!(f, " align {}", align.bytes()))
    }

    /// Each attribute comes after a space.
    fn display_attributes(&self, attributes: ParamAttributes) -> impl Display {
        show(move |f| {
            for (name, flag) in attributes.flags.iter_names() {
                write!(f, " {}", name.to_lowercase())?;
                if (ParamFlags::BYREF | ParamFlags::BYVAL | ParamFlags::SRET).contains(flag)
                    && let Some(pointee) = attributes.pointee
                {
                    write!(f, "({})", self.types.display_whole(pointee))?;
                }
            }
            attributes.align.map_or(Ok(()), |align| write!(f, " align {}", align.bytes()))
        })
    }

    /// Declares each intrinsic as its calls use it. One that is used at several types is left to the reader.
    fn write_intrinsics(&self, f: &mut Formatter) -> fmt::Result {
        let mut declarations = std::collections::BTreeMap::new();
        for function in &self.functions {
            for id in function.placed() {
                let Op::Call { callee: Callee::Intrinsic(name), .. } = function[id].op else {
                    continue;
                };
                let type_of =
                    |&value| self.types.display_whole(function.type_of(&self.constants, value));
                let (result, params) = (
                    self.types.display_whole(function[id].ty),
                    list(function.operands(id).iter().map(type_of)),
                );
                let line = format!("declare {result} {}({params})\n", self.display_name(name));
                let known = declarations.entry(name).or_insert_with(|| line.clone());
                if *known != line {
                    known.clear();
                }
            }
        }
        declarations.values().try_for_each(|line| f.write_str(line))
    }

    fn write_nodes(&self, f: &mut Formatter) -> fmt::Result {
        let member = |&md: &Md| show(move |f| self.write_metadata(f, md));
        for &(name, md) in
            self.named_metadata.iter().filter(|(name, _)| &self.symbols[*name] != "llvm.dbg.cu")
        {
            let members = self.md_node(md).unwrap_or_default();
            writeln!(f, "!{} = !{{{}}}", &self.symbols[name], list(members.iter().map(member)))?;
        }
        writeln!(f, "!0 = !{{}}")?;
        for (index, metadata) in self.metadata.iter().enumerate() {
            if let Metadata::Node(members) = metadata {
                writeln!(f, "!{index} = !{{{}}}", list(members.iter().map(member)))?;
            }
        }
        Ok(())
    }
}

fn write_linkage(f: &mut Formatter, linkage: Linkage, visibility: Visibility) -> fmt::Result {
    if linkage != Linkage::External {
        write!(f, " {}", linkage.keyword())?;
    }
    if visibility != Visibility::Default {
        write!(f, " {}", visibility.keyword())?;
    }
    Ok(())
}

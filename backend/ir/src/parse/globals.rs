//! Global variables and function headers.

use super::Parser;
use super::attributes::AttributeList;
use super::cursor::{Name, decimal};
use crate::*;

/// Another name for a function or a variable, as C++ constructors have.
pub struct Alias {
    name: Symbol,
    target: Symbol,
    offset: u32,
}

impl<'a> Parser<'a> {
    /// `@name = ... global type initialiser, ...`
    pub(super) fn global(&mut self) -> Result<()> {
        let offset = self.cursor.offset();
        let name = self.global_name()?;
        self.cursor.expect(b'=')?;
        let (linkage, visibility) = self.linkage_and_visibility();
        let address_space = self.address_space()?.unwrap_or(address_space::FLAT);
        let externally_initialized = self.cursor.eat_word("externally_initialized");
        let start = self.cursor;
        let is_constant = match self.cursor.take_word() {
            b"global" => false,
            b"constant" => true,
            b"alias"
                if visibility == Visibility::Hidden
                    || linkage.is_some_and(Linkage::is_discardable) =>
            {
                return self.alias(name, offset);
            }
            b"alias" => return Err(start.error("an `alias` that is exported is not supported")),
            b"ifunc" | b"thread_local" => return Err(start.unsupported_word()),
            _ => return Err(start.expected("`global` or `constant`")),
        };
        let (ty, initializer) = if let Some(Linkage::External | Linkage::ExternWeak) = linkage {
            (self.any_type()?, None)
        } else {
            let ty = self.sized_type()?;
            (ty, Some(self.constant(ty)?))
        };
        let mut global = Global {
            name,
            offset,
            linkage: linkage.unwrap_or(Linkage::External),
            visibility,
            address_space,
            ty,
            is_constant,
            externally_initialized,
            initializer,
            align: None,
            section: None,
        };
        self.global_properties(&mut global)?;
        self.define(name, Definition::Global(self.module.globals.len() as u32), offset)?;
        self.module.globals.push(global);
        Ok(())
    }

    /// `type, ptr @target`
    fn alias(&mut self, name: Symbol, offset: u32) -> Result<()> {
        self.any_type()?;
        self.cursor.expect(b',')?;
        self.value_type()?;
        let target = self.global_name()?;
        self.aliases.push(Alias { name, target, offset });
        Ok(())
    }

    /// Makes the uses of aliases refer to their targets.
    pub(super) fn resolve_aliases(&mut self) -> Result<()> {
        if self.aliases.is_empty() {
            return Ok(());
        }
        let mut targets = vec![None; self.module.symbols.count()];
        for &Alias { name, target, offset } in &self.aliases {
            if self.module.definition(target).is_none() {
                return Err(Error::new(offset, "an `alias` must name a function or a variable"));
            }
            if targets[name.index()].replace(target).is_some()
                || self.module.definition(name).is_some()
            {
                return Err(Error::new(
                    offset,
                    format!("`{}` is defined twice", self.module.display_name(name)),
                ));
            }
        }
        for inst in self.module.functions.iter_mut().flat_map(|function| &mut function.insts) {
            if let Op::Call { callee: Callee::Direct(name), .. } = &mut inst.op {
                *name = targets[name.index()].unwrap_or(*name);
            }
        }
        let names = self.addresses.iter_mut().map(|address| &mut address.0);
        for name in names.chain(self.module.constants.addresses_mut()) {
            *name = targets[name.index()].unwrap_or(*name);
        }
        Ok(())
    }

    fn global_properties(&mut self, global: &mut Global) -> Result<()> {
        while self.cursor.eat(b',') {
            let start = self.cursor;
            match self.cursor.take_word() {
                b"align" => global.align = Some(self.alignment()?),
                b"section" => global.section = Some(self.string_symbol()?),
                b"comdat" => self.skip_comdat_name()?,
                b"no_sanitize_address" | b"no_sanitize_hwaddress" => {}
                [] if start.peek() == b'!' => {
                    self.cursor.sigil_name()?;
                    self.skip_metadata()?;
                }
                _ => return Err(start.expected("`align`, `section`, `comdat` or metadata")),
            }
        }
        while matches!(self.cursor.peek(), b'#' | b'"')
            && self.function_attribute(&mut AttributeList::default())?
        {}
        Ok(())
    }

    fn skip_comdat_name(&mut self) -> Result<()> {
        if self.cursor.peek() == b'(' {
            self.cursor.skip_brackets(b'(', b')').map(drop)
        } else {
            Ok(())
        }
    }

    fn linkage_and_visibility(&mut self) -> (Option<Linkage>, Visibility) {
        let (mut linkage, mut visibility) = (None, Visibility::Default);
        loop {
            let word = self.cursor.word();
            if let Some(found) = Linkage::from_keyword(word) {
                linkage = Some(found);
            } else if let Some(found) = Visibility::from_keyword(word) {
                visibility = found;
            } else if !matches!(
                word,
                b"dso_local" | b"dso_preemptable" | b"unnamed_addr" | b"local_unnamed_addr"
            ) {
                return (linkage, visibility);
            }
            self.cursor.advance(word.len());
        }
    }

    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        let start = self.cursor;
        let word = start.word();
        let is_convention = word.ends_with(b"cc")
            || word.starts_with(b"amdgpu_")
            || word.starts_with(b"spir_")
            || word.starts_with(b"ptx_")
            || word.strip_prefix(b"cc").and_then(decimal).is_some();
        if !is_convention {
            return Ok(CallingConvention::C);
        }
        let unsupported = || {
            format!("the calling convention `{}` is not supported", String::from_utf8_lossy(word))
        };
        self.cursor
            .keyword(CallingConvention::from_keyword)
            .ok_or_else(|| start.error(unsupported()))
    }

    /// What follows `define` or `declare`.
    pub(super) fn function(&mut self, offset: u32, has_body: bool) -> Result<()> {
        let mut function = Function::new(Symbol::EMPTY, offset);
        self.function_attachments(&mut function)?;
        let (linkage, visibility) = self.linkage_and_visibility();
        function.linkage = linkage.unwrap_or(Linkage::External);
        function.visibility = visibility;
        function.convention = self.calling_convention()?;
        function.return_attributes = self.param_attributes()?;
        function.return_type = self.result_type()?;
        function.name = self.global_name()?;
        self.cursor.expect(b'(')?;
        let names = self.list(b')', |parser| parser.parameter(&mut function))?;
        let list = self.function_properties(&mut function)?;
        if self.module.symbols[function.name].starts_with("llvm.") {
            return if has_body {
                Err(Error::new(offset, "an intrinsic cannot be given a body"))
            } else {
                Ok(())
            };
        }
        let index = self.module.functions.len();
        self.define(function.name, Definition::Function(index as u32), offset)?;
        self.groups.uses.extend(list.groups.iter().map(|&group| (index, group)));
        function.attributes = list.attributes.into();
        if has_body {
            self.function_attachments(&mut function)?;
            function = self.function_body(function, names)?;
        }
        self.module.functions.push(function);
        Ok(())
    }

    pub(super) fn result_type(&mut self) -> Result<Type> {
        let start = self.cursor;
        match self.any_type()? {
            Type::LABEL | Type::METADATA | Type::OPAQUE => {
                Err(start.expected("the type of a result"))
            }
            ty => Ok(ty),
        }
    }

    /// Adds a parameter to `function`, and gives its name and offset.
    fn parameter(&mut self, function: &mut Function) -> Result<(Option<Name<'a>>, u32)> {
        let offset = self.cursor.offset();
        if function.variadic {
            return Err(self.cursor.error("no parameter can follow `...`"));
        }
        if self.cursor.eat_word("...") {
            function.variadic = true;
            return Ok((None, offset));
        }
        let ty = self.value_type()?;
        let attributes = self.param_attributes()?;
        let name = if self.cursor.peek() == b'%' { Some(self.cursor.sigil_name()?) } else { None };
        let symbol =
            if let Some(Name::Text(text)) = &name { self.intern(text) } else { Symbol::EMPTY };
        function.params.push(Param { ty, name: symbol, attributes });
        Ok((name, offset))
    }

    fn function_properties(&mut self, function: &mut Function) -> Result<AttributeList> {
        let mut list = AttributeList::default();
        loop {
            let start = self.cursor;
            match self.cursor.take_word() {
                b"unnamed_addr" | b"local_unnamed_addr" => {}
                b"addrspace" | b"comdat" => self.skip_comdat_name()?,
                b"align" => function.align = Some(self.alignment()?),
                b"section" | b"partition" => _ = self.cursor.string()?,
                // Without `invoke`, nothing can unwind to it.
                b"personality" => _ = self.typed_constant()?,
                b"gc" | b"prefix" | b"prologue" => return Err(start.unsupported_word()),
                word => {
                    self.cursor = start;
                    let next_item = matches!(
                        word,
                        b"define"
                            | b"declare"
                            | b"attributes"
                            | b"target"
                            | b"source_filename"
                            | b"module"
                    );
                    if next_item || !self.function_attribute(&mut list)? {
                        return Ok(list);
                    }
                }
            }
        }
    }

    fn function_attachments(&mut self, function: &mut Function) -> Result<()> {
        while self.cursor.eat(b'!') {
            match self.cursor.take_word() {
                b"dbg" => self.skip_metadata()?,
                kind => function.metadata.push((self.intern(kind), self.metadata()?)),
            }
        }
        Ok(())
    }

    fn define(&mut self, name: Symbol, definition: Definition, offset: u32) -> Result<()> {
        self.module.definitions.resize(self.module.symbols.count(), None);
        match self.module.definitions[name.index()].replace(definition) {
            Some(_) => Err(Error::new(
                offset,
                format!("`{}` is defined twice", self.module.display_name(name)),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn check_addresses(&mut self) -> Result<()> {
        for (name, used_as, offset) in std::mem::take(&mut self.addresses) {
            let space = match self.module.definition(name) {
                Some(Definition::Global(index)) => {
                    self.module.globals[index as usize].address_space
                }
                Some(Definition::Function(_)) => address_space::FLAT,
                None => {
                    return Err(Error::new(
                        offset,
                        format!("`{}` is not defined", self.module.display_name(name)),
                    ));
                }
            };
            let ty = self.module.types.pointer(space);
            self.check_type(used_as, ty, offset)?;
        }
        Ok(())
    }
}

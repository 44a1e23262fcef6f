//! A module: globals, functions, and the tables that they share.

use super::*;

#[derive(Clone, Debug)]
pub struct Module {
    /// The target triple, and its offset in the text.
    pub triple: Option<(Symbol, u32)>,
    pub symbols: Symbols,
    pub types: Types,
    pub constants: Constants,
    pub globals: Vec<Global>,
    /// Definitions and declarations, in the order of the text. Intrinsics are not among them.
    pub functions: Vec<Function>,
    pub inline_asm: Vec<InlineAsm>,
    pub metadata: Vec<Metadata>,
    pub(crate) named_metadata: Vec<(Symbol, Md)>,
    pub(crate) call_attributes: Vec<ParamAttributes>,
    /// By symbol.
    pub(crate) definitions: Vec<Option<Definition>>,
    /// The offset and the name of each function that the text defines.
    pub(crate) starts: Vec<(u32, Symbol)>,
    pub(crate) resolved: crate::passes::Resolved,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Symbol,
    pub offset: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub address_space: u32,
    /// The type of its contents.
    pub ty: Type,
    pub is_constant: bool,
    pub externally_initialized: bool,
    /// `None` for a declaration.
    pub initializer: Option<Const>,
    pub align: Option<Align>,
    pub section: Option<Symbol>,
}

/// What a name stands for: an index into [`Module::globals`] or [`Module::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Global(u32),
    Function(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct InlineAsm {
    pub text: Symbol,
    pub constraints: Symbol,
    pub side_effects: bool,
}

/// What one index of a `getelementptr` adds to the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GepStep {
    /// Bytes, modulo 2^64.
    Offset(i64),
    /// `index`, sign-extended or truncated to the index width, times `stride`. It may be a vector.
    Scaled { index: Value, stride: u64 },
}

impl Default for Module {
    fn default() -> Module {
        Module {
            triple: None,
            symbols: Symbols::default(),
            types: Types::default(),
            constants: Constants::default(),
            globals: Vec::new(),
            functions: Vec::new(),
            inline_asm: Vec::new(),
            metadata: vec![Metadata::Ignored],
            named_metadata: Vec::new(),
            call_attributes: vec![ParamAttributes::default()],
            definitions: Vec::new(),
            starts: Vec::new(),
            resolved: Default::default(),
        }
    }
}

impl Module {
    /// Always present for the name in a [`ConstKind::Address`] or [`Callee::Direct`] that is in use.
    pub fn definition(&self, name: Symbol) -> Option<Definition> {
        *self.definitions.get(name.index())?
    }

    /// The function whose text holds an instruction, which may since have been inlined.
    pub fn function_at(&self, offset: u32) -> Symbol {
        let before = &self.starts[..self.starts.partition_point(|start| start.0 <= offset)];
        before.last().map_or(Symbol::EMPTY, |start| start.1)
    }

    /// A function attribute by name: `amdgpu-flat-work-group-size`, `noinline`.
    pub fn attribute<'f>(&self, function: &'f Function, key: &str) -> Option<&'f Attribute> {
        let key = self.symbols.find(key)?;
        function.attributes.iter().rfind(|attribute| attribute.key == key)
    }

    pub fn attribute_text(&self, function: &Function, key: &str) -> Option<&str> {
        self.attribute(function, key).map(|attribute| &self.symbols[attribute.value])
    }

    /// Whether it is the exported function in which clang puts the body of an OpenCL kernel. Only the
    /// kernel can run it, since it may use the kernel's LDS.
    pub fn is_kernel_body(&self, function: &Function) -> bool {
        function.is_defined() && self.symbols[function.name].starts_with("__clang_ocl_kern_imp_")
    }

    /// What a call says about one of its arguments, such as the `align` of a `memcpy` pointer.
    pub fn argument_attributes(&self, call: CallAttributes, argument: usize) -> ParamAttributes {
        self.call_attributes[if call == CallAttributes::NONE { 0 } else { call.index() + argument }]
    }

    /// The terms of a verified `getelementptr` over `source`, given its operands after the pointer.
    pub fn gep_steps(
        &self,
        source: Type,
        indices: impl IntoIterator<Item = Value>,
    ) -> impl Iterator<Item = GepStep> {
        let mut outer = None;
        indices.into_iter().map(move |index| {
            let element = match outer.map(|ty| (ty, &self.types[ty])) {
                None => source,
                Some((
                    _,
                    &(TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }),
                )) => element,
                Some((ty, _)) => {
                    let field =
                        self.field_index(index).and_then(|field| self.types.member(ty, field));
                    let (field, offset) = field.expect("the verifier checks field indices");
                    outer = Some(field);
                    return GepStep::Offset(offset as i64);
                }
            };
            outer = Some(element);
            let stride = self.types.size(element);
            match index.as_const().and_then(|index| self.constants.as_signed(&self.types, index)) {
                Some(index) => GepStep::Offset((index as i64).wrapping_mul(stride as i64)),
                None => GepStep::Scaled { index, stride },
            }
        })
    }

    /// The value of an operand that is an integer constant, zero-extended.
    #[inline]
    pub fn int_of(&self, value: Value) -> Option<u128> {
        self.constants.as_int(value.as_const()?)
    }

    /// A constant that selects a field: an integer, or a splat of one.
    pub(crate) fn field_index(&self, index: Value) -> Option<u64> {
        match self.constants[index.as_const()?].kind {
            ConstKind::Int(index) => index.try_into().ok(),
            ConstKind::Splat(lane) => self.constants.as_int(lane)?.try_into().ok(),
            ConstKind::Zero => Some(0),
            _ => None,
        }
    }
}

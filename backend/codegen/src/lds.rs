//! Places the LDS variables that a kernel uses.

use gfxc_ir::{
    ConstKind, Definition, Error, Function, Global, Module, Result, Symbol, address_space,
};
use gfxc_targets::Target;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct LdsLayout {
    offsets: FxHashMap<Symbol, u32>,
    /// Up to where the memory that is sized at launch begins.
    pub bytes: u32,
    pub has_dynamic: bool,
}

impl LdsLayout {
    pub fn of(module: &Module, function: &Function, target: &Target) -> Result<LdsLayout> {
        let mut variables = used_variables(module, function);
        if let Some(variable) = variables.first().filter(|_| !function.is_kernel()) {
            let name = module.display_name(variable.name);
            return Err(Error::new(
                function.offset,
                format!("the LDS variable `{name}` can only be used by a kernel"),
            ));
        }
        if let Some(attribute) = module.attribute(function, "amdgpu-lds-size") {
            return Err(Error::new(
                attribute.offset,
                "IR whose LDS has already been laid out is not supported",
            ));
        }
        let alignment = |global: &Global| {
            global.align.map_or(module.types.align(global.ty), |align| align.bytes())
        };
        let is_dynamic = |global: &Global| module.types.size(global.ty) == 0;
        // Every dynamic array starts at the same place, which the strictest of them aligns.
        variables.sort_by_key(|global| {
            (is_dynamic(global), std::cmp::Reverse(alignment(global)), global.offset)
        });

        let (mut layout, limit) = (LdsLayout::default(), target.facts().lds_bytes);
        for global in variables {
            let contents = global.initializer.map(|constant| &module.constants[constant].kind);
            if !matches!(contents, None | Some(ConstKind::Undef | ConstKind::Poison)) {
                return Err(Error::new(
                    global.offset,
                    "an LDS variable cannot have an initialiser",
                ));
            }
            let start = u64::from(layout.bytes).next_multiple_of(alignment(global));
            let end = start + module.types.size(global.ty);
            if end > limit.into() {
                let message =
                    format!("the kernel's LDS variables exceed the limit of {limit} bytes");
                return Err(Error::new(global.offset, message));
            }
            layout.offsets.insert(global.name, start as u32);
            layout.bytes = end as u32;
            layout.has_dynamic |= is_dynamic(global);
        }
        Ok(layout)
    }

    pub fn offset_of(&self, name: Symbol) -> Option<u32> {
        self.offsets.get(&name).copied()
    }
}

fn used_variables<'m>(module: &'m Module, function: &Function) -> Vec<&'m Global> {
    let operands = function.blocks.iter().flatten().flat_map(|&id| function.operands(id));
    let may_hold_address = |constant: &gfxc_ir::Const| {
        let kind = &module.constants[*constant].kind;
        matches!(kind, ConstKind::Address(_)) || !kind.parts().is_empty()
    };
    let mut pending: Vec<_> =
        operands.filter_map(|operand| operand.as_const()).filter(may_hold_address).collect();
    let (mut seen, mut variables) = (FxHashSet::default(), Vec::new());
    while let Some(constant) = pending.pop() {
        let kind = &module.constants[constant].kind;
        if !seen.insert(constant) {
            continue;
        }
        pending.extend(kind.parts().iter().copied().filter(may_hold_address));
        if let ConstKind::Address(name) = kind
            && let Some(Definition::Global(index)) = module.definition(*name)
        {
            variables.extend(
                Some(&module.globals[index as usize])
                    .filter(|it| it.address_space == address_space::LOCAL),
            );
        }
    }
    variables
}

//! Metadata, as far as code generation looks at it. Debug information is not kept.

use super::{Const, ConstKind, Function, Inst, Module, Symbol, Value};

index! {
    /// An index into [`Module::metadata`]. Nodes may form cycles.
    Md
}

impl Md {
    pub const NONE: Md = Md(0);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// `null`, debug information, or a value of a function.
    Ignored,
    /// `!"text"`
    String(Symbol),
    /// `i32 7`
    Const(Const),
    /// `!{...}`, in place or by reference.
    Node(Box<[Md]>),
}

impl Module {
    /// The metadata that an argument of a call stands for.
    pub fn md_of(&self, argument: Value) -> Option<Md> {
        if let ConstKind::Metadata(md) = self.constants[argument.as_const()?].kind {
            Some(md)
        } else {
            None
        }
    }

    pub fn md_node(&self, md: Md) -> Option<&[Md]> {
        if let Metadata::Node(members) = &self.metadata[md.index()] { Some(members) } else { None }
    }

    pub fn md_string(&self, md: Md) -> Option<&str> {
        if let Metadata::String(text) = self.metadata[md.index()] {
            Some(&self.symbols[text])
        } else {
            None
        }
    }

    pub fn md_const(&self, md: Md) -> Option<Const> {
        if let Metadata::Const(constant) = self.metadata[md.index()] {
            Some(constant)
        } else {
            None
        }
    }

    pub fn md_int(&self, md: Md) -> Option<u64> {
        self.constants.as_int(self.md_const(md)?)?.try_into().ok()
    }

    /// The error that `!fpmath` allows, in units in the last place.
    pub fn fpmath(&self, inst: &Inst) -> Option<f32> {
        let accuracy = &self.constants[self.md_const(*self.md_node(inst.fpmath)?.first()?)?];
        match accuracy.kind {
            ConstKind::Float(bits) if accuracy.ty == super::Type::FLOAT => {
                Some(f32::from_bits(bits as u32))
            }
            _ => None,
        }
    }

    /// The `(prefix, suffix)` tags of `!mmra`.
    pub fn mmra(&self, inst: &Inst) -> impl Iterator<Item = (&str, &str)> {
        let tag = |md: Md| match *self.md_node(md)? {
            [prefix, suffix] => Some((self.md_string(prefix)?, self.md_string(suffix)?)),
            _ => None,
        };
        let list = self.md_node(inst.mmra).unwrap_or_default();
        tag(inst.mmra).into_iter().chain(list.iter().filter_map(move |&md| tag(md)))
    }

    /// Whether `!noalias.addrspace`, a list of half-open ranges, rules `space` out for an access.
    pub fn excludes_address_space(&self, inst: &Inst, space: u32) -> bool {
        let ranges = self.md_node(inst.noalias_addrspace).unwrap_or_default().as_chunks().0;
        ranges.iter().any(|range: &[Md; 2]| match range.map(|bound| self.md_int(bound)) {
            [Some(low), Some(high)] => (low..high).contains(&space.into()),
            _ => false,
        })
    }

    /// The members of a node attached to a function. `kernel_arg_type` and its kin have one per parameter.
    pub fn function_metadata(&self, function: &Function, name: &str) -> Option<&[Md]> {
        self.md_node(function.metadata.iter().find(|(key, _)| &self.symbols[*key] == name)?.1)
    }

    pub fn reqd_work_group_size(&self, function: &Function) -> Option<[u64; 3]> {
        match *self.function_metadata(function, "reqd_work_group_size")? {
            [x, y, z] => Some([self.md_int(x)?, self.md_int(y)?, self.md_int(z)?]),
            _ => None,
        }
    }

    /// The members of a list such as `!opencl.ocl.version`; empty if there is none.
    pub fn named_metadata(&self, name: &str) -> &[Md] {
        let list = self.named_metadata.iter().find(|(key, _)| &self.symbols[*key] == name);
        list.and_then(|&(_, md)| self.md_node(md)).unwrap_or_default()
    }

    /// The value of a module flag such as `amdhsa_code_object_version`.
    pub fn flag(&self, name: &str) -> Option<Md> {
        self.named_metadata("llvm.module.flags").iter().find_map(|&flag| {
            match *self.md_node(flag)? {
                [_, key, value] if self.md_string(key) == Some(name) => Some(value),
                _ => None,
            }
        })
    }
}

//! Drops the functions and globals that nothing needs, by marking from those that others can link to.

use crate::*;

pub struct Needed {
    pub globals: Vec<bool>,
    pub functions: Vec<bool>,
}

/// A call to a function that is marked in `inlined` needs only what that function's body needs.
pub fn find_needed(module: &Module, inlined: &[bool]) -> Needed {
    let mut needed = Needed {
        globals: vec![false; module.globals.len()],
        functions: vec![false; module.functions.len()],
    };
    let mut scanned = vec![false; module.functions.len()];
    let mut seen = vec![false; module.constants.count()];
    let mut constants = Vec::new();
    // Names, and whether the definition itself is needed.
    let mut names: Vec<_> = (module.globals.iter())
        .filter(|global| global.initializer.is_some() && !global.linkage.is_discardable())
        .map(|global| (global.name, true))
        .chain(
            module
                .functions
                .iter()
                .filter(|function| is_exported(function))
                .map(|function| (function.name, true)),
        )
        .collect();
    while let Some((name, keep)) = names.pop() {
        match module.definition(name).expect("the verifier checks names") {
            Definition::Global(index) => {
                needed.globals[index as usize] = true;
                constants.extend(module.globals[index as usize].initializer);
            }
            Definition::Function(index) => {
                let function = &module.functions[index as usize];
                needed.functions[index as usize] |= keep || !function.is_defined();
                if std::mem::replace(&mut scanned[index as usize], true) {
                    continue;
                }
                for id in function.placed() {
                    if let Op::Call { callee: Callee::Direct(callee), .. } = function[id].op {
                        let is_inlined = matches!(module.definition(callee), Some(Definition::Function(index)) if inlined.get(index as usize) == Some(&true));
                        names.push((callee, !is_inlined));
                    }
                    for constant in function.operands(id).iter().filter_map(|it| it.as_const()) {
                        if !seen[constant.index()] {
                            constants.push(constant);
                        }
                    }
                }
            }
        }
        while let Some(constant) = constants.pop() {
            match &module.constants[constant].kind {
                _ if std::mem::replace(&mut seen[constant.index()], true) => {}
                ConstKind::Address(name) => names.push((*name, true)),
                kind => constants.extend(kind.parts()),
            }
        }
    }
    needed
}

/// A kernel is launched by name, whatever its linkage.
pub fn is_exported(function: &Function) -> bool {
    let is_kernel = function.is_kernel() && function.linkage != Linkage::AvailableExternally;
    function.is_defined() && (is_kernel || !function.linkage.is_discardable())
}

/// Lets each of them go once it is inlined.
pub fn localize_kernel_bodies(module: &mut Module) {
    for index in 0..module.functions.len() {
        if module.is_kernel_body(&module.functions[index]) {
            module.functions[index].linkage = Linkage::Internal;
        }
    }
}

pub fn drop_unused(module: &mut Module) {
    if !module.globals.is_empty() || !module.functions.iter().all(is_exported) {
        keep(module, find_needed(module, &[]));
    }
}

/// Drops `llvm.used` and its kin, whose work is done.
pub fn drop_used_lists(module: &mut Module) -> Result<()> {
    let mut globals = Vec::new();
    for global in &module.globals {
        let name = &module.symbols[global.name];
        let is_list =
            matches!(name, "llvm.used" | "llvm.compiler.used" | "llvm.global.annotations");
        if !is_list && global.linkage == Linkage::Appending {
            return Err(Error::new(
                global.offset,
                format!("`{}` is not supported", module.display_name(global.name)),
            ));
        }
        globals.push(!is_list);
    }
    keep(module, Needed { globals, functions: vec![true; module.functions.len()] });
    Ok(())
}

pub fn drop_functions(module: &mut Module, is_dropped: impl Fn(&Function) -> bool) {
    let functions = module.functions.iter().map(|function| !is_dropped(function)).collect();
    keep(module, Needed { globals: vec![true; module.globals.len()], functions });
}

fn keep(module: &mut Module, needed: Needed) {
    let mut marks = needed.globals.into_iter().chain(needed.functions);
    module.globals.retain(|_| marks.next() == Some(true));
    module.functions.retain(|_| marks.next() == Some(true));
    module.definitions.fill(None);
    for (global, index) in module.globals.iter().zip(0..) {
        module.definitions[global.name.index()] = Some(Definition::Global(index));
    }
    for (function, index) in module.functions.iter().zip(0..) {
        module.definitions[function.name.index()] = Some(Definition::Function(index));
    }
}

//! Settles the denormal modes of functions that take theirs from the caller, as device libraries do.

use crate::*;

/// Where all kernels agree on a mode, no function of the module can be called in another.
pub fn inherit(module: &mut Module) {
    fn modes(function: &Function) -> [Denormals; 2] {
        [function.f32_denormals, function.denormals]
    }
    let mut kernels = module.functions.iter().filter(|function| function.is_kernel()).map(modes);
    let Some(shared) = kernels.next().filter(|&first| kernels.all(|other| other == first)) else {
        return;
    };
    for function in &mut module.functions {
        for (own, shared) in
            [&mut function.f32_denormals, &mut function.denormals].into_iter().zip(shared)
        {
            if [own.input, own.output].contains(&DenormalMode::Dynamic) {
                *own = shared;
            }
        }
    }
}

//! A sample of the trials of `gfxc check`. `gfxc-check-trials` runs them at full size.

use std::fs;

use gfxc_targets::Target;
use gfxc_tests::checking::{self, RandomKernel};
use gfxc_tests::{Llvm, shared};

#[test]
fn random_kernels_are_sound_and_can_be_stripped_and_fixed() {
    let Some((llvm, judge)) = Llvm::find().zip(shared::find("tools/judge")) else { return };
    for seed in [3, 6, 10, 11] {
        let kernel = RandomKernel::new(llvm, seed).unwrap();
        let RandomKernel { target, text, .. } = &kernel;
        let errors = checking::errors(target, text).unwrap();
        assert!(errors.is_empty(), "seed {seed}: {errors:?}");
        let stripped = checking::stripped(target, text, false);
        assert!(!checking::errors(target, &stripped).unwrap().is_empty(), "seed {seed}");
        let fixed = checking::refixed(target, &stripped).unwrap();
        assert_eq!(checking::judged(&judge, target, &fixed), Ok(Vec::new()), "seed {seed}");
        assert_eq!(kernel.simulate_refixed(), Ok(()), "seed {seed}");
    }
}

#[test]
fn a_later_llvm_makes_sound_matrix_kernels() {
    let Some(folder) = shared::unpack("corpus/triton.tar.xz") else { return };
    for processor in ["gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"] {
        let text =
            fs::read_to_string(folder.join(format!("triton/matmul_pipe.{processor}.s"))).unwrap();
        let errors = checking::errors(&processor.parse::<Target>().unwrap(), &text).unwrap();
        assert!(errors.is_empty(), "{processor}: {errors:?}");
    }
}

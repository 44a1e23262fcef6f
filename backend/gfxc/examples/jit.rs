//! Compiles IR in-process, as a JIT does: it writes a kernel for values that are known only at run time, and
//! compiles each variant once. A real one would hand the bytes to `hipModuleLoadData`; this one simulates them.

use std::collections::HashMap;
use std::error::Error;

use gfxc::sim::{Argument, Launch, Program};

/// A kernel that replaces each element `x` by a polynomial of it. The highest coefficient comes first.
fn polynomial_ir(coefficients: &[i32]) -> String {
    let mut steps = String::from("  %y0 = add i32 0, 0\n");
    for (n, coefficient) in coefficients.iter().enumerate() {
        steps += &format!("  %scaled{n} = mul i32 %y{n}, %x\n");
        steps += &format!("  %y{} = add i32 %scaled{n}, {coefficient}\n", n + 1);
    }
    format!(
        "define amdgpu_kernel void @polynomial(ptr addrspace(1) %data) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %at = getelementptr i32, ptr addrspace(1) %data, i32 %lane
           %x = load i32, ptr addrspace(1) %at
         {steps}
           store i32 %y{}, ptr addrspace(1) %at
           ret void
         }}",
        coefficients.len()
    )
}

struct Jit {
    processor: String,
    kernels: HashMap<Vec<i32>, Program>,
}

impl Jit {
    fn evaluate(
        &mut self,
        coefficients: &[i32],
        inputs: &[i32],
    ) -> Result<Vec<i32>, Box<dyn Error>> {
        if !self.kernels.contains_key(coefficients) {
            let (ir, processor) = (polynomial_ir(coefficients), &self.processor);
            let code_object = gfxc::compile(ir, &gfxc::Options::new().processor(processor))?;
            self.kernels.insert(coefficients.to_vec(), Program::load(&code_object)?);
        }
        let mut arguments =
            [Argument::Buffer(inputs.iter().flat_map(|x| x.to_le_bytes()).collect())];
        let launch = Launch::new([1, 1, 1], [inputs.len().try_into()?, 1, 1]);
        self.kernels[coefficients].run("polynomial", &launch, &mut arguments)?;
        let (words, _) = arguments[0].bytes().as_chunks();
        Ok(words.iter().copied().map(i32::from_le_bytes).collect())
    }
}

/// The one argument is a processor. A runtime would report the device's.
fn main() -> Result<(), Box<dyn Error>> {
    let processor = std::env::args().nth(1).or(gfxc::processors().next().map(String::from));
    let mut jit = Jit { processor: processor.unwrap_or_default(), kernels: HashMap::new() };
    let inputs: Vec<i32> = (0..6).collect();
    for coefficients in [&[2, 1][..], &[1, 0, -4], &[2, 1]] {
        println!("{coefficients:?}: {:?}", jit.evaluate(coefficients, &inputs)?);
    }
    println!("{} kernels compiled for {}", jit.kernels.len(), jit.processor);
    Ok(())
}

#[test]
fn results_match_the_host_on_every_processor() {
    let inputs = [-3, 0, 7, 1000];
    for processor in gfxc::processors() {
        let mut jit = Jit { processor: processor.to_owned(), kernels: HashMap::new() };
        assert_eq!(
            jit.evaluate(&[3, -2, 5], &inputs).unwrap(),
            inputs.map(|x| 3 * x * x - 2 * x + 5)
        );
    }
}

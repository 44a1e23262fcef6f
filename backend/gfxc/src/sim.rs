//! Runs the kernels of a code object on the host, with no GPU.
//!
//! The simulator is strict: using a load's result before a wait guarantees it, an access out of
//! bounds and a barrier that cannot complete are errors, and registers and LDS start as junk.
//!
//! ```
//! use gfxc::sim::{Argument, Launch, Program};
//!
//! let ir = "
//!     define amdgpu_kernel void @double(ptr addrspace(1) %out, i32 %n) {
//!       %twice = add i32 %n, %n
//!       store i32 %twice, ptr addrspace(1) %out
//!       ret void
//!     }";
//! let program = Program::load(&gfxc::compile(ir, &gfxc::Options::new().processor("gfx942"))?)?;
//! let mut arguments = [Argument::Buffer(vec![0; 4]), Argument::Value(21u32.to_le_bytes().into())];
//! program.run("double", &Launch::new([1, 1, 1], [64, 1, 1]), &mut arguments)?;
//! assert_eq!(arguments[0].bytes(), 42u32.to_le_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use gfxc_sim::{Argument, Error, ErrorKind, Launch, Program, Statistics};

//! Internal to gfxc: runs the kernels of a code object without a GPU.
//!
//! `object` loads the file, `dispatch` lays out the arguments, and `entry` starts each wave.
//! `code` decodes an instruction the first time that it runs, and `execute` carries it out: what an
//! operation computes is generated from the descriptions, and this crate moves its operands.
//!
//! Every access takes effect at once. `pending` follows what hardware might still have in flight,
//! and stops a run that could tell the difference.

mod barriers;
mod bits;
mod code;
mod dispatch;
mod entry;
mod error;
mod execute;
mod launch;
mod memory;
mod object;
mod pending;
mod trace;
mod wave;

use std::{fmt, io};

pub use error::{Error, ErrorKind};
pub use launch::{Argument, Launch, Statistics};

use crate::error::fail;
use crate::object::{CodeObject, Kernel};
use crate::trace::Trace;

/// A loaded code object. Every run starts from the variables as they are in the file.
pub struct Program(CodeObject);

impl Program {
    /// Loads a linked code object, from gfxc or any other compiler.
    pub fn load(code_object: &[u8]) -> Result<Program, Error> {
        CodeObject::load(code_object).map(Program)
    }

    /// The name of the processor that it is for.
    pub fn processor(&self) -> &'static str {
        self.0.processor.name()
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.0.kernels.iter().map(|kernel| &*kernel.signature.name)
    }

    /// Runs a kernel to its end. After an error, buffers hold what had been stored by then.
    pub fn run(
        &self,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
    ) -> Result<Statistics, Error> {
        dispatch::run(&self.0, self.kernel(kernel)?, launch, arguments, None)
    }

    /// Like [`Program::run`], and writes a line to `out` for each step of one wave. Waves are
    /// numbered from zero through the whole grid, x fastest.
    pub fn trace(
        &self,
        kernel: &str,
        launch: &Launch,
        arguments: &mut [Argument],
        wave: u64,
        out: &mut dyn io::Write,
    ) -> Result<Statistics, Error> {
        dispatch::run(&self.0, self.kernel(kernel)?, launch, arguments, Some(Trace { wave, out }))
    }

    fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        const MOST_LISTED: usize = 20;
        if let Some(kernel) = self.0.kernels.iter().find(|kernel| kernel.signature.name == name) {
            return Ok(kernel);
        }
        let names = self.kernels().take(MOST_LISTED).map(|name| format!("`{name}`"));
        let names = names.collect::<Vec<_>>().join(", ");
        match self.0.kernels.len() {
            0 => fail!(Launch, "there is no kernel `{name}`, nor any other"),
            1..=MOST_LISTED => fail!(Launch, "there is no kernel `{name}`, only {names}"),
            count => fail!(Launch, "there is no kernel `{name}` among the {count}: {names}, ..."),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Program").field("kernels", &self.kernels().collect::<Vec<_>>()).finish()
    }
}

//! Counts the instructions that one workgroup of a kernel executes on the simulator.
//!
//! The launch comes from the `index.json` beside the file. Buffers hold zeros, and sizes and
//! strides are all the same.

use gfxc::sim::{Argument, Launch, Program};
use gfxc_tests::{Input, Problem};
use serde_json::Value;

use crate::{name_of, read};

const BUFFER_BYTES: usize = 4 << 20;
const SIZE: u32 = 256;

pub struct Run {
    kernel: String,
    launch: Launch,
    /// For each parameter, its bytes, or `None` for a pointer.
    parameters: Vec<Option<Vec<u8>>>,
}

impl Run {
    /// `None` if no index describes the file's launch.
    pub fn of(input: &Input) -> Option<Run> {
        let index: Value =
            serde_json::from_slice(&read(&input.path.with_file_name("index.json")).ok()?).ok()?;
        let entry = index.get(name_of(input))?;
        let block = [0, 1, 2].map(|axis| entry["block"][axis].as_u64().unwrap_or(1) as u32);
        let text = String::from_utf8_lossy(&input.text);
        let (_, signature) =
            text.lines().find(|line| line.starts_with("define amdgpu_kernel"))?.split_once('(')?;
        let parameter = |declaration: &str| match declaration.split(' ').next() {
            Some("i32") => Some(SIZE.to_le_bytes().into()),
            Some("i64") => Some(u64::from(SIZE).to_le_bytes().into()),
            Some("float") => Some(0.5f32.to_le_bytes().into()),
            _ => None,
        };
        let declarations = signature.split_inclusive('%').filter(|piece| piece.ends_with('%'));
        // All but the first piece start with the name of the parameter before.
        let types = declarations.enumerate().map(|(index, piece)| match piece.split_once(", ") {
            Some((_, rest)) if index > 0 => rest,
            _ => piece,
        });
        Some(Run {
            kernel: entry["kernel"].as_str()?.into(),
            launch: Launch::new([1; 3], block).lds(entry["lds_bytes"].as_u64().unwrap_or(0) as u32),
            parameters: types.map(parameter).collect(),
        })
    }

    pub fn count(&self, code_object: &[u8]) -> Result<u64, Problem> {
        let argument = |it: &Option<Vec<u8>>| {
            it.clone().map_or_else(|| Argument::Buffer(vec![0; BUFFER_BYTES]), Argument::Value)
        };
        let mut arguments: Vec<_> = self.parameters.iter().map(argument).collect();
        let run = Program::load(code_object)
            .and_then(|it| it.run(&self.kernel, &self.launch, &mut arguments));
        run.map(|statistics| statistics.instructions()).map_err(|error| error.to_string())
    }
}

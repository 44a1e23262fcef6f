//! A program's arguments as bytes, and the comparison of two sets of results.

use super::program::{Array, KERNEL_NAME, Parameter, Program, Space, Type};
use crate::Problem;
use crate::launch::{Argument, Launch, Results};

impl Program {
    pub fn launch(&self) -> Launch {
        let arguments = self.arguments(|array| self.contents(array).to_vec()).collect();
        Launch { kernel: KERNEL_NAME.into(), shape: self.shape, dynamic_lds: 0, arguments }
    }

    /// Bits must be equal, except that any NaN matches any other. The problem names the first
    /// element that differs.
    pub fn compare(&self, expected: &Results, actual: &Results) -> Result<(), Problem> {
        for (position, parameter) in self.parameters.iter().enumerate() {
            let &Parameter::Buffer(array) = parameter else { continue };
            let Array { ty, length, .. } = self.arrays[array];
            let [expected, actual] = [expected, actual].map(|all| decode(ty, &all[position]));
            assert_eq!(expected.len(), actual.len());
            let differs = |&index: &usize| {
                let (expected, actual) = (expected[index], actual[index]);
                expected != actual && !(ty.is_nan(expected) && ty.is_nan(actual))
            };
            let mut wrong = (0..expected.len()).filter(differs);
            if let Some(index) = wrong.next() {
                return Err(format!(
                    "a{array}[{}] of work-item {} is {:#x}, not {:#x} ({ty:?}; {} more differ)",
                    index % length,
                    index / length,
                    actual[index],
                    expected[index],
                    wrong.count()
                ));
            }
        }
        Ok(())
    }

    /// What an array holds at the start of this launch, which may have been shrunk.
    pub(super) fn contents(&self, array: usize) -> &[u64] {
        let Array { space, length, contents, .. } = &self.arrays[array];
        if *space == Space::Output { &contents[..length * self.shape.items()] } else { contents }
    }

    pub(super) fn arguments(
        &self,
        elements: impl Fn(usize) -> Vec<u64>,
    ) -> impl Iterator<Item = Argument> {
        self.parameters.iter().map(move |&parameter| match parameter {
            Parameter::Buffer(array) => {
                Argument::Buffer(encode(self.arrays[array].ty, &elements(array)))
            }
            Parameter::Scalar(scalar) => {
                let (ty, bits) = self.scalars[scalar];
                Argument::Scalar(encode(ty, &[bits]))
            }
        })
    }
}

fn encode(ty: Type, values: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(values.len() * ty.bytes());
    for value in values {
        bytes.extend_from_slice(&value.to_le_bytes()[..ty.bytes()]);
    }
    bytes
}

fn decode(ty: Type, bytes: &[u8]) -> Vec<u64> {
    let value = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
    bytes.chunks(ty.bytes()).map(value).collect()
}

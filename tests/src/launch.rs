//! One launch of a kernel, described alike for the host and the simulator.

/// The shape of a launch. Every workgroup is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Workgroups along each axis.
    pub grid: [u32; 3],
    /// Work-items of a workgroup along each axis.
    pub block: [u32; 3],
}

impl Shape {
    pub fn groups(self) -> usize {
        self.grid.iter().product::<u32>() as usize
    }

    pub fn group_size(self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    pub fn items(self) -> usize {
        self.groups() * self.group_size()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer(Vec<u8>),
    /// Little-endian bytes.
    Scalar(Vec<u8>),
}

impl Argument {
    pub fn bytes(&self) -> &[u8] {
        let (Argument::Buffer(bytes) | Argument::Scalar(bytes)) = self;
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: String,
    pub shape: Shape,
    /// Bytes of LDS beyond those that the kernel declares.
    pub dynamic_lds: u32,
    pub arguments: Vec<Argument>,
}

/// The bytes of each argument after a launch.
pub type Results = Vec<Vec<u8>>;

//! Single operations, compiled and run on the simulator, against the host's arithmetic.

mod across_lanes;
mod arguments;
mod barriers;
mod bench;
mod by_name;
mod calls;
mod conversions;
mod coverage;
mod floats;
mod idioms;
mod integers;
mod lanes;
mod matrix;
mod memory;
mod optimized;
mod routines;
mod scalar_intrinsics;
mod stack;
mod waterfall;
mod wave;
mod wide;

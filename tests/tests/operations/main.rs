//! Single operations, compiled and run on the simulator, against the host's arithmetic.

mod bench;
mod calls;
mod floats;
mod idioms;
mod integers;
mod memory;
mod optimized;
mod wave;

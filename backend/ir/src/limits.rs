//! The largest input that is accepted. Each limit keeps recursion shallow or work about linear.

/// Bytes of IR text.
pub const SOURCE_BYTES: usize = 1 << 29;
/// Levels of types, constants or metadata inside one another.
pub const NESTING: u32 = 64;
/// Bits in an integer type.
pub const INTEGER_BITS: u32 = 128;
/// Elements of a vector type.
pub const VECTOR_LANES: u32 = 4096;
/// Bytes in one type.
pub const TYPE_BYTES: u64 = 1 << 40;
/// Instructions and operands that inlining may add to a module.
pub const INLINED_SIZE: u64 = 16_000_000;
/// Entries of the phis that promoting the variables of one function may make.
pub const PHI_ENTRIES: usize = 8_000_000;
/// Levels of loops inside one another.
pub const LOOP_DEPTH: u32 = 256;
/// Attributes on one function.
pub const ATTRIBUTES: usize = 1024;
/// Bytes in one load, store, copy or fill of a local variable that is to live in registers.
pub const PROMOTED_ACCESS_BYTES: u64 = 1024;
/// Warnings about guards that are reported.
pub const WARNINGS: usize = 200;

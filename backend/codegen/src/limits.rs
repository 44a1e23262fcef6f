//! Sizes past which a function is refused.

/// Scalars in one value of vector, array or struct type.
pub const VALUE_MEMBERS: u64 = 4096;
/// Operations in one function, once vectors are split and division and the like are expanded.
pub const OPERATIONS: usize = 1 << 24;
/// Bytes in one `memcpy`, `memmove` or `memset`.
pub const BLOCK_BYTES: u64 = 1 << 16;
/// Dwords that go into, or come out of, one piece of inline assembly.
pub const ASSEMBLY_DWORDS: usize = 255;
/// Bytes in one `byval` argument.
pub const BYVAL_BYTES: u64 = 1 << 16;
/// Dwords in the key of one waterfall group.
pub const WATERFALL_KEY_DWORDS: usize = 32;
/// Waterfall regions inside one another.
pub const WATERFALL_DEPTH: usize = 64;
/// Bytes in the initialiser of one global.
pub const INITIALISER_BYTES: u64 = 1 << 28;
/// Rewrites that one operation can set off inside one another.
pub const REWRITE_DEPTH: u32 = 100;

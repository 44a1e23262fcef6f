//! Sizes past which a function is refused.

/// Scalars in one value of vector, array or struct type.
pub const VALUE_MEMBERS: u64 = 4096;
/// Operations in one function, once vectors are split and division and the like are expanded.
pub const OPERATIONS: usize = 1 << 24;
/// The registers live into a block, summed over a function's blocks.
pub const LIVE_VALUES: usize = 1 << 27;
/// Bytes in one `memcpy`, `memmove` or `memset`.
pub const BLOCK_BYTES: u64 = 1 << 16;
/// Bytes in the initialiser of one global.
pub const INITIALISER_BYTES: u64 = 1 << 28;
/// Rewrites that one operation can set off inside one another.
pub const REWRITE_DEPTH: u32 = 100;

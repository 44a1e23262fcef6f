//! Internal to gfxc: LLVM IR text to SSA, and the passes that work on it.

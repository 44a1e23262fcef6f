//! Internal to gfxc: end-to-end tests, comparisons with LLVM and benchmarks.

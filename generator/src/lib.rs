//! Internal to gfxc: checks descriptions and generates Rust and book pages.

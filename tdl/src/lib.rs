//! Internal to gfxc: the target description language.

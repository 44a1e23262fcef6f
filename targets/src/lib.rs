//! Internal to gfxc: the target descriptions and the code generated from them.

//! Internal to gfxc: turns SSA into machine code.

//! Internal to gfxc: wait counters, hazards and the memory model.

//! Internal to gfxc: machine instructions and code objects.

//! An AMDGPU compiler backend generated from target descriptions.

//! What tests of the memory model write in LLVM IR.

/// Every `syncscope`.
pub const SCOPES: [&str; 12] = [
    "singlethread",
    "wavefront",
    "workgroup",
    "cluster",
    "agent",
    "",
    "singlethread-one-as",
    "wavefront-one-as",
    "workgroup-one-as",
    "cluster-one-as",
    "agent-one-as",
    "one-as",
];

/// The nodes that accesses and fences refer to.
pub const METADATA: &str = r#"!0 = !{i32 1}
!1 = !{!"amdgpu-synchronize-as", !"local"}
!2 = !{!"amdgpu-synchronize-as", !"global"}
!3 = !{!1, !2}
!4 = !{!"amdgcn-av", !"none"}
!5 = !{}
"#;

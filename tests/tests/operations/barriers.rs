//! Split and named barriers, and the clocks.

use gfxc::sim::Launch;

use crate::bench::{dwords, run};

/// Runs a workgroup of four waves of 32, and gives each one's `%r`.
fn waves(processor: &str, body: &str) -> Vec<u32> {
    let ir = format!(
        r#"@cell = addrspace(3) global i32 poison
           @first = addrspace(3) global target("amdgcn.named.barrier", 0) poison
           @pair = addrspace(3) global {{ [2 x target("amdgcn.named.barrier", 0)] }} poison
           define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
             %id = call i32 @llvm.amdgcn.workitem.id.x()
             %wave = lshr i32 %id, 5
             {}
             %at = getelementptr i32, ptr addrspace(1) %out, i32 %wave
             store i32 %r, ptr addrspace(1) %at
             ret void }}"#,
        body.replace("@s.", "@llvm.amdgcn.s.")
    );
    dwords(&run(&ir, (processor, ""), &Launch::new([1; 3], [128, 1, 1]), &[vec![0; 16]])[0])
}

#[test]
fn one_wave_is_the_first_to_signal() {
    for processor in ["gfx1201", "gfx1250"] {
        let body = "%is.first = call i1 @s.barrier.signal.isfirst(i32 -1)
                    call void @s.barrier.wait(i16 -1)
                    %r = zext i1 %is.first to i32";
        assert_eq!(waves(processor, body).iter().sum::<u32>(), 1, "{processor}");
    }
}

/// The first two waves hand a value over, through a barrier that the others have no part in.
#[test]
fn a_named_barrier_holds_only_its_members() {
    let body = r#"
          %barrier = getelementptr target("amdgcn.named.barrier", 0), ptr addrspace(3) @pair, i32 1
          call void @s.barrier.init(ptr addrspace(3) @first, i32 3)
          call void @s.barrier.init(ptr addrspace(3) %barrier, i32 2)
          store i32 5, ptr addrspace(3) @cell
          fence syncscope("workgroup") release
          call void @s.barrier()
          switch i32 %wave, label %others [i32 0, label %reader  i32 1, label %writer]
        reader:
          call void @s.barrier.join(ptr addrspace(3) %barrier)
          call void @s.barrier.signal.var(ptr addrspace(3) %barrier, i32 0)
          call void @s.barrier.wait(i16 1)
          %read = load volatile i32, ptr addrspace(3) @cell
          call void @s.barrier.leave(i16 1)
          br label %done
        writer:
          store volatile i32 77, ptr addrspace(3) @cell
          fence syncscope("workgroup") release
          call void @s.barrier.signal.var(ptr addrspace(3) %barrier, i32 0)
          br label %done
        others:
          %state = call i32 @s.get.named.barrier.state(ptr addrspace(3) @first)
          br label %done
        done:
          %r = phi i32 [%read, %reader], [0, %writer], [%state, %others]"#;
    assert_eq!(waves("gfx1250", body), [77, 0, 3 << 4 | 1, 3 << 4 | 1]);
}

#[test]
fn named_barriers_are_counted_in_the_descriptor() {
    let compile = |count: u32, processor| {
        let ir = format!(
            r#"@all = addrspace(3) global [{count} x target("amdgcn.named.barrier", 0)] poison
               define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
                 store ptr addrspace(3) @all, ptr addrspace(1) %out
                 ret void }}"#
        );
        let options = gfxc::Options::new().processor(processor).emit(gfxc::Emit::Assembly);
        gfxc::compile(ir, &options)
            .map_or_else(|it| it.to_string(), |it| String::from_utf8(it).unwrap())
    };
    assert!(compile(5, "gfx1250").contains("named_barrier_count 2\n"));
    assert!(compile(16, "gfx1250").contains("group_segment_fixed_size 0\n"));
    assert!(compile(17, "gfx1250").contains("needs 17 named barriers, but gfx1250 has 16"));
    assert!(compile(1, "gfx1201").contains("gfx1201 has 0"));
}

/// The simulator's clocks count instructions.
#[test]
fn clocks_advance() {
    for (processor, ty, clock) in [
        ("gfx900", "i64", "llvm.readcyclecounter()"),
        ("gfx942", "i64", "llvm.readsteadycounter()"),
        ("gfx1100", "i64", "llvm.readcyclecounter()"),
        ("gfx1100", "i64", "llvm.readsteadycounter()"),
        ("gfx1151", "i32", "s.sendmsg.rtn.i32(i32 131)"),
        ("gfx1201", "i64", "llvm.readcyclecounter()"),
        ("gfx1250", "i64", "llvm.readcyclecounter()"),
    ] {
        let body = format!(
            "%before = call {ty} @{clock}
             {}
             %after = call {ty} @{clock}
             %time = sub {ty} %after, %before
             %is.long = icmp uge {ty} %time, 20
             %is.short = icmp ult {ty} %time, 60
             %is.right = and i1 %is.long, %is.short
             %r = zext i1 %is.right to i32",
            "call void @s.sleep(i32 1)\n".repeat(20)
        );
        assert_eq!(waves(processor, &body), [1; 4], "{processor}: {clock}");
    }
}

//! Operations between lanes, and kernels with more live values than registers.

use std::fmt::Write;

use gfxc::sim::Launch;

use crate::bench::{TARGETS, dwords, run};

/// Runs `body`, which computes `%r` from `%lane`, on 32 lanes.
fn lanes(body: &str, target: (&str, &str)) -> Vec<u32> {
    lanes_with("", body, target)
}

fn lanes_with(attributes: &str, body: &str, target: (&str, &str)) -> Vec<u32> {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) %in) {attributes} {{
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           {body}
           %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %r, ptr addrspace(1) %to
           ret void
         }}"
    );
    let numbers = (0..1024u32).flat_map(u32::to_le_bytes).collect();
    dwords(&run(&ir, target, &Launch::new([1; 3], [32, 1, 1]), &[vec![0; 128], numbers])[0])
}

#[test]
fn data_moves_between_lanes() {
    type Wanted = fn(u32) -> u32;
    let cases: [(&str, Wanted); 7] = [
        ("%r = call i32 @llvm.amdgcn.readlane(i32 %lane, i32 19)", |_| 19),
        ("%r = call i32 @llvm.amdgcn.mbcnt.lo(i32 5, i32 10)", |lane| {
            10 + u32::from(lane > 0) + u32::from(lane > 2)
        }),
        ("%odd = trunc i32 %lane to i1\n%r = call i32 @llvm.amdgcn.ballot.i32(i1 %odd)", |_| {
            0xaaaa_aaaa
        }),
        (
            "%r = call i32 @llvm.amdgcn.update.dpp(i32 99, i32 %lane, i32 273, i32 15, i32 15, i1 false)",
            |lane| {
                if lane % 16 == 0 { 99 } else { lane - 1 }
            },
        ),
        (
            "%r = call i32 @llvm.amdgcn.update.dpp(i32 %lane, i32 %lane, i32 177, i32 2, i32 15, i1 true)",
            |lane| lane ^ (lane / 16),
        ),
        (
            "%at = mul i32 %lane, 2\n%even = and i32 %at, 60\n%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %even, i32 %lane)",
            |lane| lane / 2,
        ),
        (
            "%r = call i32 @llvm.amdgcn.permlanex16(i32 poison, i32 %lane, i32 -1, i32 -1, i1 true, i1 false)",
            |lane| (lane ^ 16) | 15,
        ),
    ];
    for (target, (body, wanted)) in
        TARGETS.into_iter().flat_map(|target| cases.map(|case| (target, case)))
    {
        if !(body.contains("permlane") && target.0.starts_with("gfx9")) {
            assert_eq!(
                lanes(body, target),
                Vec::from_iter((0..32).map(wanted)),
                "{target:?}\n{body}"
            );
        }
    }
}

/// `count` values rotate round a loop that each lane leaves at its own time.
fn rotation(count: u32, start: &str) -> String {
    let mut body = String::new();
    for at in 0..count {
        let _ = writeln!(body, "%p{at} = getelementptr i32, ptr addrspace(4) %in, i32 {at}");
        let _ = writeln!(
            body,
            "%c{at} = load i32, ptr addrspace(4) %p{at}\n%s{at} = add i32 %c{at}, {start}"
        );
    }
    body += "br label %loop\nloop:\n%trips = phi i32 [0, %entry], [%more, %loop]\n";
    for at in 0..count {
        let _ =
            writeln!(body, "%v{at} = phi i32 [%s{at}, %entry], [%v{}, %loop]", (at + 1) % count);
    }
    body +=
        "%more = add i32 %trips, 1\n%few = and i32 %lane, 3\n%again = icmp ult i32 %trips, %few\n";
    body += "br i1 %again, label %loop, label %done\ndone:\n%h0 = add i32 0, 0\n";
    for at in 0..count {
        let _ =
            writeln!(body, "%m{at} = mul i32 %h{at}, 31\n%h{} = add i32 %m{at}, %v{at}", at + 1);
    }
    body + &format!("%r = add i32 %h{count}, 0")
}

/// What each lane gets from [`rotation`].
fn rotated(count: u32, start: &str) -> Vec<u32> {
    let hash = |lane: u32| {
        let value = |at| (at + lane % 4) % count + if start == "0" { 0 } else { lane };
        (0..count).fold(0u32, |hash, at| hash.wrapping_mul(31).wrapping_add(value(at)))
    };
    (0..32).map(hash).collect()
}

#[test]
fn spilled_values_come_back() {
    for target in TARGETS {
        for (count, start) in [(7, "%lane"), (130, "0"), (280, "%lane")] {
            assert_eq!(
                lanes(&rotation(count, start), target),
                rotated(count, start),
                "{target:?}, {count}"
            );
        }
    }
}

#[test]
fn a_small_workgroup_keeps_values_in_agprs_or_further_banks() {
    let attribute = r#""amdgpu-flat-work-group-size"="1,32""#;
    for processor in ["gfx908", "gfx90a", "gfx1250"] {
        let found = lanes_with(attribute, &rotation(280, "%lane"), (processor, ""));
        assert_eq!(found, rotated(280, "%lane"), "{processor}");
    }
}

#[test]
fn masks_of_deeply_nested_branches_are_kept() {
    const DEPTH: u32 = 150;
    let mut body = String::from("%rank = mul i32 %lane, 5\nbr label %in0\n");
    for level in 0..DEPTH {
        let next = level + 1;
        let _ = writeln!(body, "in{level}:\n%go{level} = icmp ugt i32 %rank, {level}");
        let _ = writeln!(body, "br i1 %go{level}, label %in{next}, label %out{level}");
    }
    let _ =
        writeln!(body, "in{DEPTH}:\nbr label %out{DEPTH}\nout{DEPTH}:\n%n{DEPTH} = add i32 0, 1");
    for level in (0..DEPTH).rev() {
        let next = level + 1;
        let _ = writeln!(body, "br label %out{level}\nout{level}:");
        let _ = writeln!(
            body,
            "%v{level} = phi i32 [0, %in{level}], [%n{next}, %out{next}]\n%n{level} = add i32 %v{level}, 1"
        );
    }
    for target in TARGETS {
        let wanted = Vec::from_iter((0..32).map(|lane| (5 * lane).min(DEPTH) + 1));
        assert_eq!(lanes(&format!("{body}%r = add i32 %n0, 0"), target), wanted, "{target:?}");
    }
}

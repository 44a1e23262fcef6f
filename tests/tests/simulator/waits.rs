//! Deleting any one wait from a chain of dependent loads is reported.

use gfxc::sim::{ErrorKind, Launch};
use gfxc_tests::Llvm;

use crate::{PROCESSORS, buffer, clang, link, results};

/// Each load's address is the result of the one before, so no wait can stand in for another.
const CHAIN: &str = "
    kernel void chain(global uint *out, global const uint *next, local uint *shared) {
        uint i = __builtin_amdgcn_workitem_id_x();
        shared[i] = next[i];
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, \"wavefront\");
        uint j = shared[i ^ 1];
        j = next[j];
        j = *(j > 1000 ? (generic const uint *)shared : (generic const uint *)next + j);
        j = __builtin_amdgcn_ds_bpermute(4 * (i ^ 2), j);
        out[i] = __atomic_fetch_add(&out[32 + j], 5, __ATOMIC_RELAXED);
    }";

fn waits_for_a_result(line: &str) -> bool {
    let counters = ["vmcnt", "lgkmcnt", "loadcnt", "dscnt", "kmcnt"];
    line.trim().starts_with("s_wait") && counters.iter().any(|counter| line.contains(counter))
}

#[test]
fn each_deleted_wait_is_reported_on_every_family() {
    let Some(llvm) = Llvm::find() else { return };
    let next = |i: u32| (5 * i + 3) % 32;
    for processor in PROCESSORS {
        let assembly = String::from_utf8(clang(llvm, processor, "-O2 -S", CHAIN)).unwrap();
        let lines: Vec<_> = assembly.lines().collect();
        let run = |lines: &[&str]| {
            let program = link(llvm, &llvm.assemble(processor, "", &lines.join("\n")).unwrap());
            let mut arguments =
                [buffer(0..64), buffer((0..32).map(next)), gfxc::sim::Argument::Lds(128)];
            results(&program, "chain", &Launch::new([1; 3], [32, 1, 1]), &mut arguments)
        };
        let expected = (0..32).map(|i| 32 + next(next(next(i ^ 2 ^ 1)))).chain(37..69);
        assert_eq!(run(&lines), Ok(expected.collect()), "{processor}");

        let end = lines.iter().position(|line| line.trim() == "s_endpgm").unwrap();
        let waits: Vec<_> = (0..end).filter(|&index| waits_for_a_result(lines[index])).collect();
        assert!(waits.len() >= 7, "{assembly}");
        for index in waits {
            let outcome = run(&[&lines[..index], &lines[index + 1..]].concat());
            let kind = outcome.map_err(|error| error.kind());
            assert_eq!(
                kind,
                Err(ErrorKind::MissingWait),
                "{processor}, line {}:\n{assembly}",
                index + 1
            );
        }
    }
}

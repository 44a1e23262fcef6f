//! Which atomic updates are one instruction, against LLVM; and what they compute, against the host.

use std::collections::BTreeSet;
use std::fmt::Write;

use gfxc_tests::Llvm;

use crate::listing::{functions, llc, mnemonic};
use crate::{assembly, run, sample, targets};

const NEAR: &str = ", !amdgpu.no.fine.grained.memory !{}";

fn updates() -> Vec<(u32, &'static str, &'static str)> {
    let integer = [
        "xchg",
        "add",
        "sub",
        "and",
        "nand",
        "or",
        "xor",
        "max",
        "min",
        "umax",
        "umin",
        "uinc_wrap",
        "udec_wrap",
        "usub_cond",
        "usub_sat",
    ];
    let float = ["fadd", "fsub", "fmin", "fmax", "fminimum", "fmaximum"];
    let integer =
        integer.into_iter().flat_map(|step| ["i8", "i16", "i32", "i64"].map(|ty| (step, ty)));
    let float_types =
        ["half", "bfloat", "float", "double", "<2 x half>", "<2 x bfloat>", "<2 x float>"];
    let float = float.into_iter().flat_map(|step| float_types.map(|ty| (step, ty)));
    let all = integer.chain(float).chain([("xchg", "float"), ("xchg", "ptr")]);
    all.flat_map(|(step, ty)| [0, 1, 3].map(|space| (space, step, ty))).collect()
}

/// Functions without their names.
fn cases() -> Vec<String> {
    let mut cases = Vec::new();
    for (space, step, ty) in updates() {
        let mut add = |operand: &str, rest: &str, attributes: &str| {
            for result in ["%v", "%x"] {
                cases.push(format!(
                    "{ty} NAME(ptr addrspace({space}) %p, {ty} %x) {attributes} {{ \
                     %v = atomicrmw {step} ptr addrspace({space}) %p, {ty} {operand} {rest}\nret {ty} {result} }}"
                ));
            }
        };
        add("%x", "monotonic", "");
        if space == 3 {
            continue;
        }
        add("%x", "syncscope(\"agent\") monotonic", "");
        add("%x", "monotonic, !amdgpu.no.remote.memory !{}", "");
        add("%x", &format!("monotonic{NEAR}"), "");
        add("%x", &format!("monotonic{NEAR}, !noalias.addrspace !{{i32 5, i32 6}}"), "");
        if step == "fadd" {
            add("%x", &format!("monotonic{NEAR}, !amdgpu.ignore.denormal.mode !{{}}"), "");
            add(
                "%x",
                &format!("monotonic{NEAR}"),
                "\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"",
            );
        } else if ty == "i32" && matches!(step, "or" | "xor" | "sub") {
            add("0", "seq_cst", "");
        }
    }
    cases
}

/// The atomic instructions of a function, and whether it takes private memory apart.
fn atomics<'l>(body: &[&'l str]) -> (BTreeSet<&'l str>, bool) {
    let is_plain = |name: &str| {
        ["_load", "_read", "_store_", "_write_"].iter().any(|word| name.contains(word))
    };
    let is_atomic =
        |name: &&str| name.contains("_atomic_") || (name.starts_with("ds_") && !is_plain(name));
    let names = body.iter().map(|line| mnemonic(line));
    (
        names.clone().filter(is_atomic).collect(),
        names.clone().any(|name| name.contains("_store_") && !name.starts_with("ds_")),
    )
}

#[test]
fn an_update_is_one_instruction_wherever_llvm_makes_it_so() {
    let Some(llvm) = Llvm::find() else { return };
    let mut report = String::new();
    for (seed, target) in targets().enumerate() {
        let mut cases = sample(cases(), 80, seed);
        // LLVM crashes on this step outside global memory.
        cases.retain(|case| !case.contains("usub_sat") || case.contains("(1)"));
        // Having tested for private memory, LLVM also tests for LDS.
        cases.retain(|case| {
            !case.contains("fadd ptr addrspace(0) %p, double") || case.contains("noalias")
        });
        let named = |(number, case): (usize, &String)| {
            format!("define {}\n", case.replace("NAME", &format!("@f{number}")))
        };
        let ir: String = cases.iter().enumerate().map(named).collect();
        let (ours, theirs) = (assembly(&ir, target), llc(llvm, target, &ir));
        for ((case, ours), theirs) in cases.iter().zip(functions(&ours)).zip(functions(&theirs)) {
            let (ours, theirs) = (atomics(&ours), atomics(&theirs));
            if ours != theirs {
                writeln!(
                    report,
                    "{}: {}\n  ours: {ours:?}\n  LLVM: {theirs:?}",
                    target.0,
                    case.replace('\n', "; ")
                )
                .unwrap();
            }
        }
    }
    assert!(report.is_empty(), "\n{report}");
}

/// Twenty lanes update eight bytes, in global memory and in LDS, directly and through a flat pointer.
#[test]
fn updates_give_what_the_host_computes() {
    let float = |value: f32| u64::from(value.to_bits());
    let updates = [
        ("fadd P, float 0.5", float(1.0), float(11.0)),
        ("fmax P, float %number", float(1.0), float(19.0)),
        ("fmin P, float %number", float(7.0), float(0.0)),
        ("fadd P, double 0.25", 1f64.to_bits(), 6f64.to_bits()),
        ("fmax P, double %wide", 1f64.to_bits(), 19f64.to_bits()),
        ("fmin P, double %wide", 7f64.to_bits(), 0),
        ("fadd P, <2 x half> <half 2.0, half 1.0>", 0x3c00_0000, 0x4d40_5100),
        ("fadd P, <2 x bfloat> <bfloat 2.0, bfloat 1.0>", 0x3f80_0000, 0x41a8_4220),
        ("usub_cond P, i32 7", 100, 2),
        ("usub_sat P, i32 7", 100, 0),
        ("or P, i32 0", 77, 77),
        ("and P, i8 15", 0x1234_5678, 0x1234_5608),
        ("or P, i16 -32768", 0x1234_5678, 0x1234_d678),
        ("xor P, i8 %byte", 0x1234_5678, 0x1234_5678 ^ (1..=20).fold(0, |bits, lane| bits ^ lane)),
    ];
    let pointers = [
        "ptr addrspace(1) %cell",
        "ptr addrspace(3) @shared",
        "ptr %hidden.global",
        "ptr %hidden.shared",
    ];
    let cases: Vec<_> =
        updates.iter().flat_map(|update| pointers.map(|pointer| (update, pointer))).collect();
    for (seed, target) in targets().enumerate() {
        for (&(update, start, wanted), pointer) in sample(cases.clone(), 4, seed) {
            let ir = format!(
                "@shared = addrspace(3) global i64 undef
                 define amdgpu_kernel void @k(ptr addrspace(1) %cell) {{
                   %lane = call i32 @llvm.amdgcn.workitem.id.x()
                   %number = uitofp i32 %lane to float
                   %wide = uitofp i32 %lane to double
                   %next = add i32 %lane, 1
                   %byte = trunc i32 %next to i8
                   %global = ptrtoint ptr addrspace(1) %cell to i64
                   %global.here = call i64 @llvm.amdgcn.readfirstlane(i64 %global)
                   %hidden.global = inttoptr i64 %global.here to ptr
                   %flat = addrspacecast ptr addrspace(3) @shared to ptr
                   %hidden.shared = call ptr @llvm.amdgcn.readfirstlane(ptr %flat)
                   store i64 {start}, {pointer}
                   atomicrmw {} syncscope(\"agent\") seq_cst{NEAR}, !amdgpu.ignore.denormal.mode !{{}}
                   %new = load i64, {pointer}
                   store i64 %new, ptr addrspace(1) %cell
                   ret void
                 }}",
                update.replace('P', pointer)
            );
            let wanted = [wanted as u32, (wanted >> 32) as u32];
            assert_eq!(
                run(&ir, target, 20, &[&[0; 2]])[0],
                wanted,
                "{target:?}: {update}, {pointer}"
            );
        }
    }
}

#[test]
fn old_intrinsics_are_updates() {
    let ir = "
        @shared = addrspace(3) global float undef
        define amdgpu_kernel void @k(ptr addrspace(1) %cells) {
          %flat = addrspacecast ptr addrspace(1) %cells to ptr
          call i32 @llvm.amdgcn.atomic.inc.i32.p0i32(ptr %flat, i32 6, i32 2, i32 1, i1 false)
          %second = getelementptr i32, ptr addrspace(1) %cells, i32 1
          call i32 @llvm.amdgcn.atomic.dec.i32.p1(ptr addrspace(1) %second, i32 6, i32 0, i32 0, i1 true)
          store float 1.0, ptr addrspace(3) @shared
          call float @llvm.amdgcn.ds.fadd.f32(ptr addrspace(3) @shared, float 0.5, i32 0, i32 0, i1 false)
          %sum = load float, ptr addrspace(3) @shared
          %third = getelementptr i32, ptr addrspace(1) %cells, i32 2
          call float @llvm.amdgcn.global.atomic.fadd.f32.p1.f32(ptr addrspace(1) %third, float %sum)
          ret void
        }";
    for target in targets() {
        assert_eq!(run(ir, target, 10, &[&[0; 3]])[0], [3, 4, 60f32.to_bits()], "{target:?}");
    }
}

//! Kernels that each lean on one part of the machine, however LLVM chooses to compile them.

use gfxc::sim::{Argument, Launch};
use gfxc_tests::{Llvm, run_with_input};

use crate::{PROCESSORS, buffer, clang, link, results};

const N: u32 = 7;
const BLOCK: u32 = 96;

fn input(index: u32) -> u32 {
    3 * index + 1
}

fn group_of(id: u32) -> std::ops::Range<u32> {
    id / BLOCK * BLOCK..(id / BLOCK + 1) * BLOCK
}

fn indexed_registers(id: u32) -> u32 {
    let mut v: Vec<_> = (0..16).map(|i| input(id % 4 * 16 + i)).collect();
    v[N as usize] = 1000;
    v[((N + id % BLOCK) % 16) as usize] += 7;
    v[input(id) as usize % 16] + v[N as usize + 1]
}

fn generic_pointers(id: u32) -> u32 {
    let [own, shared, out] =
        [0, 1, 2].map(|which| 10 * (which + 1) + if id % 3 == which { id } else { 0 });
    out + own * 1000 + shared * 1_000_000
}

fn atomics(id: u32) -> u32 {
    let added = if id.is_multiple_of(BLOCK) { (0..BLOCK).sum() } else { 0 };
    (added + input(group_of(id).end - 1) + BLOCK / 2).wrapping_add(!(input(192 + id) & 6))
}

fn narrow_vectors(id: u32) -> u32 {
    let (x, y) = (input(id), input(id % BLOCK + 1));
    let [a, b, c, d] = ((y * N + x / 2) | (x * N + y / 2) << 16).to_le_bytes();
    let bytes = [d.wrapping_add(a), a.wrapping_add(b), c.wrapping_add(c), b.wrapping_add(d)];
    let (x, y) = (i32::from(bytes[0]), i32::from(bytes[2]));
    u32::from_le_bytes(bytes).wrapping_add_signed((2 * y - x) * 3 + 2 * x - y)
}

type Expected = fn(u32) -> u32;

const KERNELS: [(&str, Expected); 9] = [
    ("sizes", |id| 2 * BLOCK * N + id),
    ("reduction", |id| group_of(id).map(input).sum()),
    ("big_private_array", |id| (input(id) % 40 + id) % 256),
    ("indexed_registers", indexed_registers),
    ("generic_pointers", generic_pointers),
    ("relocated_data", |id| [2, 3, 5, 7, 11][id as usize % 5] + [200, 100][id as usize % 2]),
    ("atomics", atomics),
    ("narrow_vectors", narrow_vectors),
    ("neighbours", |id| {
        (if id.is_multiple_of(16) { 9 } else { input(id - 1) }) + input(id ^ 2) * 1000
    }),
];

fn check(processors: &[&str], flags: &str) {
    let Some(llvm) = Llvm::find() else { return };
    let mut failures = Vec::new();
    for processor in processors {
        let flags = format!("-c {flags}");
        let program = link(llvm, &clang(llvm, processor, &flags, include_str!("features.cl")));
        for (kernel, expected) in KERNELS {
            let value = Argument::Value(N.to_le_bytes().into());
            let mut arguments =
                [buffer([0; 192]), buffer((0..384).map(input)), value, Argument::Lds(4 * BLOCK)];
            let launch = Launch::new([2, 1, 1], [BLOCK, 1, 1]).max_steps(1_000_000);
            match results(&program, kernel, &launch, &mut arguments) {
                Ok(got) if got.iter().copied().eq((0..2 * BLOCK).map(expected)) => {}
                Ok(got) => failures.push(format!("{kernel} on {processor} gives {got:?}")),
                Err(error) => failures.push(format!("{kernel} on {processor}: {error}")),
            }
        }
    }
    assert!(failures.is_empty(), "with {flags}:\n{}", failures.join("\n"));
}

#[test]
fn optimised_code_runs() {
    check(&PROCESSORS, "-O2");
}

#[test]
fn unoptimised_code_runs() {
    check(&PROCESSORS, "-O0");
}

#[test]
fn code_for_other_modes_runs() {
    check(&["gfx1010", "gfx1100", "gfx1200"], "-O2 -mwavefrontsize64");
    check(&["gfx900", "gfx1030"], "-O2 -Xclang -target-feature -Xclang +enable-flat-scratch");
    check(&["gfx90a", "gfx942", "gfx1250"], "-O2 -mllvm -amdgpu-kernarg-preload-count=8");
    check(&["gfx906:sramecc-", "gfx9-generic", "gfx11-generic"], "-O2");
    check(&["gfx900"], "-O2 -mcode-object-version=4");
}

/// OpenCL has neither recursion nor pointers to functions.
const CALLS: &str = "
    define internal i32 @fibonacci(i32 %n) noinline {
      %small = icmp ult i32 %n, 2
      br i1 %small, label %done, label %recur
    recur:
      %n1 = sub i32 %n, 1
      %n2 = sub i32 %n, 2
      %a = call i32 @fibonacci(i32 %n1)
      %b = call i32 @fibonacci(i32 %n2)
      %sum = add i32 %a, %b
      ret i32 %sum
    done:
      ret i32 %n
    }
    define internal i32 @square(i32 %n) noinline {
      %product = mul i32 %n, %n
      ret i32 %product
    }
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %n = urem i32 %id, 7
      %odd = trunc i32 %id to i1
      %function = select i1 %odd, ptr @square, ptr @fibonacci
      %result = call i32 %function(i32 %n)
      %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
      store i32 %result, ptr addrspace(1) %place
      ret void
    }";

#[test]
fn recursion_through_a_divergent_pointer_runs() {
    let Some(llvm) = Llvm::find() else { return };
    let expected = |id: u32| {
        if id % 2 == 1 { (id % 7).pow(2) } else { [0, 1, 1, 2, 3, 5, 8][id as usize % 7] }
    };
    for processor in PROCESSORS {
        let object = run_with_input(llvm.llc(processor, "").arg("-filetype=obj"), CALLS.as_bytes());
        let (program, launch) = (link(llvm, &object.unwrap()), Launch::new([1; 3], [BLOCK, 1, 1]));
        let got = results(&program, "k", &launch, &mut [buffer(0..BLOCK)]);
        assert_eq!(got, Ok((0..BLOCK).map(expected).collect()), "{processor}");
    }
}

#[test]
fn a_kernel_may_ask_for_inputs_that_it_does_not_count() {
    let Some(llvm) = Llvm::find() else { return };
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
                store i32 5, ptr addrspace(1) %out
                ret void
              }";
    for processor in PROCESSORS {
        let object = run_with_input(llvm.llc(processor, "").arg("-filetype=obj"), ir.as_bytes());
        let (program, launch) = (link(llvm, &object.unwrap()), Launch::new([1; 3], [1; 3]));
        assert_eq!(results(&program, "k", &launch, &mut [buffer([0])]), Ok(vec![5]), "{processor}");
    }
}

#[test]
fn workgroups_find_their_ids_inside_and_outside_clusters() {
    let Some(llvm) = Llvm::find() else { return };
    for attributes in ["nounwind", r#""amdgpu-cluster-dims"="2,3,1""#] {
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
               %x = call i32 @llvm.amdgcn.workgroup.id.x()
               %y = call i32 @llvm.amdgcn.workgroup.id.y()
               %place = getelementptr [4 x i32], ptr addrspace(1) %out, i32 %y, i32 %x
               %row = mul i32 %y, 4
               %number = add i32 %row, %x
               store i32 %number, ptr addrspace(1) %place
               ret void
             }}"
        );
        let object = run_with_input(llvm.llc("gfx1250", "").arg("-filetype=obj"), ir.as_bytes());
        let (program, launch) = (link(llvm, &object.unwrap()), Launch::new([4, 6, 1], [1; 3]));
        assert_eq!(results(&program, "k", &launch, &mut [buffer([99; 24])]), Ok((0..24).collect()));
    }
}

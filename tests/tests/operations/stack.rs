//! Calls within one module: recursion, pointers, the stack and LDS.

use gfxc::sim::Launch;

use crate::bench::{TARGETS, dwords, run};

const LANES: u32 = 70;

/// `functions` define `i32 @f(i32 lane)`.
fn check(functions: &str, wanted: impl Fn(u32) -> u32) {
    let ir = format!(
        "{functions}
         define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %r = call i32 @f(i32 %lane)
           %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %r, ptr addrspace(1) %to
           ret void
         }}"
    );
    let launch = Launch::new([1; 3], [LANES, 1, 1]).lds(4 * LANES);
    for target in TARGETS {
        let output = run(&ir, target, &launch, &[vec![0; 4 * LANES as usize]]);
        assert_eq!(dwords(&output[0]), Vec::from_iter((0..LANES).map(&wanted)), "{target:?}");
    }
}

#[test]
fn lanes_recurse_to_different_depths() {
    let functions = "
        define internal i32 @fibonacci(i32 %n) {
        entry:
          %small = icmp ult i32 %n, 2
          br i1 %small, label %done, label %more
        more:
          %one = sub i32 %n, 1
          %two = sub i32 %n, 2
          %a = call i32 @fibonacci(i32 %one)
          %b = call i32 @fibonacci(i32 %two)
          %sum = add i32 %a, %b
          br label %done
        done:
          %r = phi i32 [%n, %entry], [%sum, %more]
          ret i32 %r
        }
        define internal i32 @f(i32 %lane) {
          %n = urem i32 %lane, 8
          %r = call i32 @fibonacci(i32 %n)
          ret i32 %r
        }";
    check(functions, |lane| [0, 1, 1, 2, 3, 5, 8, 13][lane as usize % 8]);
}

#[test]
fn lanes_call_different_functions_from_a_table() {
    let functions = "
        @table = internal addrspace(4) constant [3 x ptr] [ptr @twice, ptr @square, ptr @own_id]
        define internal i32 @twice(i32 %x) { %r = shl i32 %x, 1  ret i32 %r }
        define internal i32 @square(i32 %x) { %r = mul i32 %x, %x  ret i32 %r }
        define internal i32 @own_id(i32 %x) { %r = call i32 @llvm.amdgcn.workitem.id.x()  ret i32 %r }
        define internal i32 @f(i32 %lane) noinline {
          %index = urem i32 %lane, 3
          %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %index
          %callee = load ptr, ptr addrspace(4) %entry
          %a = call i32 %callee(i32 %lane)
          %b = call i32 %callee(i32 %a)
          %r = add i32 %b, %index
          ret i32 %r
        }";
    check(functions, |lane| [4 * lane, lane.pow(4) + 1, lane + 2][lane as usize % 3]);
}

#[test]
fn large_values_go_through_the_stack() {
    let functions = "
        define internal <40 x i32> @spread(ptr addrspace(5) byval([3 x i32]) %copy, <40 x i32> %v) noinline {
          %second = getelementptr i32, ptr addrspace(5) %copy, i32 1
          %x = load volatile i32, ptr addrspace(5) %second
          store volatile i32 0, ptr addrspace(5) %second
          %last = extractelement <40 x i32> %v, i32 39
          %sum = add i32 %x, %last
          %r = insertelement <40 x i32> %v, i32 %sum, i32 37
          ret <40 x i32> %r
        }
        define internal i32 @f(i32 %lane) noinline {
          %array = alloca [3 x i32], align 64, addrspace(5)
          %second = getelementptr i32, ptr addrspace(5) %array, i32 1
          store volatile i32 %lane, ptr addrspace(5) %second
          %v = insertelement <40 x i32> zeroinitializer, i32 100, i32 39
          %w = call <40 x i32> @spread(ptr addrspace(5) byval([3 x i32]) align 4 %array, <40 x i32> %v)
          %sum = extractelement <40 x i32> %w, i32 37
          %kept = load volatile i32, ptr addrspace(5) %second
          %address = ptrtoint ptr addrspace(5) %array to i32
          %misaligned = urem i32 %address, 64
          %both = add i32 %sum, %kept
          %r = add i32 %both, %misaligned
          ret i32 %r
        }";
    check(functions, |lane| 2 * lane + 100);
}

#[test]
fn an_alloca_can_have_a_size_for_each_lane() {
    let functions = "
        define internal void @scribble() noinline {
          %junk = alloca [80 x i32], addrspace(5)
          call void @llvm.memset.p5.i32(ptr addrspace(5) %junk, i8 -1, i32 320, i1 true)
          ret void
        }
        define internal i32 @f(i32 %lane) {
          %saved = call ptr addrspace(5) @llvm.stacksave.p5()
          %length = add i32 %lane, 1
          %array = alloca i32, i32 %length, align 32, addrspace(5)
          %last = getelementptr i32, ptr addrspace(5) %array, i32 %lane
          store volatile i32 %length, ptr addrspace(5) %last
          call void @scribble()
          %r = load volatile i32, ptr addrspace(5) %last
          call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
          ret i32 %r
        }";
    check(functions, |lane| lane + 1);
}

#[test]
fn functions_reach_static_and_dynamic_lds() {
    let functions = "
        @shared = internal addrspace(3) global [70 x i32] poison
        @own = internal addrspace(3) global [1000 x i32] poison
        @dynamic = external addrspace(3) global [0 x i32]
        define internal void @put(i32 %lane) noinline {
          %a = getelementptr i32, ptr addrspace(3) @shared, i32 %lane
          %b = getelementptr i32, ptr addrspace(3) @dynamic, i32 %lane
          store i32 %lane, ptr addrspace(3) %a
          store i32 500, ptr addrspace(3) %b
          ret void
        }
        define amdgpu_kernel void @other() {
          store volatile i32 1, ptr addrspace(3) @own
          call void @put(i32 0)
          ret void
        }
        define internal i32 @f(i32 %lane) alwaysinline {
          call void @put(i32 %lane)
          %a = getelementptr i32, ptr addrspace(3) @shared, i32 %lane
          %b = getelementptr i32, ptr addrspace(3) @dynamic, i32 %lane
          %x = load i32, ptr addrspace(3) %a
          %y = load i32, ptr addrspace(3) %b
          %r = add i32 %x, %y
          ret i32 %r
        }";
    check(functions, |lane| lane + 500);
}

#[test]
fn inline_assembly_can_loop_and_name_registers() {
    let functions = r#"
        define internal i32 @f(i32 %lane) noinline {
          %kept = mul i32 %lane, 1000
          %both = call {i32, i32} asm sideeffect "s_mov_b32 $1, $3
              .Lagain${:uid}:
              v_lshlrev_b32 $0, 1, $0
              s_sub_u32 $1, $1, 1
              s_cmp_lg_u32 $1, 0
              s_cbranch_scc1 .Lagain${:uid}
              v_mov_b32 v1, 0
              v_mov_b32 v40, 0
              s_mov_b32 s34, 0", "=v,=&s,0,i,~{v1},~{v40},~{s34},~{scc}"(i32 %lane, i32 3)
          %shifted = extractvalue {i32, i32} %both, 0
          %r = add i32 %shifted, %kept
          ret i32 %r
        }"#;
    check(functions, |lane| 1008 * lane);
}

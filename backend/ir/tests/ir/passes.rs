//! Small inputs, and exactly what `prepare` makes of them.

use crate::prepared;

/// Compares the body of the last function, with white space ignored.
#[track_caller]
fn assert_body(text: &str, expected: &str) {
    let module = prepared(text);
    let printed = module.display_function(module.functions.last().unwrap()).to_string();
    let body = printed.split_once("{\n").unwrap().1.trim_end().strip_suffix('}').unwrap();
    assert!(body.split_whitespace().eq(expected.split_whitespace()), "got:\n{body}");
}

#[test]
fn only_what_is_needed_stays() {
    let module = prepared(
        "@unused = internal global i8 0
         @table = internal constant [1 x ptr] [ptr @pointed_to]
         @listed = internal global i8 0
         @llvm.compiler.used = appending global [1 x ptr] [ptr @listed]
         declare void @never_called()
         declare void @external()
         define internal void @cycle() { call void @cycle() ret void }
         define internal void @pointed_to() { ret void }
         define linkonce_odr void @inlined() { call void @external() ret void }
         define ptr @f() { call void @inlined() ret ptr @table }",
    );
    let names = module
        .globals
        .iter()
        .map(|global| global.name)
        .chain(module.functions.iter().map(|f| f.name));
    let names: Vec<&str> = names.map(|name| &module.symbols[name]).collect();
    assert_eq!(names, ["table", "listed", "external", "pointed_to", "f"]);
}

#[test]
fn a_byval_argument_is_the_callees_own() {
    assert_body(
        "define internal i32 @bump(ptr byval(i32) align 4 %p) {
           %old = load i32, ptr %p
           store i32 0, ptr %p
           ret i32 %old }
         define i32 @f(ptr %p) { %r = call i32 @bump(ptr byval(i32) align 4 %p) ret i32 %r }",
        "b0: %1 = load i32, ptr %0, align 4
             ret i32 %1",
    );
}

#[test]
fn constant_arguments_decide_inlined_branches() {
    assert_body(
        "define internal i32 @sign(i32 %x) {
           %negative = icmp slt i32 %x, 0
           br i1 %negative, label %a, label %b
           a: ret i32 -1
           b: ret i32 1 }
         define i32 @f() { %r = call i32 @sign(i32 -5) ret i32 %r }",
        "b0: %0 = icmp slt i32 -5, 0
             ret i32 -1",
    );
}

#[test]
fn variables_get_only_the_phis_that_are_used() {
    assert_body(
        "define i32 @f(i1 %c) {
           %v = alloca [2 x i32]
           %second = getelementptr i32, ptr %v, i32 1
           store i32 1, ptr %second
           br i1 %c, label %a, label %b
           a: store [2 x i32] [i32 5, i32 6], ptr %v
              br label %b
           b: %unused = load i32, ptr %v
              %r = load i32, ptr %second
              ret i32 %r }",
        "b0: br i1 %0, label %b2, label %b1
         b1: br label %b3
         b2: %1 = extractvalue [2 x i32] [i32 5, i32 6], 0
             %2 = extractvalue [2 x i32] [i32 5, i32 6], 1
             br label %b3
         b3: %3 = phi i32 [ %2, %b2 ], [ 1, %b1 ]
             ret i32 %3",
    );
}

#[test]
fn overlapping_accesses_go_through_lanes() {
    assert_body(
        "define float @f(i64 %x) {
           %v = alloca i64, addrspace(5)
           %flat = addrspacecast ptr addrspace(5) %v to ptr
           store i64 %x, ptr %flat
           %high = getelementptr i8, ptr %flat, i64 4
           %r = load float, ptr %high
           ret float %r }",
        "b0: %1 = bitcast i64 %0 to <2 x i32>
             %2 = extractelement <2 x i32> %1, i32 0
             %3 = extractelement <2 x i32> %1, i32 1
             %4 = bitcast i32 %3 to float
             ret float %4",
    );
}

#[test]
fn some_variables_stay_in_memory() {
    for access in [
        "load volatile i32, ptr %v",
        "load i64, ptr %v",
        "store ptr %v, ptr %p",
        "ptrtoint ptr %v to i64",
        "store i1 true, ptr %v  load i8, ptr %v",
        "call void @llvm.memcpy(ptr %v, ptr %p, i32 %n, i1 false)",
        "call void @llvm.memcpy(ptr %v, ptr %p, i32 4, i1 true)",
    ] {
        let module = prepared(&format!(
            "define void @f(ptr %p, i32 %n) {{ %v = alloca i32 {access} ret void }}"
        ));
        assert!(
            module.to_string().contains("b0:\n  %2 = alloca i32, align 4, addrspace(5)\n"),
            "{access}"
        );
    }
}

#[test]
fn address_spaces_flow_through_loops() {
    assert_body(
        "@tile = addrspace(3) global [8 x i32] undef
         define amdgpu_kernel void @f(ptr %out, i1 %c) {
           entry: br label %loop
           loop: %p = phi ptr [ addrspacecast (ptr addrspace(3) @tile to ptr), %entry ], [ %next, %loop ]
                 %next = getelementptr i32, ptr %p, i64 1
                 store i32 0, ptr %p
                 br i1 %c, label %loop, label %end
           end: store ptr %next, ptr %out
                ret void }",
        "b0: %2 = addrspacecast ptr addrspace(3) @tile to ptr
             br label %b1
         b1: %3 = phi ptr addrspace(3) [ @tile, %b0 ], [ %4, %b2 ]
             %4 = getelementptr i32, ptr addrspace(3) %3, i64 1
             store i32 0, ptr addrspace(3) %3, align 4
             br i1 %1, label %b2, label %b3
         b2: br label %b1
         b3: %5 = addrspacecast ptr %0 to ptr addrspace(1)
             %6 = addrspacecast ptr addrspace(3) %4 to ptr
             store ptr %6, ptr addrspace(1) %5, align 8
             ret void",
    );
}

#[test]
fn a_pointer_that_may_be_in_two_spaces_stays_flat() {
    for (other, space) in [
        ("%local", "ptr addrspace(3)"),
        ("poison", "ptr addrspace(3)"),
        ("%global", "ptr"),
        ("%unknown", "ptr"),
        ("%loaded", "ptr"),
        ("null", "ptr"),
    ] {
        let module = prepared(&format!(
            "define void @f(ptr addrspace(3) %l, ptr addrspace(1) %g, ptr %unknown, i1 %c) {{
               %local = addrspacecast ptr addrspace(3) %l to ptr
               %global = addrspacecast ptr addrspace(1) %g to ptr
               %loaded = load ptr, ptr %local
               %either = select i1 %c, ptr %local, ptr {other}
               store i8 7, ptr %either
               ret void }}"
        ));
        assert!(module.to_string().contains(&format!("store i8 7, {space} %")), "{other}");
    }
}

#[test]
fn switches_become_tests_of_ranges() {
    assert_body(
        "define i32 @f(i8 %x) {
           switch i8 %x, label %other [ i8 4, label %run  i8 -1, label %one  i8 3, label %run  i8 9, label %other ]
           run: ret i32 1
           one: ret i32 2
           other: ret i32 0 }",
        "b0: %1 = sub i8 %0, 3
             %2 = icmp ule i8 %1, 1
             br i1 %2, label %b1, label %b2
         b1: br label %b5
         b2: %3 = icmp eq i8 %0, -1
             br i1 %3, label %b3, label %b4
         b3: br label %b5
         b4: br label %b5
         b5: %4 = phi i32 [ 1, %b1 ], [ 2, %b3 ], [ 0, %b4 ]
             ret i32 %4",
    );
}

#[test]
fn an_unreachable_default_needs_no_test() {
    assert_body(
        "define i32 @f(i8 %x) {
           switch i8 %x, label %other [ i8 4, label %four  i8 9, label %nine ]
           four: ret i32 1
           nine: ret i32 2
           other: unreachable }",
        "b0: %1 = icmp eq i8 %0, 4
             br i1 %1, label %b1, label %b2
         b1: br label %b3
         b2: br label %b3
         b3: %2 = phi i32 [ 1, %b1 ], [ 2, %b2 ]
             ret i32 %2",
    );
}

#[test]
fn an_endless_loop_gets_an_exit_that_is_never_taken() {
    assert_body(
        "define void @f() { br label %a  a: br label %a }",
        "b0: br label %b1
         b1: br label %b2
         b2: br i1 true, label %b3, label %b4
         b3: br label %b1
         b4: ret void",
    );
}

#[test]
fn an_empty_outer_header_keeps_two_loops_apart() {
    let module = prepared(
        "define void @f(i1 %c, i1 %d) {
           br label %outer
           outer: br label %inner
           inner: br i1 %c, label %inner, label %after
           after: br i1 %d, label %outer, label %end
           end: ret void }",
    );
    assert_eq!(module.functions[0].shape.loops.len(), 2);
}

#[test]
fn pointers_from_the_host_are_global() {
    for (convention, expected) in [("amdgpu_kernel", 3), ("", 1)] {
        let module = prepared(&format!(
            "define {convention} void @f(ptr %plain, {{ ptr }} %pair, ptr addrspace(4) byref(ptr) %held) {{
               %member = extractvalue {{ ptr }} %pair, 0
               %loaded = load ptr, ptr addrspace(4) %held
               store i8 7, ptr %plain  store i8 7, ptr %member  store i8 7, ptr %loaded
               ret void }}"
        ));
        assert_eq!(module.to_string().matches("store i8 7, ptr addrspace(1)").count(), expected);
    }
}

#[test]
fn calls_stay_where_inlining_is_forbidden_or_costly() {
    let large = "call void @external() ".repeat(3000);
    let text = format!(
        "declare void @external()
         define internal void @forbidden() noinline {{ ret void }}
         define internal void @even() {{ call void @odd() call void @small() ret void }}
         define internal void @odd() {{ call void @even() ret void }}
         define internal void @small() {{ call void @external() ret void }}
         define internal void @once() {{ {large} ret void }}
         define internal void @often() {{ {large} ret void }}
         define internal void @forced() alwaysinline {{ {large} ret void }}
         define internal void @growing(i64 %n) {{ %p = alloca i32, i64 %n  store volatile i8 0, ptr %p  ret void }}
         define void @f(i64 %n) {{
           call void @forbidden() call void @even() call void @once() call void @growing(i64 %n)
           {} ret void }}",
        "call void @small() call void @often() call void @forced() ".repeat(20)
    );
    let module = prepared(&text);
    let names: Vec<&str> = module.functions.iter().map(|f| &module.symbols[f.name]).collect();
    assert_eq!(names, ["external", "forbidden", "even", "odd", "often", "growing", "f"]);
}

#[test]
fn an_alloca_whose_address_outlives_a_trip_is_dynamic() {
    let module = prepared(
        "define void @f(ptr %p, i1 %c) {
           br label %a
           a: %x = alloca i16  store ptr %x, ptr %p  br i1 %c, label %a, label %b
           b: ret void }",
    );
    let function = &module.functions[0];
    let is_dynamic =
        |&id: &gfxc_ir::InstId| matches!(function[id].op, gfxc_ir::Op::DynamicAlloca { .. });
    assert!(function.blocks[1].iter().any(is_dynamic), "{module}");
}

#[test]
fn tokens_pass_through() {
    for start in ["poison", "none", "undef"] {
        let body = format!(
            "b0: %1 = call token @llvm.amdgcn.waterfall.begin.i32(token {start}, i32 %0)
             %2 = call i32 @llvm.amdgcn.waterfall.end.i32(token %1, i32 %0)
             call void @llvm.amdgcn.waterfall.loop.end(token %1)
             ret i32 %2"
        );
        assert_body(&format!("define i32 @f(i32 %0) {{ {body} }}"), &body);
    }
}

/// ROCm's libraries choose code for a processor in this way, and at `-O0` clang leaves it to us.
#[test]
fn a_branch_on_a_constant_global_is_decided() {
    let text = |definition: &str, load: &str| {
        format!(
            "@version = {definition} i32 9000
             define i32 @f() {{
               %v = {load} i32, ptr addrspace(4) @version
               %old = icmp slt i32 %v, 10000
               br i1 %old, label %choose, label %new
             choose: switch i32 %v, label %new [i32 9000, label %found]
             found: ret i32 1
             new: ret i32 2 }}"
        )
    };
    let branches = |definition, load| {
        let module = prepared(&text(definition, load));
        module.functions[0].blocks.len() > 1
    };
    assert_body(
        &text("linkonce_odr addrspace(4) constant", "load"),
        "b0: %0 = load i32, ptr addrspace(4) @version, align 4  %1 = icmp slt i32 %0, 10000  ret i32 1",
    );
    assert!(branches("addrspace(4) constant", "load volatile"));
    assert!(branches("addrspace(4) global", "load"));
    assert!(branches("weak addrspace(4) constant", "load"));
    assert!(branches("addrspace(4) externally_initialized constant", "load"));
}

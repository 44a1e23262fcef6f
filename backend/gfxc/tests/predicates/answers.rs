//! What predicates evaluate to, and what is removed as a result.

use gfxc::Options;

use crate::*;

fn holds_with(predicate: &str, options: Options) -> bool {
    let text = guarded(predicate, "call void @llvm.amdgcn.s.sleep(i32 7)");
    compile_with(&text, options).result.unwrap().contains("s_sleep 7")
}

#[test]
fn each_kind_of_question() {
    for (predicate, processor, features, expected) in [
        ("is(gfx942)", "gfx942:xnack-", "", true),
        ("is(gfx942:sramecc+)", "gfx942", "", true),
        ("is(gfx942)", "gfx950", "", false),
        ("is(gfx11-generic)", "gfx1100", "", false),
        ("is(gfx11-generic)", "gfx11-generic", "", true),
        ("is(gfx803)", "gfx900", "", false),
        ("has()", "gfx900", "", true),
        ("has(dot1-insts)", "gfx1030", "", true),
        ("has(dot1-insts)", "gfx1100", "", false),
        ("has(dot1-insts)", "gfx1030", "-dot1-insts", false),
        ("has(southern-islands)", "gfx900", "", false),
        ("has(gfx12-insts,wavefrontsize32)", "gfx1201", "", true),
        ("has(gfx12-insts,wavefrontsize32)", "gfx1201", "+wavefrontsize64", false),
        ("has(gfx12-insts,wavefrontsize32|mai-insts)", "gfx908", "", true),
        ("has(gfx12-insts,(wavefrontsize32|mai-insts))", "gfx908", "", false),
        ("has(xnack)", "gfx90a:xnack+", "", true),
        ("has(xnack)", "gfx90a:xnack-", "", false),
        ("can(llvm.amdgcn.s.sleep.var)", "gfx1250", "", true),
        ("can(__builtin_amdgcn_s_sleep_var)", "gfx1100", "", false),
        ("can(llvm.amdgcn.tanh.f32)", "gfx1250", "", true),
        ("can(__builtin_amdgcn_tanhf)", "gfx1201", "", false),
        ("can(llvm.amdgcn.s.sendmsg.rtn)", "gfx1100", "", true),
        ("can(__builtin_amdgcn_ballot_w32)", "gfx1100", "", true),
        ("can(__builtin_amdgcn_ballot_w32)", "gfx1100", "+wavefrontsize64", false),
        ("can(__builtin_amdgcn_ballot_w64)", "gfx1250", "", true),
        ("can(__builtin_amdgcn_fence)", "gfx900", "", true),
        ("can(__builtin_amdgcn_interp_mov)", "gfx900", "", false),
        ("can(llvm.amdgcn.interp.mov)", "gfx900", "", false),
    ] {
        let options = Options::new().processor(processor).features(features);
        assert_eq!(
            holds_with(predicate, options),
            expected,
            "{predicate} on {processor} {features}"
        );
    }
}

#[test]
fn a_helper_runs_at_the_wave_size_of_the_kernels() {
    let text = "define internal i32 @lanes() {
                  %p = has(wavefrontsize64)
                  %lanes = select i1 %p, i32 6464, i32 3232
                  ret i32 %lanes }
                define amdgpu_kernel void @k(ptr %out) \"target-features\"=\"+wavefrontsize64\" {
                  %lanes = call i32 @lanes()
                  store i32 %lanes, ptr %out
                  ret void }";
    assert!(quiet(text, "gfx1100").contains("0x1940"));
}

#[test]
fn dispatch_and_removal() {
    let text = |linkage| {
        format!(
            "define {linkage} void @nap(i32 %n) {{\n{SLEEP_VAR}\nret void }}
             define amdgpu_kernel void @k(i32 %n) {{
               %ok = has(gfx12-insts)
               br i1 %ok, label %new, label %old
               new: call void @nap(i32 %n)  ret void
               old: call void @llvm.amdgcn.s.sleep(i32 1)  ret void }}"
        )
    };
    assert!(quiet(&text("internal"), "gfx1200").contains("s_sleep_var"));
    let old = quiet(&text("internal"), "gfx900");
    assert!(old.contains("s_sleep 1") && !old.contains("nap"));

    let [new, old] = ["gfx1200", "gfx900"].map(|processor| compile(&text(""), processor));
    assert!(new.result.is_ok() && new.warnings == old.warnings);
    assert!(old.warnings[0].starts_with("2:1: unguarded use of `@llvm.amdgcn.s.sleep.var`"));
    let error = "2:1: `llvm.amdgcn.s.sleep.var`, in `@nap`, is not available on gfx900";
    assert_eq!(old.result.unwrap_err(), error);
}

#[test]
fn an_early_return_guards_what_follows() {
    let text = kernel(&format!(
        "%p = can(__builtin_amdgcn_sdot4)
         %not = xor i1 %p, true
         br i1 %not, label %leave, label %stay
         leave: ret void
         stay: {SDOT4}"
    ));
    assert!(quiet(&text, "gfx906").contains("v_dot4_i32_i8"));
    assert!(!quiet(&text, "gfx900").contains("global_store"));
}

#[test]
fn answers_pass_through_variables_and_arithmetic() {
    let load = "%byte = load i8, ptr addrspace(4) @llvm.amdgcn.has.gfx12-insts";
    for condition in [
        &format!("{load}\n%c = trunc i8 %byte to i1"),
        "%word = load i32, ptr addrspacecast (ptr addrspace(1) @llvm.amdgcn.is.gfx1201 to ptr)
         %c = icmp ne i32 %word, 0",
        "%v = alloca i8, addrspace(5)
         %p = is(gfx1201)
         %wide = zext i1 %p to i8
         store i8 %wide, ptr addrspace(5) %v
         %back = load i8, ptr addrspace(5) %v
         %c = icmp eq i8 %back, 1",
        "%p = is(gfx1201)
         %q = is(gfx1250)
         %one = select i1 %p, i32 10, i32 0
         %kind = select i1 %q, i32 11, i32 %one
         switch i32 %kind, label %no [ i32 10, label %yes  i32 11, label %yes ]
         yes: br label %join
         no: br label %join
         join: %c = phi i1 [ true, %yes ], [ false, %no ]",
        "%p = is(gfx1201)
         %x = icmp eq i32 %n, 5
         %never = and i1 false, %x
         %always = or i1 %x, true
         %either = or i1 %p, %never
         %c = select i1 %always, i1 %either, i1 false",
    ] {
        let text = kernel(&format!(
            "{condition}\nbr i1 %c, label %on, label %off\non: {SLEEP_VAR}\nbr label %off\noff:"
        )) + "@llvm.amdgcn.has.gfx12-insts = external addrspace(4) constant i8
               @llvm.amdgcn.is.gfx1201 = external addrspace(1) externally_initialized constant i32";
        assert!(quiet(&text, "gfx1201").contains("s_sleep_var"), "{condition}");
        assert!(!quiet(&text, "gfx900").contains("llvm.amdgcn"), "{condition}");
    }
}

#[test]
fn an_answer_carried_round_a_loop_still_folds() {
    let text = kernel(&format!(
        "br label %start
         start: %first = has(gfx12-insts)
         br label %loop
         loop: %ok = phi i1 [ %first, %start ], [ %still, %next ]
         br i1 %ok, label %on, label %next
         on: {SLEEP_VAR}
         br label %next
         next: %more = load volatile i1, ptr addrspace(1) %out
         %still = and i1 %ok, %more
         br i1 %more, label %loop, label %done
         done:"
    ));
    let outcome = compile(&text, "gfx900");
    assert!(outcome.result.is_ok() && outcome.warnings.is_empty(), "{outcome:?}");
}

#[test]
fn an_answer_that_a_helper_returns_folds_once_that_is_inlined() {
    let text = guarded("call i1 @is_new()", SLEEP_VAR)
        + "define internal i1 @is_new() {\n%p = is(gfx1250)\nret i1 %p }";
    assert!(compile(&text, "gfx900").result.is_ok());
}

#[test]
fn a_hoisted_call_is_judged_by_its_use() {
    let text = kernel(
        "%p = can(llvm.amdgcn.tanh)
         %x = bitcast i32 %n to float
         %fast = call float @llvm.amdgcn.tanh.f32(float %x)
         %doubled = fadd float %fast, %fast
         %y = select i1 %p, float %doubled, float %x
         store float %y, ptr addrspace(1) %out",
    );
    assert!(quiet(&text, "gfx1250").contains("v_tanh_f32"));
    assert!(!quiet(&text, "gfx900").contains("v_add_f32"));
}

#[test]
fn dead_code_is_not_validated_and_takes_nothing() {
    let dead = "call void @llvm.amdgcn.not.invented()
                call void asm sideeffect \"nonsense\", \"\"()
                call void @elsewhere()
                store i32 %n, ptr addrspace(3) @big
                store i32 %n, ptr addrspace(1) @data";
    let text = guarded("is(gfx1250)", dead)
        + "@big = internal addrspace(3) global [9000 x i32] poison
           @data = external addrspace(1) global i32
           declare void @elsewhere()";
    let assembly = quiet(&text, "gfx900");
    assert!(assembly.contains(".amdhsa_group_segment_fixed_size 0"));
    assert!(!assembly.contains("elsewhere") && !assembly.contains("data@"));
}

#[test]
fn a_dead_cycle_goes_unless_it_is_listed() {
    let text = guarded("is(gfx1250)", "call void @ping()")
        + "define internal void @ping() { call void @pong() ret void }
           define internal void @pong() { call void @ping() ret void }\n";
    let removed = quiet(&text, "gfx942");
    assert!(!removed.contains("ping") && !removed.contains("pong"));
    let kept = compile(&(text + "@llvm.used = appending global [1 x ptr] [ptr @ping]"), "gfx942");
    assert!(kept.result.is_ok_and(|kept| kept.contains("ping:") && kept.contains("pong:")));
}

#[test]
fn malformed_predicates_are_errors_for_every_processor() {
    let variable = "@llvm.amdgcn.is.gfx900 = external global i1\n";
    let spec = "call i1 @llvm.spv.named.boolean.spec.constant(i32 -1, i1 true, metadata";
    for (line, expected) in [
        ("%q = is(gfx9000)", "unknown processor `gfx9000`"),
        ("%q = has(dot1-insts|warp-drive)", "unknown feature `warp-drive`"),
        ("%q = has(dot1-insts,)", "not a list of features"),
        ("%q = has((dot1-insts)", "not a list of features"),
        ("%q = can(llvm.amdgcn.warp)", "unknown intrinsic"),
        ("%q = can(__builtin_amdgcn_warp)", "unknown intrinsic"),
        ("%q = call i1 @llvm.amdgcn.processor.is(metadata !\"gfx900\")", "holds one string"),
        ("%q = call i1 @llvm.amdgcn.is.invocable(metadata !{!\"a\", !\"b\"})", "holds one string"),
        ("%q = call i32 @llvm.amdgcn.processor.is(metadata !{!\"gfx900\"})", "returns `i1`"),
        (&format!("%q = {spec} !{{!\"gfx900\"}})"), "neither `is.` nor `has.`"),
        ("store i1 true, ptr @llvm.amdgcn.is.gfx900", "can only be loaded"),
        ("store ptr @llvm.amdgcn.is.gfx900, ptr addrspace(1) %out", "can only be loaded"),
    ] {
        assert_fails(&(guarded("is(gfx1250)", line) + variable), "gfx900", expected);
    }
    assert_fails(
        &format!("{variable}@p = global ptr @llvm.amdgcn.is.gfx900"),
        "gfx900",
        "2:1: the predicate",
    );
    assert_fails(&kernel(&format!("%q = has({}x)", "(".repeat(100_000))), "gfx900", "not a list");
}

//! The warnings and errors about guards and annotations, which are the same for every processor.

use gfxc::Options;

use crate::*;

#[test]
fn a_guard_that_is_too_wide_warns() {
    let text = kernel(&format!(
        "%a = is(gfx906)
         %b = is(gfx900)
         %p = select i1 %a, i1 true, i1 %b
         br i1 %p, label %on, label %off
         on: {SDOT4}
         br label %off
         off:"
    ));
    for processor in ["gfx900", "gfx906", "gfx1100"] {
        let Outcome { result, warnings } = compile(&text, processor);
        assert_eq!(
            warnings,
            ["6:14: unguarded use of `@llvm.amdgcn.sdot4`, which fails on gfx900"]
        );
        assert_eq!(result.is_err(), processor == "gfx900");
    }
}

#[test]
fn a_guard_that_implies_what_is_needed_is_enough() {
    for predicate in ["is(gfx1250)", "has(gfx1250-insts)", "can(llvm.amdgcn.tanh)"] {
        quiet(&guarded(predicate, SLEEP_VAR), "gfx1250");
    }
}

#[test]
fn a_call_that_contradicts_its_guard_is_an_error() {
    for attribute in [
        r#""target-cpu"="gfx1100""#,
        r#""target-features"="+gfx11-insts""#,
        r#""target-can-invoke"="llvm.amdgcn.s.sleep,llvm.amdgcn.s.sleep.var""#,
    ] {
        for callee in [
            format!("declare void @f() {attribute}"),
            format!("define void @f() {attribute} {{ ret void }}"),
        ] {
            for processor in ["gfx90a", "gfx1100", "gfx1250"] {
                let error =
                    compile(&(guarded("is(gfx90a)", "call void @f()") + &callee), processor)
                        .result
                        .unwrap_err();
                assert!(error.starts_with("4:5: `@f` is only for gfx1"), "{error}");
                assert!(
                    error.ends_with("contradicts the limit to gfx90a set by the guard at 2:1"),
                    "{error}"
                );
            }
        }
    }
    assert_fails(&guarded("is(gfx90a)", SLEEP_VAR), "gfx1200", "contradicts");
    let annotated = kernel("")
        + &format!(
            "define void @f(i32 %n)\n\"target-cpu\"=\"gfx900\" {{\n{SLEEP_VAR}\nret void }}"
        );
    assert_fails(&annotated, "gfx1200", "the limit to gfx900 set by the attribute at 5:1");
}

#[test]
fn nested_guards() {
    let inner = |predicate| {
        format!(
            "%q = {predicate}\nbr i1 %q, label %in, label %off\nin: {}",
            "store i32 1, ptr null"
        )
    };
    let nested = guarded("is(gfx942)", &inner("is(gfx950)"));
    let message =
        "4:5: this test for gfx950 contradicts the limit to gfx942 set by the guard at 2:1";
    assert_fails(&nested, "gfx1100", message);
    let allowed =
        compile_with(&nested, Options::new().processor("gfx942").allow_nested_guards(true));
    assert!(allowed.result.is_ok() && allowed.warnings == [message]);

    quiet(&guarded("is(gfx942)", &inner("is(gfx942)")), "gfx942");
    quiet(&nested.replace("label %on, label %off", "label %off, label %on"), "gfx950");
    let dead = compile(&guarded("has(mai-insts)", &inner("is(gfx1100)")), "gfx942");
    assert_eq!(dead.warnings, ["4:5: dead guard: the test for `gfx1100` is never true here"]);
}

#[test]
fn a_helper_is_guarded_by_all_its_callers() {
    let helpers = format!(
        "define internal void @outer(i32 %n) {{ call void @inner(i32 %n) ret void }}
         define internal void @inner(i32 %n) {{\n{SLEEP_VAR}\nret void }}\n"
    );
    let text = guarded("is(gfx1250)", "call void @outer(i32 %n)") + &helpers;
    quiet(&text, "gfx900");
    for other_use in
        ["define void @f() { call void @inner(i32 0) ret void }", "@p = global ptr @outer"]
    {
        assert_eq!(
            compile(&format!("{text}{other_use}"), "gfx900").warnings.len(),
            1,
            "{other_use}"
        );
    }
}

#[test]
fn inline_assembly_needs_one_processor() {
    let warnings = |predicate, text| {
        compile(
            &guarded(predicate, &format!("call void asm sideeffect \"{text}\", \"\"()")),
            "gfx900",
        )
        .warnings
    };
    assert!(
        warnings("is(gfx1100)", "s_nop 0").is_empty() && warnings("has(mai-insts)", "").is_empty()
    );
    assert!(warnings("has(mai-insts)", "s_nop 0")[0].starts_with("4:5: unguarded inline assembly"));
}

#[test]
fn ordinary_modules_are_quiet_unless_asked() {
    let plain = kernel(SLEEP_VAR).replacen(
        '{',
        "\"target-cpu\"=\"gfx1200\" \"target-features\"=\"+gfx12-insts\" {",
        1,
    );
    let warnings = |text, on: Option<bool>| {
        let options = Options::new().processor("gfx1200");
        compile_with(text, on.into_iter().fold(options, Options::guard_warnings)).warnings.len()
    };
    assert_eq!([warnings(&plain, None), warnings(&plain, Some(true))], [0, 1]);
    let portable = guarded("has()", SLEEP_VAR);
    assert_eq!([warnings(&portable, None), warnings(&portable, Some(false))], [1, 0]);
}

#[test]
fn a_function_for_another_target_is_left_out() {
    let f = format!(
        "define void @special(i32 %n) \"target-cpu\"=\"gfx1250\" {{\n{SLEEP_VAR}\nret void }}\n"
    );
    let text = f.clone() + &guarded("is(gfx1250)", "call void @special(i32 %n)");
    assert!(quiet(&text, "gfx1250").contains("special:"));
    let Outcome { result, warnings } = compile(&text, "gfx900");
    assert_eq!(warnings, ["1:1: `@special` is left out, as its attributes exclude gfx900"]);
    assert!(!result.unwrap().contains("special"));

    let message = "`@special` is used here, but its attributes exclude gfx900";
    assert_fails(
        &(f.clone() + &kernel("call void @special(i32 %n)")),
        "gfx900",
        &format!("5:1: {message}"),
    );
    assert_fails(
        &(f + &kernel("") + "@p = global ptr @special"),
        "gfx900",
        &format!("7:1: {message}"),
    );
}

#[test]
fn annotations_must_admit_a_target() {
    for (attributes, expected) in [
        (
            r#""target-cpu"="gfx900" "target-features"="+mai-insts""#,
            "the attributes of `@f` admit no target",
        ),
        (
            r#""target-can-invoke"="llvm.amdgcn.s.memtime,llvm.amdgcn.s.sleep.var""#,
            "admit no target",
        ),
        (r#""target-can-invoke"="llvm.nothing""#, "unknown intrinsic"),
        (r#""target-cpu"="gfx9000""#, "unknown processor"),
    ] {
        assert_fails(
            &(kernel("") + &format!("declare void @f() {attributes}")),
            "gfx900",
            expected,
        );
    }
}

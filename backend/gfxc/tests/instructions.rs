//! Details of the chosen instructions that running a kernel would not show.

use gfxc::{Emit, Options};

#[test]
fn a_result_is_extended_to_whole_registers() {
    for (result, extension) in [
        ("signext i8", "v_bfe_i32 v0, v0, 0, 8"),
        ("zeroext i16", "v_and_b32_e32 v0, 0xffff, v0"),
        ("signext i48", "v_bfe_i32 v1, v1, 0, 16"),
        ("zeroext i33", "v_cndmask_b32_e64 v1, 0, 1"),
    ] {
        let ty = result.split(' ').next_back().unwrap();
        let ir = format!("define {result} @f({ty} %a) {{ ret {ty} %a }}");
        let text =
            gfxc::compile(ir, &Options::new().processor("gfx900").emit(Emit::Assembly)).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains(extension), "{text}");
    }
}

#[test]
fn a_constant_funnel_shift_has_a_small_amount() {
    let ir = "define i32 @f(i32 %a, i32 %b) {
                %r = call i32 @llvm.fshr(i32 %a, i32 %b, i32 292605235)
                ret i32 %r
              }";
    let text = gfxc::compile(ir, &Options::new().processor("gfx1250").emit(Emit::Assembly));
    let text = String::from_utf8(text.unwrap()).unwrap();
    assert!(text.contains("v_alignbit_b32 v0, v0, v1, 19"), "{text}");
}

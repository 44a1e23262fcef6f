//! Bad and unsupported input gets a message and a place.

use crate::try_prepare;

fn assert_errors(cases: &[(&str, &str)], wrap: impl Fn(&str) -> String) {
    for (text, expected) in cases {
        assert_eq!(try_prepare(&wrap(text)).err().as_deref(), Some(*expected), "{text}");
    }
}

#[test]
fn in_modules() {
    let cases = [
        (
            "\u{feff}int main",
            "1:1: expected a function, a global, a type, attributes or metadata, found `int`",
        ),
        (
            "; é\r\n@\"é\" = global i32",
            "2:18: expected a value of type `i32`, found the end of the text",
        ),
        ("@g = global i256 0", "1:13: `i256` is wider than the limit of 128 bits"),
        ("@g = global fp128 undef", "1:13: `fp128` is not supported"),
        ("@g = global <vscale x 4 x i32> undef", "1:14: scalable vectors are not supported"),
        (
            "@g = global float 0x3FB999999999999A",
            "1:19: this constant is not exactly representable in its type",
        ),
        (
            "@g = global half 1.0e9",
            "1:18: expected a floating-point constant of this type, found `1.0e9`",
        ),
        ("@g = global [2 x i8] [i8 1]", "1:22: `[2 x i8]` has 2 members, but this constant has 1"),
        ("@g = global ptr @h", "1:17: `@h` is not defined"),
        ("@g = global i8 0\n@g = global i8 0", "2:1: `@g` is defined twice"),
        (
            "@g = addrspace(1) global ptr @g",
            "1:30: expected a value of type `ptr`, found one of type `ptr addrspace(1)`",
        ),
        ("@g = global i8 0, align 3", "1:25: an alignment must be a power of two, at most 2^32"),
        ("@g = alias i8, ptr @h", "1:6: an `alias` that is exported is not supported"),
        ("@g = hidden alias i8, ptr @g", "1:1: an `alias` must name a function or a variable"),
        (
            "@g = global [9999999 x [9999999 x i8]] undef",
            "1:13: this type is larger than the limit of 1099511627776 bytes",
        ),
        (
            "@llvm.global_ctors = appending global [0 x ptr] []",
            "1:1: `@llvm.global_ctors` is not supported",
        ),
        ("%a = type { %b }\n%b = type { %a }", "2:13: type `%a` contains itself"),
        ("%a = type { %b }", "1:13: type `%b` is not defined"),
        ("!0 = !{!1}", "1:8: metadata `!1` is not defined"),
        ("!0 = !DIFile(name: \"x\"", "1:13: this `(` is never closed"),
        (
            "declare ptx_kernel void @f()",
            "1:9: the calling convention `ptx_kernel` is not supported",
        ),
        ("declare void @f() \"denormal-fp-math\"=\"x\"", "1:19: unknown denormal mode `x`"),
        (
            "declare amdgpu_kernel i32 @f()",
            "1:1: a kernel must return `void` and have a fixed number of parameters",
        ),
    ];
    assert_errors(&cases, str::to_owned);
}

#[test]
fn in_bodies() {
    let cases = [
        ("%x = add i32 %n, %y", "2:18: `%y` is not defined"),
        ("%n = add i32 1, 2", "2:1: `%n` is defined twice"),
        ("%x = add i64 %n, 1", "2:14: expected a value of type `i64`, found one of type `i32`"),
        ("%x = fadd i32 %n, 1", "2:1: `fadd` cannot take operands of type `i32`, `i32`"),
        ("%x = and nsw i32 %n, 1", "2:1: `nsw` does not apply to `and`"),
        ("%x = zext i32 %n to i8", "2:1: `zext` cannot convert `i32` to `i8`"),
        ("%x = frobnicate i32 %n", "2:6: expected an instruction, found `frobnicate`"),
        ("%x = va_arg ptr %p, i32", "2:6: `va_arg` is not supported"),
        ("invoke void @g(i32 1) to label %a unwind label %a", "2:1: `invoke` is not supported"),
        ("%x = store i32 1, ptr %p", "2:1: this instruction has no result to name"),
        (
            "%x = load atomic i32, ptr %p release, align 4",
            "2:1: the ordering `release` does not apply to this `load`",
        ),
        (
            "%x = getelementptr { i8 }, ptr %p, i32 0, i32 %n",
            "2:1: expected the number of a field of `{ i8 }`",
        ),
        ("%x = extractvalue { i8 } undef, 1", "2:33: `{ i8 }` has no member 1"),
        (
            "%x = shufflevector <1 x i8> undef, <1 x i8> undef, <1 x i32> <i32 2>",
            "2:1: the lanes of this shuffle mask must be constants below 2",
        ),
        ("ret i32 %n", "2:1: this returns `i32` from a function of `void`"),
        ("call void @h()", "2:1: `@h` is not defined"),
        ("call void @g()", "2:1: `@g` has 1 parameters, but this call passes 0"),
        ("call void @g(i8 1)", "2:1: argument 1 of `@g` must be `i32`, not `i8`"),
        ("call void @g(i32 1) [ \"deopt\"() ]", "2:21: operand bundles are not supported"),
        ("%x = add i32 %x, 1", "2:1: an operand is not defined on every path to this instruction"),
        (
            "%x = add i32 1, 1\na:",
            "3:1: the block before this does not end in `br`, `switch`, `ret` or `unreachable`",
        ),
        ("br label %0", "2:1: a branch cannot go to the entry block"),
        (
            "switch i32 %n, label %a [ i32 1, label %a i32 1, label %a ]\na:",
            "2:1: the cases of a `switch` must be distinct integer constants",
        ),
        (
            "br i1 %c, label %a, label %b\na: %x = add i32 1, 1\nbr label %b\nb: %y = add i32 %x, 1",
            "5:4: an operand is not defined on every path to this instruction",
        ),
        (
            "br i1 %c, label %a, label %b\na: br label %b\nb: %x = phi i32 [ 1, %a ]",
            "4:4: this phi lacks a value for a block that branches to it",
        ),
        (
            "br label %a\na: %x = phi i32 [ 1, %a ]",
            "3:4: this phi names a block that does not branch to it",
        ),
        (
            "br i1 %c, label %a, label %a\na: %x = phi i32 [ 1, %0 ], [ 2, %0 ]",
            "3:4: this phi has two values for one block",
        ),
    ];
    let wrap = |body: &str| {
        format!(
            "define void @f(i32 %n, ptr %p, i1 %c) {{\n{body}\nret void }}\ndeclare void @g(i32)"
        )
    };
    assert_errors(&cases, wrap);
}

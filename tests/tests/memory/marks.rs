//! Async marks: the counts in the book's examples, calls, and the calls that are refused.

use crate::listing::{Counts, add_waits, after_landmark, functions, landmark};
use crate::{assembly, refused};

pub const WITH_MARKS: [&str; 9] =
    ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1250"];

/// The IR of a program in words. `A` is an async load, `S` an async store, `C` a cluster load, `T` a
/// tensor load, `L` and `O` an ordinary load and store, and `F` a call. `M` is a mark and `W2` a
/// wait, which `/MASK` may follow. `if`, `else`, `do` and `end` test an argument that the lanes
/// share, and `iflane` one that they do not. Each wait stands between two landmarks.
pub fn program(processor: &str, number: usize, words: &str) -> String {
    let mut ir = format!(
        "define amdgpu_kernel void @f{number}(ptr addrspace(1) %g, ptr addrspace(1) %h, ptr addrspace(3) %l, i32 %n) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %from = getelementptr i32, ptr addrspace(1) %g, i32 %lane\n"
    );
    let copy = |name: &str, rest: &str| {
        format!(
            "call void @llvm.amdgcn.{name}(ptr addrspace(1) %from, ptr addrspace(3) %l, {rest})\n"
        )
    };
    let (mut open, mut waits) = (Vec::new(), 0);
    for (at, word) in words.split_whitespace().enumerate() {
        let (word, mask) =
            word.split_once('/').map_or((word, None), |(word, mask)| (word, Some(mask)));
        let test = |value| format!("%c{at} = icmp ugt i32 {value}, {at}\n");
        ir += &match word {
            "A" if processor == "gfx1250" => copy("global.load.async.to.lds.b32", "i32 0, i32 0"),
            "A" => copy("global.load.async.lds", "i32 4, i32 0, i32 0"),
            "S" => copy("global.store.async.from.lds.b32", "i32 0, i32 0"),
            "C" => copy("cluster.load.async.to.lds.b32", "i32 0, i32 0, i32 %n"),
            "T" => "call void @llvm.amdgcn.tensor.load.to.lds.d2(<4 x i32> splat (i32 1), <8 x i32> splat (i32 1), i32 0)\n".into(),
            "L" => "call i32 @llvm.amdgcn.raw.atomic.buffer.load.i32(<4 x i32> splat (i32 1), i32 %lane, i32 0, i32 0)\n".into(),
            "O" => format!("%p{at} = getelementptr [999 x i32], ptr addrspace(1) %h, i32 {at}\nstore i32 %lane, ptr addrspace(1) %p{at}\n"),
            "F" => "call void @callee(ptr addrspace(1) %from, ptr addrspace(3) %l)\n".into(),
            "M" => format!("call void @llvm.amdgcn.asyncmark({})\n", mask.map_or(String::new(), |mask| format!("i32 {mask}"))),
            "if" | "iflane" => {
                open.push(("if", at));
                test(if word == "if" { "%n" } else { "%lane" }) + &format!("br i1 %c{at}, label %then{at}, label %else{at}\nthen{at}:\n")
            }
            "do" => {
                open.push(("do", at));
                format!("br label %before{at}\nbefore{at}: br label %loop{at}\nloop{at}: %i{at} = phi i32 [0, %before{at}], [%j{at}, %latch{at}]\n")
            }
            "else" | "end" => match (word, open.pop().unwrap()) {
                ("else", (_, at)) => {
                    open.push(("else", at));
                    format!("br label %end{at}\nelse{at}:\n")
                }
                (_, ("if", at)) => format!("br label %else{at}\nelse{at}:\n"),
                (_, ("else", at)) => format!("br label %end{at}\nend{at}:\n"),
                (_, (_, at)) => format!(
                    "br label %latch{at}\nlatch{at}: %j{at} = add i32 %i{at}, 1\n%c{at} = icmp ult i32 %j{at}, %n
                     br i1 %c{at}, label %loop{at}, label %end{at}\nend{at}:\n"
                ),
            },
            _ => {
                waits += 2;
                let (keep, mask) = (&word[1..], mask.map_or(String::new(), |mask| format!(", i32 {mask}")));
                format!("{}call void @llvm.amdgcn.wait.asyncmark(i16 {keep}{mask})\n{}", landmark(waits - 1), landmark(waits))
            }
        };
    }
    ir + "ret void\n}\n"
}

/// For each wait of a program, its counts on the counters of asynchronous operations.
pub fn counts(body: &[&str], words: &str) -> Vec<Counts> {
    let counts = |wait| {
        let mut counts = Counts::new();
        after_landmark(body, 2 * wait + 1).flatten().for_each(|line| add_waits(line, &mut counts));
        counts.retain(|counter, _| ["vmcnt", "asynccnt", "tensorcnt"].contains(&counter.as_str()));
        counts
    };
    (0..words.matches('W').count()).map(counts).collect()
}

/// `wanted` has a word for each wait: `-`, or its counts, with `t` before that of tensors.
#[track_caller]
fn check_with(processor: &'static str, words: &str, callee: &str, wanted: &str) {
    let text = assembly(&(program(processor, 0, words) + callee), (processor, ""));
    let describe = |counts: Counts| {
        let one = |(counter, count): (String, u32)| {
            format!("{}{count}", if counter == "tensorcnt" { "t" } else { "" })
        };
        if counts.is_empty() { "-".to_owned() } else { counts.into_iter().map(one).collect() }
    };
    let found: Vec<_> = counts(&functions(&text)[0], words).into_iter().map(describe).collect();
    assert_eq!(found.join(" "), wanted, "{processor}: {words}\n{text}");
}

#[track_caller]
fn check(processor: &'static str, words: &str, wanted: &str) {
    check_with(processor, words, "", wanted);
}

/// The rows of the book's table of examples: a program, and its counts before and on gfx125x.
#[test]
fn the_examples_in_the_book_have_their_counts() {
    let page = include_str!("../../../book/src/async-marks.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Program |")).skip(2);
    let rows: Vec<_> = rows.take_while(|line| line.starts_with('|')).collect();
    assert!(rows.len() > 10);
    for row in rows {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        for processor in WITH_MARKS {
            let wanted = cells[if processor == "gfx1250" { 3 } else { 2 }];
            if !wanted.is_empty() {
                check(processor, cells[1], wanted);
            }
        }
    }
}

#[test]
fn counts_stay_within_the_counter_and_marks_are_not_lost() {
    for processor in WITH_MARKS {
        check(processor, &format!("A M {} M W1", "A ".repeat(70)), "62");
        check(processor, &format!("if {} end A M W17", "A M ".repeat(20)), "17");
        check(processor, "A M W65535 W0", "- 0");
    }
    // Only there do stores share the counter.
    check("gfx942", "A M O O A M W1", "3");
    check("gfx1030", "A M O O A M W1", "1");
}

#[test]
fn a_callee_cannot_disturb_its_caller() {
    let callee = |attributes: &str, body: &str| {
        format!(
            "define internal void @callee(ptr addrspace(1) %g, ptr addrspace(3) %l) {attributes} {{\n{body}\nret void\n}}"
        )
    };
    let load = "call void @llvm.amdgcn.global.load.async.to.lds.b32(ptr addrspace(1) %g, ptr addrspace(3) %l, i32 0, i32 0)";
    let busy = format!("{load}\ncall void @llvm.amdgcn.asyncmark()");
    let external = "declare void @callee(ptr addrspace(1), ptr addrspace(3))";
    check_with("gfx1250", "A M A M F W1", external, "1");
    check_with("gfx1250", "F M W0", external, "0t0");
    check_with("gfx1250", "A M A M F W1", &callee("noinline", &busy), "1");
    check_with("gfx1250", "A M A M F W1", &callee("alwaysinline", &busy), "1");
    // A call drains the counter there.
    check_with("gfx942", "A M A M F W1", external, "-");

    let waits_in = |body: &str| {
        let ir =
            format!("define void @f0() {{\n{}{body}\n{}ret void\n}}", landmark(1), landmark(2));
        counts(&functions(&assembly(&ir, ("gfx1250", "")))[0], "W")
            .remove(0)
            .into_iter()
            .collect::<Vec<_>>()
    };
    let wait = "call void @llvm.amdgcn.wait.asyncmark(i16 0)";
    assert_eq!(waits_in(wait), []);
    let own_mark = waits_in(&format!("call void @llvm.amdgcn.asyncmark()\n{wait}"));
    assert_eq!(own_mark, [("asynccnt".into(), 0), ("tensorcnt".into(), 0)]);
}

#[test]
fn bad_calls_are_refused() {
    let call = |processor, call: &str, words| {
        refused(processor, &format!("call void @llvm.amdgcn.{call}"), words)
    };
    for processor in ["gfx1100", "gfx1201"] {
        call(processor, "asyncmark()", &["not available"]);
        call(processor, "wait.asyncmark(i16 0)", &["not available"]);
    }
    call("gfx942", "asyncmark(i32 %n)", &["stage mask", "constant"]);
    call("gfx942", "asyncmark(i32 2048)", &["0 to 2047"]);
    call("gfx1250", "wait.asyncmark(i16 0, i32 -1)", &["0 to 2047", "-1"]);
    call("gfx942", "wait.asyncmark()", &["signature"]);
    call("gfx942", "wait.asyncmark(i32 0)", &["signature"]);
    call("gfx942", "asyncmark(i32 0, i32 0)", &["signature"]);
    let variable =
        "%short = trunc i32 %n to i16\ncall void @llvm.amdgcn.wait.asyncmark(i16 %short)";
    refused("gfx942", variable, &["count", "constant"]);

    let from = "(ptr addrspace(1) %g, ptr addrspace(3) %l";
    call(
        "gfx942",
        &format!("global.load.async.lds{from}, i32 16, i32 0, i32 0)"),
        &["16 bytes", "gfx942"],
    );
    call("gfx950", &format!("global.load.lds{from}, i32 8, i32 0, i32 0)"), &["8 bytes"]);
    call(
        "gfx950",
        &format!("global.load.lds{from}, i32 4, i32 %n, i32 0)"),
        &["offset", "constant"],
    );
    call(
        "gfx1250",
        &format!("global.load.async.lds{from}, i32 4, i32 0, i32 0)"),
        &["not available"],
    );
    call(
        "gfx950",
        &format!("global.load.async.to.lds.b32{from}, i32 0, i32 0)"),
        &["not available"],
    );
    let from_lds =
        "load.async.to.lds.p3(ptr addrspace(3) %l, ptr addrspace(3) %l, i32 4, i32 0, i32 0)";
    call("gfx950", from_lds, &["address space 0, 1 or 7"]);
    let [four, eight] = [4, 8].map(|lanes| format!("<{lanes} x i32> splat (i32 1)"));
    call(
        "gfx1250",
        &format!("tensor.load.to.lds({four}, {eight}, {four}, {four}, {eight}, i32 0)"),
        &["must be zero"],
    );
    call("gfx1250", &format!("tensor.load.to.lds({four}, {eight}, {four}, i32 0)"), &["signature"]);
}

//! Instructions with no result to check: waits, cache control, hints and signals. Each call must
//! become the instructions that LLVM makes of it, with the same constants and modifiers.

use gfxc_targets::isa::Op;
use gfxc_tests::Llvm;
use gfxc_tests::opcodes::record_names;

use crate::assembly;
use crate::listing::{functions, llc, mnemonic};

/// For each processor, calls whose `@` stands for `@llvm.amdgcn.` and `#` for `@llvm.`, with `;` between them.
const CALLS: [(&str, &str); 6] = [
    (
        "gfx900",
        "@s.nop(i16 3); @s.sleep(i32 5); @s.setprio(i16 2); @s.incperflevel(i32 1); @s.decperflevel(i32 2);
         @s.sethalt(i32 1); @s.sendmsg(i32 1, i32 %n); @s.sendmsghalt(i32 1, i32 %n); @s.ttracedata(i32 %n);
         @buffer.wbinvl1(); @buffer.wbinvl1.vol(); @s.dcache.inv(); @s.dcache.inv.vol(); @s.dcache.wb();
         @s.dcache.wb.vol(); @ds.gws.init(i32 %n, i32 %n); @ds.gws.sema.br(i32 %n, i32 %n); @ds.gws.sema.p(i32 %n)",
    ),
    ("gfx90a", "@ds.gws.barrier(i32 %n, i32 %n); @ds.gws.sema.v(i32 %n); #debugtrap(); #ubsantrap(i8 1)"),
    ("gfx1030", "@ds.gws.sema.release.all(i32 %n); @s.ttracedata.imm(i16 9)"),
    ("gfx1100", "@ds.gws.barrier(i32 %n, i32 %n); @s.ttracedata(i32 %n)"),
    (
        "gfx1201",
        "@s.wait.loadcnt(i16 1); @s.wait.storecnt(i16 2); @s.wait.samplecnt(i16 3); @s.wait.bvhcnt(i16 4);
         @s.wait.expcnt(i16 5); @s.wait.dscnt(i16 6); @s.wait.kmcnt(i16 7); @s.sleep.var(i32 %n)",
    ),
    (
        "gfx1250",
        "@s.wait.asynccnt(i16 1); @s.wait.tensorcnt(i16 2); @s.setprio.inc.wg(i16 3); @s.monitor.sleep(i16 4);
         @global.prefetch(ptr addrspace(1) %global, i32 8); @flat.prefetch(ptr %flat, i32 9);
         @s.wakeup.barrier(ptr addrspace(3) %barrier)",
    ),
];

/// Leaves out registers, what prepares operands or returns, and waits for everything.
fn commands(body: &[&str]) -> Vec<String> {
    let preparing =
        ["v_", "s_mov", "s_lsh", "s_and", "s_bfe", "s_delay", "s_setpc", "s_set_pc", "s_waitcnt "];
    let is_idle =
        |line: &str| line == "s_nop 0" || (line.starts_with("s_wait_") && line.ends_with(" 0x0"));
    let is_register = |word: &&str| {
        let rest = word.strip_prefix(['s', 'v']).unwrap_or_default();
        rest.starts_with(|it: char| it == '[' || it.is_ascii_digit())
    };
    let kept = body
        .iter()
        .filter(|line| !is_idle(line) && !preparing.iter().any(|it| line.starts_with(it)));
    kept.map(|line| {
        line.split_whitespace().filter(|word| !is_register(word)).collect::<Vec<_>>().join(" ")
    })
    .collect()
}

#[test]
fn each_call_becomes_the_instruction_that_llvm_makes() {
    let Some(llvm) = Llvm::find() else { return };
    for (processor, calls) in CALLS {
        let (target, calls): (_, Vec<_>) = ((processor, ""), calls.split(';').collect());
        let function = |(number, call): (usize, &&str)| {
            format!(
                "define void @f{number}(i32 inreg %n, ptr addrspace(3) inreg %barrier, ptr addrspace(1) %global, ptr %flat) {{
                   call void @llvm.amdgcn.s.nop(i16 0)
                   call void {}
                   ret void }}\n",
                call.replace('@', "@llvm.amdgcn.").replace('#', "@llvm.")
            )
        };
        let ir: String = calls.iter().enumerate().map(function).collect();
        let (ours, theirs) = (assembly(&ir, target), llc(llvm, target, &ir));
        let (ours, theirs) = (functions(&ours), functions(&theirs));
        assert_eq!([ours.len(), theirs.len()], [calls.len(); 2]);
        for ((call, ours), theirs) in calls.iter().zip(ours).zip(theirs) {
            let (ours, theirs) = (commands(&ours), commands(&theirs));
            assert!(
                ours.len() == 1 && ours == theirs,
                "{processor}: {call}: {ours:?}, not {theirs:?}"
            );
            record_names(Op::all().map(|op| op.name()).find(|&name| name == mnemonic(&ours[0])));
        }
    }
}

#[test]
fn global_synchronisation_waits_for_m0_and_is_waited_for() {
    let ir = "define void @f0(i32 inreg %n) {
                call void @llvm.amdgcn.ds.gws.sema.v(i32 %n)
                ret void }";
    let text = assembly(ir, ("gfx900", ""));
    let body = &functions(&text)[0];
    let at = body.iter().position(|line| line.starts_with("ds_gws")).unwrap();
    assert_eq!(
        [body[at - 1], body[at + 1]],
        ["s_nop 0", "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"]
    );
}

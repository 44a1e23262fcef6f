//! The processors' facts against what `llc` does: descriptors, metadata, entry state and occupancy.

use gfxc_mc::object::*;
use gfxc_mc::{Block, Code, Inst, Operand};
use gfxc_targets::isa::{Op, RegisterFile};
use gfxc_targets::{EntryValue, Processor, RegisterUse, Target, Workgroup};
use gfxc_tests::compare::section;
use gfxc_tests::{Llvm, run_with_input, shared};

/// Each optional input, its name in LLVM's `amdgpu-no-*` attributes, and its type if it is scalar.
const INPUTS: [(EntryValue, &str, &str); 7] = [
    (EntryValue::DispatchPtr, "dispatch-ptr", "ptr addrspace(4)"),
    (EntryValue::QueuePtr, "queue-ptr", "ptr addrspace(4)"),
    (EntryValue::DispatchId, "dispatch-id", "i64"),
    (EntryValue::WorkgroupIdY, "workgroup-id-y", "i32"),
    (EntryValue::WorkgroupIdZ, "workgroup-id-z", "i32"),
    (EntryValue::WorkitemIdY, "workitem-id-y", ""),
    (EntryValue::WorkitemIdZ, "workitem-id-z", ""),
];
const NEVER_USED: &str = "flat-scratch-init lds-kernel-id hostcall-ptr multigrid-sync-arg heap-ptr \
                          default-queue completion-action cluster-id-x cluster-id-y cluster-id-z";

/// A random kernel that does little but own resources, as IR and as we describe it.
fn random_kernel(target: Target, index: usize, random: &mut fastrand::Rng) -> (String, Kernel) {
    let facts = target.facts();
    // Where workgroup size or LDS limits occupancy, LLVM raises the register counts to match.
    let size = 256;
    let registers = RegisterUse {
        sgprs: random.u32(24..=facts.sgprs.min(100)),
        vgprs: random.u32(4..=target.max_vgprs(size) - 24),
        agprs: if facts.agprs > 0 && random.bool() { random.u32(1..20) } else { 0 },
        vcc: random.bool(),
        flat_scratch: false,
    };
    let (lds_bytes, flush, hidden) = (4 * random.u32(1..500), random.bool(), random.bool());
    let (inputs, unused): (Vec<_>, Vec<_>) = INPUTS.into_iter().partition(|_| random.bool());

    let unused = unused.iter().map(|input| input.1).chain(NEVER_USED.split(' '));
    let unused = unused.chain((!hidden).then_some("implicitarg-ptr"));
    let unused: String = unused.map(|name| format!(r#""amdgpu-no-{name}" "#)).collect();
    let denormals = if flush { "preserve-sign" } else { "ieee" };
    let mut clobbers = format!("~{{s{}}},~{{v{}}}", registers.sgprs - 1, registers.vgprs - 1);
    clobbers += if registers.vcc { ",~{vcc}" } else { "" };
    clobbers.extend(registers.agprs.checked_sub(1).map(|last| format!(",~{{a{last}}}")));
    let ir = format!(
        r#"@lds{index} = addrspace(3) global [{lds_bytes} x i8] poison, align 4
        define protected amdgpu_kernel void @k{index}(i8 %a, ptr addrspace(1) %b, ptr %c, i16 %d)
            {unused} "amdgpu-flat-work-group-size"="{size},{size}" "denormal-fp-math-f32"="{denormals}" {{
          call void asm sideeffect "", "{clobbers}"()
          store volatile i8 %a, ptr addrspace(3) @lds{index}
          ret void
        }}
        "#
    );

    let argument = |name: &str, kind, offset, size| Argument {
        name: Some(name.into()),
        kind,
        offset,
        size,
        alignment: size,
    };
    let always = [EntryValue::KernargPtr, EntryValue::ScratchDescriptor];
    let entry = EntryState::new(&target, inputs.iter().map(|input| input.0).chain(always));
    let queue = entry.get(EntryValue::QueuePtr).map(|_| "hidden_queue_ptr");
    let f32_denormals = if flush { Denormals::Flush } else { Denormals::Keep };
    let kernel = Kernel {
        arguments: vec![
            argument("a", ArgumentKind::Value, 0, 1),
            argument("b", ArgumentKind::GlobalPointer, 8, 8),
            argument("c", ArgumentKind::FlatPointer, 16, 8),
            argument("d", ArgumentKind::Value, 24, 2),
        ],
        hidden_arguments: hidden.then(|| queue.into_iter().collect()),
        registers,
        lds_bytes,
        float_modes: FloatModes { f32_denormals, ..FloatModes::default() },
        max_workgroup_size: size,
        ..Kernel::new(&target, entry)
    };
    (ir, kernel)
}

/// Each processor in its default modes, and again in others.
fn targets() -> impl Iterator<Item = (Target, &'static str)> {
    Processor::all().flat_map(|processor| {
        let default = Target::new(processor);
        let choices = ["+wavefrontsize64,+cumode", "+tgsplit,-xnack", "-xnack"].into_iter();
        let other = choices
            .filter_map(|features| Some((default.with_features(features).ok()?, features)))
            .find(|(new, _)| {
                (new.wave_size(), new.xnack()) != (default.wave_size(), default.xnack())
            });
        [(default, "")].into_iter().chain(other)
    })
}

fn llc(llvm: Llvm, target: Target, features: &str, kind: &str, ir: &str) -> Vec<u8> {
    let mut llc = llvm.llc(target.processor().name(), features);
    run_with_input(llc.arg(format!("-filetype={kind}")), ir.as_bytes()).unwrap()
}

#[test]
fn headers_descriptors_and_metadata_are_llcs() {
    let Some(llvm) = Llvm::find() else { return };
    let mut random = fastrand::Rng::with_seed(1);
    for (target, features) in targets() {
        let (mut ir, mut module) = (String::new(), Module::new(target));
        module.code_object_version = Some(6);
        for index in 0..6 {
            let (text, kernel) = random_kernel(target, index, &mut random);
            let insts = vec![Inst::new(Op::SEndpgm, &[Operand::constant(0)])];
            let code = Code { blocks: vec![Block { insts }] };
            let function = Function::new(target, &code, Some(kernel), true);
            module.symbols.push(Symbol::new(format!("k{index}"), Definition::Function(function)));
            ir += &text;
        }
        let files = [module.relocatable().unwrap(), llc(llvm, target, features, "obj", &ir)];
        let same = |what: &str, part: &dyn Fn(&[u8]) -> &[u8]| {
            let [ours, theirs] = files.each_ref().map(|file| part(file).escape_ascii().to_string());
            assert_eq!(ours, theirs, "{what} on {target} {features}");
        };
        same("identity", &|file| &file[..20]);
        same("flags", &|file| &file[48..52]);
        for index in 0..6 {
            same("descriptor", &|file| &section(file, ".rodata")[64 * index..][..64]);
        }
        same("metadata", &|file| section(file, ".note"));
        let padding = target.facts().instruction_cache_line * target.facts().end_padding_lines;
        same("padding", &|file| {
            section(file, ".text").rchunks(padding as usize + 4).next().unwrap()
        });
    }
}

#[test]
fn inputs_arrive_where_llc_reads_them() {
    let Some(llvm) = Llvm::find() else { return };
    let scalar_inputs = || INPUTS.into_iter().filter(|input| !input.2.is_empty());
    let kernels = scalar_inputs().map(|(_, name, ty)| {
        let intrinsic = name.replace('-', ".");
        format!(
            r#"define amdgpu_kernel void @{name}(i32 %a) "amdgpu-no-flat-scratch-init" {{
              %v = call {ty} @llvm.amdgcn.{intrinsic}()
              call void asm sideeffect "; {name} in $0", "s"({ty} %v)
              ret void
            }}"#
        )
    });
    let ir: String = kernels.collect();
    for (target, features) in targets() {
        let assembly = String::from_utf8(llc(llvm, target, features, "asm", &ir)).unwrap();
        let needs =
            EntryValue::ALL.into_iter().filter(|&value| value != EntryValue::FlatScratchBase);
        let entry = EntryState::new(&target, needs);
        for (value, name, _) in scalar_inputs() {
            let reg = entry.get(value).unwrap().reg;
            let expected = match (reg.file, reg.dwords) {
                (RegisterFile::Ttmp, _) => format!("ttmp{}", reg.index),
                (_, 1) => format!("{name} in s{}\n", reg.index),
                _ => format!("{name} in s[{}:", reg.index),
            };
            assert!(assembly.contains(&expected), "{target} {features}: no `{expected}`");
        }
    }
}

#[test]
fn register_occupancy_is_llcs() {
    let Some(llvm) = Llvm::find() else { return };
    let uses = [(8, 24), (25, 24), (41, 76), (65, 84), (97, 24), (129, 24), (12, 98), (250, 24)];
    let kernels = uses.map(|(vgprs, sgprs)| {
        let clobbers = format!("~{{v{}}},~{{s{}}}", vgprs - 1, sgprs - 1);
        format!(
            r#"define amdgpu_kernel void @k{vgprs}() "amdgpu-flat-work-group-size"="128,128" {{
              call void asm sideeffect "", "{clobbers}"()
              ret void
            }}"#
        )
    });
    for (target, features) in targets() {
        let assembly =
            String::from_utf8(llc(llvm, target, features, "asm", &kernels.concat())).unwrap();
        let theirs = assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
        let theirs: Vec<u32> = theirs.map(|waves| waves.parse().unwrap()).collect();
        let ours = uses.map(|(vgprs, sgprs)| {
            let used = RegisterUse { vgprs, sgprs, ..RegisterUse::default() };
            target.occupancy(&used, Workgroup { size: 128, lds_bytes: 0 })
        });
        assert_eq!(ours[..], theirs, "{target} {features}");
    }
}

#[test]
fn features_are_llvms() {
    let Some(table) = shared::find("isa/llvm22-features.tsv") else { return };
    for row in std::fs::read_to_string(table).unwrap().lines() {
        let (name, features) = row.split_once('\t').unwrap();
        assert_eq!(Processor::named(name).unwrap().facts().llvm_features, features, "{name}");
    }
}

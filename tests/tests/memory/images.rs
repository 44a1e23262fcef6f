//! The accesses that the simulator cannot run, images and formats among them, against LLVM's: the
//! same instruction and modifiers, with operands of the same sizes that hold the same values.

use std::collections::HashMap;
use std::fmt::Write;

use gfxc_targets::isa::Tag;
use gfxc_targets::select::{Intrinsic, MemoryAction, MemoryIntrinsic, Parameter};
use gfxc_tests::Llvm;

use crate::listing::{functions, is_memory, llc, without_operands};
use crate::{assembly, refused, sample, targets};

/// How a call is varied.
#[derive(Clone, Copy, Debug)]
struct Variant {
    short_place: bool,
    short_gradients: bool,
    short_data: bool,
    has_status: bool,
    channels: u32,
    policy: u32,
}

/// A function that calls the intrinsic with a different number in each argument.
fn function(
    number: usize,
    intrinsic: Intrinsic,
    row: &MemoryIntrinsic,
    variant: Variant,
) -> String {
    let name = intrinsic.name();
    let lanes = if row.gathers { 4 } else { variant.channels.count_ones() };
    let element = if variant.short_data { "half" } else { "float" };
    let data = match row.action {
        MemoryAction::Update if name.contains("pk.add.f16") => "<2 x half>".to_owned(),
        MemoryAction::Update if name.contains("pk.add.bf16") => "<2 x bfloat>".to_owned(),
        MemoryAction::Update if name.contains("flt") || name.contains("atomic.f") => {
            "float".to_owned()
        }
        MemoryAction::Update => if variant.short_data { "i64" } else { "i32" }.to_owned(),
        _ if lanes == 1 => element.to_owned(),
        _ => format!("<{lanes} x {element}>"),
    };
    let is_sampled = row.parameters().contains(&Parameter::Sampler);
    let (mut arguments, mut next) = (Vec::new(), 0x1100);
    let mut value = |is_float: bool, is_short: bool| {
        next += 0x101;
        match (is_float, is_short) {
            (true, true) => format!("half 0xH{next:x}"),
            (true, false) => format!("float bitcast (i32 {next} to float)"),
            (false, _) => format!("i{} {next}", if is_short { 16 } else { 32 }),
        }
    };
    for &parameter in row.parameters() {
        for _ in 0..row.count_of(parameter) {
            arguments.push(match parameter {
                Parameter::Data | Parameter::Expected => format!("{data} %data"),
                Parameter::Channels => {
                    format!("i32 {}", if row.gathers { 4 } else { variant.channels })
                }
                Parameter::Reference => value(true, false),
                Parameter::Gradients => value(true, variant.short_gradients),
                Parameter::Bias | Parameter::Coordinates | Parameter::Level => {
                    value(is_sampled, variant.short_place)
                }
                Parameter::Image => "<8 x i32> %image".into(),
                Parameter::Resource if name.contains(".ptr.") => "ptr addrspace(8) %buffer".into(),
                Parameter::Sampler | Parameter::Resource => "<4 x i32> %words".into(),
                Parameter::Unnormalized => format!("i1 {}", variant.channels == 15),
                Parameter::FaultControl => format!("i32 {}", u32::from(variant.has_status)),
                Parameter::Policy => format!("i32 {}", variant.policy),
                Parameter::Format => "i32 22".into(),
                Parameter::LaneOffset => "i32 %offset".into(),
                Parameter::WaveOffset => "i32 0".into(),
                _ => value(false, false),
            });
        }
    }
    let result = match row.action {
        MemoryAction::Store => "void".to_owned(),
        _ if variant.has_status => format!("{{{data}, i32}}"),
        _ => data.clone(),
    };
    let call = format!("call {result} @{name}({})", arguments.join(", "));
    let body = if result == "void" {
        format!("{call}\nret void")
    } else {
        format!("%r = {call}\nret {result} %r")
    };
    format!(
        "define {result} @f{number}(<8 x i32> inreg %image, <4 x i32> inreg %words, ptr addrspace(8) inreg %buffer, i32 %offset, {data} %data) {{ {} }}\n",
        body.replace('\n', " ")
    )
}

fn registers(operand: &str) -> Vec<u32> {
    let range = |part: &str| {
        let mut ends =
            part.trim_matches(['v', '[', ']']).split(':').map(|end| end.parse::<u32>().ok());
        let first = ends.next().flatten();
        first.zip(ends.next().unwrap_or(first)).into_iter().flat_map(|(first, last)| first..=last)
    };
    operand.split('+').flat_map(range).collect()
}

/// The access: its text without operands, the size of its data, and the constants in its address.
fn access(body: &[&str]) -> (String, usize, Vec<Option<u32>>) {
    let mut constants = HashMap::new();
    for line in body.iter().take_while(|line| !is_memory(line)).flat_map(|line| line.split(" :: "))
    {
        if let [name, to, from] =
            line.split([' ', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..]
            && name.contains("mov_b32")
        {
            let value =
                from.strip_prefix("0x").map(|digits| u32::from_str_radix(digits, 16).unwrap());
            let value = value.or_else(|| *constants.get(registers(from).first()?)?);
            constants.extend(registers(to).first().map(|&to| (to, value)));
        }
    }
    let line = body.iter().find(|line| is_memory(line)).unwrap();
    // Addresses that are apart are written as a list.
    let list = line
        .find(" [")
        .map(|start| &line[start..=line[..line.find(" s[").unwrap()].rfind(']').unwrap()]);
    let joined = list.map_or(line.to_string(), |list| line.replace(list, &list.replace(", ", "+")));
    let operands: Vec<_> = joined.split_once(' ').unwrap().1.trim().split(", ").collect();
    let address =
        registers(operands[1]).into_iter().map(|it| constants.get(&it).copied().flatten());
    (without_operands(&joined), registers(operands[0]).len(), address.collect())
}

#[test]
fn each_call_becomes_the_instruction_that_llvm_makes() {
    let Some(llvm) = Llvm::find() else { return };
    let mut report = String::new();
    for (seed, (processor, features)) in targets().enumerate() {
        let target: gfxc_targets::Target = processor.parse().unwrap();
        let is_converted = |row: &&MemoryIntrinsic| {
            row.instructions().iter().any(|op| op.is(Tag::Image) || op.is(Tag::Formatted))
        };
        let rows = Intrinsic::ALL.into_iter().filter(|it| it.is_allowed(&target));
        let rows: Vec<_> =
            rows.filter_map(|it| Some((it, it.memory().filter(is_converted)?))).collect();
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut cases = Vec::new();
        for (intrinsic, row) in sample(rows, 25, seed) {
            let (name, is_old) = (intrinsic.name(), processor.starts_with("gfx9"));
            // LLVM has the two spellings of these on different processors, and gfxc has both.
            if name.contains(if processor.starts_with("gfx12") { "atomic.f" } else { "flt" }) {
                continue;
            }
            let short_place = random.bool();
            let variant = Variant {
                short_place,
                short_gradients: if is_old { short_place } else { random.bool() },
                short_data: random.bool()
                    && !name.contains("image.get")
                    && !(is_old && row.gathers),
                has_status: random.u8(..4) == 0
                    && row.shape.is_some()
                    && row.action == MemoryAction::Load
                    && processor != "gfx90a",
                channels: [1, 6, 13, 15][random.usize(..4)],
                policy: if row.action == MemoryAction::Update {
                    2 * random.u32(..2)
                } else {
                    random.u32(..3)
                },
            };
            cases.push(function(cases.len(), intrinsic, row, variant));
        }
        let (ir, target) = (cases.concat(), (processor, features));
        let (ours, theirs) = (assembly(&ir, target), llc(llvm, target, &ir));
        for ((case, ours), theirs) in cases.iter().zip(functions(&ours)).zip(functions(&theirs)) {
            let (ours, theirs) = (access(&ours), access(&theirs));
            if ours != theirs {
                writeln!(
                    report,
                    "{processor}: {}  ours: {ours:x?}\n  LLVM: {theirs:x?}",
                    case.split_once(") {").unwrap().1
                )
                .unwrap();
            }
        }
    }
    assert!(report.is_empty(), "\n{report}");
}

#[test]
fn bad_calls_are_refused() {
    let image = "<8 x i32> zeroinitializer";
    let load = |ty: &str, place: &str, control| {
        format!("%v = call {ty} @llvm.amdgcn.image.load.2d({place}, {image}, i32 {control}, i32 0)")
    };
    refused("gfx942", &load("float", "i32 1, i32 0, i32 0", 0), &["not available on gfx942"]);
    refused("gfx1030", &load("float", "i32 %n, i32 0, i32 0", 0), &["channels", "constant"]);
    refused("gfx1030", &load("float", "i32 16, i32 0, i32 0", 0), &["0x10", "channels"]);
    refused("gfx1030", &load("float", "i32 1, i32 0", 0), &["signature"]);
    refused("gfx1030", &load("float", "i32 1, i32 0, i16 0", 0), &["signature"]);
    refused("gfx1030", &load("float", "i32 1, i32 0, i32 0", 1), &["signature"]);
    refused("gfx1030", &load("double", "i32 1, i32 0, i32 0", 0), &["`double`"]);
    refused("gfx90a", &load("{float, i32}", "i32 1, i32 0, i32 0", 1), &["fault control"]);
    let store = format!(
        "call void @llvm.amdgcn.image.store.1d(float 0.0, i32 3, i32 0, {image}, i32 0, i32 0)"
    );
    refused("gfx1100", &store, &["0x3", "channels"]);
}

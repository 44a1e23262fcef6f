//! An intrinsic is invocable exactly where a call to it compiles.

use gfxc::Options;
use gfxc_targets::select::Intrinsic;
use gfxc_targets::{Processor, Switch, Target};

/// The items of a list, some of which hold commas in brackets.
fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let ends_item = |c: char| {
        depth += i32::from("<{(".contains(c)) - i32::from(">})".contains(c));
        c == ',' && depth == 0
    };
    list.split(ends_item).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// A kernel that makes the example call of each intrinsic, one to a line from the second, and keeps
/// the results.
fn calling(intrinsics: &[Intrinsic], target: &Target) -> String {
    let (mut types, mut body) = (Vec::<String>::new(), String::new());
    for (index, intrinsic) in intrinsics.iter().enumerate() {
        let name = intrinsic.name();
        let example = match intrinsic.wide() {
            Some(wide) => wide.example(target).unwrap_or_else(|| "i32 ()".into()),
            None => intrinsic.example().to_owned(),
        };
        let (result, arguments) =
            example.split_once(" (").unwrap_or_else(|| panic!("{name} has no example"));
        let argument = |text: &str| {
            let is_type = text.ends_with('>')
                || !text.contains(' ')
                || (text.starts_with("ptr") && text.ends_with(')'));
            if !is_type {
                return text.to_owned();
            }
            let position = types.iter().position(|known| known == text).unwrap_or(types.len());
            types.extend((position == types.len()).then(|| text.to_owned()));
            format!("{text} %a{position}")
        };
        let arguments: Vec<_> =
            split(&arguments[..arguments.len() - 1]).into_iter().map(argument).collect();
        let call = format!("call {result} @{name}({})", arguments.join(", "));
        body += &match result {
            "void" => format!("{call}\n"),
            // Some processors add floats to a buffer, but cannot say what was there.
            _ if name.contains("buffer.atomic.fadd") => format!("%r{index} = {call}\n"),
            _ if name.ends_with("waterfall.begin") => {
                format!(
                    "%r{index} = {call}  call void @llvm.amdgcn.waterfall.loop.end(i32 %r{index})\n"
                )
            }
            _ => format!("%r{index} = {call}  store {result} %r{index}, ptr addrspace(1) %out\n"),
        };
    }
    let parameters: String =
        types.iter().enumerate().map(|(index, ty)| format!(", {ty} %a{index}")).collect();
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out{parameters}) {{\n{body}ret void }}")
}

fn compile(intrinsics: &[Intrinsic], target: &Target) -> Result<Vec<u8>, gfxc::Error> {
    let waves = format!("+wavefrontsize{}", target.wave_size());
    let options = Options::new().processor(target.to_string()).features(waves);
    gfxc::compile(calling(intrinsics, target), &options.opt_level(gfxc::OptLevel::None))
}

fn targets() -> Vec<Target> {
    let sized = |processor| {
        [Switch::Wave32, Switch::Wave64].map(|size| Target::new(processor).with(size, true))
    };
    Processor::all().flat_map(sized).flatten().collect()
}

fn is_invocable(intrinsic: Intrinsic, target: &Target) -> bool {
    Intrinsic::is_invocable(intrinsic.name(), target).unwrap()
}

#[test]
fn what_is_invocable_compiles() {
    let mut failures = std::collections::BTreeMap::new();
    for target in targets() {
        let all = Intrinsic::ALL.into_iter();
        let invocable: Vec<_> = all.filter(|&it| is_invocable(it, &target)).collect();
        for batch in invocable.chunks(64).filter(|batch| compile(batch, &target).is_err()) {
            let failed = |it: &Intrinsic| Some((it.name(), compile(&[*it], &target).err()?));
            let alone: Vec<_> = batch.iter().filter_map(failed).collect();
            assert!(!alone.is_empty(), "{target}: {:?}", compile(batch, &target).err());
            failures.extend(
                alone.into_iter().map(|(name, error)| (name, format!("{target}: {error}"))),
            );
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

/// All refusals take one path, so each intrinsic tries one of the targets that lack it.
#[test]
fn what_is_not_invocable_is_refused() {
    let targets = targets();
    for (turn, intrinsic) in Intrinsic::ALL.into_iter().enumerate() {
        let lacking: Vec<_> =
            targets.iter().filter(|target| !is_invocable(intrinsic, target)).collect();
        assert!(lacking.len() < targets.len(), "no target has {}", intrinsic.name());
        if !lacking.is_empty() {
            let error = compile(&[intrinsic], lacking[turn % lacking.len()]).unwrap_err();
            assert!(
                error.message().contains("is not available on"),
                "{}: {error}",
                intrinsic.name()
            );
        }
    }
}

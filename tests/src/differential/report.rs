//! Describes a failure, and saves what it takes to reproduce it with `gfxc run`.

use std::path::Path;
use std::{fs, io};

use clap::ValueEnum;
use gfxc::OptLevel;

use super::routes::Fault;
use super::{Campaign, Route, Setting};
use crate::Problem;
use crate::launch::Argument;
use crate::random::Program;

pub(super) fn write(
    campaign: &Campaign,
    route: Route,
    seed: u64,
    setting: &Setting,
    program: &Program,
    fault: &Fault,
) -> Problem {
    let name = route.to_possible_value().expect("no route is hidden").get_name().to_owned();
    let folder = campaign.folder.join(format!("{name}-{seed}"));
    let Fault { stage, message } = fault;
    let summary = format!("seed {seed}, route {name}, {}\n  {stage:?}: {message}", flags(setting));
    let ir = campaign.tools.ir(route, setting, program).unwrap_or_default();
    match save(&folder, &summary, setting, program, &ir) {
        Ok(()) => format!("{summary}\n  see {}", folder.display()),
        Err(error) => format!("{summary}\n  cannot write {}: {error}", folder.display()),
    }
}

fn flags(setting: &Setting) -> String {
    let mut flags = format!("--mcpu {}", setting.processor);
    if !setting.features.is_empty() {
        flags += &format!(" --mattr {}", setting.features);
    }
    if setting.level == OptLevel::None {
        flags += " -O0";
    }
    flags
}

fn save(
    folder: &Path,
    summary: &str,
    setting: &Setting,
    program: &Program,
    ir: &[u8],
) -> io::Result<()> {
    let launch = program.launch();
    let expected = program.evaluate().expect("only defined programs are run");
    fs::create_dir_all(folder.join("expected"))?;
    fs::write(folder.join("kernel.ll"), ir)?;
    fs::write(folder.join("kernel.c"), program.to_c())?;

    let [grid, block] =
        [launch.shape.grid, launch.shape.block].map(|[x, y, z]| format!("{x},{y},{z}"));
    let mut run = format!("--kernel {} --grid {grid} --block {block} --out actual", launch.kernel);
    for (position, (argument, expected)) in launch.arguments.iter().zip(expected).enumerate() {
        match argument {
            Argument::Scalar(bytes) => {
                let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                run += &format!(" u{}:{value}", 8 * bytes.len());
            }
            Argument::Buffer(bytes) => {
                let name = format!("{position}.bin");
                fs::write(folder.join(&name), bytes)?;
                fs::write(folder.join("expected").join(&name), expected)?;
                run += &format!(" {name}");
            }
        }
    }
    let compile = format!("gfxc compile kernel.ll {} -o kernel.hsaco", flags(setting));
    let steps = format!("{compile}\ngfxc run kernel.hsaco {run}\ndiff -r expected actual\n");
    fs::write(folder.join("README"), format!("{summary}\n\n{steps}"))
}

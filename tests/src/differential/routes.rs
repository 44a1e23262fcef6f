//! The ways in which a random program gets from source to a verdict.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Setting;
use crate::host::Host;
use crate::launch::Results;
use crate::random::Program;
use crate::simulate::simulate;
use crate::{Input, Llvm, Problem, compare, run_with_input, shared};

/// Words from the error for an integer of over 128 bits, which clang's optimizer now and then makes.
const TOO_WIDE: &str = "wider than the limit";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Route {
    /// IR, gfxc, the simulator. Needs no LLVM
    Ir,
    /// C, clang -O2 -emit-llvm, gfxc, the simulator
    C,
    /// IR, gfxc, then llvm-mc and the judge of waits and hazards
    Judge,
    /// C, clang, the simulator; and the same C on the host. Tests the simulator
    Clang,
    /// IR, llc, the simulator. Tests the simulator
    Llc,
    /// C on the host. Tests the reference
    Host,
}

pub(super) enum Verdict {
    Skipped(&'static str),
    Failed(Fault),
}

pub(super) struct Fault {
    pub stage: Stage,
    pub message: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Llvm,
    Host,
    Compiler,
    Judge,
    Simulator,
    Results,
    Panic,
}

impl Fault {
    /// Keeps the shrinker from wandering to another fault.
    pub fn is_like(&self, other: &Fault) -> bool {
        let gist = |fault: &Fault| -> String {
            fault.message.chars().filter(char::is_ascii_alphabetic).take(24).collect()
        };
        let has_gist = matches!(self.stage, Stage::Compiler | Stage::Panic);
        self.stage == other.stage && (!has_gist || gist(self) == gist(other))
    }
}

fn at<E: ToString>(stage: Stage) -> impl Fn(E) -> Verdict {
    move |error| Verdict::Failed(Fault { stage, message: error.to_string() })
}

/// The outside tools that routes use. The default has none, which is enough for [`Route::Ir`].
#[derive(Default)]
pub struct Tools {
    llvm: Option<(Llvm, Host)>,
    spilling: AtomicUsize,
}

impl Tools {
    pub fn with_llvm(llvm: Llvm) -> Result<Tools, Problem> {
        Ok(Tools { llvm: Some((llvm, Host::new(llvm)?)), ..Tools::default() })
    }

    /// How many kernels that gfxc has compiled since the last call spill registers.
    pub fn take_spilling(&self) -> usize {
        self.spilling.swap(0, Ordering::Relaxed)
    }

    fn llvm(&self) -> Llvm {
        self.llvm.as_ref().expect("this route needs LLVM").0
    }

    fn host(&self) -> &Host {
        &self.llvm.as_ref().expect("this route needs LLVM").1
    }

    pub(super) fn check(
        &self,
        route: Route,
        setting: &Setting,
        program: &Program,
        expected: &Results,
    ) -> Result<(), Verdict> {
        let follow = AssertUnwindSafe(|| self.follow(route, setting, program, expected));
        panic::catch_unwind(follow).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            Err(at(Stage::Panic)(text.or(panic.downcast_ref().copied()).unwrap_or_default()))
        })
    }

    fn follow(
        &self,
        route: Route,
        setting: &Setting,
        program: &Program,
        expected: &Results,
    ) -> Result<(), Verdict> {
        let launch = program.launch();
        if matches!(route, Route::Host | Route::Clang) {
            let results = self.host().run_c(&program.to_c(), &launch).map_err(at(Stage::Host))?;
            program.compare(expected, &results).map_err(at(Stage::Host))?;
        }
        if route == Route::Host {
            return Ok(());
        }
        let ir = self.ir(route, setting, program).map_err(at(Stage::Llvm))?;
        let code_object = match route {
            Route::Judge => return self.judge(setting, ir),
            Route::Clang | Route::Llc => self.compile_with_llvm(setting, &ir)?,
            _ => self.compile(route, setting, &ir)?,
        };
        let results = simulate(&code_object, &launch, 1).map_err(at(Stage::Simulator))?;
        program.compare(expected, &results).map_err(at(Stage::Results))
    }

    /// What the route gives to a backend.
    pub(super) fn ir(
        &self,
        route: Route,
        setting: &Setting,
        program: &Program,
    ) -> Result<Vec<u8>, Problem> {
        match route {
            Route::Ir | Route::Judge => return Ok(program.to_disguised_ir().into_bytes()),
            Route::Llc | Route::Host => return Ok(program.to_ir().into_bytes()),
            Route::C | Route::Clang => {}
        }
        let mut clang = self.clang(setting);
        clang.args(["-O2", "-ffp-contract=off", "-fno-math-errno", "-w", "-S", "-emit-llvm"]);
        run_with_input(clang.args(["-xc", "-", "-o", "-"]), program.to_c().as_bytes())
    }

    fn clang(&self, setting: &Setting) -> Command {
        let mut clang = self.llvm().command("clang");
        clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib"]);
        clang.arg(format!("-mcpu={}", setting.processor));
        for feature in setting.features.split(',').filter(|feature| !feature.is_empty()) {
            clang.args(["-Xclang", "-target-feature", "-Xclang", feature]);
        }
        clang
    }

    fn compile(&self, route: Route, setting: &Setting, ir: &[u8]) -> Result<Vec<u8>, Verdict> {
        let options =
            gfxc::Options::new().processor(&setting.processor).features(&setting.features);
        let compiled =
            gfxc::compile_with_report(ir, &options.opt_level(setting.level), &mut Vec::new());
        let (code, report) = compiled.map_err(|error| match error.message() {
            message if route == Route::C && message.contains(TOO_WIDE) => {
                Verdict::Skipped("an integer of over 128 bits")
            }
            message => at(Stage::Compiler)(message),
        })?;
        let mut figures = report.kernels().flat_map(|kernel| kernel.1);
        let spills = figures.any(|&(name, count)| name.ends_with("spills") && count > 0);
        self.spilling.fetch_add(spills.into(), Ordering::Relaxed);
        Ok(code)
    }

    fn compile_with_llvm(&self, setting: &Setting, ir: &[u8]) -> Result<Vec<u8>, Verdict> {
        let mut llc = self.llvm().llc(&setting.processor, &setting.features);
        let object = run_with_input(llc.args(["-O2", "-filetype=obj", "-o", "-"]), ir);
        let object = object.map_err(|_| Verdict::Skipped("llc cannot compile it"))?;
        self.llvm().link(&object).map_err(at(Stage::Llvm))
    }

    fn judge(&self, setting: &Setting, text: Vec<u8>) -> Result<(), Verdict> {
        let Setting { processor, features, .. } = setting.clone();
        let input = Input { path: PathBuf::new(), text, processor, features };
        let judge = shared::path("tools/judge");
        compare::check_input(self.llvm(), &judge, &input).map_err(at(Stage::Judge))
    }
}

//! HIP and OpenCL kernels, from clang to the simulator, against the same source run on the host.

use gfxc_tests::host::Host;
use gfxc_tests::launch::{Argument, Launch, Shape};
use gfxc_tests::simulate::simulate;
use gfxc_tests::{Input, Llvm, compare, run_with_input, shared};

const PROCESSORS: [&str; 12] = [
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100",
    "gfx1151", "gfx1201", "gfx1250",
];
const LEVELS: [&str; 3] = ["-O0", "-O1", "-O3"];
/// What one kernel writes.
const OUTPUT_WORDS: usize = 8 * 128;

fn clang(llvm: Llvm, source: &str, options: &str) -> Vec<u8> {
    let mut command = llvm.command("clang");
    command.args(["-S", "-emit-llvm", "-w", "-ffp-contract=off", "-fno-math-errno", "-o", "-"]);
    command.arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/tests/ir")).args(options.split(' '));
    run_with_input(command.arg("-"), source.as_bytes()).unwrap()
}

/// With `GFXC_FULL` set, every processor at every level. Otherwise a third of them, at one level each.
fn check(source: &str, for_host: &str, for_device: &str, turn: usize) {
    let (Some(llvm), Some(judge)) = (Llvm::find(), shared::find("tools/judge")) else { return };
    let kernels: Vec<&str> =
        source.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.split(')').next()).collect();
    let calls = (0..).zip(&kernels).map(|(index, name)| {
        format!("{name}((GLOBAL u32 *)all[0], (GLOBAL u32 *)all[1] + {index} * {OUTPUT_WORDS}); BARRIER;")
    });
    let entry =
        format!("LINKED void host_entry(GLOBAL void **all) {{ {} }}", calls.collect::<String>());
    let mut random = fastrand::Rng::with_seed(1);
    let input = Argument::Buffer((0..4096).map(|_| random.u8(..)).collect());
    let shape = Shape { grid: [2, 1, 1], block: [64, 1, 1] };
    let launch = |kernel: &str, outputs: usize| {
        let arguments = vec![input.clone(), Argument::Buffer(vec![0; 4 * OUTPUT_WORDS * outputs])];
        Launch { kernel: kernel.into(), shape, dynamic_lds: 0, arguments }
    };
    let host = String::from_utf8(clang(llvm, &(source.to_owned() + &entry), for_host)).unwrap();
    let expected = Host::new(llvm)
        .and_then(|machine| machine.run_ir(&host, &launch("", kernels.len())))
        .unwrap()
        .remove(1);

    let all = (0..12).flat_map(|processor| (0..3).map(move |level| (processor, level)));
    let is_sampled =
        |&(processor, level): &(usize, usize)| processor % 3 == turn && processor / 3 % 3 == level;
    for (processor, level) in
        all.filter(|case| std::env::var_os("GFXC_FULL").is_some() || is_sampled(case))
    {
        let (processor, level) = (PROCESSORS[processor], LEVELS[level]);
        let text = clang(llvm, source, &format!("{for_device}{processor} -nogpulib {level}"));
        let module = Input {
            path: level.into(),
            text,
            processor: processor.into(),
            features: String::new(),
        };
        compare::check_input(llvm, &judge, &module)
            .unwrap_or_else(|problem| panic!("{processor} {level}: {problem}"));
        let object = gfxc::compile(&module.text, &module.options()).unwrap();
        for (name, expected) in kernels.iter().zip(expected.chunks(4 * OUTPUT_WORDS)) {
            let found = simulate(&object, &launch(name, 1), 1)
                .unwrap_or_else(|error| panic!("{processor} {level}: {error}"));
            let wrong = found[1].iter().zip(expected).position(|(found, wanted)| found != wanted);
            let wrong = wrong.map(|byte| (byte / 32, byte / 4 % 8));
            assert_eq!(wrong, None, "work-item and word in `{name}`, on {processor} at {level}");
        }
    }
}

#[test]
fn hip_computes_what_the_host_does() {
    let device = "-xhip --offload-device-only -nogpuinc --offload-arch=";
    check(include_str!("suite.hip"), "-xc++ -fno-rtti -fno-exceptions -O1 -fPIC", device, 2);
}

#[test]
fn opencl_computes_what_the_host_does() {
    let device = "-xcl -cl-std=CL2.0 -cl-fp32-correctly-rounded-divide-sqrt --target=amdgcn-amd-amdhsa -mcpu=";
    check(include_str!("suite.cl"), "-xcl -cl-std=CL2.0 -O1 -fPIC", device, 1);
}

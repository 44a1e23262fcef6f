//! The `gfxc` command as people run it: spellings, streams, exit statuses, messages and files.

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const KERNEL: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %p) #0 {
  store i32 1, ptr addrspace(1) %p
  ret void
}
";
const BROKEN: &str = "define amdgpu_kernel void @k() {\n\tfrobnicate\n}\n";

/// A folder that holds `k.ll` and `broken.ll`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("k.ll", &kernel("", ""));
        folder.write("broken.ll", BROKEN);
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gfxc"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// The standard output of a quiet success.
    fn succeed(&self, line: &str) -> Vec<u8> {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success() && stderr.is_empty(), "{line}: {}", stderr.escape_ascii());
        stdout
    }

    fn text(&self, line: &str) -> String {
        String::from_utf8(self.succeed(line)).unwrap()
    }

    /// The message of a failure with this status.
    fn fail(&self, line: &str, status: i32) -> String {
        let output = self.command(line).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &[][..]), "{line}");
        String::from_utf8(output.stderr).unwrap()
    }
}

fn kernel(header: &str, attributes: &str) -> String {
    format!("{header}\n{KERNEL}attributes #0 = {{ nounwind {attributes} }}\n")
}

#[test]
fn it_writes_three_kinds_of_file() {
    let folder = Folder::new();
    let elf_type = |kind| folder.succeed(&format!("compile k.ll --mcpu gfx942 {kind} -o -"))[16];
    assert_eq!([elf_type(""), elf_type("--emit hsaco"), elf_type("--emit obj")], [3, 3, 1]);
    let assembly = folder.text("compile k.ll --mcpu gfx942:xnack- --emit asm -o -");
    assert!(assembly.contains("amdgcn-amd-amdhsa--gfx942:xnack-") && assembly.contains("s_endpgm"));

    folder.succeed("compile k.ll --mcpu gfx942 -o k.hsaco");
    let library = gfxc::compile(kernel("", ""), &gfxc::Options::new().processor("gfx942"));
    assert_eq!(fs::read(folder.path("k.hsaco")).unwrap(), library.unwrap());
}

#[test]
fn llcs_spellings_mean_the_same() {
    let folder = Folder::new();
    let ours =
        folder.text("compile k.ll --mcpu gfx1100 --mattr -wavefrontsize32,+cumode --emit asm -o -");
    assert!(ours.contains("wavefront_size32 0") && ours.contains("workgroup_processor_mode 0"));
    for line in [
        "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64,+cumode -filetype=asm -O3",
        "-mcpu gfx900 -mcpu gfx1100 -mattr +wavefrontsize64 -mattr=+cumode -filetype asm -O1 -fp-contract=fast",
    ] {
        assert_eq!(folder.text(&format!("compile {line} -o - k.ll")), ours);
    }
}

#[test]
fn it_reads_standard_input_as_windows_saves_it() {
    let folder = Folder::new();
    let mut command = folder.command("compile - --mcpu gfx900 -o -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let text = format!("\u{feff}{}", kernel("; ядро", "").trim_end().replace('\n', "\r\n"));
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stdout, folder.succeed("compile k.ll --mcpu gfx900 -o -"));
}

#[test]
fn the_ir_can_name_its_processor_but_not_contradict_the_options() {
    let folder = Folder::new();
    let triple = |triple: &str| format!("target triple = \"{triple}\"");
    folder.write("attribute.ll", &kernel("", r#""target-cpu"="gfx90a""#));
    folder.write("triple.ll", &kernel(&triple("amdgpu9.50-amd-amdhsa"), ""));
    folder.write("both.ll", &kernel(&triple("amdgpu9.50-amd-amdhsa"), r#""target-cpu"="gfx90a""#));
    folder
        .write("host.ll", &kernel(&triple("x86_64-unknown-linux-gnu"), r#""target-cpu"="znver4""#));
    assert!(folder.text("compile attribute.ll --emit asm -o -").contains("--gfx90a\""));
    assert!(folder.text("compile triple.ll --emit asm -o -").contains("--gfx950\""));
    for (line, expected) in [
        ("attribute.ll --mcpu gfx942", "`k` is for gfx90a, but the processor is gfx942"),
        ("triple.ll --mcpu gfx942", "is not for gfx942"),
        ("both.ll", "is not for gfx90a"),
        ("host.ll --mcpu gfx942", "`x86_64-unknown-linux-gnu` is not supported"),
    ] {
        let message = folder.fail(&format!("compile {line} -o -"), 1);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_command_line_wins_over_function_features() {
    let folder = Folder::new();
    folder.write("wide.ll", &kernel("", r#""target-features"="+wavefrontsize64""#));
    let line = "compile wide.ll --mcpu gfx1030 --emit asm -o -";
    assert!(folder.text(line).contains(".wavefront_size: 64"));
    assert!(
        folder.text(&format!("{line} --mattr +wavefrontsize32")).contains(".wavefront_size: 32")
    );
}

#[test]
fn the_module_flag_chooses_the_code_object_version() {
    let folder = Folder::new();
    for version in [400, 500, 600] {
        let flags = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\"";
        folder.write(&format!("{version}.ll"), &kernel(&format!("{flags}, i32 {version}}}"), ""));
    }
    let abi = |line| folder.succeed(&format!("compile {line} -o -"))[8];
    assert_eq!(
        [
            abi("k.ll --mcpu gfx1100"),
            abi("600.ll --mcpu gfx1100"),
            abi("k.ll --mcpu gfx11-generic")
        ],
        [3, 4, 4]
    );
    assert!(folder.fail("compile 400.ll --mcpu gfx1100 -o -", 1).contains("version 4"));
    assert!(
        folder
            .fail("compile 500.ll --mcpu gfx11-generic -o -", 1)
            .contains("needs code object version 6")
    );
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::new();
    for (line, expected) in [
        ("", "Usage"),
        ("compile k.ll --mcpu gfx942", "--output"),
        ("compile k.ll -o out", "names no processor"),
        ("compile k.ll --mcpu gfx492 -o out", "did you mean `gfx942`?"),
        ("compile k.ll --mcpu gfx942 --mattr +wavefrontsize32 -o out", "cannot run waves of 32"),
        ("compile k.ll --mcpu gfx942 --mattr +cumod -o out", "did you mean `cumode`?"),
        ("compile k.ll --mcpu gfx942 -mtriple=nvptx64 -o out", "is not supported"),
        ("compile k.ll --mcpu gfx942 -O4 -o out", "0..=3"),
        ("compile k.ll --mcpu gfx942 -o ./k.ll", "both input and output"),
        ("targets gfx7", "unknown processor"),
    ] {
        let message = folder.fail(line, 2);
        assert!(message.contains(expected), "{line}: {message}");
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn an_error_shows_its_place_and_line() {
    let folder = Folder::new();
    let message = folder.fail("compile broken.ll --mcpu gfx942 -o out", 1);
    assert!(message.starts_with("broken.ll:2:2: error: "), "{message}");
    assert!(message.ends_with("\n\tfrobnicate\n\t^\n"), "{message}");

    folder.write("long.ll", &format!("{0}\u{1b}{0}x", " ".repeat(100_000)));
    let message = folder.fail("compile long.ll --mcpu gfx942 -o out", 1);
    assert!(message.starts_with("long.ll:1:100001: ") && message.len() < 1000, "{message}");
    assert!(!message.contains('\u{1b}'));
    assert!(
        folder
            .fail("compile absent.ll --mcpu gfx942 -o out", 1)
            .contains("cannot read `absent.ll`")
    );
}

#[test]
fn a_failure_leaves_files_as_they_were() {
    let folder = Folder::new();
    folder.write("out", "precious");
    fs::create_dir(folder.path("inner")).unwrap();
    folder.fail("compile broken.ll --mcpu gfx942 -o out", 1);
    for output in ["inner", "absent/out", "out/"] {
        assert!(
            folder
                .fail(&format!("compile k.ll --mcpu gfx942 -o {output}"), 1)
                .contains("cannot write")
        );
    }
    assert_eq!(fs::read(folder.path("out")).unwrap(), b"precious");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn links_pipes_and_permissions_survive() {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    let folder = Folder::new();
    let compile = |output| format!("compile k.ll --mcpu gfx942 --emit asm -o {output}");
    let expected = folder.succeed(&compile("-"));

    symlink("real", folder.path("link")).unwrap();
    folder.succeed(&compile("link"));
    fs::set_permissions(folder.path("real"), fs::Permissions::from_mode(0o640)).unwrap();
    folder.succeed(&compile("link"));
    assert!(folder.path("link").is_symlink());
    assert_eq!(fs::read(folder.path("real")).unwrap(), expected);
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o640);

    // Like `/dev/null`, a named pipe must be written to, and not replaced.
    let pipe = folder.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
    folder.succeed(&compile("pipe"));
    assert!(folder.path("pipe").metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), expected);

    folder.write("log", "before\n");
    let log = fs::File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command(&compile("/dev/fd/1")).stdout(log).status().unwrap().success());
    assert_eq!(fs::read(folder.path("log")).unwrap(), [b"before\n", &expected[..]].concat());

    let (_, closed) = std::io::pipe().unwrap();
    let output = folder.command(&compile("-")).stdout(closed).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn targets_lists_processors_and_their_facts() {
    let folder = Folder::new();
    let list = folder.text("targets");
    assert!(list.lines().map(|line| line.split(' ').next().unwrap()).eq(gfxc::processors()));
    let facts = folder.text("targets gfx950");
    assert!(facts.lines().any(|line| line.split_whitespace().eq(["lds_bytes", "163840"])));
}

const UNSYNCHRONISED: &str =
    "k:\n\tds_read_b32 v1, v0\n\tv_mov_b32 v2, v1 ; \"copy\"\n\ts_endpgm\n";

#[test]
fn check_reports_lines_in_assembly_and_offsets_in_objects() {
    let folder = Folder::new();
    folder.write("k.s", UNSYNCHRONISED);
    let report = folder.fail("check k.s --mcpu gfx900", 1);
    assert!(
        report.starts_with("k.s:3: error: ") && report.contains("after k.s:2: ds_read_b32 v1, v0")
    );
    folder.succeed("asm k.s --mcpu gfx900 --emit obj -o k.o");
    assert!(folder.fail("check k.o", 1).contains("insert `s_waitcnt lgkmcnt(0)` before k.o:k+0x8"));
    assert!(folder.fail("check k.o --fix -o fixed.s", 1).contains("needs assembly"));
    for usage in
        ["check k.s", "check k.s --mcpu gfx900 --fix", "check k.s --mcpu gfx900 -o fixed.s"]
    {
        folder.fail(usage, 2);
    }

    let output = folder.command("check k.s --mcpu gfx900 --format json").output().unwrap();
    let first = r#""first": {"file": "k.s", "line": 2, "symbol": "k", "offset": 0, "instruction": "ds_read_b32 v1, v0"}"#;
    assert!(String::from_utf8(output.stdout).unwrap().contains(first));
    assert_eq!((output.status.code(), output.stderr.len()), (Some(1), 0));
}

#[test]
fn check_fixes_in_place_and_accepts_what_gfxc_compiles() {
    let folder = Folder::new();
    folder.write("k.s", UNSYNCHRONISED);
    folder.succeed("check k.s --mcpu gfx900 --fix -o k.s");
    let fixed = UNSYNCHRONISED.replace("\tv_mov", "\ts_waitcnt lgkmcnt(0)\n\tv_mov");
    assert_eq!(folder.text("check k.s --mcpu gfx900 --pedantic --fix -o -"), fixed);
    for processor in ["gfx942", "gfx1250"] {
        folder.succeed(&format!("compile k.ll --mcpu {processor} -o k.hsaco"));
        assert_eq!(folder.text("check k.hsaco --pedantic --format json"), "[]\n");
    }
}

#[test]
fn assembly_goes_to_objects_and_back() {
    let folder = Folder::new();
    folder.succeed("compile k.ll --mcpu gfx1100 --emit asm -o k.s");
    folder.succeed("asm k.s -o k.hsaco");
    folder.succeed("asm -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj k.s -o k.o");
    let hex = folder.text("asm k.s --emit hex -o -");
    for object in ["k.hsaco", "k.o"] {
        folder.succeed(&format!("disasm {object} -o again.s"));
        assert!(folder.text("asm again.s --emit hex").starts_with(&hex), "{object}");
    }
    assert!(folder.fail("disasm k.s", 1).contains("not a code object"));
    assert!(folder.fail("disasm k.o --mcpu gfx900", 1).contains("is for gfx1100"));
    assert!(folder.fail("asm k.s -o k.s", 2).contains("both input and output"));
}

#[test]
fn hexadecimal_has_a_line_for_each_instruction() {
    let folder = Folder::new();
    folder
        .write("a.s", "top: s_nop n ; first\n\nv_nonsense\n.long 1\ns_branch top\ns_branch lost\n");
    let output =
        folder.command("asm a.s --mcpu gfx900 --defsym n=0x2 --emit hex -o -").output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(1), &b"020080bf\nerror\nfdff82bf\nerror\n"[..])
    );
    assert!(folder.fail("asm a.s --emit hex", 2).contains("no processor"));

    folder.write("a.hex", "020080BF\r\n[0x00,0x00,0x81,0xbf]\nffffffff\n020080bf020080bf\n0200");
    let expected =
        "s_nop 2\ns_endpgm\n.long 0xffffffff\n.long 0xbf800002, 0xbf800002\n.byte 0x02, 0x00\n";
    assert_eq!(folder.text("disasm a.hex --mcpu gfx900 --hex"), expected);
}

#[test]
fn an_error_in_a_macro_shows_the_way_there() {
    let folder = Folder::new();
    fs::create_dir(folder.path("lib")).unwrap();
    folder.write("lib/m.inc", ".macro put n\n\t.byte \\n\n.endm\n");
    folder.write("a.s", ".include \"m.inc\"\nput 1\nput 300\n");
    let expected = "lib/m.inc:2:8: error: 300 does not fit in 8 bits\n\t.byte 300\n\t      ^\n\
                    a.s:3: note: reached from here\n";
    assert_eq!(folder.fail("asm a.s --mcpu gfx900 -Ilib -o a.hsaco", 1), expected);
    assert!(!folder.path("a.hsaco").exists());
}

#[test]
fn statistics_agree_with_the_assembly() {
    let line = "compile k.ll --mcpu gfx1100 --emit asm -o - --stats -time-passes";
    let Output { stdout, stderr, .. } = Folder::new().command(line).output().unwrap();
    let [assembly, report] = [stdout, stderr].map(|it| String::from_utf8(it).unwrap());
    let figure = |text: &str, name: &str| -> usize {
        let value = text.lines().find_map(|line| line.trim().strip_prefix(name));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).trim().parse().unwrap()
    };
    let is_instruction =
        |line: &&str| ["\ts_", "\tv_", "\tglobal_"].iter().any(|it| line.starts_with(it));
    assert!(report.starts_with("kernel k\n"), "{report}");
    assert_eq!(figure(&report, "instructions"), assembly.lines().filter(is_instruction).count());
    assert_eq!(figure(&report, "VGPRs"), figure(&assembly, ".vgpr_count:"));
    assert_eq!(figure(&report, "SGPRs"), figure(&assembly, ".sgpr_count:"));
    assert_eq!(figure(&report, "vector memory"), 1);
    for pass in ["parse", "select", "allocate", "total"] {
        assert!(
            report.lines().any(|line| line.starts_with(pass) && line.ends_with('%')),
            "{report}"
        );
    }
}

#[test]
fn threads_change_neither_the_output_nor_the_error() {
    let folder = Folder::new();
    let kernel = |name: usize, last: &str| {
        let step = |at: usize| format!("  %x{} = xor i32 %x{at}, {name}\n", at + 1);
        let steps: String = (0..500 + 100 * name).map(step).collect();
        let start = format!("define amdgpu_kernel void @k{name}(ptr addrspace(1) %p, i32 %x0) {{");
        format!("{start}\n{steps}  store i32 %x9, ptr addrspace(1) %p\n{last}\n  ret void\n}}\n")
    };
    folder.write("many.ll", &(0..6).map(|name| kernel(name, "")).collect::<String>());
    let unknown = |name| kernel(name, &format!("  call void @llvm.unknown.number{name}()"));
    folder.write("bad.ll", &(0..6).map(unknown).collect::<String>());
    let line = |file, threads| format!("compile {file} --mcpu gfx942 -o - --threads {threads}");
    assert_eq!(folder.succeed(&line("many.ll", 1)), folder.succeed(&line("many.ll", 4)));
    let message = folder.fail(&line("bad.ll", 4), 1);
    assert!(message.contains("number0"), "{message}");
}

//! `gfxc run` as people use it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const KERNELS: &str = "
define amdgpu_kernel void @copy(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i8, ptr addrspace(1) %from, i32 %i
  %place = getelementptr i8, ptr addrspace(1) %to, i32 %i
  %byte = load i8, ptr addrspace(1) %source
  store i8 %byte, ptr addrspace(1) %place
  ret void
}
define amdgpu_kernel void @pass(ptr addrspace(1) %out, <2 x i32> %value, ptr addrspace(3) %shared) {
  store volatile <2 x i32> %value, ptr addrspace(3) %shared
  %back = load volatile <2 x i32>, ptr addrspace(3) %shared
  store <2 x i32> %back, ptr addrspace(1) %out
  ret void
}
";
const COPY: &str = "run k.ll --mcpu gfx1100 --kernel copy";

/// A folder that holds `k.ll`.
struct Folder(TempDir);

fn gfxc(folder: &Path, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxc"));
    command.current_dir(folder).args(line.split_whitespace()).output().unwrap()
}

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("k.ll", KERNELS);
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn prints(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = gfxc(self.0.path(), line);
        assert!(status.success() && stderr.is_empty(), "{line}: {}", stderr.escape_ascii());
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, status: i32, words: &str) {
        let output = gfxc(self.0.path(), line);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(status), 0),
            "{line}: {said}"
        );
        assert!(said.contains(words), "{line}: {said}");
    }
}

/// A file as NumPy writes it.
fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:<117}\n").as_bytes(), data].concat()
}

#[test]
fn buffers_are_made_and_printed_in_their_types() {
    let folder = Folder::new();
    let copy = |rest: &str| folder.prints(&format!("{COPY} {rest}"));
    assert_eq!(copy("--block 3 i8x4:9 u8x3:254.."), "arg1: -2 -1 0 9\narg2: 254 255 0\n");
    assert_eq!(copy("--block 6 u16x3 f16x3:1,-0.5"), "arg1: 15360 47104 15360\narg2: 1 -0.5 1\n");
    assert_eq!(copy("--block 4 f32x1 bf16x2:0,0x4049 --print 1"), "arg1: 3.140625\n");
    assert_eq!(
        copy("--block 8 u64x1 f64x2:1e300,nan"),
        format!("arg1: {}\narg2: 1e300 NaN\n", 1e300f64.to_bits())
    );
    assert!(copy("--block 1 u8x1 u8x100:0..").ends_with(" 62 63 ... (100 in all)\n"));
    assert!(copy("--block 1 u8x1 u8x100:0.. --print 2").ends_with(" 98 99\n"));
}

#[test]
fn values_and_lds_are_passed() {
    let line = "run k.ll -mcpu=gfx942 -O0 --kernel pass --block 1 i32x2 i32:-7,0xffffffff lds:8";
    assert_eq!(Folder::new().prints(line), "arg1: -7 -1\n");
}

#[test]
fn files_become_buffers_and_are_saved_under_their_names() {
    let folder = Folder::new();
    folder.write("to.npy", npy("<i2", "2, 2", &[0; 8]));
    folder.write("from", [1, 0, 2, 0, 0xff, 0xff]);
    assert_eq!(folder.prints(&format!("{COPY} --block 6 --out a/b to.npy ./from")), "");
    assert_eq!(folder.read("a/b/to.npy"), npy("<i2", "2, 2", &[1, 0, 2, 0, 0xff, 0xff, 0, 0]));
    assert_eq!(folder.read("a/b/from"), folder.read("from"));
    assert_eq!(folder.read("to.npy"), npy("<i2", "2, 2", &[0; 8]));
    assert_eq!(
        folder.prints(&format!("{COPY} --block 6 --print 1 to.npy from")),
        "arg1: 1 2 -1 0\n"
    );
    folder.prints(&format!("{COPY} --block 2 --out a u16x1 from"));
    assert_eq!(folder.read("a/arg1.npy"), npy("<u2", "1,", &[1, 0]));
}

#[test]
fn a_code_object_needs_no_processor() {
    let folder = Folder::new();
    folder.prints("compile k.ll --mcpu gfx90a -o k.hsaco");
    let line = "run k.hsaco --kernel copy --grid 2,1,2 --block 1 u8x1 u8x1:5";
    assert_eq!(folder.prints(line), "arg1: 5\narg2: 5\n");
    folder.prints(&format!("{line} --mcpu gfx90a:xnack-"));
    folder.refuses(&format!("{line} --mcpu gfx942"), 1, "is for gfx90a, not gfx942");
}

#[test]
fn the_trace_has_a_line_for_each_step_that_the_statistics_count() {
    let text =
        Folder::new().prints(&format!("{COPY} --block 64 --trace=1 --stats u8x64 u8x64:0.."));
    let steps = text.lines().filter(|line| line.starts_with("copy+0x")).count();
    assert!(text.contains("=[0x20 0x21 0x22 0x23 ...]") && text.contains("s_endpgm"), "{text}");
    let count = |unit| text.lines().find_map(|line| line.strip_prefix(unit)?.trim().parse().ok());
    assert_eq!([count("total"), count("vector memory")], [Some(2 * steps), Some(4)]);
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    folder.write("x", "");
    for (rest, words) in [
        ("--block 0", "above zero"),
        ("--block 1,1,1,1", "one to three"),
        ("--block 1 u8:256", "`256` is not a number of that type"),
        ("--block 1 u32:-1", "`-1` is not"),
        ("--block 1 7", "such as u32:7"),
        ("--block 1 int:7", "such as u32:7"),
        ("--block 1 lds:big", "number of bytes"),
        ("--block 1 u8x2:1,2,3", "too many"),
        ("--block 1 u8x2:1,2..", "one number"),
        ("--block 1 f64x99999999999999999999", "at most"),
        ("--block 1 --print 3 x x", "argument 3"),
        ("--block 1 --out o x ./x", "both be written as `x`"),
    ] {
        folder.refuses(&format!("{COPY} {rest}"), 2, words);
    }
    folder.refuses("run k.ll --mcpu gfx900 --block 1", 2, "--kernel: copy, pass");
}

#[test]
fn bad_input_has_status_1_and_saves_nothing() {
    let folder = Folder::new();
    folder.write("short.npy", npy("<f4", "3,", &[0; 8]));
    folder.write("big.npy", npy(">f4", "2,", &[0; 8]));
    folder.write("cut.npy", &npy("<f4", "2,", &[0; 8])[..40]);
    folder.write("text.npy", "1 2 3");
    for (rest, words) in [
        ("u8x4 absent", "cannot read `absent`"),
        ("u8x4 short.npy", "does not match the shape"),
        ("u8x4 big.npy", "big-endian"),
        ("u8x4 cut.npy", "corrupt"),
        ("u8x4 text.npy", "not a .npy file"),
        ("u8x4", "takes 2 arguments, not 1"),
        ("u8x4 u32:1", "must be a buffer"),
        (
            "u8x3 u8x4",
            "offset 3 of argument 1, which has 3 bytes\n  in lane 3\n  in `global_store_b8",
        ),
        ("u8x4 u8x4 --max-steps 2", "not ended after 2 steps"),
    ] {
        folder.refuses(&format!("{COPY} --block 4 --out o {rest}"), 1, words);
    }
    assert!(!folder.0.path().join("o").exists());
    folder.prints("compile k.ll --mcpu gfx900 --emit asm -o k.txt");
    folder.refuses("run k.txt --kernel missing --block 1", 1, "copy");
    folder.prints("compile k.ll --mcpu gfx900 --emit obj -o k.o");
    folder.refuses("run k.o --block 1", 1, "not linked");
}

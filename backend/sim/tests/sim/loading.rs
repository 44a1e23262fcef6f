//! Files that are not sound code objects get errors, and never a panic.

use gfxc_sim::{ErrorKind, Program};

use crate::harness::{families, section_start, test};

#[test]
fn each_fault_of_a_file_is_named() {
    let file = test("gfx900", "").code_object();
    let refusal = |place: usize, byte: u8| {
        let mut file = file.clone();
        file[place] = byte;
        let error = Program::load(&file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Object);
        error.to_string()
    };
    let find = |text: &[u8]| file.windows(text.len()).rposition(|bytes| bytes == text).unwrap();
    for (place, byte, words) in [
        (0, 0, "does not start as an ELF file"),
        (7, 0, "not for the HSA runtime"),
        (8, 9, "version 11"),
        (16, 1, "not linked"),
        (18, 62, "another kind of machine"),
        (48, 1, "unknown processor"),
        (find(b"AMDGPU"), b'B', "no metadata"),
        (find(b".symbol"), b'_', "lacks `.symbol`"),
        (find(b"\xa4k.kd") + 1, b'j', "is not defined"),
        (section_start(&file, ".rodata") + 3, 1, "bytes of LDS"),
        (section_start(&file, ".rodata") + 16, 4, "not aligned"),
    ] {
        assert!(refusal(place, byte).contains(words), "{words}: {}", refusal(place, byte));
    }
}

#[test]
fn no_start_of_a_file_loads() {
    let file = test("gfx1100", "").code_object();
    assert!(Program::load(&file).is_ok());
    assert!((0..file.len()).step_by(7).all(|length| Program::load(&file[..length]).is_err()));
}

#[test]
fn damage_anywhere_ends_in_a_result_or_an_error() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut ran, mut refused) = (0, 0);
    let rounds = std::env::var("GFXC_ROUNDS").map_or(24, |rounds| rounds.parse().unwrap());
    for processor in families() {
        let test = test(processor, &"v_mov_b32 v1, v40;".repeat(8));
        let file = test.code_object();
        let [descriptor, text] = [".rodata", ".text"].map(|name| section_start(&file, name));
        for round in 0..rounds {
            let mut file = file.clone();
            let places = [0..file.len(), descriptor..descriptor + 64, text..text + 80];
            for _ in 0..random.usize(1..5) {
                file[random.usize(places[round % 3].clone())] = random.u8(..);
            }
            let launch = test.launch().max_steps(500);
            match Program::load(&file)
                .and_then(|program| program.run("k", &launch, &mut test.arguments()))
            {
                Ok(_) => ran += 1,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(ran > rounds && refused > rounds, "{ran} ran and {refused} were refused");
}

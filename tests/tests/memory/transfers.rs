//! Copies to and from LDS, pipelines of them, and loads that transpose, on the strict simulator.

use gfxc::sim::ErrorKind;

use crate::listing::{Counts, add_waits};
use crate::marks::WITH_MARKS;
use crate::{Target, assembly, compiled, resource_flags, run, run_code, wave_size};

const START: &str = "
    @shared = addrspace(3) global [4096 x i32] undef, align 16
    define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
    entry:
      %lane = call i32 @llvm.amdgcn.workitem.id.x()";

fn numbers(count: u32) -> Vec<u32> {
    (0..count).map(|index| index.wrapping_mul(0x9e37_79b1) >> 1).collect()
}

/// A tensor descriptor for the tile at `%tile`, which goes to or from `%slot`. Its elements are dwords.
fn descriptor(extent: [u32; 2], tile: [u32; 2], stride: u32, flags: u32) -> (&'static str, String) {
    let first = "%global = ptrtoint ptr addrspace(1) %tile to i64
        %typed = or i64 %global, u0x8000000000000000
        %words = insertelement <2 x i64> splat (i64 1), i64 %typed, i32 1
        %spread = bitcast <2 x i64> %words to <4 x i32>
        %local = ptrtoint ptr addrspace(3) %slot to i32
        %first = insertelement <4 x i32> %spread, i32 %local, i32 1";
    let words =
        [2 << 16 | flags, extent[0] << 16, extent[1] << 16, tile[0] << 16, tile[1], stride, 0, 0];
    (
        first,
        format!(
            "<4 x i32> %first, <8 x i32> <{}>",
            words.map(|word| format!("i32 {word}")).join(", ")
        ),
    )
}

/// Ways to start the load of one dword for each lane, from `%tile` to `%slot`.
fn loads(target: Target) -> Vec<String> {
    let own = "%from = getelementptr i32, ptr addrspace(1) %tile, i32 %lane
               %to = getelementptr i32, ptr addrspace(3) %slot, i32 %lane\ncall void @llvm.amdgcn.";
    if target.0 == "gfx1250" {
        let (setup, groups) = descriptor([32, 1], [32, 1], 32, 0);
        return vec![
            format!(
                "{own}global.load.async.to.lds.b32(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 0, i32 0)"
            ),
            format!(
                "{own}cluster.load.async.to.lds.b32(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 0, i32 0, i32 0)"
            ),
            format!("{setup}\ncall void @llvm.amdgcn.tensor.load.to.lds.d2({groups}, i32 0)"),
        ];
    }
    let buffer = format!(
        "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %tile, i16 0, i64 256, i32 {})
         %bytes = shl i32 %lane, 2\ncall void @llvm.amdgcn.",
        resource_flags(target)
    );
    vec![
        format!(
            "{own}global.load.async.lds(ptr addrspace(1) %from, ptr addrspace(3) %slot, i32 4, i32 0, i32 0)"
        ),
        format!(
            "{buffer}raw.ptr.buffer.load.async.lds(ptr addrspace(8) %resource, ptr addrspace(3) %slot, i32 4, i32 %bytes, i32 0, i32 0, i32 0)"
        ),
    ]
}

/// Folds the first `out[0]` tiles of the input into a sum, through a ring of `depth` slots.
fn pipeline(load: &str, depth: u32, keep: u32) -> String {
    let fetch =
        |tile: &str| format!("call void @fetch(ptr addrspace(1) %in, i32 %lane, i32 {tile})\n");
    let prologue: String = (0..depth - 1).map(|tile| fetch(&tile.to_string())).collect();
    format!(
        "define internal void @fetch(ptr addrspace(1) %in, i32 %lane, i32 %number) alwaysinline {{
           %turn = urem i32 %number, {depth}
           %tile = getelementptr [64 x i32], ptr addrspace(1) %in, i32 %number
           %slot = getelementptr [64 x i32], ptr addrspace(3) @shared, i32 %turn
           {load}
           call void @llvm.amdgcn.asyncmark()
           ret void
         }}
         {START}
           %given = load i32, ptr addrspace(1) %out
           %trips = call i32 @llvm.amdgcn.readfirstlane(i32 %given)
           {prologue}
           br label %test
         test:
           %i = phi i32 [0, %entry], [%next, %body]
           %sum = phi i32 [1, %entry], [%more, %body]
           %go = icmp ult i32 %i, %trips
           br i1 %go, label %body, label %done
         body:
           %ahead = add i32 %i, {}
           {}
           call void @llvm.amdgcn.wait.asyncmark(i16 {keep})
           %turn = urem i32 %i, {depth}
           %at = getelementptr [64 x i32], ptr addrspace(3) @shared, i32 %turn, i32 %lane
           %value = load i32, ptr addrspace(3) %at
           %scaled = mul i32 %sum, 3
           %more = add i32 %scaled, %value
           %next = add i32 %i, 1
           br label %test
         done:
           %mine = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %sum, ptr addrspace(1) %mine
           ret void
         }}",
        depth - 1,
        fetch("%ahead")
    )
}

#[test]
fn pipelines_keep_their_transfers_in_flight() {
    let input = numbers(64 * 12);
    let wide = [("gfx1010", "+wavefrontsize64"), ("gfx1030", "+wavefrontsize64")];
    for target in WITH_MARKS.map(|processor| (processor, "")).into_iter().chain(wide) {
        let lanes = wave_size(target);
        for (load, depth) in
            loads(target).iter().flat_map(|load| (2..=5).map(move |depth| (load, depth)))
        {
            let ir = pipeline(load, depth, depth - 1);
            let code = compiled(&ir, target);
            for trips in 0..=depth + 2 {
                let sum = |lane| {
                    (0..trips).fold(1u32, |sum, tile| {
                        sum.wrapping_mul(3).wrapping_add(input[(64 * tile + lane) as usize])
                    })
                };
                let output = run_code(&code, lanes, &[&input, &vec![trips; lanes as usize]]);
                let output = output.unwrap_or_else(|error| panic!("{target:?}: {error}\n{ir}"));
                assert_eq!(output[1], (0..lanes).map(sum).collect::<Vec<_>>(), "{target:?}\n{ir}");
            }

            // From the first transfer on, the only wait for them leaves all the newer ones alone.
            let (text, mut counts) = (assembly(&ir, target), Counts::new());
            let lines =
                text.lines().map(str::trim).skip_while(|line| !line.starts_with("; asyncmark"));
            lines.for_each(|line| add_waits(line, &mut counts));
            counts.retain(|counter, _| {
                ["vmcnt", "asynccnt", "tensorcnt"].contains(&counter.as_str())
            });
            assert_eq!(counts.into_values().collect::<Vec<_>>(), [depth - 1], "{target:?}\n{text}");

            let too_weak = run_code(
                &compiled(&pipeline(load, depth, depth), target),
                lanes,
                &[&input, &[9; 64]],
            );
            assert_eq!(
                too_weak.map_err(|error| error.kind()).err(),
                Some(ErrorKind::MissingWait),
                "{target:?}"
            );
        }
    }
}

/// Copies the LDS of the kernel to its output, and ends it.
const DUMP: &str = "
      br label %dump
    dump:
      %i = phi i32 [%lane, %entry], [%next, %dump]
      %here = getelementptr i32, ptr addrspace(3) @shared, i32 %i
      %there = getelementptr i32, ptr addrspace(1) %out, i32 %i
      %dword = load i32, ptr addrspace(3) %here
      store i32 %dword, ptr addrspace(1) %there
      %next = add i32 %i, 32
      %more = icmp ult i32 %next, 4096
      br i1 %more, label %dump, label %done
    done:
      ret void
    }";

fn bytes(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

/// The synchronous twins need no wait. An offset moves both ends, whether or not the instruction holds it.
#[test]
fn every_form_of_load_into_lds_puts_each_lane_in_its_place() {
    let input = numbers(4096);
    let forms = [
        "global.load.lds(ptr addrspace(1) %from, LDS, SIZE",
        "load.to.lds.p0(ptr %flat, LDS, SIZE",
        "load.to.lds.p1(ptr addrspace(1) %from, LDS, SIZE",
        "load.to.lds.p7(ptr addrspace(7) %fat, LDS, SIZE",
        "raw.ptr.buffer.load.lds(ptr addrspace(8) %raw, LDS, SIZE, i32 %bytes, i32 0",
        "raw.buffer.load.lds(<4 x i32> %words, LDS, SIZE, i32 %spread, i32 32",
        "struct.ptr.buffer.load.lds(ptr addrspace(8) %records, LDS, SIZE, i32 %lane, i32 32, i32 0",
    ];
    let cases = [
        ("gfx900", 1),
        ("gfx90a", 2),
        ("gfx942", 4),
        ("gfx950", 12),
        ("gfx950", 16),
        ("gfx1010", 4),
        ("gfx1030", 2),
    ];
    let cases = cases.into_iter().flat_map(|case| forms.map(|form| (case, form)));
    for (((processor, size), form), offset) in cases.zip([0, 48, 8192].into_iter().cycle()) {
        let target = (processor, "");
        let call =
            form.replace("LDS", "ptr addrspace(3) %slot").replace("SIZE", &format!("i32 {size}"));
        // Records are checked by their index alone.
        let flags = resource_flags(target);
        let by_index = flags & !(2 << 28);
        let ir = format!(
            "{START}
               %spread = mul i32 %lane, 48
               %bytes = add i32 %spread, 32
               %from = getelementptr i8, ptr addrspace(1) %in, i32 %bytes
               %flat = addrspacecast ptr addrspace(1) %from to ptr
               %raw = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %in, i16 0, i64 16384, i32 {flags})
               %records = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %in, i16 48, i64 64, i32 {by_index})
               %bits = ptrtoint ptr addrspace(8) %raw to i128
               %words = bitcast i128 %bits to <4 x i32>
               %start = addrspacecast ptr addrspace(8) %raw to ptr addrspace(7)
               %fat = getelementptr i8, ptr addrspace(7) %start, i32 %bytes
               %slot = getelementptr i8, ptr addrspace(3) @shared, i32 64
               call void @llvm.amdgcn.{call}, i32 {offset}, i32 0)
               {DUMP}"
        );
        let output = run(&ir, target, 32, &[&input, &[0; 4096]]);
        let (input, lds) = (bytes(&input), bytes(&output[1]));
        for lane in 0..32 {
            let (from, to) =
                (32 + offset + 48 * lane, 64 + offset + lane * if size > 4 { 16 } else { 4 });
            assert_eq!(
                lds[to..to + size],
                input[from..from + size],
                "{processor}, lane {lane}: {call}, {offset}"
            );
        }
    }
}

#[test]
fn asynchronous_copies_of_each_width_go_there_and_back() {
    let input = numbers(512);
    for (size, offset) in [(1, 3), (4, -16), (8, 1 << 24), (16, 32)] {
        let ends = format!("ptr addrspace(3) %to, i32 {offset}, i32 0)");
        let ir = format!(
            "{START}
               %spread = mul i32 %lane, 32
               %bytes = sub i32 %spread, {offset}
               %from = getelementptr i8, ptr addrspace(1) %in, i32 %bytes
               %to = getelementptr i8, ptr addrspace(3) @shared, i32 %bytes
               %back = getelementptr i8, ptr addrspace(1) %out, i32 %bytes
               call void @llvm.amdgcn.global.load.async.to.lds.b{0}(ptr addrspace(1) %from, {ends}
               call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
               call void @llvm.amdgcn.global.store.async.from.lds.b{0}(ptr addrspace(1) %back, {ends}
               ret void
             }}",
            8 * size
        );
        let output = run(&ir, ("gfx1250", ""), 32, &[&input, &[0; 256]]);
        let kept = |(at, &byte): (usize, &u8)| if at % 32 < size { byte } else { 0 };
        let wanted: Vec<u8> = bytes(&input[..256]).iter().enumerate().map(kept).collect();
        assert_eq!(bytes(&output[1]), wanted, "{size}");
    }
}

#[test]
fn a_tile_is_clipped_padded_and_stored() {
    let input = numbers(400);
    // Rows of 20 elements, of which 6 by 3 are left; a tile of 8 by 4; 3 dwords of padding after each 8.
    let (setup, groups) = descriptor([6, 3], [8, 4], 20, 1 << 20 | 2 << 22 | 2 << 25);
    let zeros = "<4 x i32> zeroinitializer, <4 x i32> zeroinitializer";
    let element = |row: usize, column: usize| {
        if row < 3 && column < 6 { input[5 + 20 * row + column] } else { 0 }
    };
    let start = format!(
        "{START}
           %tile = getelementptr i32, ptr addrspace(1) %in, i32 5
           %slot = getelementptr i32, ptr addrspace(3) @shared, i32 16
           {setup}"
    );
    for spelling in [
        format!(".d2({groups}"),
        format!("({groups}, {zeros}"),
        format!("({groups}, {zeros}, <8 x i32> zeroinitializer"),
    ] {
        let ir = format!(
            "{start}
             call void @llvm.amdgcn.tensor.load.to.lds{spelling}, i32 0)
             call void @llvm.amdgcn.s.wait.tensorcnt(i16 0)
             {DUMP}"
        );
        let lds = &run(&ir, ("gfx1250", ""), 32, &[&input, &[0; 4096]])[1];
        for (row, column) in (0..4).flat_map(|row| (0..8).map(move |column| (row, column))) {
            assert_eq!(lds[16 + 11 * row + column], element(row, column), "{row}, {column}");
        }
    }

    // A store follows a load with no wait, and here turns the tile into two rows of three dimensions.
    let (load, store) = (
        descriptor([8, 4], [8, 4], 20, 0).1,
        "<4 x i32> %second, <8 x i32> <i32 131072, i32 458752, i32 131072, i32 524288, i32 131074, i32 10, i32 3276800, i32 0>",
    );
    let ir = format!(
        "{start}
           call void @llvm.amdgcn.tensor.load.to.lds.d2({load}, i32 0)
           %address = ptrtoint ptr addrspace(1) %out to i64
           %marked = or i64 %address, u0x8000000000000000
           %halves = bitcast <4 x i32> %first to <2 x i64>
           %changed = insertelement <2 x i64> %halves, i64 %marked, i32 1
           %second = bitcast <2 x i64> %changed to <4 x i32>
           call void @llvm.amdgcn.tensor.store.from.lds({store}, <4 x i32> <i32 2, i32 0, i32 0, i32 0>, <4 x i32> zeroinitializer, i32 0)
           ret void
         }}"
    );
    let mut wanted = [0; 100];
    for (row, column) in (0..4).flat_map(|row| (0..7).map(move |column| (row, column))) {
        wanted[50 * (row / 2) + 10 * (row % 2) + column] = input[5 + 20 * row + column];
    }
    assert_eq!(run(&ir, ("gfx1250", ""), 32, &[&input, &[0; 100]])[1], wanted);
}

#[test]
fn arrivals_count_a_barrier_down_and_start_it_again() {
    let ir = format!(
        "{START}
           store i64 u0x0000000400000002, ptr addrspace(3) @shared
           call void @llvm.amdgcn.ds.atomic.async.barrier.arrive.b64(ptr addrspace(3) @shared)
           %old = call i64 @llvm.amdgcn.ds.atomic.barrier.arrive.rtn.b64(ptr addrspace(3) @shared, i64 2)
           %new = load i64, ptr addrspace(3) @shared
           store i64 %old, ptr addrspace(1) %in
           store i64 %new, ptr addrspace(1) %out
           ret void
         }}"
    );
    assert_eq!(run(&ir, ("gfx1250", ""), 1, &[&[0; 2], &[0; 2]]), [[1, 4], [0xe000_0004, 4]]);
}

/// The lanes' inputs, one after another, are a tile. Gives that, and each lane's result.
fn transposed(target: Target, name: &str, read: usize, given: usize) -> (Vec<u32>, Vec<u32>) {
    let (row, lanes) = (format!("[{read} x i32]"), wave_size(target));
    let column = if given == 1 { "i32".to_owned() } else { format!("<{given} x i32>") };
    let column = if name.contains("b128") { format!("<{} x i16>", 2 * given) } else { column };
    let source =
        if name.starts_with("ds") { "ptr addrspace(3) %slot" } else { "ptr addrspace(1) %from" };
    let ir = format!(
        "{START}
           %from = getelementptr {row}, ptr addrspace(1) %in, i32 %lane
           %slot = getelementptr [4 x i32], ptr addrspace(3) @shared, i32 %lane
           %to = getelementptr [{given} x i32], ptr addrspace(1) %out, i32 %lane
           %rows = load {row}, ptr addrspace(1) %from
           store {row} %rows, ptr addrspace(3) %slot
           %column = call {column} @llvm.amdgcn.{name}({source})
           store {column} %column, ptr addrspace(1) %to, align 4
           ret void
         }}"
    );
    let input = numbers(lanes * read as u32);
    let output = run(&ir, target, lanes, &[&input, &vec![0; lanes as usize * given]]).remove(1);
    (input, output)
}

/// Each group of lanes reads a tile whose rows are as long as the group, and each gets a column.
#[test]
fn transposing_loads_give_each_lane_a_column() {
    // The places of the tile's pieces among the lanes that read them, where they are not in order.
    let in_order = |lane: usize| lane;
    let by_fours = |lane: usize| lane / 16 * 16 + lane % 2 * 4 + lane / 2 % 4 + (lane & 8);
    let by_rows_of_16 = |lane: usize| lane % 4 + lane / 16 * 4 + lane / 4 % 4 * 8;
    let by_eights = |lane: usize| lane % 8 + lane / 16 * 8 + lane / 8 % 2 * 16;
    type Case = (&'static str, &'static str, usize, usize, usize, fn(usize) -> usize);
    let cases: [Case; 14] = [
        ("gfx950", "ds.read.tr16.b64", 16, 2, 16, in_order),
        ("gfx950", "ds.read.tr8.b64", 8, 2, 16, in_order),
        ("gfx950", "ds.read.tr6.b96", 6, 3, 16, in_order),
        ("gfx950", "ds.read.tr4.b64", 4, 2, 16, in_order),
        ("gfx1250", "ds.load.tr16.b128", 16, 4, 8, in_order),
        ("gfx1250", "global.load.tr.b128", 16, 4, 8, in_order),
        ("gfx1201", "global.load.tr.b128", 16, 4, 8, in_order),
        ("gfx1250", "ds.load.tr8.b64", 8, 2, 16, by_fours),
        ("gfx1250", "global.load.tr.b64", 8, 2, 16, by_fours),
        ("gfx1201", "global.load.tr.b64", 8, 2, 16, by_fours),
        ("gfx1250", "ds.load.tr6.b96", 6, 3, 16, by_rows_of_16),
        ("gfx1250", "global.load.tr6.b96", 6, 3, 16, by_rows_of_16),
        ("gfx1250", "ds.load.tr4.b64", 4, 2, 16, by_eights),
        ("gfx1250", "global.load.tr4.b64", 4, 2, 16, by_eights),
    ];
    for (processor, name, bits, dwords, group, reader) in cases {
        let (input, output) = transposed((processor, ""), name, dwords, dwords);
        let element = |all: &[u32], index: usize| -> Vec<u32> {
            (index * bits..(index + 1) * bits).map(|bit| all[bit / 32] >> (bit % 32) & 1).collect()
        };
        let (lanes, rows) = (input.len() / dwords, 32 * dwords / bits);
        for (lane, row) in (0..lanes).flat_map(|lane| (0..rows).map(move |row| (lane, row))) {
            let in_tile = (lane / group * rows + row) * group + lane % group;
            let wanted = element(&input, reader(in_tile / rows) * rows + in_tile % rows);
            assert_eq!(
                element(&output, lane * rows + row),
                wanted,
                "{name}: lane {lane}, row {row}"
            );
        }
    }
}

#[test]
fn a_wave_of_64_shares_the_columns_that_a_wave_of_32_gets() {
    for (name, dwords) in [("global.load.tr.b64", 2), ("global.load.tr.b128", 4)] {
        let whole = transposed(("gfx1201", ""), name, dwords, dwords).1;
        let narrow = format!("{name}.{}", if dwords == 2 { "i32" } else { "v4i16" });
        let halves = transposed(("gfx1201", "+wavefrontsize64"), &narrow, dwords, dwords / 2).1;
        let half = |first| whole.chunks(dwords / 2).skip(first).step_by(2).flatten().copied();
        assert_eq!(halves, half(0).chain(half(1)).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn an_ordered_add_counts_only_in_its_turn() {
    let ir = format!(
        "{START}
           %at = getelementptr i64, ptr addrspace(1) %out, i32 %lane
           %sent = load i64, ptr addrspace(1) %at
           %old = call i64 @llvm.amdgcn.global.atomic.ordered.add.b64(ptr addrspace(1) %in, i64 %sent)
           store i64 %old, ptr addrspace(1) %at
           ret void
         }}"
    );
    let output = run(&ir, ("gfx1201", ""), 3, &[&[7, 100], &[7, 20, 9, 500, 8, 3]]);
    assert_eq!(output, [&[9, 123][..], &[7, 100, 8, 120, 8, 120]]);
}

#[test]
fn cooperative_accesses_move_their_data_in_the_order_asked_for() {
    for (shape, ty, dwords) in
        [("32x4B", "i32", 1), ("16x8B", "<2 x i32>", 2), ("8x16B", "<4 x i32>", 4)]
    {
        let ir = format!(
            r#"{START}
               %from = getelementptr {ty}, ptr addrspace(1) %in, i32 %lane
               %to = getelementptr {ty}, ptr addrspace(1) %out, i32 %lane
               %data = call {ty} @llvm.amdgcn.cooperative.atomic.load.{shape}(ptr addrspace(1) %from, i32 2, metadata !{{!"agent"}})
               call void @llvm.amdgcn.cooperative.atomic.store.{shape}(ptr addrspace(1) %to, {ty} %data, i32 3, metadata !{{!""}})
               ret void
             }}"#
        );
        let (target, input) = (("gfx1250", ""), numbers(32 * dwords));
        assert_eq!(run(&ir, target, 32, &[&input, &vec![0; input.len()]])[1], input);
        let text = assembly(&ir, target);
        assert!(
            text.contains("global_inv scope:SCOPE_DEV")
                && text.contains("global_wb scope:SCOPE_SYS"),
            "{text}"
        );
    }
}

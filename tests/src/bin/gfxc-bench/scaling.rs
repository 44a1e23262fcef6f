//! How time and memory grow when the input grows tenfold, in each of the ways that it can.

use gfxc_tests::Problem;

use crate::Gfxc;

/// A name, the smaller size, and the IR of a given size.
type Growth = (&'static str, usize, fn(usize) -> String);

const GROWTHS: [Growth; 5] = [
    ("straight-line code", 5000, straight_line),
    ("divergent branches in sequence", 1000, branches_in_sequence),
    ("nested divergent branches", 500, nested_branches),
    ("live values", 1000, live_values),
    ("functions", 200, functions),
];

const GROWTH: usize = 10;
/// Single turns vary twofold under load, so their median needs many.
const TURNS_PER_RUN: u32 = 9;

pub fn print(gfxc: &Gfxc) -> Result<(), Problem> {
    println!("\nten times the input, without start-up");
    for (name, size, make) in GROWTHS {
        let [small, large] = [size, GROWTH * size].map(make);
        let turns = (0..TURNS_PER_RUN * gfxc.runs.max(1)).map(|_| turn(gfxc, &small, &large));
        let (times, memories) = turns.collect::<Result<_, _>>()?;
        let ([least, time, most], [_, memory, _]) = (spread(times), spread(memories));
        println!(
            "  {name:<32}{time:.1} times the time ({least:.1} to {most:.1}), \
             {memory:.1} times the memory, from a size of {size}"
        );
    }
    Ok(())
}

/// The ratios of time and of memory.
///
/// A short run meets a quiet moment more often than a long one, so least times would not compare.
/// Instead the small input runs for as long in all as the large one, before it and after it.
fn turn(gfxc: &Gfxc, small: &str, large: &str) -> Result<(f64, f64), Problem> {
    let run = |text| {
        let (cost, start_up) = (gfxc.cost_of_text(text, 1)?, gfxc.cost_of_text("", 1)?);
        let kibibytes = cost.kibibytes.saturating_sub(start_up.kibibytes);
        Ok((cost.seconds - start_up.seconds, kibibytes as f64))
    };
    let half = [small; GROWTH / 2];
    let texts = half.into_iter().chain([large]).chain(half);
    let (seconds, kibibytes) = texts.map(run).collect::<Result<_, Problem>>()?;
    let ratio = |mut costs: Vec<f64>| {
        let of_large = costs.remove(half.len());
        of_large * costs.len() as f64 / costs.iter().sum::<f64>()
    };
    Ok((ratio(seconds), ratio(kibibytes)))
}

/// The least, the median and the greatest.
fn spread(mut ratios: Vec<f64>) -> [f64; 3] {
    ratios.sort_by(f64::total_cmp);
    [0, ratios.len() / 2, ratios.len() - 1].map(|index| ratios[index])
}

/// A kernel whose `body` computes `%result` from `%x0`, the work-item's id.
fn kernel(name: usize, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k{name}(ptr addrspace(1) %out) {{
entry:
  %x0 = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %x0
{body}  store i32 %result, ptr addrspace(1) %mine
  ret void
}}
"
    )
}

fn repeat(size: usize, piece: impl Fn(usize, usize) -> String) -> String {
    (0..size).map(|index| piece(index, index + 1)).collect()
}

fn arithmetic(size: usize) -> String {
    let steps = repeat(size, |i, next| {
        format!("  %m{i} = mul i32 %x{i}, %x{i}\n  %x{next} = xor i32 %m{i}, {next}\n")
    });
    steps + &format!("  %result = add i32 %x{size}, 1\n")
}

fn straight_line(size: usize) -> String {
    kernel(0, &arithmetic(size))
}

fn functions(size: usize) -> String {
    repeat(size, |name, _| kernel(name, &arithmetic(10)))
}

fn branches_in_sequence(size: usize) -> String {
    let diamonds = repeat(size, |i, next| {
        format!(
            "  br label %test{i}
test{i}:
  %c{i} = icmp ult i32 %x{i}, {next}
  br i1 %c{i}, label %then{i}, label %join{i}
then{i}:
  %y{i} = load volatile i32, ptr addrspace(1) %mine
  br label %join{i}
join{i}:
  %x{next} = phi i32 [ %y{i}, %then{i} ], [ %x{i}, %test{i} ]
"
        )
    });
    kernel(0, &(diamonds + &format!("  %result = add i32 %x{size}, 1\n")))
}

fn nested_branches(size: usize) -> String {
    let down = repeat(size, |i, next| {
        format!(
            "in{i}:
  %x{next} = load volatile i32, ptr addrspace(1) %mine
  %c{i} = icmp ult i32 %x{next}, {next}
  br i1 %c{i}, label %in{next}, label %out{i}
"
        )
    });
    let up = repeat(size, |step, _| {
        let (i, inner) = (size - 1 - step, size - step);
        format!(
            "out{inner}:\n  store volatile i32 {i}, ptr addrspace(1) %mine\n  br label %out{i}\n"
        )
    });
    kernel(
        0,
        &format!(
            "  br label %in0\n{down}in{size}:\n  br label %out{size}\n{up}out0:\n  %result = add i32 %x0, 1\n"
        ),
    )
}

fn live_values(size: usize) -> String {
    let loads =
        repeat(size, |i, _| format!("  %v{i} = load volatile i32, ptr addrspace(1) %mine\n"));
    let stores =
        repeat(size, |i, _| format!("  store volatile i32 %v{i}, ptr addrspace(1) %mine\n"));
    kernel(0, &(loads + &stores + "  %result = add i32 %x0, 1\n"))
}

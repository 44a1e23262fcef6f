//! Prints IR files as code generation sees them: `cargo run -p gfxc-ir --example prepare FILE...`

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for path in std::env::args().skip(1) {
        match prepare(&path) {
            Ok(module) => print!("{module}"),
            Err(message) => {
                eprintln!("{path}:{message}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}

fn prepare(path: &str) -> Result<gfxc_ir::Module, String> {
    let text = std::fs::read(path).map_err(|error| format!(" {error}"))?;
    let prepared = gfxc_ir::parse(&text).and_then(|mut module| {
        gfxc_ir::prepare(
            &mut module,
            gfxc_ir::AtomicSupport::INTEGERS,
            gfxc_ir::Inlining::Selective,
        )
        .map(|()| module)
    });
    prepared.map_err(|error| {
        let (line, column) = error.line_and_column(&text);
        format!("{line}:{column}: {error}")
    })
}

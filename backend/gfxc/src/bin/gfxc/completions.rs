//! `gfxc completions`: a script for a shell, which also knows the processors.

use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;

use crate::arguments::Command;

pub fn script(shell: Shell) -> Vec<u8> {
    // The parser itself takes more than these names: a target id, for one.
    let offer_processors = |argument: Arg| match argument.get_id().as_str() {
        "mcpu" | "processor" => {
            argument.value_parser(PossibleValuesParser::new(gfxc::processors()))
        }
        _ => argument,
    };
    let mut command =
        Command::command().mut_subcommands(|command| command.mut_args(offer_processors));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gfxc", &mut script);
    script
}

//! A record of the operations that are checked by tests whose expectations owe nothing to the
//! descriptions. It is kept in the file that `GFXC_OPCODE_LOG` names, if it names one.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;
use std::{env, fs};

use gfxc::sim::Statistics;

pub const LOG: &str = "GFXC_OPCODE_LOG";

pub fn record(statistics: &Statistics) {
    record_names(statistics.operations());
}

pub fn record_names(names: impl IntoIterator<Item = &'static str>) {
    static RECORDED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let Some(path) = env::var_os(LOG) else { return };
    let mut recorded = RECORDED.lock().expect("no test fails while it records");
    let new = names.into_iter().filter(|name| recorded.insert(name));
    let lines: String = new.flat_map(|name| [name, "\n"]).collect();
    let file = fs::File::options().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes())).expect("the log can be written");
}

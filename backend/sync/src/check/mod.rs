//! Finds the waits and hazard cures that anyone's machine code lacks, and adds them to assembly.
//!
//! Assembly is assembled first, so there is one way in: `lift` rebuilds the functions of an object,
//! and `examine` runs the compiler's own analyses over each. Every finding is taken to be cured
//! before the next is looked for, so one fault gives one finding.

mod addresses;
mod distances;
mod draft;
mod examine;
mod finding;
mod fix;
mod lift;
mod plan;
mod slack;
mod source;

use std::fmt;

use gfxc_mc::object::Object;

use crate::strictness::Strictness;
use examine::Examiner;
pub use finding::{Action, Cure, Finding, Severity};
pub use fix::fix;
pub use source::{Listing, Source};

/// Why code cannot be checked or fixed.
#[derive(Clone, Debug)]
pub enum Error {
    /// Copying subroutines for their callers makes too much code.
    TooManyPaths,
    /// A cure cannot be written into the text. The offset is that of the instruction in the way.
    CannotFix { section: usize, offset: u64, reason: &'static str },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::TooManyPaths => f.write_str(
                "the code is reached with too many different return addresses or `s_set_vgpr_msb` settings",
            ),
            Error::CannotFix { reason, .. } => write!(f, "cannot add a cure here: {reason}"),
        }
    }
}

impl std::error::Error for Error {}

/// The findings of `object`, in the order of its code. Without `pedantic` they are its errors, and
/// the places where it could not be followed.
pub fn check(object: &Object, pedantic: bool) -> Result<Vec<Finding>, Error> {
    let mut findings = Vec::new();
    lift::each_function(object, |function, draft| {
        let mut examiner = Examiner::new(function, draft);
        examiner.report_obstacles();
        examiner.report_constraints(pedantic);
        examiner.apply(Strictness::Agreed, Severity::Error);
        if pedantic {
            examiner.add_prologue();
            examiner.apply(Strictness::Described, Severity::Warning);
            examiner.report_slack();
            examiner.add_waits(Strictness::Advised, Severity::Note);
        }
        findings.append(&mut examiner.findings);
    })?;
    // An instruction that several visits reach is reported once.
    findings.sort_by_key(|it| (it.section, it.second, it.severity, it.first, it.rule));
    findings.dedup_by(|a, b| {
        (a.section, a.second, a.first, a.rule, &a.cure)
            == (b.section, b.second, b.first, b.rule, &b.cure)
    });
    Ok(findings)
}

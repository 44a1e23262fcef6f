//! Collects the warnings of one compilation.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gfxc_ir::Error;

/// Its clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<Error>>>);

impl Warnings {
    pub fn list(&self) -> MutexGuard<'_, Vec<Error>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

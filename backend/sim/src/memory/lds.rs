//! A workgroup's LDS, and the transfers that may still be reading or writing its bytes.

use gfxc_targets::sync::Counter;

use super::{read, within};
use crate::error::Result;

const NAME: &str = "the workgroup's LDS";

/// The latest transfer between global memory and one byte of LDS.
#[derive(Clone, Copy)]
pub(crate) struct LdsTransfer {
    pub wave: u8,
    pub counter: Counter,
    pub ticket: u64,
    /// Where its instruction is in the image.
    pub place: u32,
    pub writes: bool,
}

#[derive(Default)]
pub(crate) struct Lds {
    bytes: Vec<u8>,
    /// Empty until the first transfer.
    transfers: Vec<Option<LdsTransfer>>,
}

impl Lds {
    pub fn new(size: u32, junk: &mut fastrand::Rng) -> Lds {
        let mut bytes = vec![0; size as usize];
        junk.fill(&mut bytes);
        Lds { bytes, transfers: Vec::new() }
    }

    #[inline]
    pub fn read(&self, address: u32, into: &mut [u8]) -> Result<()> {
        read(&self.bytes, address.into(), into, NAME)
    }

    #[inline]
    pub fn write(&mut self, address: u32, from: &[u8]) -> Result<()> {
        let range = within(self.bytes.len(), address.into(), from.len(), NAME)?;
        self.bytes[range].copy_from_slice(from);
        Ok(())
    }

    /// The latest transfers of these bytes, finished or not.
    #[inline]
    pub fn transfers(&self, address: u32, size: usize) -> impl Iterator<Item = &LdsTransfer> {
        self.transfers.get(address as usize..).unwrap_or(&[]).iter().take(size).flatten()
    }

    pub fn record(&mut self, address: u32, size: usize, transfer: LdsTransfer) {
        self.transfers.resize(self.bytes.len(), None);
        let bytes = self.transfers.iter_mut().skip(address as usize).take(size);
        bytes.for_each(|latest| *latest = Some(transfer));
    }
}

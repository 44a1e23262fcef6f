//! Finds bytes that are near, a word at a time.
//!
//! `memchr`'s vector searches first ask the processor for its features. In a virtual machine that
//! takes a twentieth of the time of a small kernel.

use memchr::arch::all::memchr::{One, Two};

#[inline]
pub fn position(byte: u8, text: &[u8]) -> Option<usize> {
    One::new(byte).find(text)
}

#[inline]
pub fn line_end(text: &[u8]) -> usize {
    Two::new(b'\n', b'\r').find(text).unwrap_or(text.len())
}

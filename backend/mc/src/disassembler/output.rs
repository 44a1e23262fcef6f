//! Passes text on in pieces, since fresh memory costs more than printing does.
//!
//! A line of code is made of short parts. Each is copied as a block of a fixed size, which needs no
//! call, and what follows overwrites the excess.

const PIECE: usize = 1 << 16;
/// The size of a block.
const BLOCK: usize = 32;
/// More than the parts of one line can fill.
const SPARE: usize = 1 << 10;

/// The digits of each number of a register, and in the last byte how many there are.
static DIGITS: [[u8; 4]; 256] = {
    let (mut table, mut number) = ([[0; 4]; 256], 0);
    while number < table.len() {
        let length = 1 + (number >= 10) as usize + (number >= 100) as usize;
        let (mut place, mut rest) = (length, number);
        while place > 0 {
            place -= 1;
            (table[number][place], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        table[number][3] = length as u8;
        number += 1;
    }
    table
};

pub(super) struct Output<'a> {
    buffer: Vec<u8>,
    length: usize,
    take: &'a mut dyn FnMut(&[u8]),
}

impl<'a> Output<'a> {
    pub fn new(take: &'a mut dyn FnMut(&[u8])) -> Self {
        Output { buffer: vec![0; PIECE + SPARE], length: 0, take }
    }

    /// Appends whole lines.
    pub fn push_lines(&mut self, text: &[u8]) {
        if self.length + text.len() > PIECE {
            self.flush();
            return (self.take)(text);
        }
        self.push_part(text, text.len());
    }

    /// Appends the first `length` bytes of `text`, as part of a line. It is quicker if `text` goes on
    /// for a [`BLOCK`].
    #[inline(always)]
    pub fn push_part(&mut self, text: &[u8], length: usize) {
        match text.first_chunk::<BLOCK>() {
            Some(block) if length <= BLOCK => self.put(block),
            _ => self.buffer[self.length..][..length].copy_from_slice(&text[..length]),
        }
        self.length += length;
    }

    /// Appends `12` or `[4:7]`.
    #[inline(always)]
    pub fn push_numbers(&mut self, first: u8, count: u8) {
        if count == 1 {
            return self.push_number(first);
        }
        self.push_byte(b'[');
        self.push_number(first);
        self.push_byte(b':');
        self.push_number(first + (count - 1));
        self.push_byte(b']');
    }

    #[inline(always)]
    fn push_number(&mut self, number: u8) {
        let digits = &DIGITS[usize::from(number)];
        self.put(digits);
        self.length += usize::from(digits[3]);
    }

    #[inline(always)]
    fn push_byte(&mut self, byte: u8) {
        self.buffer[self.length] = byte;
        self.length += 1;
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, block: &[u8; N]) {
        self.buffer[self.length..self.length + N].copy_from_slice(block);
    }

    /// Must follow the parts of each line.
    #[inline(always)]
    pub fn end_line(&mut self) {
        if self.length > PIECE {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        (self.take)(&self.buffer[..std::mem::take(&mut self.length)]);
    }
}

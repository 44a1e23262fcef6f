//! Tensor descriptors: which bytes of LDS and of global memory a tile pairs up.

use gfxc_targets::{Facts, TensorField, TensorPart};

use crate::bits::ones;
use crate::error::Result;

/// The dwords of each group of a descriptor. Those that an instruction leaves out are zeros.
pub(crate) type Groups = [[u32; 8]; 4];

const DIMENSIONS: usize = 5;
/// The dwords in each of the groups that hold a list of rows.
const LIST_DWORDS: usize = 4;

pub(crate) struct Tile {
    fields: &'static [TensorField],
    groups: Groups,
}

/// One element of a tile.
pub(crate) struct Element {
    pub lds: u32,
    /// `None` outside the tensor.
    pub global: Option<u64>,
}

impl Tile {
    pub fn new(facts: &'static Facts, groups: Groups) -> Tile {
        Tile { fields: facts.tensor_fields, groups }
    }

    fn field(&self, part: TensorPart, dimension: usize) -> Option<&TensorField> {
        self.fields.iter().find(|field| field.part == part && field.dimension as usize == dimension)
    }

    fn along(&self, part: TensorPart, dimension: usize) -> u64 {
        self.field(part, dimension).map_or(0, |field| {
            let dwords =
                self.groups[field.group as usize][field.low as usize / 32..].iter().take(3);
            let bits = dwords.rev().fold(0, |bits, &dword| bits << 32 | u128::from(dword));
            (bits >> (field.low % 32)) as u64 & ones(field.width)
        })
    }

    fn get(&self, part: TensorPart) -> u64 {
        self.along(part, 0)
    }

    fn is(&self, part: TensorPart) -> bool {
        self.get(part) != 0
    }

    pub fn element_bytes(&self) -> usize {
        1 << self.get(TensorPart::ElementSize)
    }

    /// The LDS address of the barrier that is told when the tile is done.
    pub fn barrier(&self) -> Option<u32> {
        (self.is(TensorPart::Valid) && self.is(TensorPart::Arrives))
            .then(|| 8 * self.get(TensorPart::BarrierAddress) as u32)
    }

    fn listed_row(&self, index: u64) -> u64 {
        let first = self.field(TensorPart::Rows, 0).map_or(0, |field| field.group as usize);
        let mut list = self.groups[first..].iter().flat_map(|group| &group[..LIST_DWORDS]);
        let bits = if self.is(TensorPart::WideRows) { 32 } else { 16 };
        let dword = list.nth((index * bits / 32) as usize).copied().unwrap_or(0);
        u64::from(dword >> (index * bits % 32)) & ones(bits as u32)
    }

    /// Visits the elements in the order in which they lie in LDS. Only loads are padded.
    pub fn for_each(
        &self,
        loads: bool,
        mut visit: impl FnMut(Element) -> Result<()>,
    ) -> Result<()> {
        use TensorPart::*;
        if !self.is(Valid) || !self.is(TileSize) {
            return Ok(());
        }
        let (gathers, bytes) = (self.is(Gathers), self.element_bytes() as u64);
        let iterates = self.is(Iterates) && !gathers;
        let dimensions = if gathers {
            2
        } else if iterates {
            3
        } else {
            DIMENSIONS
        };
        let sizes: Vec<u64> =
            (0..dimensions).map(|dimension| self.along(TileSize, dimension)).collect();
        let rows = sizes[1..].iter().fold(1u64, |rows, &size| rows.saturating_mul(size.max(1)));
        let (interval, padding) = match loads && self.is(Pads) {
            true => (8 << self.get(PadInterval), 4 * (self.get(PadAmount) + 1)),
            false => (u64::MAX, 0),
        };
        let width = self.along(Extent, 0);
        for turn in 0..=if iterates { self.get(Repeats) } else { 0 } {
            let lds_start = self.get(LdsAddress) + turn * self.get(LdsStep) * bytes;
            let first = turn.wrapping_mul(self.get(GlobalStep));
            for row in 0..rows {
                // The row's first element, counted from the tile's.
                let (mut start, mut rest) = (Some(first), row);
                for (dimension, &size) in sizes.iter().enumerate().skip(1).filter(|it| *it.1 > 0) {
                    let index = if gathers { self.listed_row(rest % size) } else { rest % size };
                    let distance = index.wrapping_mul(self.along(Stride, dimension));
                    let is_inside = index < self.along(Extent, dimension);
                    start = start.filter(|_| is_inside).map(|start| start.wrapping_add(distance));
                    rest /= size;
                }
                let start = start
                    .map(|start| start.wrapping_mul(bytes).wrapping_add(self.get(GlobalAddress)));
                for column in 0..sizes[0] {
                    let moved = (row * sizes[0] + column) * bytes;
                    visit(Element {
                        lds: (lds_start + moved + moved / interval * padding) as u32,
                        global: start
                            .filter(|_| column < width)
                            .map(|start| start.wrapping_add(column * bytes)),
                    })?;
                }
            }
        }
        Ok(())
    }
}

//! Matrix products: gathers each matrix from the lanes, multiplies in `f64`, and rounds once.
//!
//! Every lane takes part, whatever `exec` holds.

use gfxc_mc::Inst;
use gfxc_targets::isa::{Op, Role};
use gfxc_targets::meaning::{
    Context, Element, Fields, FloatMode, Given, Placement, Product, Site, Variant,
};
use rustc_hash::FxHashMap;

use super::wide::List;
use crate::error::{Result, fail};
use crate::object::Allocation;
use crate::wave::Wave;

/// A sparse matrix stores two of each four elements, and says which with an index of two bits.
const INDEX_BITS: u32 = 2;
/// Elements of up to this many bits are decoded by table.
const TABLE_BITS: u32 = 8;

pub(crate) struct MatrixStep {
    product: Product,
    key: (Op, Given),
    /// A, B, C and D.
    matrices: [List; 4],
    /// The indices of a sparse product, or the scales of A and B.
    extras: Vec<List>,
}

/// The layouts of A, B, C and D, then those of the scales, by operation and modifiers.
#[derive(Default)]
pub(super) struct Layouts(FxHashMap<(Op, Given), Vec<Layout>>);

/// Where an element is, and what is done to its sign.
#[derive(Clone, Copy)]
struct Cell {
    lane: usize,
    item: usize,
    absolute: bool,
    negated: bool,
}

struct Layout {
    element: &'static Element,
    site: Site,
    bits: u32,
    /// Block by block, and line by line.
    cells: Vec<Cell>,
    /// The value of each pattern of bits, if they are few.
    table: Vec<f64>,
}

impl Layout {
    fn new(
        c: &Context,
        given: &Given,
        (element, placement): (&'static Element, &Placement),
        mut site: Site,
    ) -> Result<Layout> {
        site.bits = (element.bits)(c, given, &site);
        let bits @ (1..=32 | 64) = site.bits as u32 else {
            fail!(Unsupported, "the modifiers name no described type of matrix element");
        };
        let cell = |index: i128| {
            let (line, place) = (index / site.length, index % site.length);
            let site = &Site { block: line / site.lines, line: line % site.lines, place, ..site };
            Cell {
                lane: (placement.lane)(c, given, site) as usize & (c.lanes - 1),
                item: usize::from((placement.item)(c, given, site) as u16),
                absolute: (placement.absolute)(c, given, site),
                negated: (placement.negated)(c, given, site),
            }
        };
        let cells = (0..site.blocks * site.lines * site.length).map(cell).collect();
        let patterns = if bits <= TABLE_BITS { 1 << bits } else { 0 };
        let table = (0..patterns).map(|raw| (element.value)(c, given, &site, raw)).collect();
        Ok(Layout { element, site, bits, cells, table })
    }

    fn gather(&self, c: &Context, given: &Given, fields: &Fields) -> Vec<f64> {
        let value = |cell: &Cell| {
            let raw = fields.get(cell.lane, cell.item * self.bits as usize, self.bits);
            let value = match self.bits <= TABLE_BITS {
                true => self.table[raw as usize],
                false => (self.element.value)(c, given, &self.site, raw.into()),
            };
            let value = if cell.absolute { value.abs() } else { value };
            if cell.negated { -value } else { value }
        };
        self.cells.iter().map(value).collect()
    }

    /// For each stored element of a sparse matrix, its place in the whole line.
    fn places(&self, indices: &Fields, set: usize) -> Vec<usize> {
        let in_lane = self.cells.iter().map(|cell| cell.item + 1).max().unwrap_or(0);
        let place = |(at, cell): (usize, &Cell)| {
            let low = (set * in_lane + cell.item) * INDEX_BITS as usize % (32 * indices.dwords);
            let stored = at % self.site.length as usize;
            stored / 2 * 4 + indices.get(cell.lane, low, INDEX_BITS) as usize
        };
        self.cells.iter().enumerate().map(place).collect()
    }
}

impl MatrixStep {
    pub fn new(
        context: &Context,
        allocation: &Allocation,
        inst: &Inst,
        product: Product,
    ) -> Result<MatrixStep> {
        let (operation, given) = (inst.op.info(), Given::new(|modifier| inst.get(modifier)));
        let sum_bits = (product.elements[2].bits)(context, &given, &Site::default());
        let list = |role: Role| {
            let Some(position) = operation.position(role) else {
                fail!(Unsupported, "the matrix product has no `{}`", role.name());
            };
            let width = if role == Role::Src2 { sum_bits.clamp(1, 64) as u32 } else { 32 };
            List::new(
                allocation,
                &operation.operands()[position],
                &inst.operands()[position],
                width,
            )
        };
        let (addend, extras) = match product.variant {
            Variant::Dense => (Role::Src2, vec![]),
            Variant::Sparse(_) => (Role::Dst, vec![list(Role::Src2)?]),
            Variant::Scaled(..) => (Role::Src2, vec![list(Role::ScaleA)?, list(Role::ScaleB)?]),
        };
        let matrices = [list(Role::Src0)?, list(Role::Src1)?, list(addend)?, list(Role::Dst)?];
        Ok(MatrixStep { product, key: (inst.op, given), matrices, extras })
    }

    fn layouts(&self, c: &Context) -> Result<Vec<Layout>> {
        let Product { rows, columns, depth, blocks, elements, factors, sums, .. } = self.product;
        let sparse = matches!(self.product.variant, Variant::Sparse(_));
        let site = |source, lines: usize, length: usize| {
            let [blocks, lines, length] = [blocks, lines, length].map(|count| count as i128);
            Site { source, blocks, lines, length, sparse, ..Site::default() }
        };
        let stored = if sparse { depth / 2 } else { depth };
        let [a, b, sum] = [site(0, rows, stored), site(1, columns, depth), site(2, columns, rows)];
        let mut parts: Vec<_> = elements
            .into_iter()
            .zip([factors, factors, sums, sums])
            .zip([a, b, sum, sum])
            .collect();
        if let Variant::Scaled(element, placement) = self.product.variant {
            parts.extend([a, b].map(|site| ((element, placement), site)));
        }
        parts.into_iter().map(|(part, site)| Layout::new(c, &self.key.1, part, site)).collect()
    }

    /// The factors in a scale operand. Where all lanes share it, its low byte may serve for all.
    fn scales(&self, c: &Context, wave: &Wave, layout: &Layout, operand: &List) -> Vec<f64> {
        let mut fields = operand.read(wave, None);
        if c.facts.scalar_scales_are_bytes && !operand.is_vector() {
            let byte = fields.words[0] as u8;
            if operand.is_constant() && byte == 0 {
                return vec![1.0; layout.cells.len()];
            }
            fields.words.fill(u32::from_le_bytes([byte; 4]));
        }
        layout.gather(c, &self.key.1, &fields)
    }

    pub(super) fn run(&self, context: Context, wave: &mut Wave, known: &mut Layouts) -> Result<()> {
        let (c, given) = (&Context { mode: FloatMode::default(), ..context }, &self.key.1);
        if !known.0.contains_key(&self.key) {
            known.0.insert(self.key.clone(), self.layouts(c)?);
        }
        let layouts = &known.0[&self.key];
        let [mut a, mut b, addends] =
            [0, 1, 2].map(|at| layouts[at].gather(c, given, &self.matrices[at].read(wave, None)));
        let mut places = Vec::new();
        match self.product.variant {
            Variant::Dense => {}
            Variant::Sparse(set) => {
                let set = usize::from(set(c, given, &layouts[0].site) as u8);
                places = layouts[0].places(&self.extras[0].read(wave, None), set);
            }
            Variant::Scaled(..) => {
                for (at, matrix) in [&mut a, &mut b].into_iter().enumerate() {
                    let scales = self.scales(c, wave, &layouts[4 + at], &self.extras[at]);
                    matrix.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
                }
            }
        }

        let Product { rows, columns, depth, .. } = self.product;
        let (stored, result) = (layouts[0].site.length as usize, &layouts[3]);
        let mut fields = self.matrices[3].read(wave, None);
        let encode = result.element.stored.expect("the generator requires it");
        for (at, (cell, addend)) in result.cells.iter().zip(addends).enumerate() {
            let (column, row) = (at / rows, at / (rows * columns) * rows + at % rows);
            let (row, column) = (row * stored..(row + 1) * stored, &b[column * depth..][..depth]);
            let places = places.get(row.clone());
            let total = dot(&a[row], column, places, addend, result.bits == 64);
            let low = cell.item * result.bits as usize;
            fields.set(cell.lane, low, result.bits, encode(c, given, total) as u64);
        }
        self.matrices[3].write(wave, &fields, wave.all_lanes());
        Ok(())
    }
}

/// `places` are those of a sparse row's elements. Narrower products than `double` ones are exact.
#[inline]
fn dot(row: &[f64], column: &[f64], places: Option<&[usize]>, mut total: f64, double: bool) -> f64 {
    // A `while` loop runs several times faster than an iterator in a debug build.
    let (mut at, count) = (0, row.len());
    while at < count {
        let other = column[if let Some(places) = places { places[at] } else { at }];
        total = if double { row[at].mul_add(other, total) } else { total + row[at] * other };
        at += 1;
    }
    total
}

//! The host side of `stars.cuh`, the product for linear elements on straight triangles and tetrahedra.

use super::SLOTS;
use super::template::{Call, Sizes, Template};
use crate::assembly::part::Part;
use crate::assembly::product::Target;
use crate::device::{Buffer, Gpu, Grid, source};
use crate::element::{CellType, Element, Rule};
use crate::error::Result;
use crate::form::Op;
use crate::sparse::{Pattern, Table, Transposed};
use crate::tape::{FactorTape, Tape};

/// The longest row that the kernel takes. Slices fall into a class for every four entries of that.
const LONGEST_ROW: usize = 96;
const CLASSES: usize = LONGEST_ROW / 4;

fn shared_bytes(width: usize, staged: usize, (test, trial): (usize, usize)) -> usize {
    width * (staged + test * trial) * 32 * size_of::<f64>()
}

/// The scalars that the kernel would stage at each vertex, if it can assemble this integrand.
pub(super) fn staged_scalars(part: &Part, target: &Target, rule: &Rule, tape: &Tape, shared: usize) -> Option<usize> {
    let (trial, pattern) = target.trial.as_ref()?;
    let linear = |element: Element| element.scalar() == Element::lagrange(1);
    // Such elements have the mesh's own vertex numbers, and a coefficient of order 0 is read by cell.
    let mut staged = 0;
    for source in &tape.sources {
        match source.symbol.op() {
            Op::Function(_, element) if element.order() == 0 => {}
            Op::Function(_, element) if !linear(*element) => return None,
            _ => staged += source.components,
        }
    }
    let fits = matches!(tape.setting.cell_type, CellType::Tri3 | CellType::Tet4)
        && part.columns.fills_cells()
        && !part.columns.is_permuted()
        && rule.symmetric
        && [&target.test, trial].iter().all(|space| linear(space.element()) && space.element().components() <= 4)
        && pattern.longest_row <= LONGEST_ROW
        && shared_bytes(pattern.longest_row, staged, target.block()) <= shared;
    fits.then_some(staged)
}

pub(super) fn template(factors: &FactorTape, sizes: Sizes, staged: usize) -> Template {
    // A short tape waits on its own latency, which a second cell fills. A long one needs the registers.
    let group = if sizes.points == 1 && factors.tape.operations() < 200 { 2 } else { 1 };
    let settings = format!("constexpr int STAGED = {staged}, GROUP = {group};");
    Template::integral(source!("assembly/stars.cuh"), factors, sizes, &settings)
}

/// Each cell of each row as one word, slice by slice.
pub(super) struct Stars {
    code_offsets: Buffer<u64>,
    codes: Buffer<[u32; 4]>,
    /// The slices of each class. A class has a launch of its own, so that one long row costs only its own slice memory.
    lists: Buffer<u32>,
    /// The number of slices and the longest row in each class.
    classes: Vec<[u32; 2]>,
}

impl Stars {
    pub(super) fn new(gpu: &'static Gpu, table: &Table, transposed: &Transposed, pattern: &Pattern) -> Result<Self> {
        let (device, rows, slices) = (table.device(), pattern.rows, pattern.rows.div_ceil(32));
        let (groups, classes) = (device.scratch::<u32>(slices)?, device.zeros::<[u32; 2]>(CLASSES)?);
        let lists = device.scratch(slices * pattern.longest_row.div_ceil(4))?;
        let defines = [("VERTICES", table.arity)];
        // SAFETY: no row is longer than the classes and the lists allow, and each slice has a group count.
        unsafe {
            gpu.kernel(SLOTS, "measure_slices", &defines)?.launch(
                Grid::over(rows),
                &[&transposed.offsets, &pattern.offsets, &rows, &slices, &groups, &classes, &lists],
            )?;
        }
        let (code_offsets, total) = groups.offsets::<u64>()?;
        let codes = device.scratch(total * 32)?;
        let (Transposed { offsets, positions }, entries) = (transposed, &*table.entries);
        // SAFETY: the pattern holds every pair of a cell's vertices, and each thread has room for the longest row.
        unsafe {
            gpu.kernel(SLOTS, "code_stars", &defines)?.launch(
                Grid::new(rows.div_ceil(128), 128).shared(pattern.longest_row * 128 * size_of::<u32>()),
                &[offsets, positions, entries, &pattern.offsets, &pattern.indices, &rows, &code_offsets, &codes],
            )?;
        }
        Ok(Self { code_offsets, codes, lists, classes: classes.to_host()?.into_owned() })
    }

    /// # Safety
    /// `call` is a [`template`] for these sizes, and `product` describes the matrix that `self` was made for.
    pub(super) unsafe fn launch(
        &self,
        call: &Call,
        mut product: Vec<u64>,
        pattern: &Pattern,
        staged: usize,
        block: (usize, usize),
        accumulate: bool,
    ) -> Result<()> {
        product.extend([pattern.indices.address(0), self.code_offsets.address(0), self.codes.address(0)]);
        for (class, &[count, width]) in self.classes.iter().enumerate().filter(|(_, [count, _])| *count > 0) {
            let grid = Grid::new(count as usize, 32 * block.0).shared(shared_bytes(width as usize, staged, block));
            let list = self.lists.address(class * pattern.rows.div_ceil(32));
            // SAFETY: by the contract, and the shared memory fits the class's longest row.
            unsafe { call.launch(grid, &[&product, &list, &width, &accumulate])? };
        }
        Ok(())
    }
}

//! The host side of `rows.cuh`, the product for any element.

use super::SLOTS;
use super::template::{Call, Sizes, Template};
use crate::assembly::part::Part;
use crate::assembly::product::slot_bytes;
use crate::device::{Buffer, Gpu, Grid, source};
use crate::error::Result;
use crate::sparse::{Pattern, Table, Transposed};
use crate::tape::FactorTape;

/// The most terms that a lane sums at once. They take 180 of its 255 registers, and still that is faster than a third of
/// the terms with twice the warps, since each share repeats the tape.
const MOST_TERMS: usize = 90;

/// The most shared memory for a block's ring. More would leave too few blocks on a multiprocessor.
const MOST_SHARED: usize = 40 << 10;

/// The most bytes of basis tables in constant memory, whose cache is small.
const MOST_CONSTANT: usize = 16 << 10;

/// The definitions that put the trial basis and the bases of the kernel's sources in constant memory, if they go there.
///
/// All lanes read the same entry of those, which costs least from constant memory, so small tables go into the source.
/// Those of facets do not, so that one kernel serves every local facet.
pub(super) fn constant_tables(part: &Part, sources: &[Vec<[f64; 4]>], trial: &[[f64; 4]]) -> Option<String> {
    let all = Vec::from_iter(sources.iter().map(Vec::as_slice).chain([trial]));
    if !part.columns.fills_cells() || all.iter().map(|table| size_of_val(*table)).sum::<usize>() > MOST_CONSTANT {
        return None;
    }
    let mut text = format!("#define BASIS(source) BASIS_##source\n#define TRIAL_BASIS BASIS_{}\n", sources.len());
    for (index, table) in all.iter().enumerate() {
        let first = all.iter().position(|other| other == table).unwrap_or(index);
        if first == index {
            let numbers = Vec::from_iter(table.as_flattened().iter().map(|number| format!("{number:?}"))).join(", ");
            text += &format!("__constant__ __align__(16) double TABLE_{index}[] = {{{numbers}}};\n");
        }
        text += &format!("#define BASIS_{index} reinterpret_cast<const Slots *>(TABLE_{first})\n");
    }
    Some(text)
}

/// The warps that share out the test components, and the source.
pub(super) fn template(
    factors: &FactorTape,
    sizes: Sizes,
    pattern: &Pattern,
    trial_basis: &[[f64; 4]],
    constant_tables: Option<&str>,
) -> (usize, Template) {
    let (test, trial) = sizes.block;
    // Each warp and each chunk repeats the tape, so there are no more of them than the registers demand.
    let choices = (1..=test.min(9)).filter(|warps| test % warps == 0);
    let fits = |warps: &usize| test / warps * trial <= MOST_TERMS;
    let warps = choices.clone().find(fits).or(choices.max()).unwrap_or(1);
    let chunks = sizes.trial_nodes.div_ceil((MOST_TERMS / (test / warps * trial)).max(1));
    let is_zero =
        |bit: usize| trial_basis[bit / 4..].iter().step_by(sizes.trial_nodes).all(|slots| slots[bit % 4] == 0.0);
    let bits =
        if chunks == 1 && sizes.trial_nodes <= 16 && constant_tables.is_some() { 4 * sizes.trial_nodes } else { 0 };
    let zeros: u64 = (0..bits).filter(|&bit| is_zero(bit)).map(|bit| 1 << bit).sum();
    let tables = constant_tables.unwrap_or("#define TRIAL_BASIS p.trial_basis\n");
    let settings = format!(
        "{tables}constexpr u64 TRIAL_ZEROS = {zeros:#x}ull;\nconstexpr int WARPS = {warps}, CHUNK = {};\ntypedef u{} SLOT;",
        sizes.trial_nodes.div_ceil(chunks),
        8 * slot_bytes(pattern)
    );
    (warps, Template::integral(source!("assembly/rows.cuh"), factors, sizes, &settings))
}

/// The place of each term in its row.
pub(super) struct Rows {
    slots: Buffer<u8>,
    incidences: usize,
    /// The entries that 32 incidences and one unfinished row are likely to span.
    span: usize,
}

impl Rows {
    pub(super) fn new(
        gpu: &'static Gpu,
        test: &Table,
        transposed: &Transposed,
        trial: &Table,
        pattern: &Pattern,
    ) -> Result<Self> {
        let (incidences, entries) = (test.entries.len(), pattern.indices.len());
        let slots = test.device().scratch(incidences * trial.arity * slot_bytes(pattern))?;
        let (test_nodes, trial_nodes) = (test.arity as u32, trial.arity as u32);
        let (positions, left, right) = (&transposed.positions, &*test.entries, &*trial.entries);
        // SAFETY: the pattern holds every pair of a cell's nodes, and each term has a slot.
        unsafe {
            gpu.kernel(SLOTS, "find_slots", &[("SLOT_BYTES", slot_bytes(pattern))])?.launch(
                Grid::over(incidences),
                &[
                    positions,
                    &incidences,
                    left,
                    &test_nodes,
                    right,
                    &trial_nodes,
                    &pattern.offsets,
                    &pattern.indices,
                    &slots,
                ],
            )?;
        }
        let per_incidence = (entries as f64 / incidences as f64).min(trial.arity as f64);
        let span = pattern.longest_row.min(4 * entries.div_ceil(pattern.rows)) + (40.0 * per_incidence) as usize;
        Ok(Self { slots, incidences, span })
    }

    /// # Safety
    /// `call` is a [`template`] for these sizes, and `product` describes the matrix that `self` was made for.
    pub(super) unsafe fn launch(
        &self,
        call: &Call,
        mut product: Vec<u64>,
        pattern: &Pattern,
        warps: usize,
        (test, trial): (usize, usize),
        accumulate: bool,
    ) -> Result<()> {
        product.extend([self.slots.address(0), self.incidences as u64]);
        let entry = test * trial * size_of::<f64>();
        let window = self.span.min(MOST_SHARED / entry);
        let grid = Grid::new(pattern.rows.div_ceil(32), 32 * warps).shared(window * entry);
        // SAFETY: by the contract, and the shared memory is the window.
        unsafe { call.launch(grid, &[&product, &(window as u32), &accumulate]) }
    }
}

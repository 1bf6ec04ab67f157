//! The row-wise product on the CPU.
//!
//! A task owns a range of rows, and visits each batch of cells that reaches it. Batches are cut from the columns alone,
//! so an entry's terms are added in the same order, (batch, test node, cell), however the rows are shared out.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::cells_of;
use super::contraction::Contraction;
use super::slots::{Row, Slots};
use crate::assembly::Inputs;
use crate::assembly::part::{Part, TEST, TRIAL};
use crate::assembly::product::Target;
use crate::device::Buffer;
use crate::error::Result;
use crate::sparse::Table;
use crate::tape::{Machine, Samples, WIDEST_BATCH, lanes};

/// A cell's terms must stay this far below the largest `f64`, so that no sum of them overflows.
const HEADROOM: f64 = 1e10;

/// The fewest values that are worth a task of their own.
const GRAIN: usize = 4096;

pub(in crate::assembly) struct Plan {
    test: Table,
    trial_nodes: usize,
    slots: Slots,
    /// The first and the last row that each run of [`WIDEST_BATCH`] columns reaches.
    reach: Vec<[u32; 2]>,
    contractions: Vec<Contraction>,
}

impl Plan {
    pub(in crate::assembly) fn new(part: &Part, target: &Target) -> Result<Self> {
        let contractions = part.integrands.iter().map(|integrand| Contraction::new(part, integrand, target));
        let (contractions, test) = (contractions.collect::<Result<_>>()?, part.table(TEST, &target.test)?);
        let (slots, trial_nodes) = match &target.trial {
            Some((space, pattern)) => {
                let (transpose, trial) = (part.transpose(&target.test, &test)?, part.table(TRIAL, space)?);
                (Slots::new(transpose.get()?, test.arity, &trial, pattern)?, trial.arity)
            }
            None => (Slots::Single, 1),
        };
        let runs = test.entries.host().par_chunks(WIDEST_BATCH * test.arity).with_min_len(256);
        let reach = runs.map(|rows| rows.iter().fold([u32::MAX, 0], |[low, high], &row| [low.min(row), high.max(row)]));
        Ok(Self { reach: reach.collect(), test, trial_nodes, slots, contractions })
    }

    /// Writes or adds one integrand, and returns the first column in which it is not finite.
    pub(in crate::assembly) fn run(
        &self,
        integrand: usize,
        part: &Part,
        target: &Target,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
        accumulate: bool,
    ) -> Result<Option<usize>> {
        assert_eq!(values.len(), target.len());
        let contraction = &self.contractions[integrand];
        let binding = contraction.sampler.bind(inputs)?;
        let shared = Shared {
            plan: self,
            contraction,
            constants: &binding.constants,
            samples: &binding.samples(),
            cells: part.columns.listed().map(Buffer::host),
            offsets: target.pattern().map(|pattern| pattern.offsets.host()),
            block: target.block().0 * target.block().1,
            accumulate,
        };
        // A batch on the border of two ranges runs its tape twice, so there are only enough ranges to balance the load.
        let (rows, entries) = (self.test.rows, shared.start(self.test.rows));
        let work = self.test.entries.len() * self.trial_nodes * shared.block;
        let count =
            (3 * rayon::current_num_threads() - 2).next_multiple_of(rayon::current_num_threads()).min(work / GRAIN + 1);
        let (mut tasks, mut rest, mut first) = (Vec::new(), values.host_mut(), 0);
        for task in 1..=count {
            let goal = entries * task / count;
            let end = shared.offsets.map_or(goal, |offsets| offsets.partition_point(|&start| start < goal as u64));
            let end = if task == count { rows } else { end };
            let (values, later) = rest.split_at_mut((shared.start(end) - shared.start(first)) * shared.block);
            tasks.push(Task { shared: &shared, rows: first..end, values });
            (rest, first) = (later, end);
        }
        Ok(tasks.into_par_iter().with_max_len(1).filter_map(|task| Arch::new().dispatch(task)).min())
    }
}

/// What all tasks of one run read.
struct Shared<'a> {
    plan: &'a Plan,
    contraction: &'a Contraction,
    constants: &'a [f64],
    samples: &'a [Samples<'a>],
    cells: Option<&'a [u32]>,
    /// `None` for a vector.
    offsets: Option<&'a [u64]>,
    block: usize,
    accumulate: bool,
}

impl Shared<'_> {
    /// A row's first entry.
    #[inline(always)]
    fn start(&self, row: usize) -> usize {
        self.offsets.map_or(row, |offsets| offsets[row] as usize)
    }
}

struct Task<'a> {
    shared: &'a Shared<'a>,
    rows: Range<usize>,
    values: &'a mut [f64],
}

impl WithSimd for Task<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<usize> {
        let Shared { plan, contraction, constants, samples, cells, offsets, block, .. } = *self.shared;
        let (table, arity, columns) = (plan.test.entries.host(), plan.test.arity, plan.test.columns());
        let mut machine = Machine::new(simd, &contraction.sampler.tape, &contraction.program, constants, samples);
        let mut scratch = contraction.scratch(simd);
        // Rows are cleared just before their first use, while they are on their way into the cache anyway.
        let (origin, mut cleared) =
            (self.shared.start(self.rows.start), if self.shared.accumulate { usize::MAX } else { 0 });
        for (run, &[low, high]) in plan.reach.iter().enumerate() {
            if (high as usize) < self.rows.start || low as usize >= self.rows.end {
                continue;
            }
            let all_own = self.rows.contains(&(low as usize)) && self.rows.contains(&(high as usize));
            let needed = (self.shared.start(self.rows.end.min(high as usize + 1)) - origin) * block;
            if needed > cleared {
                self.values[cleared..needed].fill(0.0);
                cleared = needed;
            }
            for first in (run * WIDEST_BATCH..columns.min((run + 1) * WIDEST_BATCH)).step_by(lanes::<S>()) {
                let batch = first..columns.min(first + lanes::<S>());
                let (rows, mut begun) = (&table[batch.start * arity..batch.end * arity], false);
                for node in 0..arity {
                    if !all_own && !rows[node..].iter().step_by(arity).any(|&row| self.rows.contains(&(row as usize))) {
                        continue;
                    }
                    if !std::mem::replace(&mut begun, true) {
                        machine.load(cells_of(cells, batch.clone()));
                        contraction.begin(simd, &mut machine, &mut scratch);
                    }
                    contraction.row(simd, node, &mut scratch);
                    let (first, terms) = (batch.start * arity + node, bytemuck::cast_slice(&scratch.row));
                    let row = Row {
                        table,
                        arity,
                        first,
                        cells: batch.len(),
                        nodes: plan.trial_nodes,
                        block,
                        terms,
                        lanes: lanes::<S>(),
                    };
                    // SAFETY: the slots were found for this table and pattern, and the values are those of the rows.
                    unsafe { plan.slots.add(row, self.rows.clone(), offsets, self.values) };
                }
                let magnitudes = &bytemuck::cast_slice::<_, f64>(&scratch.magnitude)[..batch.len()];
                if begun && let Some(lane) = magnitudes.iter().position(|size| !(size * HEADROOM).is_finite()) {
                    return Some(first + lane);
                }
            }
        }
        None
    }
}

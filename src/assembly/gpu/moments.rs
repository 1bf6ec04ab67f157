//! The host side of `moments.cuh`.

use super::template::{Compiled, Sizes, Template};
use crate::assembly::Inputs;
use crate::assembly::moments::Pass;
use crate::device::{Buffer, Gpu, Grid, source};
use crate::error::Result;
use crate::sparse::Transposed;
use crate::tape::{Printed, Tape};

const THREADS: usize = 128;

/// Products are not fused, as in an interpolation at nodes.
pub(super) fn template(tape: &Tape, points: usize, moments: usize) -> Template {
    let sizes = Sizes { points, test_nodes: moments, trial_nodes: 1, block: (1, 1) };
    Template::new(source!("assembly/moments.cuh"), Printed::new(tape, false), sizes, "")
}

/// The kernel that sums one pass's tape to moments.
pub(in crate::assembly) struct Moments(Compiled);

impl Moments {
    pub(in crate::assembly) fn new(gpu: &'static Gpu, pass: &Pass) -> Result<Self> {
        template(&pass.sampler.tape, pass.sampler.points, pass.ranges.len()).load(gpu).map(Self)
    }

    /// Sums each listed moment of the pass, in its first cell of the block. Returns a cell in which it is not finite.
    pub(in crate::assembly) fn run(
        &self,
        Pass { sampler, ranges, weights }: &Pass,
        Transposed { offsets, positions }: &Transposed,
        nodes: Option<&Buffer<u32>>,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
    ) -> Result<Option<usize>> {
        let (call, count) = (self.0.bind(sampler, inputs)?, values.len());
        let grid = Grid::new(count.div_ceil(THREADS), THREADS);
        // SAFETY: the nodes are rows of the transposed table, which has a range for each local position, and each range
        // lies among the sampler's points and their weights.
        unsafe { call.launch(grid, &[&nodes, &count, offsets, positions, ranges, weights, values, &call.flag])? };
        call.finish()
    }
}

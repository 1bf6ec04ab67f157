//! Tapes with no test function on the GPU: integrals, and values at nodes.

use super::template::{Compiled, Sizes, Template};
use crate::assembly::Inputs;
use crate::assembly::part::Part;
use crate::assembly::sampler::Sampler;
use crate::device::{Buffer, Gpu, Grid, source};
use crate::error::Result;
use crate::sparse::Transposed;
use crate::tape::{FactorTape, Integrand};

const THREADS: usize = 128;

pub(super) fn scalar_template(factors: &FactorTape, points: usize) -> Template {
    let sizes = Sizes { points, test_nodes: 1, trial_nodes: 1, block: (1, 1) };
    Template::integral(source!("assembly/scalar.cuh"), factors, sizes, "")
}

/// Partial sums of an integral over a part, and the first column in which it is not finite.
pub(in crate::assembly) fn integrate(
    gpu: &'static Gpu,
    part: &Part,
    integrand: &Integrand,
    inputs: &Inputs,
) -> Result<(Buffer<f64>, Option<usize>)> {
    let (rule, factors, device) = (part.rule(integrand), integrand.row_tape()?, part.mesh().device());
    let compiled = scalar_template(&factors, rule.points.len()).load(gpu)?;
    let (sampler, weights) =
        (part.sampler(factors.tape, &rule)?, device.upload(part.weighted_basis(None, integrand, &rule)?)?);
    let (call, sums) = (compiled.bind(&sampler, inputs)?, device.scratch(part.columns.count().div_ceil(THREADS))?);
    let grid = Grid::new(sums.len(), THREADS);
    // SAFETY: the part's cells lie in its block, and each block of threads has a sum.
    unsafe { call.launch(grid, &[&part.columns.listed(), &part.columns.count(), &weights, &sums, &call.flag])? };
    Ok((sums, call.finish()?))
}

/// The kernel that evaluates one sampler's tape at nodes.
pub(in crate::assembly) struct Interpolation(Compiled);

impl Interpolation {
    pub(in crate::assembly) fn new(gpu: &'static Gpu, sampler: &Sampler) -> Result<Self> {
        Template::interpolation(&sampler.tape, sampler.points).load(gpu).map(Self)
    }

    /// Evaluates the tape at each listed node, in its first cell of the block. Returns a cell in which it is not finite.
    pub(in crate::assembly) fn run(
        &self,
        sampler: &Sampler,
        transposed: &Transposed,
        nodes: Option<&Buffer<u32>>,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
    ) -> Result<Option<usize>> {
        let (call, count) = (self.0.bind(sampler, inputs)?, values.len() / sampler.tape.output_count());
        let grid = Grid::new(count.div_ceil(THREADS), THREADS);
        // SAFETY: the nodes are rows of the transposed table, whose arity is the sampler's number of points.
        unsafe {
            call.launch(grid, &[&nodes, &count, &transposed.offsets, &transposed.positions, values, &call.flag])?
        };
        call.finish()
    }
}

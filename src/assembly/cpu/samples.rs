//! An expression at points of cells, on the CPU.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::cells_of;
use super::pointwise::Ready;
use crate::assembly::Inputs;
use crate::assembly::sampler::Sampler;
use crate::assembly::samples::Run;
use crate::device::Buffer;
use crate::error::Result;
use crate::tape::{Program, lanes};

/// The columns of one task.
const CHUNK: usize = 128;

/// Writes the outputs of each sample, and returns an early column in which one is not finite.
pub(in crate::assembly) fn sample(
    sampler: &Sampler,
    program: &Program,
    run: &Run,
    inputs: &Inputs,
    values: &mut Buffer<f64>,
) -> Result<Option<usize>> {
    let (outputs, cells) = (sampler.tape.output_count(), run.cells.map(Buffer::host));
    Ready::with(sampler, program, inputs, |ready| {
        let tasks = values.host_mut().par_chunks_mut(CHUNK * run.per_column * outputs).enumerate();
        let tasks = tasks.map(|(chunk, values)| {
            let first = run.columns.start + chunk * CHUNK;
            Task { ready, run, cells, outputs, columns: first..run.columns.end.min(first + CHUNK), values }
        });
        tasks.filter_map(|task| Arch::new().dispatch(task)).min()
    })
}

struct Task<'a> {
    ready: Ready<'a>,
    run: &'a Run<'a>,
    cells: Option<&'a [u32]>,
    outputs: usize,
    columns: Range<usize>,
    values: &'a mut [f64],
}

impl WithSimd for Task<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Option<usize> {
        // The lanes of a batch share a point, so a column with a point of its own is a batch by itself.
        let (mut machine, run) = (self.ready.machine(simd), self.run);
        let width = if run.own { 1 } else { lanes::<S>() };
        for first in self.columns.clone().step_by(width) {
            let batch = first..self.columns.end.min(first + width);
            machine.load(cells_of(self.cells, batch.clone()));
            for point in 0..run.per_column {
                machine.evaluate(if run.own { first - run.columns.start } else { point });
                for entry in 0..self.outputs {
                    let output = machine.output(entry);
                    for (column, &value) in batch.clone().zip(bytemuck::cast_slice::<_, f64>(&output)) {
                        if !value.is_finite() {
                            return Some(column);
                        }
                        self.values[((column - self.columns.start) * run.per_column + point) * self.outputs + entry] =
                            value;
                    }
                }
            }
        }
        None
    }
}

//! Assembly on the CPU: SIMD lanes across the cells of a batch, and threads across ranges of rows.

mod contraction;
mod moments;
mod pointwise;
mod rows;
mod samples;
mod slots;

pub(super) use moments::moments;
pub(super) use pointwise::{integrate, interpolate};
pub(super) use rows::Plan;
pub(super) use samples::sample;

use super::sampler::Binding;
use crate::tape::Samples;

impl Binding<'_> {
    fn samples(&self) -> Vec<Samples<'_>> {
        let sources = self.sources.iter();
        sources
            .map(|bound| Samples { nodes: bound.nodes.host(), values: bound.values.host(), basis: bound.basis.host() })
            .collect()
    }
}

/// The cells behind a range of a part's columns.
#[inline(always)]
fn cells_of(cells: Option<&[u32]>, columns: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
    columns.map(move |column| cells.map_or(column, |cells| cells[column] as usize))
}

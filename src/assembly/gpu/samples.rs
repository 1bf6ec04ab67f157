//! An expression at points of cells, on the GPU.

use super::template::{Compiled, Template};
use crate::assembly::Inputs;
use crate::assembly::sampler::Sampler;
use crate::assembly::samples::Run;
use crate::device::{Buffer, Gpu, Grid};
use crate::error::Result;
use crate::tape::Tape;

const THREADS: usize = 128;

/// The kernel that evaluates one tape.
pub(in crate::assembly) struct Sampling(Compiled);

impl Sampling {
    pub(in crate::assembly) fn new(gpu: &'static Gpu, tape: &Tape) -> Result<Self> {
        Template::samples(tape).load(gpu).map(Self)
    }

    /// Writes the outputs of each sample, and returns the first column in which one is not finite.
    pub(in crate::assembly) fn run(
        &self,
        sampler: &Sampler,
        run: &Run,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
    ) -> Result<Option<usize>> {
        let (call, count) = (self.0.bind(sampler, inputs)?, run.columns.len() * run.per_column);
        assert!(values.len() == count * sampler.tape.output_count());
        let grid = Grid::new(count.div_ceil(THREADS), THREADS);
        // SAFETY: the columns are the sampler's, its bases have each sample's point, and each sample has its outputs.
        unsafe {
            call.launch(grid, &[&run.cells, &run.columns.start, &count, &run.per_column, &run.own, values, &call.flag])?
        };
        call.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;
    use crate::tape::{Entries, Setting};

    #[test]
    fn the_kernels_for_points_compile() {
        let space = Space::new(
            &Mesh::grid(&Device::cpu(), CellType::Tet4, &[1; 3], &[1.0; 3]).unwrap(),
            Element::lagrange(2).vector(3),
        );
        let directions = principal_directions(grad(space.unwrap().coefficient("u")));
        let tape = Entries::of(directions, Setting::in_cell(CellType::Tet10, 3)).unwrap().tape;
        let points = crate::assembly::points::KERNELS;
        let sources = [("samples".to_owned(), Template::samples(&tape).text), (points.path.into(), points.text.into())];
        crate::device::nvrtc::assert_compiles(&sources);
    }
}

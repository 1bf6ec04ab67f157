//! The moments of an expression, which are its unknowns in a Nedelec or Raviart-Thomas space.

use std::sync::Arc;

use super::columns::Columns;
use super::sampler::Sampler;
use super::{Inputs, cpu, gpu};
use crate::device::Buffer;
use crate::element::{Functionals, VectorBasis};
use crate::error::Result;
use crate::form::Expr;
use crate::space::Space;
use crate::tape::{Program, Tape};

/// The cap on the degree of quadrature that an expression's estimate asks for.
const HIGHEST_DEGREE: usize = 16;

/// An expression, lowered for the moments in one block of a space.
pub(super) struct Moments {
    space: Space,
    block: usize,
    passes: Vec<(Pass, Evaluator)>,
}

/// Some of the moments of each cell, as sums over the points of a tape that gives a reference vector.
pub(super) struct Pass {
    pub(super) sampler: Sampler,
    /// The first and the end of the points of each local moment. They are equal if it is not in this pass.
    pub(super) ranges: Buffer<[u32; 2]>,
    /// `[local moment][point]`.
    pub(super) weights: Buffer<[f64; 3]>,
}

enum Evaluator {
    Cpu(Program),
    Gpu(gpu::Moments),
}

impl Pass {
    /// The moments that lie on one entity of a cell, or all of them.
    fn new(columns: &Arc<Columns>, basis: &VectorBasis, expr: Expr, entity: Option<(usize, usize)>) -> Result<Self> {
        let (tape, degree) = Tape::of_pull_back(expr, columns.setting(), basis.piola)?;
        let Functionals { points, ranges, weights } =
            basis.functionals((degree + 1).clamp(VectorBasis::MOMENT_DEGREE, HIGHEST_DEGREE));
        let ranges = ranges.into_iter().zip(basis.owners()).map(|(range, owner)| match entity {
            Some(entity) if entity != owner => [0; 2],
            _ => [range.start as u32, range.end as u32],
        });
        let device = columns.mesh.device();
        let (ranges, weights) = (device.upload(Vec::from_iter(ranges))?, device.upload(weights)?);
        Ok(Self { sampler: Sampler::new(columns, tape, &points)?, ranges, weights })
    }
}

impl Moments {
    /// With `on_facets` it need give only the moments on facets, and the expression may hold the normal.
    pub(super) fn new(space: &Space, block: usize, basis: &VectorBasis, expr: Expr, on_facets: bool) -> Result<Self> {
        let mesh = space.mesh();
        let on_facets = on_facets && {
            let setting = Columns::facet_of_each(mesh, block, 0)?.setting();
            Tape::of_pull_back(expr, setting, basis.piola)?.0.reads_normal()
        };
        let facets = if on_facets { (0..=mesh.dimension()).map(Some).collect() } else { vec![None] };
        let passes = facets.into_iter().map(|facet| {
            let columns = match facet {
                Some(facet) => Columns::facet_of_each(mesh, block, facet)?,
                None => Columns::whole(mesh, block, true)?,
            };
            let pass = Pass::new(&columns, basis, expr, facet.map(|facet| (mesh.dimension() - 1, facet)))?;
            let evaluator = match mesh.device().gpu() {
                Some(device) => Evaluator::Gpu(gpu::Moments::new(device, &pass)?),
                None => Evaluator::Cpu(Program::new(&pass.sampler.tape)),
            };
            Ok((pass, evaluator))
        });
        Ok(Self { space: space.clone(), block, passes: passes.collect::<Result<_>>()? })
    }

    /// Fills in those of the listed moments, or of all, that lie in the block. Returns a cell in which one is not finite.
    pub(super) fn run(
        &self,
        listed: Option<&Buffer<u32>>,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
    ) -> Result<Option<usize>> {
        let transposed = &self.space.transposed()?[self.block];
        for (pass, evaluator) in &self.passes {
            let bad_cell = match evaluator {
                Evaluator::Gpu(kernel) => kernel.run(pass, transposed, listed, inputs, values)?,
                Evaluator::Cpu(program) => cpu::moments(pass, program, transposed, listed, inputs, values)?,
            };
            if bad_cell.is_some() {
                return Ok(bad_cell);
            }
        }
        Ok(None)
    }
}

//! The quadrature points of a form, and what its integrand reads at each. Reduced models keep a few of them.

use std::ops::Range;
use std::sync::Arc;

use super::Inputs;
use super::columns::Columns;
use super::part::{by_domain, needs_sorted_vertices};
use super::samples::{Evaluator, HELD};
use crate::dense::{View, gemm};
use crate::device::Scalar;
use crate::element::Rule;
use crate::error::{ErrorKind, Result};
use crate::form::{Expr, Form};
use crate::mesh::Mesh;
use crate::tape::{Pointwise, Sampled};
use crate::vector::{Vector, max_abs, ranges};

/// Like cells, or like facets, edges or points of them, with one rule and one integrand.
pub(crate) struct Quadrature {
    columns: Arc<Columns>,
    rule: Rule,
    name: Expr,
    pub(crate) pointwise: Pointwise,
}

/// Something that can be sampled at the points of a [`Quadrature`].
pub(crate) struct Probe<'a> {
    of: &'a Quadrature,
    evaluator: Evaluator,
}

impl Quadrature {
    /// The sets of a form in which two coefficients stand for the test function and for the solution.
    pub(crate) fn of(mesh: &Mesh, form: Form, functions: [Expr; 2]) -> Result<Vec<Self>> {
        let mut sets = Vec::new();
        for (domain, integrals) in by_domain(form)? {
            let sorted = needs_sorted_vertices(integrals.iter().map(|integral| integral.integrand));
            for columns in Columns::of_domain(mesh, domain, sorted)? {
                for pointwise in Pointwise::lower(&integrals, columns.setting(), functions)? {
                    let (columns, rule) = (columns.clone(), columns.rule(pointwise.degree));
                    sets.push(Self { columns, rule, name: integrals[0].integrand, pointwise });
                }
            }
        }
        Ok(sets)
    }

    pub(crate) fn cells(&self) -> usize {
        self.columns.count()
    }

    /// Those of the points in a cell.
    pub(crate) fn weights(&self) -> &[f64] {
        &self.rule.weights
    }

    pub(crate) fn probe(&self, sampled: Sampled) -> Result<Probe<'_>> {
        let tape = self.pointwise.tape(sampled)?;
        Ok(Probe { of: self, evaluator: Evaluator::of_tape(self.columns.clone(), tape, self.name, &self.rule.points)? })
    }

    /// Whether a bilinear form is positive semi-definite at each point, and so as a whole.
    pub(crate) fn is_semidefinite(&self, inputs: &Inputs) -> Result<bool> {
        let found = self.probe(Sampled::Indefinite).and_then(|probe| {
            probe.chunks().try_fold(0.0, |sum, cells| Ok(sum + max_abs(&probe.evaluator.run(cells, false, inputs)?)?))
        });
        match found {
            // Elimination overflows where a zero pivot has an entry beside it, and may be too long to write down.
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFinite | ErrorKind::Unsupported) => Ok(false),
            found => Ok(found? == 0.0 && self.weights().iter().all(|&weight| weight >= 0.0)),
        }
    }
}

impl Probe<'_> {
    fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(self.of.cells(), HELD / self.of.weights().len())
    }

    /// The values in some cells, which ascend, as `[output][cell][point]` on the host.
    pub(crate) fn in_cells(&self, cells: &[u32], inputs: &Inputs) -> Result<Vec<f64>> {
        let (width, mut values) = (self.evaluator.sampler.tape.output_count(), Vec::new());
        for chunk in self.chunks().filter(|_| width > 0) {
            let own = cells.iter().filter(|&&cell| chunk.contains(&(cell as usize)));
            let own = Vec::from_iter(own.map(|cell| cell - chunk.start as u32));
            if !own.is_empty() {
                let all = self.evaluator.run(chunk, false, inputs)?;
                // SAFETY: each cell of the chunk has a row of that length.
                let own = unsafe { all.gather(&all.device().upload(own)?, width * self.of.weights().len())? };
                values.extend_from_slice(&own.to_host()?);
            }
        }
        Ok((0..width).flat_map(|output| values.iter().skip(output).step_by(width).copied()).collect())
    }

    /// The weighted sum of the only output in each cell.
    pub(crate) fn integrals(&self, inputs: &Inputs) -> Result<Vector> {
        let (device, count, points) = (self.of.columns.mesh.device(), self.of.cells(), self.of.weights().len());
        let (weights, mut sums) = (device.upload(self.of.weights())?, device.scratch(count)?);
        for chunk in self.chunks() {
            let values = self.evaluator.run(chunk.clone(), false, inputs)?;
            let (values, weights) =
                (View::of(&values, Scalar::F64, points, chunk.len()), View::of(&weights, Scalar::F64, points, 1));
            gemm(1.0, values.t(), weights, 0.0, View::of_mut(&mut sums, Scalar::F64, count, 1).row_range(chunk))?;
        }
        Ok(Vector::from_buffer(sums))
    }
}

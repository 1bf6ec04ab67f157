//! The state of a steady linear model.

use nalgebra::{DMatrix, DVector};

use super::ReducedModel;
use super::small::{Factors, column, multiply, product, times, view};
use crate::error::Result;

impl ReducedModel {
    /// The lower triangle of each term on the modes, packed by columns. Each column has one more entry, a zero, where a GPU
    /// keeps the right-hand side. Reading the terms takes as long as the factorisation, and this halves it.
    pub(super) fn triangles(&self) -> &DMatrix<f64> {
        self.triangles.get_or_init(|| {
            let (terms, width, size) = (&self.operators[0].terms, self.gram.nrows(), self.size());
            let columns = terms.column_iter().flat_map(|term| {
                (width - size..width).flat_map(move |j| (j..width).map(move |i| term[j * width + i]).chain([0.0]))
            });
            DMatrix::from_iterator(size * (size + 3) / 2, terms.ncols(), columns)
        })
    }

    pub(super) fn balance(&self, sample: &[f64]) -> Result<DVector<f64>> {
        let (operator, width, size) = (&self.operators[0], self.gram.nrows(), self.size());
        let (weights, lift) = (operator.weights.at(sample)?, self.lifted(0, sample)?);
        let of_lifts = product(view(&operator.terms).subrows(0, width * (width - size)), column(&weights));
        let of_lifts = DMatrix::from_vec(width, width - size, of_lifts);
        let residual = times(&of_lifts, &lift.as_slice()[..width - size]) - self.load.vector(sample)?;
        let definite = self.is_symmetric.then(|| {
            let (triangles, mut values) = (self.triangles(), vec![0.0; size * (size + 1)]);
            multiply(view(triangles), column(&weights), &mut values[..triangles.nrows()]);
            for j in (1..size).rev() {
                let first = j * (size + 1) - j * (j - 1) / 2;
                values.copy_within(first..first + size - j, j * size + j);
            }
            values.truncate(size * size);
            Factors::cholesky(values, size)
        });
        let factors =
            definite.flatten().unwrap_or_else(|| Factors::new(&operator.matrix(&weights), width - size, false));
        Ok(factors.correction(&residual)? + lift)
    }
}

//! The small algebra of a leaf, on the host: a guarded Cholesky factor of its Gram matrix.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, MatRef, Par};

use crate::dense::triangular::divide_on_host;
use crate::error::{Result, bail};

/// The rows of a block of probes.
///
/// A probe is a random row that goes through the same column operations as the matrix. What a column of the probes has
/// grown by is therefore what rounding errors in that column of the matrix have grown by.
pub(crate) const PROBES: usize = 32;

/// Seeded probes for columns of these norms, the first of which is column `first`.
pub(super) fn probes(first: usize, norms: &[f64]) -> Vec<f64> {
    let mut values = Vec::with_capacity(PROBES * norms.len());
    for (column, norm) in (first..).zip(norms) {
        let raw: [f64; PROBES] = std::array::from_fn(|row| crate::dense::entries::noise(0, row, column));
        let factor = norm / growth(&raw);
        values.extend(raw.map(|value| value * factor));
    }
    values
}

/// The largest root mean square of a column of probes. It is infinite if they have overflowed.
pub(super) fn growth(probes: &[f64]) -> f64 {
    let squares = probes.chunks(PROBES).map(|column| column.iter().map(|value| value * value).sum::<f64>());
    (squares.fold(0.0, |most, sum| if sum.is_nan() { f64::INFINITY } else { sum.max(most) }) / PROBES as f64).sqrt()
}

/// An upper triangular T whose inverse makes some columns orthonormal, or more nearly so.
pub(super) struct Cholesky {
    pub(super) t: Vec<f64>,
    /// The growth of errors in dividing by T: 1 for columns that are orthogonal already.
    pub(super) growth: f64,
    /// The norm of the shortest column.
    pub(super) shortest: f64,
}

impl Cholesky {
    /// Reads the upper triangle of the n × n Gram matrix. The result is `None` if a column has all but vanished.
    ///
    /// Where the Gram matrix is singular to working precision, its diagonal is raised by the least that makes T
    /// meaningful. Dividing by T then lowers the condition number by about the square root of that.
    pub(super) fn new(gram: &[f64], n: usize, epsilon: f64) -> Result<Option<Self>> {
        let norms = Vec::from_iter((0..n).map(|j| gram[j * n + j].sqrt()));
        let shortest = norms.iter().fold(f64::INFINITY, |least, norm| norm.min(least));
        if shortest < epsilon * epsilon {
            return Ok(None);
        }
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
        let mut shift = 0.0;
        while shift < 1.0 && norms.iter().all(|norm| norm.is_finite()) {
            let mut lower = vec![0.0; n * n];
            for (j, column) in lower.chunks_mut(n).enumerate() {
                (j + 1..n).for_each(|i| column[i] = gram[i * n + j] / (norms[i] * norms[j]));
                column[j] = 1.0 + shift;
            }
            let (matrix, stack) = (MatMut::from_column_major_slice_mut(&mut lower, n, n), MemStack::new(&mut scratch));
            if cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default()).is_ok() {
                let mut t = vec![0.0; n * n];
                for (j, column) in t.chunks_mut(n).enumerate() {
                    (0..=j).for_each(|i| column[i] = lower[i * n + j] * norms[j]);
                }
                let mut factor = Self { t, growth: 0.0, shortest };
                factor.growth = factor.divide(&mut probes(0, &norms));
                if factor.growth.powi(2) * epsilon <= 1.0 / 64.0 {
                    return Ok(Some(factor));
                }
            }
            shift = (16.0 * shift).max(128.0 * epsilon);
        }
        bail!(Argument, "the inner product is not positive definite on these columns; check its matrix")
    }

    /// Divides probes by T, and gives their growth.
    pub(super) fn divide(&self, probes: &mut [f64]) -> f64 {
        let n = probes.len() / PROBES;
        let t = MatRef::from_column_major_slice(&self.t, n, n);
        divide_on_host(MatMut::from_column_major_slice_mut(probes, PROBES, n), t);
        growth(probes)
    }
}

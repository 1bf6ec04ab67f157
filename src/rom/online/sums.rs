//! Reduced vectors and matrices as weighted sums of terms, and the weights for a sample.

use nalgebra::{DMatrix, DVector};

use super::small::times;
use crate::error::{Result, bail};
use crate::tape::Formula;

/// The weight of each term: first those that split off, and then those of an interpolant.
#[derive(Clone)]
pub(in crate::rom) struct Weights {
    pub(in crate::rom) formula: Formula,
    pub(in crate::rom) interpolant: Interpolant,
}

/// A coefficient as a combination of its values for some samples, which matches it at as many points.
#[derive(Clone, Default)]
pub(in crate::rom) struct Interpolant {
    pub(in crate::rom) points: Vec<Points>,
    /// L and U, with the unit diagonal in L, of those values at the points.
    pub(in crate::rom) factors: DMatrix<f64>,
}

/// Points at which one formula gives the coefficient.
#[derive(Clone)]
pub(in crate::rom) struct Points {
    pub(in crate::rom) formula: Formula,
    /// A row for each point.
    pub(in crate::rom) data: DMatrix<f64>,
    /// For each, the formula's output and its place among all points.
    pub(in crate::rom) picks: Vec<[usize; 2]>,
}

/// Each column is a term: a vector, or a square matrix by columns.
#[derive(Clone)]
pub(in crate::rom) struct Sum {
    pub(in crate::rom) weights: Weights,
    pub(in crate::rom) terms: DMatrix<f64>,
}

impl Interpolant {
    pub(in crate::rom) fn at(&self, values: &[f64]) -> DVector<f64> {
        let mut weights = DVector::zeros(self.factors.nrows());
        for Points { formula, data, picks } in &self.points {
            let outputs = formula.evaluate(values, &[data.as_slice()], picks.len());
            for (point, &[output, place]) in picks.iter().enumerate() {
                weights[place] = outputs[output * picks.len() + point];
            }
        }
        if !weights.is_empty() {
            self.factors.solve_lower_triangular_with_diag_unchecked_mut(&mut weights, 1.0);
            self.factors.solve_upper_triangular_unchecked_mut(&mut weights);
        }
        weights
    }
}

impl Weights {
    pub(in crate::rom) fn len(&self) -> usize {
        self.formula.output_count() + self.interpolant.factors.nrows()
    }

    pub(in crate::rom) fn is_exact(&self) -> bool {
        self.interpolant.points.is_empty()
    }

    pub(in crate::rom) fn at(&self, values: &[f64]) -> Result<Vec<f64>> {
        let mut weights = self.formula.evaluate(values, &[], 1);
        weights.extend(&self.interpolant.at(values));
        if !weights.iter().all(|weight| weight.is_finite()) {
            bail!(
                NotFinite,
                "a coefficient is NaN or infinite for {values:?}; look for a division by zero or a logarithm"
            );
        }
        Ok(weights)
    }
}

impl Sum {
    pub(in crate::rom) fn vector(&self, values: &[f64]) -> Result<DVector<f64>> {
        Ok(times(&self.terms, &self.weights.at(values)?))
    }

    pub(in crate::rom) fn matrix(&self, weights: &[f64]) -> DMatrix<f64> {
        let width = self.terms.nrows().isqrt();
        DMatrix::from_vec(width, width, times(&self.terms, weights).data.into())
    }

    /// The same, on the first of the functions.
    pub(super) fn leading(&self, width: usize, is_matrix: bool) -> Self {
        let (whole, count) = (self.terms.nrows().isqrt(), self.terms.ncols());
        let terms = match is_matrix {
            true => {
                DMatrix::from_fn(width * width, count, |at, term| self.terms[(at / width * whole + at % width, term)])
            }
            false => self.terms.rows(0, width).into_owned(),
        };
        Self { weights: self.weights.clone(), terms }
    }
}

//! The eigenvalues of a reduced model.

use nalgebra::{DMatrix, DVector};

use super::{Observer, ReducedModel, Stage};
use crate::error::{Result, bail};

/// The values μ and vectors of B x = μ A x, with xᵀ A x = 1, if A is positive definite.
fn pencil(a: &DMatrix<f64>, b: &DMatrix<f64>) -> Option<Vec<(f64, DVector<f64>)>> {
    let lower = a.clone().cholesky()?.unpack();
    let inner = lower.solve_lower_triangular(&lower.solve_lower_triangular(b)?.transpose())?;
    let scale = inner.amax().max(f64::MIN_POSITIVE);
    let eigen = (inner / scale).try_symmetric_eigen(f64::EPSILON, 100 * a.nrows())?;
    let vectors = lower.tr_solve_lower_triangular(&eigen.eigenvectors)?;
    Some(
        eigen
            .eigenvalues
            .iter()
            .zip(vectors.column_iter())
            .map(|(value, it)| (scale * value, it.into_owned()))
            .collect(),
    )
}

impl ReducedModel {
    pub(super) fn vibrate(&self, sample: &[f64], count: usize, observe: &mut Observer) -> Result<()> {
        let [stiffness, mass] =
            [0, 1].map(|at| self.operators[at].weights.at(sample).map(|it| self.operators[at].matrix(&it)));
        let (stiffness, mass) = (stiffness?, mass?);
        // The second form of a buckling problem is indefinite, and the first is then definite.
        let inverted = |pairs: Vec<(f64, DVector<f64>)>| {
            pairs
                .into_iter()
                .filter(|pair| pair.0 > 0.0)
                .map(|(value, vector)| (1.0 / value, vector / value.sqrt()))
                .collect()
        };
        let mut pairs =
            pencil(&mass, &stiffness).or_else(|| pencil(&stiffness, &mass).map(inverted)).unwrap_or_default();
        pairs.retain(|(value, vector)| value.is_finite() && vector.iter().all(|entry| entry.is_finite()));
        if pairs.len() < count {
            bail!(
                Singular,
                "the modes hold {} of the {count} eigenvalues for {sample:?}; is one form definite?",
                pairs.len()
            );
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (value, vector) in pairs.into_iter().take(count) {
            let state = &vector * vector[vector.iamax()].signum();
            observe(Stage {
                state: &state,
                mark: Some(value),
                values: sample,
                operands: &[state.clone(), &state * -value],
            })?;
        }
        Ok(())
    }
}

//! Chebyshev smoothing over block Jacobi, and the estimate of the spectrum that it needs.

use std::f64::consts::PI;

use super::scales::Scales;
use crate::device::Buffer;
use crate::error::Result;
use crate::solver::jacobi::divide;
use crate::sparse::{Matrix, Multiplier};
use crate::vector::{Entrywise, Vector};

/// A row is damped until the magnitudes of its skew part add up to no more than the inverse of this, beside a diagonal of 1.
const DAMPING: f64 = 2.0;

/// An estimate, from below, of the largest eigenvalue of D⁻¹ A, by so many steps of Lanczos's method.
pub(super) fn estimate_radius(
    matrix: Multiplier,
    inverses: &Buffer<f64>,
    scales: &Scales,
    steps: usize,
) -> Result<f64> {
    let extent = matrix.matrix.extent();
    let zeros = || extent.zeros();
    // Each Lanczos vector is D⁻¹ r over `norm`, and `previous` is the r before it.
    let (mut r, mut previous, mut z, mut previous_norm) = (scales.noise(&extent)?, zeros()?, zeros()?, 1.0);
    let (mut diagonal, mut couplings) = (Vec::new(), Vec::new());
    for step in 0..steps {
        divide(1.0, inverses, &r, &mut z)?;
        let norm = r.dot(&z)?.sqrt();
        // A small matrix runs out of directions.
        if norm.is_nan() || norm <= if step == 0 { 0.0 } else { 1e-6 } {
            break;
        }
        matrix.apply(&z, -norm * norm / previous_norm, &mut previous)?;
        let quotient = z.dot(&previous)? / (norm * norm);
        diagonal.push(quotient);
        couplings.push(if step == 0 { 0.0 } else { norm });
        previous.combine(1.0 / norm, -quotient / norm, Some(&r))?;
        (r, previous, previous_norm) = (previous, r, norm);
    }
    Ok(largest_eigenvalue(&diagonal, &couplings))
}

/// The inverses of the diagonal blocks, made smaller in the rows where the matrix's skew part leads, as it does in
/// convection across a wide cell. The smoother's polynomial would magnify the imaginary eigenvalues that come from those.
pub(super) fn damp(inverses: &Buffer<f64>, matrix: &Matrix, symmetric_part: &Matrix) -> Result<Buffer<f64>> {
    let mut skew =
        Matrix::new(matrix.pattern().clone(), matrix.block(), matrix.values().try_clone()?, false).like(matrix);
    skew.add_scaled(-1.0, symmetric_part)?;
    let roots = matrix.diagonal()?.mapped(Entrywise::Root)?;
    let mut shares = skew.multiply_magnitudes(&roots.mapped(Entrywise::Inverse)?)?.over(&roots)?;
    shares.scale(DAMPING)?;
    shares.update(Entrywise::AtLeast, &Vector::from_slice(matrix.device(), &[1.0])?)?;
    let mut damped = Vector::from_buffer(inverses.try_clone()?);
    damped.update(Entrywise::Quotient, &shares)?;
    Ok(damped.into_buffer())
}

/// That of a tridiagonal matrix, by bisection, or 1 if that is more. `couplings[k]` joins rows k − 1 and k.
fn largest_eigenvalue(diagonal: &[f64], couplings: &[f64]) -> f64 {
    let is_above = |shift: f64| {
        let pivot = |last: f64, (d, c): (&f64, &f64)| Some(shift - d - c * c / last).filter(|&pivot| pivot > 0.0);
        diagonal.iter().zip(couplings).try_fold(1.0, pivot).is_some()
    };
    let (mut low, mut high) = (1.0, 1e9f64);
    for _ in 0..20 {
        let middle = (low * high).sqrt();
        *if is_above(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

/// The weights of so many steps of Jacobi's method that together make Chebyshev's polynomial of the fourth kind, for a
/// spectrum that ends at `bound`. That kind needs no lower end.
pub(super) fn weights(degree: usize, bound: f64) -> Vec<f64> {
    let root = |k: usize| (PI * k as f64 / (2 * degree + 1) as f64).sin().powi(2);
    Vec::from_iter((1..=degree).rev().map(|k| 1.0 / (bound * root(k))))
}

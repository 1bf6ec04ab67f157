//! The powers of two that bring each column's norm near 1, so that no later sum overflows or underflows.

use crate::dense::View;
use crate::device::Scalar;
use crate::error::{Result, bail};
use crate::vector::{exponent, power_of_two};

/// The norms of a matrix's columns.
pub(crate) struct Norms(pub(crate) Vec<f64>);

impl Norms {
    /// `squares` sums the squares of each column's entries times a factor. `check` fails on a NaN or an infinity in
    /// the column that it is given.
    pub(crate) fn measure(
        scalar: Scalar,
        squares: impl Fn(f64) -> Result<Vec<f64>>,
        check: impl Fn(usize) -> Result<()>,
    ) -> Result<Self> {
        Self::checked(Self::unchecked(scalar, squares)?.0, scalar, check)
    }

    /// As [`measure`](Self::measure), for finite columns whose norms may overflow.
    pub(super) fn unchecked(scalar: Scalar, squares: impl Fn(f64) -> Result<Vec<f64>>) -> Result<Self> {
        let plain = squares(1.0)?;
        let mut norms = Vec::from_iter(plain.iter().map(|sum| sum.sqrt()));
        let overflowed: fn(f64) -> bool = |sum| !sum.is_finite();
        for (power, needs_it) in [(-600, overflowed), (600, |sum| sum < power_of_two(-900))] {
            if scalar == Scalar::F64 && plain.iter().any(|&sum| needs_it(sum)) {
                let sums = squares(power_of_two(power))?;
                for column in (0..plain.len()).filter(|&column| needs_it(plain[column])) {
                    norms[column] = sums[column].sqrt() * power_of_two(-power);
                }
            }
        }
        Ok(Self(norms))
    }

    pub(crate) fn of(x: View) -> Result<Self> {
        Self::measure(x.scalar(), |scale| x.squares(scale), |_| x.check_finite("the matrix"))
    }

    pub(super) fn checked(norms: Vec<f64>, scalar: Scalar, check: impl Fn(usize) -> Result<()>) -> Result<Self> {
        // An entry of R can pass its column's norm by the rounding error.
        let largest = if scalar == Scalar::F64 { (1.0 - 1e-12) * f64::MAX } else { 0.99 * f64::from(f32::MAX) };
        if let Some(column) = norms.iter().position(|&norm| norm.is_nan() || norm > largest) {
            check(column)?;
            bail!(NotFinite, "the norm of column {column} overflows {scalar:?}, so R would too; scale the matrix down");
        }
        Ok(Self(norms))
    }

    /// The factors that bring the norms into [1, 2).
    pub(crate) fn down(&self) -> Vec<f64> {
        self.0.iter().map(|&norm| if norm == 0.0 { 1.0 } else { power_of_two(-exponent(norm)) }).collect()
    }

    /// The factors that undo that. A column of zeros gets 0, whatever direction it was given meanwhile.
    pub(crate) fn up(&self) -> Vec<f64> {
        self.0.iter().map(|&norm| if norm == 0.0 { 0.0 } else { power_of_two(exponent(norm)) }).collect()
    }

    /// The scaled norms, and at least 1.
    pub(crate) fn scaled(&self) -> Vec<f64> {
        self.0.iter().zip(self.down()).map(|(norm, factor)| (norm * factor).max(1.0)).collect()
    }
}

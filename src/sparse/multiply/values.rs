//! A format's values, in either precision.

use std::borrow::Cow;

use rayon::prelude::*;

use super::CONVERSIONS;
use crate::device::{Argument, Buffer, Grid};
use crate::error::{Result, bail};
use crate::vector::{exponent, grain, max_abs, power_of_two};

/// The values that a product reads.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Double(&'a Buffer<f64>),
    Single(&'a Buffer<f32>),
}

impl Values<'_> {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Double(values) => values.bytes(),
            Self::Single(values) => values.bytes(),
        }
    }
}

impl Argument for Values<'_> {
    fn words(&self) -> Cow<'_, [u64]> {
        match self {
            Self::Double(values) => values.words(),
            Self::Single(values) => values.words(),
        }
    }
}

/// `f64` or `f32`, for the CPU's kernels.
pub(super) trait Value: Copy + Into<f64> {}
impl Value for f64 {}
impl Value for f32 {}

/// A format's values in f32.
pub(crate) struct Rounded {
    pub(super) values: Buffer<f32>,
    /// The power of two by which each is to be multiplied, so that no unit takes a matrix out of the range of f32.
    pub(super) unit: f64,
}

impl Rounded {
    pub(super) fn new(values: &Buffer<f64>) -> Result<Self> {
        let largest = max_abs(values)?;
        if !largest.is_finite() {
            bail!(NotFinite, "the matrix has a NaN or an infinity, and cannot be scaled into the range of f32");
        }
        let unit = exponent(largest);
        Ok(Self { values: rounded(values, power_of_two(-unit))?, unit: power_of_two(unit) })
    }
}

/// The values times `scale`, in f32. Only a negative zero, which marks a gap, gives a negative zero.
fn rounded(values: &Buffer<f64>, scale: f64) -> Result<Buffer<f32>> {
    let mut rounded = values.device().scratch::<f32>(values.len())?;
    if let Some(gpu) = values.device().gpu() {
        let (kernel, n) = (gpu.kernel(CONVERSIONS, "round_values", &[])?, values.len());
        // SAFETY: both buffers have `n` values.
        unsafe { kernel.launch(Grid::over(n), &[&n, &scale, values, &rounded])? };
    } else {
        rounded.host_mut().par_chunks_mut(grain(1)).zip(values.host().par_chunks(grain(1))).for_each(|(to, from)| {
            for (to, &from) in to.iter_mut().zip(from) {
                let near = (from * scale) as f32;
                *to = if near == 0.0 && from != 0.0 { 0.0 } else { near };
            }
        });
    }
    Ok(rounded)
}

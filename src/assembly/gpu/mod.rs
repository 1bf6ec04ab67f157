//! Assembly on the GPU: a printed tape inside one of the templates under `kernels/assembly`.

mod moments;
mod plan;
mod pointwise;
mod rows;
mod samples;
mod stars;
mod template;
#[cfg(test)]
mod tests;

pub(super) use moments::Moments;
pub(super) use plan::Plan;
pub(super) use pointwise::{Interpolation, integrate};
pub(super) use samples::Sampling;

use crate::device::{Source, source};

/// The kernels of the symbolic phase.
const SLOTS: Source = source!("assembly/slots.cu");

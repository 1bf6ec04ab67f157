//! What a reduced model finds for one sample.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::Kind;
use crate::error::{Result, error};

/// The states that a [`ReducedModel`](super::ReducedModel) finds for a sample, and their outputs.
///
/// A steady problem has one state. A transient one has that after each step, and a modal one a mode for each eigenvalue.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) kind: Kind,
    pub(super) names: Arc<[String]>,
    /// A column for each.
    pub(in crate::rom) states: DMatrix<f64>,
    pub(super) marks: Vec<f64>,
    /// A row for each state.
    pub(super) outputs: DMatrix<f64>,
    pub(super) is_extrapolated: bool,
}

pub(super) fn place_of(names: &[String], name: &str) -> Result<usize> {
    let unknown = || error!(Argument, "the model has no output {name:?}; it has {names:?}");
    names.iter().position(|own| own == name).ok_or_else(unknown)
}

impl Answer {
    /// An output's value in each state.
    pub fn output(&self, name: &str) -> Result<&[f64]> {
        Ok(&self.outputs.as_slice()[place_of(&self.names, name)? * self.states()..][..self.states()])
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.states.ncols()
    }

    /// The time of each state. It is empty unless the problem is transient.
    pub fn times(&self) -> &[f64] {
        if matches!(self.kind, Kind::Transient(_)) { &self.marks } else { &[] }
    }

    /// The eigenvalue of each state, from the lowest up. It is empty unless the problem is modal.
    pub fn eigenvalues(&self) -> &[f64] {
        if matches!(self.kind, Kind::Modal(_)) { &self.marks } else { &[] }
    }

    /// Whether the sample lies outside the ranges that the model was trained on.
    pub fn is_extrapolated(&self) -> bool {
        self.is_extrapolated
    }
}

//! The account of a multigrid hierarchy.

use std::fmt;

use crate::sparse::{Format, Matrix};

#[derive(Clone, Copy, Debug)]
pub(super) struct Summary {
    pub(super) unknowns: usize,
    pub(super) entries: usize,
    /// Absent on a level that is solved exactly.
    pub(super) format: Option<Format>,
    pub(super) single: bool,
    /// How the next level comes about.
    pub(super) way: &'static str,
    /// Whether it is the first of one of the subspaces that stand in for a coarse level.
    pub(super) is_subspace: bool,
}

impl Summary {
    pub(super) fn exact(matrix: &Matrix) -> Self {
        Self {
            unknowns: matrix.rows(),
            entries: matrix.stored_entries(),
            format: None,
            single: false,
            way: "",
            is_subspace: false,
        }
    }
}

/// The levels of a multigrid preconditioner, finest first. It displays as one line.
///
/// Below a Nedelec or Raviart-Thomas space come the levels of each of its subspaces in turn.
#[derive(Clone, Debug)]
pub struct Hierarchy(pub(super) Vec<Summary>);

impl Hierarchy {
    /// The unknowns of each level.
    pub fn unknowns(&self) -> Vec<usize> {
        self.0.iter().map(|level| level.unknowns).collect()
    }

    /// The format of each level that is smoothed. A last level that is solved exactly has none.
    pub fn formats(&self) -> Vec<Format> {
        self.0.iter().filter_map(|level| level.format).collect()
    }

    /// The entries of all levels' matrices, over those of the finest.
    pub fn complexity(&self) -> f64 {
        self.0.iter().map(|level| level.entries).sum::<usize>() as f64 / self.0[0].entries.max(1) as f64
    }

    /// Whether the cycle reads the values of its large matrices in `f32`.
    pub fn uses_f32(&self) -> bool {
        self.0.iter().any(|level| level.single)
    }
}

impl fmt::Display for Hierarchy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut way = String::new();
        for level in &self.0 {
            if level.is_subspace {
                way = "; a subspace of ".into();
            }
            match level.format {
                Some(format) => {
                    write!(f, "{way}{} in {format} {}", level.unknowns, if level.single { "f32" } else { "f64" })?
                }
                None => write!(f, "{way}{} solved exactly", level.unknowns)?,
            }
            way = format!(", {} ", level.way);
        }
        write!(f, "; complexity {:.2}", self.complexity())
    }
}

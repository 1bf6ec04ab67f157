//! Solvers for sparse linear systems. They know no mesh.

mod cg;
mod iteration;
mod jacobi;
mod multigrid;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use cg::{Cg, Convergence};
pub(crate) use jacobi::Jacobi;
pub use multigrid::{Hierarchy, trial};

const INDEFINITE_ADVICE: &str = "conjugate gradients need a positive definite form, so check the sign of each term and \
                                 coefficient, and that Poisson's ratio is below 0.5";

/// The approximate inverse that speeds up an iterative solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preconditioner {
    /// The inverse of the matrix's diagonal.
    Jacobi,
    /// The inverse of each node's block on the diagonal. On a scalar space this is [`Jacobi`](Self::Jacobi).
    BlockJacobi,
}

impl fmt::Display for Preconditioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Jacobi => "Jacobi",
            Self::BlockJacobi => "block Jacobi",
        })
    }
}

/// The method that solved a linear system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Preconditioned conjugate gradients, for symmetric positive definite matrices.
    Cg,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cg => "CG",
        })
    }
}

/// The test that the true residual r = b − A x of a solution passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Criterion {
    /// ‖r‖ ≤ tolerance ‖b‖.
    Tolerance,
    /// ‖r‖ ≤ 8 ε ‖|A||x|‖: the residual is above the tolerance, but as small as `f64` allows. A thin body or a strong
    /// contrast ends this way.
    Rounding,
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tolerance => "tolerance",
            Self::Rounding => "rounding",
        })
    }
}

//! What the steps of a transient problem did.

use std::fmt;

use crate::problem::NewtonReport;
use crate::solver::Report;

/// The account of all steps that a problem has tried. It displays as `name = value` lines.
///
/// A checkpoint does not hold it, so it counts the work of one process.
#[derive(Clone, Debug, Default)]
pub struct TransientReport {
    pub(super) matrices: usize,
    pub(super) loads: usize,
    pub(super) setups: usize,
    pub(super) seconds: f64,
    linear_iterations: usize,
    newton_iterations: usize,
    linear: Option<Report>,
    newton: Option<NewtonReport>,
}

impl TransientReport {
    pub(super) fn add_solve(&mut self, linear: Report) {
        self.linear_iterations += linear.iterations();
        self.linear = Some(linear);
    }

    pub(super) fn add_newton(&mut self, newton: &NewtonReport) {
        self.linear_iterations += newton.linear_iterations();
        self.newton_iterations += newton.iterations();
        (self.linear, self.newton) = (newton.linear().cloned(), Some(newton.clone()));
    }

    /// How often a mass, a damping or a stiffness was assembled. Newton's tangents are not counted.
    pub fn matrices(&self) -> usize {
        self.matrices
    }

    /// How often the load of a linear system was assembled.
    pub fn loads(&self) -> usize {
        self.loads
    }

    /// How often the matrix of a linear system's step was assembled, and its solver set up.
    pub fn setups(&self) -> usize {
        self.setups
    }

    /// The iterations of all linear solves.
    pub fn linear_iterations(&self) -> usize {
        self.linear_iterations
    }

    /// The Newton iterations of all steps.
    pub fn newton_iterations(&self) -> usize {
        self.newton_iterations
    }

    /// The wall-clock seconds of all steps.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// The account of the last linear solve. Explicit steps have none.
    pub fn linear(&self) -> Option<&Report> {
        self.linear.as_ref()
    }

    /// The account of Newton's method in the last implicit step of a nonlinear system, also in one that failed.
    pub fn newton(&self) -> Option<&NewtonReport> {
        self.newton.as_ref()
    }
}

impl fmt::Display for TransientReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(linear) = &self.linear {
            linear.method().iter().try_for_each(|method| writeln!(f, "method = {method}"))?;
            linear.preconditioner().iter().try_for_each(|it| writeln!(f, "preconditioner = {it}"))?;
        }
        let counts = [
            ("matrices_assembled", self.matrices),
            ("loads_assembled", self.loads),
            ("setups", self.setups),
            ("newton_iterations", self.newton_iterations),
            ("linear_iterations", self.linear_iterations),
        ];
        counts.iter().filter(|(_, count)| *count > 0).try_for_each(|(name, count)| writeln!(f, "{name} = {count}"))?;
        write!(f, "step_seconds = {:.4}", self.seconds)
    }
}

//! The matrix K − σ M and its solver, which are kept from one shift or solve to the next.

use std::sync::Arc;

use super::Run;
use super::pencil::{Matrices, Pencil};
use crate::error::{Error, ErrorKind, Result};
use crate::solver::{Prepared, Setup, Solver, Stage, System};
use crate::sparse::{Layout, Matrix, Pattern};
use crate::vector::Vector;

/// What a solve leaves for one with new values in the same patterns.
#[derive(Default)]
pub(crate) struct Workspace {
    patterns: Option<[Arc<Pattern>; 2]>,
    shifted: Option<Matrix>,
    setup: Setup,
    pub(super) mass: Option<Layout>,
    /// Whether K alone was not positive definite.
    pub(super) needs_shift: bool,
}

/// A first solve with K − σ M. It lets the solver find a method that works, and shows whether σ can be used.
pub(super) struct Trial<'a> {
    pub(super) shift: f64,
    pub(super) solver: &'a Solver,
    pub(super) load: &'a Vector,
    /// Whether the matrix must be positive definite. If not, a factorisation is preferred, since many solves follow.
    pub(super) definite: bool,
}

impl Workspace {
    /// Drops what was made for other patterns.
    pub(super) fn fit(&mut self, matrices: Matrices) {
        let patterns = [matrices.stiffness, matrices.mass].map(|matrix| matrix.pattern().clone());
        if !self.patterns.as_ref().is_some_and(|old| old.iter().zip(&patterns).all(|(a, b)| Arc::ptr_eq(a, b))) {
            *self = Self { patterns: Some(patterns), ..Self::default() };
        }
    }

    /// Runs some work with a solver for K − σ M and the trial's solution. The inner error says why the trial failed,
    /// where another shift might serve.
    pub(super) fn with_inverse<T>(
        &mut self,
        pencil: &Pencil,
        run: &mut Run,
        Trial { shift, solver, load, definite }: Trial,
        work: impl FnOnce(&mut Prepared, Vector, &mut Run) -> Result<T>,
    ) -> Result<std::result::Result<T, Error>> {
        run.lap(Stage::Iteration)?;
        let Matrices { stiffness, mass, fixed, describe } = pencil.matrices;
        let matrix = if shift == 0.0 {
            stiffness
        } else {
            let room = self.shifted.take().map_or_else(|| stiffness.room_for_sum(mass), Ok)?;
            let sum = self.shifted.insert(room);
            sum.fill_sum(stiffness, -shift, mass)?;
            &*sum
        };
        let refusal = |cause: Error| match cause.kind() {
            ErrorKind::Singular | ErrorKind::Unsupported | ErrorKind::NotConverged => Ok(Err(cause)),
            _ => Err(cause),
        };
        let system = System::constrained(matrix, fixed, describe);
        let mut prepared = match Prepared::new(solver, system, std::mem::take(&mut self.setup), None) {
            Ok(prepared) => prepared,
            Err(cause) => return refusal(cause),
        };
        let planned = if definite { prepared.plan.keep_definite() } else { Ok(()) };
        if !definite {
            prepared.plan.prefer_factors();
        }
        let tried = planned.and_then(|()| prepared.solve(load));
        (run.report.shift, run.report.linear) = (shift, prepared.report().clone());
        run.lap(Stage::Setup)?;
        let outcome = tried.map_or_else(refusal, |solution| work(&mut prepared, solution, run).map(Ok));
        self.setup = prepared.into_setup();
        outcome
    }
}

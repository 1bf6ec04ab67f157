//! The watch over a solve: its history, the user's callback and the progress bar.

use std::ops::ControlFlow;
use std::sync::PoisonError;

use super::{Method, Solver};
use crate::progress::Progress;

/// What a [callback](Solver::callback) is told after an iteration.
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    number: usize,
    residual: f64,
}

impl Iteration {
    /// The iterations of this solve so far, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The relative residual, as the method's recurrence has it.
    pub fn residual(&self) -> f64 {
        self.residual
    }
}

pub(super) struct Monitor<'a> {
    solver: &'a Solver,
    pub(super) progress: Progress,
    pub(super) method: Method,
    /// The norm of the right-hand side, in the scale of the residuals that are recorded.
    pub(super) load: f64,
    /// The relative residual at the start, and after each iteration.
    pub(super) history: Vec<f64>,
}

impl<'a> Monitor<'a> {
    pub(super) fn new(solver: &'a Solver, method: Method) -> Self {
        Self { solver, progress: Progress::new(solver.progress), method, load: 1.0, history: vec![1.0] }
    }

    pub(super) fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    pub(super) fn residual(&self) -> f64 {
        self.history[self.iterations()]
    }

    /// Notes an iteration that ended with a residual of this norm.
    pub(super) fn record(&mut self, norm: f64) -> ControlFlow<()> {
        let (number, residual, method) = (self.history.len(), norm / self.load, self.method);
        self.history.push(residual);
        let share = residual.ln() / self.solver.tolerance.max(f64::EPSILON).ln();
        self.progress.update(share, || format!("{method}: iteration {number}, residual {residual:.1e}"));
        match &self.solver.callback {
            Some(callback) => callback.lock().unwrap_or_else(PoisonError::into_inner)(&Iteration { number, residual }),
            None => ControlFlow::Continue(()),
        }
    }

    /// Puts the norm of the true residual in the place of the latest.
    pub(super) fn confirm(&mut self, norm: f64) {
        self.history.pop();
        self.history.push(norm / self.load);
    }
}

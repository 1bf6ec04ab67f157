//! What a nonlinear solve did.

use std::fmt;
use std::time::Instant;

use crate::solver::{Criterion, Report, Stage};

const STAGES: [Stage; 4] = [Stage::Assembly, Stage::Constraints, Stage::Setup, Stage::Iteration];

/// The account of a nonlinear solve. It displays as `name = value` lines.
///
/// Counts and times are totals over all load steps, those that failed included. The rest tells of the last run of Newton's
/// method.
#[derive(Clone, Debug, Default)]
pub struct NewtonReport {
    pub(super) iterations: usize,
    linear_iterations: usize,
    pub(super) steps: usize,
    pub(super) cut_backs: usize,
    pub(super) load: Option<f64>,
    pub(super) history: Vec<f64>,
    pub(super) lengths: Vec<f64>,
    pub(super) criterion: Option<Criterion>,
    linear: Option<Report>,
    seconds: [f64; STAGES.len()],
}

impl NewtonReport {
    /// Keeps the totals, for another run.
    pub(super) fn start_again(&mut self) {
        (self.history, self.lengths, self.criterion) = Default::default();
    }

    pub(super) fn add_time(&mut self, stage: Stage, since: Instant) {
        let slots = STAGES.iter().zip(&mut self.seconds);
        slots.filter(|(it, _)| **it == stage).for_each(|(_, seconds)| *seconds += since.elapsed().as_secs_f64());
    }

    pub(super) fn add_solve(&mut self, linear: &Report) {
        self.linear_iterations += linear.iterations();
        STAGES.iter().zip(&mut self.seconds).for_each(|(&stage, seconds)| *seconds += linear.seconds(stage));
        self.linear = Some(linear.clone());
    }

    /// Goes on with the run that `later` tells of.
    pub(super) fn append(&mut self, later: &Self) {
        self.iterations += later.iterations;
        self.linear_iterations += later.linear_iterations;
        self.seconds.iter_mut().zip(later.seconds).for_each(|(seconds, more)| *seconds += more);
        (self.history, self.lengths, self.criterion) = (later.history.clone(), later.lengths.clone(), later.criterion);
        self.linear = later.linear.clone().or(self.linear.take());
    }

    /// The Newton iterations, each of which assembled a tangent and solved with it.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The iterations of all those linear solves.
    pub fn linear_iterations(&self) -> usize {
        self.linear_iterations
    }

    /// The load steps that converged.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The load steps that failed and were tried again at half their size.
    pub fn cut_backs(&self) -> usize {
        self.cut_backs
    }

    /// After load steps, the value of the parameter that the field belongs to, also if a step has failed.
    pub fn load(&self) -> Option<f64> {
        self.load
    }

    /// The residual at the start and after each iteration, relative to the first. In a mixed space, each part counts
    /// relative to the size of its own equations.
    pub fn history(&self) -> &[f64] {
        &self.history
    }

    /// The last entry of the [`history`](Self::history). It is infinite if there is none.
    pub fn residual(&self) -> f64 {
        self.history.last().copied().unwrap_or(f64::INFINITY)
    }

    /// The share of each correction that the line search took: 1 for a whole step.
    pub fn step_lengths(&self) -> &[f64] {
        &self.lengths
    }

    /// Whether the tolerance was met, or only rounding error was left. It is `None` after a failure.
    pub fn criterion(&self) -> Option<Criterion> {
        self.criterion
    }

    /// The account of the last linear solve.
    pub fn linear(&self) -> Option<&Report> {
        self.linear.as_ref()
    }

    /// The wall-clock seconds of a stage. Assembly counts the tangents, the residuals and the line searches.
    pub fn seconds(&self, stage: Stage) -> f64 {
        STAGES.iter().position(|&it| it == stage).map_or(0.0, |at| self.seconds[at])
    }
}

impl fmt::Display for NewtonReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "newton_iterations = {}\nlinear_iterations = {}", self.iterations, self.linear_iterations)?;
        if let Some(load) = self.load {
            write!(f, "\nload = {load}\nload_steps = {}\ncut_backs = {}", self.steps, self.cut_backs)?;
        }
        if let Some(linear) = &self.linear {
            linear.method().iter().try_for_each(|method| write!(f, "\nmethod = {method}"))?;
            linear.preconditioner().iter().try_for_each(|it| write!(f, "\npreconditioner = {it}"))?;
        }
        if !self.history.is_empty() {
            let history = Vec::from_iter(self.history.iter().map(|residual| format!("{residual:.1e}")));
            write!(f, "\nresiduals = {}", history.join(", "))?;
        }
        self.criterion.iter().try_for_each(|criterion| write!(f, "\ncriterion = {criterion}"))?;
        let mut stages = STAGES.iter().zip(self.seconds).filter(|&(_, seconds)| seconds > 0.0);
        stages.try_for_each(|(stage, seconds)| write!(f, "\n{stage}_seconds = {seconds:.4}"))
    }
}

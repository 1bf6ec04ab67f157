//! A nonlinear residual from a few weighted cells, and Newton's method on it.

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};

use super::ReducedModel;
use super::patch::{Evaluated, Patch};
use super::small::Factors;
use crate::error::{Result, bail};

/// The last correction, as a share of the state.
const TOLERANCE: f64 = 1e-8;

/// A tangent serves again while each correction is below this share of the one before.
const CONTRACTION: f64 = 0.2;

/// The tangents of one run, and the runs on the way from a known state.
const MOST_TANGENTS: usize = 20;
const MOST_RUNS: usize = 40;

#[derive(Clone, Default)]
pub(in crate::rom) struct Cubature {
    pub(in crate::rom) patches: Vec<Patch>,
    pub(in crate::rom) cells: usize,
    /// A column for each snapshot: its sample, and its state.
    pub(in crate::rom) samples: DMatrix<f64>,
    pub(in crate::rom) states: DMatrix<f64>,
    /// The tangent at each snapshot, from its first use on. There are none if a parameter enters the tangent.
    tangents: Vec<OnceLock<Factors>>,
}

impl Cubature {
    pub(in crate::rom) fn new(patches: Vec<Patch>, cells: usize, samples: DMatrix<f64>, states: DMatrix<f64>) -> Self {
        let varies = patches.iter().any(|patch| patch.slopes.inputs().any(|input| input < samples.nrows()));
        let kept = if varies || states.is_empty() { 0 } else { states.ncols() };
        Self { patches, cells, samples, states, tangents: vec![OnceLock::new(); kept] }
    }

    pub(super) fn leading(&self, width: usize) -> Self {
        let leading = |matrix: &DMatrix<f64>| matrix.columns(0, width).into_owned();
        let patch =
            |patch: &Patch| Patch { tests: leading(&patch.tests), states: leading(&patch.states), ..patch.clone() };
        let states = self.states.rows(0, width.min(self.states.nrows())).into_owned();
        Self::new(self.patches.iter().map(patch).collect(), self.cells, self.samples.clone(), states)
    }
}

impl ReducedModel {
    /// Starts from the nearest snapshot, and goes there in shorter strides if it must.
    pub(super) fn equilibrium(&self, sample: &[f64]) -> Result<DVector<f64>> {
        let Cubature { samples, states, tangents, .. } = &self.cubature;
        let known = |at: usize| &samples.as_slice()[at * sample.len()..][..sample.len()];
        let nearest = self.parameters.nearest(sample, (0..states.ncols()).map(|at| (at, known(at)))).unwrap_or(0);
        let (mut state, mut reached, mut stride) = (states.column(nearest).into_owned(), 0.0, 1.0);
        for _ in 0..MOST_RUNS {
            let share = f64::min(reached + stride, 1.0);
            let between =
                Vec::from_iter(known(nearest).iter().zip(sample).map(|(from, to)| (1.0 - share) * from + share * to));
            match self.newton(&between, &state, tangents.get(nearest).filter(|_| reached == 0.0))? {
                Some(found) if share == 1.0 => return Ok(found),
                Some(found) => (state, reached, stride) = (found, share, 1.5 * stride),
                None => stride /= 2.0,
            }
        }
        bail!(
            NotConverged,
            "the reduced problem finds no solution for {sample:?}, and came {:.0}% of the way from the snapshot at {:?}; \
             train it nearer to that sample",
            100.0 * reached,
            known(nearest)
        )
    }

    /// `kept` is the place for the tangent at `start`.
    fn newton(
        &self,
        sample: &[f64],
        start: &DVector<f64>,
        kept: Option<&OnceLock<Factors>>,
    ) -> Result<Option<DVector<f64>>> {
        let (patches, lifts, load) = (&self.cubature.patches, self.lift_count(), self.load.vector(sample)?);
        let evaluate = |state: &DVector<f64>| {
            let patches = Vec::from_iter(patches.iter().map(|patch| patch.at(sample, state)));
            (patches.iter().fold(-&load, |sum, patch| sum + patch.residual()), patches)
        };
        let mut state = self.lifted(0, sample)?;
        state.rows_range_mut(lifts..).copy_from(&start.rows_range(lifts..));
        // The solution may be zero.
        let least = 1e-6 * self.cubature.states.amax();
        let (mut residual, mut patches) = evaluate(&state);
        // The sample's constraints may have moved the state.
        let mut kept = kept.filter(|_| state == *start);
        for _ in 0..MOST_TANGENTS {
            let fresh = OnceLock::new();
            let factors = (kept.take().unwrap_or(&fresh))
                .get_or_init(|| Factors::new(&patches.iter().map(Evaluated::tangent).sum(), lifts, self.is_symmetric));
            let Ok(mut change) = factors.correction(&residual) else { return Ok(None) };
            loop {
                state += &change;
                if change.norm() <= TOLERANCE * self.norm(&state).max(least) {
                    return Ok(Some(state));
                }
                (residual, patches) = evaluate(&state);
                let Ok(next) = factors.correction(&residual) else { return Ok(None) };
                if next.norm() >= CONTRACTION * change.norm() {
                    break;
                }
                change = next;
            }
        }
        Ok(None)
    }
}

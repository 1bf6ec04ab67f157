//! A nonlinear residual from a few weighted cells, and Newton's method on it.

use faer::MatRef;
use nalgebra::{DMatrix, DVector};

use super::ReducedModel;
use super::small::{Factors, column, product, times, view};
use crate::error::{Result, bail};
use crate::tape::Formula;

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
}

/// Points with one integrand.
#[derive(Clone)]
pub(in crate::rom) struct Patch {
    pub(in crate::rom) factors: Formula,
    pub(in crate::rom) slopes: Formula,
    /// The test and the state of each slope.
    pub(in crate::rom) pairs: Vec<[usize; 2]>,
    /// A row for each point.
    pub(in crate::rom) data: DMatrix<f64>,
    /// A column for each function, of its values and derivatives as `[slot][point]`. The tests hold the points' weights.
    pub(in crate::rom) tests: DMatrix<f64>,
    pub(in crate::rom) states: DMatrix<f64>,
}

impl Patch {
    fn evaluate(&self, formula: &Formula, sample: &[f64], state: &DVector<f64>) -> Vec<f64> {
        formula.evaluate(
            sample,
            &[self.data.as_slice(), times(&self.states, state.as_slice()).as_slice()],
            self.data.nrows(),
        )
    }

    fn residual(&self, sample: &[f64], state: &DVector<f64>) -> DVector<f64> {
        DVector::from_vec(product(view(&self.tests).transpose(), column(&self.evaluate(&self.factors, sample, state))))
    }

    fn tangent(&self, sample: &[f64], state: &DVector<f64>) -> DMatrix<f64> {
        let (slopes, points, (rows, width)) =
            (self.evaluate(&self.slopes, sample, state), self.data.nrows(), self.tests.shape());
        let mut changes = vec![0.0; rows * width];
        for (changes, states) in changes.chunks_mut(rows).zip(self.states.as_slice().chunks(self.states.nrows())) {
            for (&[test, state], slopes) in self.pairs.iter().zip(slopes.chunks(points)) {
                let terms = changes[test * points..].iter_mut().zip(slopes).zip(&states[state * points..]);
                terms.for_each(|((change, slope), state)| *change += slope * state);
            }
        }
        let changes = MatRef::from_column_major_slice(&changes, rows, width);
        DMatrix::from_vec(width, width, product(view(&self.tests).transpose(), changes))
    }
}

impl Cubature {
    pub(super) fn leading(&self, width: usize) -> Self {
        let leading = |matrix: &DMatrix<f64>| matrix.columns(0, width).into_owned();
        let patch =
            |patch: &Patch| Patch { tests: leading(&patch.tests), states: leading(&patch.states), ..patch.clone() };
        let states = self.states.rows(0, width.min(self.states.nrows())).into_owned();
        Self {
            patches: self.patches.iter().map(patch).collect(),
            cells: self.cells,
            samples: self.samples.clone(),
            states,
        }
    }
}

impl ReducedModel {
    /// Starts from the nearest snapshot, and goes there in shorter strides if it must.
    pub(super) fn equilibrium(&self, sample: &[f64]) -> Result<DVector<f64>> {
        let Cubature { samples, states, .. } = &self.cubature;
        let known = |at: usize| &samples.as_slice()[at * sample.len()..][..sample.len()];
        let nearest = self.parameters.nearest(sample, (0..states.ncols()).map(|at| (at, known(at)))).unwrap_or(0);
        let (mut state, mut reached, mut stride) = (states.column(nearest).into_owned(), 0.0, 1.0);
        for _ in 0..MOST_RUNS {
            let share = f64::min(reached + stride, 1.0);
            let between =
                Vec::from_iter(known(nearest).iter().zip(sample).map(|(from, to)| (1.0 - share) * from + share * to));
            match self.newton(&between, &state)? {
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

    fn newton(&self, sample: &[f64], start: &DVector<f64>) -> Result<Option<DVector<f64>>> {
        let (patches, lifts, load) = (&self.cubature.patches, self.lift_count(), self.load.vector(sample)?);
        let residual =
            |state: &DVector<f64>| patches.iter().fold(-&load, |sum, patch| sum + patch.residual(sample, state));
        let mut state = self.lifted(0, sample)?;
        state.rows_range_mut(lifts..).copy_from(&start.rows_range(lifts..));
        // The solution may be zero.
        let least = 1e-6 * self.cubature.states.amax();
        for _ in 0..MOST_TANGENTS {
            let tangent = patches.iter().map(|patch| patch.tangent(sample, &state)).sum();
            let factors = Factors::new(&tangent, lifts, self.is_symmetric);
            let Ok(mut change) = factors.correction(&residual(&state)) else { return Ok(None) };
            loop {
                state += &change;
                if change.norm() <= TOLERANCE * self.norm(&state).max(least) {
                    return Ok(Some(state));
                }
                let Ok(next) = factors.correction(&residual(&state)) else { return Ok(None) };
                if next.norm() >= CONTRACTION * change.norm() {
                    break;
                }
                change = next;
            }
        }
        Ok(None)
    }
}

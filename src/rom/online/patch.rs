//! The sampled points of one integrand, and their share of a reduced residual and of its tangent.

use faer::MatRef;
use nalgebra::{DMatrix, DVector};
use pulp::{Arch, Simd, WithSimd};

use super::small::{column, product, times, view};
use crate::tape::Formula;

/// The points whose sums stay in registers together.
const RUN: usize = 24;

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
    pub(super) fn at<'a>(&'a self, sample: &'a [f64], state: &DVector<f64>) -> Evaluated<'a> {
        Evaluated { patch: self, sample, slots: times(&self.states, state.as_slice()) }
    }
}

/// A patch, with the values and derivatives of a state at its points.
pub(super) struct Evaluated<'a> {
    patch: &'a Patch,
    sample: &'a [f64],
    slots: DVector<f64>,
}

impl Evaluated<'_> {
    fn outputs(&self, formula: &Formula) -> Vec<f64> {
        let data = &self.patch.data;
        formula.evaluate(self.sample, &[data.as_slice(), self.slots.as_slice()], data.nrows())
    }

    pub(super) fn residual(&self) -> DVector<f64> {
        let Patch { tests, factors, .. } = self.patch;
        DVector::from_vec(product(view(tests).transpose(), column(&self.outputs(factors))))
    }

    pub(super) fn tangent(&self) -> DMatrix<f64> {
        let Patch { slopes, pairs, data, tests, states, .. } = self.patch;
        let (slopes, points, width) = (self.outputs(slopes), data.nrows(), tests.ncols());
        let (mut changes, mut sum) = (vec![0.0; points * width], DMatrix::zeros(width, width));
        for test in 0..tests.nrows() / points {
            let own = pairs.iter().zip(slopes.chunks(points)).filter(|(pair, _)| pair[0] == test);
            let terms = Vec::from_iter(own.map(|(pair, slopes)| (slopes, pair[1] * points)));
            for (changes, slots) in changes.chunks_mut(points).zip(states.as_slice().chunks(states.nrows())) {
                Arch::new().dispatch(Change { terms: &terms, slots, changes });
            }
            let tests = view(tests).subrows(test * points, points).transpose();
            let changes = MatRef::from_column_major_slice(&changes, points, width);
            sum += DMatrix::from_vec(width, width, product(tests, changes));
        }
        sum
    }
}

/// How one function changes one factor at each point.
struct Change<'a> {
    /// Each slope, and where the slot that it multiplies starts.
    terms: &'a [(&'a [f64], usize)],
    slots: &'a [f64],
    changes: &'a mut [f64],
}

impl WithSimd for Change<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let (runs, rest) = self.changes.as_chunks_mut::<RUN>();
        let whole = RUN * runs.len();
        for (first, run) in (0..).step_by(RUN).zip(runs) {
            *run = sums(self.terms, self.slots, first);
        }
        for (point, change) in (whole..).zip(rest) {
            [*change] = sums(self.terms, self.slots, point);
        }
    }
}

#[inline(always)]
fn sums<const N: usize>(terms: &[(&[f64], usize)], slots: &[f64], first: usize) -> [f64; N] {
    let mut sums = [0.0; N];
    for &(slopes, start) in terms {
        let (slopes, slots) = (&slopes[first..][..N], &slots[start + first..][..N]);
        for lane in 0..N {
            sums[lane] += slopes[lane] * slots[lane];
        }
    }
    sums
}

//! The points and the samples of an interpolant.
//!
//! A coefficient's values at quadrature points, for many samples, are a matrix. Gaussian elimination with complete pivoting
//! picks a sample and a point at each step (Barrault et al., 2004; Chaturantabut and Sorensen, 2010).

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::error::{Result, bail};
use crate::rom::online::{Interpolant, Points};
use crate::tape::Formula;

pub(super) const MOST_TERMS: usize = 400;

/// About so many rows, and the pivots, show whether another sample is met.
const PROBES: usize = 1024;

/// No sample's own size counts as less than this share of the largest.
const LEAST: f64 = 1e-100;

/// Points at which a formula's outputs may be matched.
pub(super) struct Candidates {
    pub(super) formula: Formula,
    /// Outputs of one class have one unit.
    pub(super) classes: Vec<usize>,
    /// A row for each point.
    pub(super) data: DMatrix<f64>,
}

/// The error that is left, as a share of each sample's own size or else of the largest.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) tolerance: f64,
    pub(super) is_each: bool,
}

pub(super) struct Elimination<'a> {
    sets: &'a [Candidates],
    goal: Goal,
    /// The set, the output and the point of each row, and the inverse of its unit.
    rows: Vec<[usize; 3]>,
    scales: Vec<f64>,
    steps: Vec<Step>,
}

struct Step {
    row: usize,
    sample: usize,
    /// The column over its pivot, and the row.
    lower: Vec<f64>,
    upper: Vec<f64>,
}

fn column(sets: &[Candidates], values: &[f64]) -> Vec<f64> {
    sets.iter().flat_map(|set| set.formula.evaluate(values, &[set.data.as_slice()], set.data.nrows())).collect()
}

/// The place and the size of the largest scaled entry.
fn peak(column: &[f64], scales: &[f64]) -> (usize, f64) {
    let sizes = column.iter().zip(scales).map(|(value, scale)| (value * scale).abs()).enumerate();
    sizes.fold((0, 0.0), |best, own| if own.1 > best.1 { own } else { best })
}

fn subtract(column: &mut [f64], factor: f64, lower: &[f64]) {
    column.iter_mut().zip(lower).for_each(|(value, lower)| *value -= factor * lower);
}

impl Goal {
    fn unit(self, column: &[f64], scales: &[f64]) -> f64 {
        if self.is_each { peak(column, scales).1.clamp(LEAST, 1.0) } else { 1.0 }
    }
}

impl<'a> Elimination<'a> {
    /// Gives `None` if it would take too many terms.
    pub(super) fn new(sets: &'a [Candidates], samples: &[Vec<f64>], goal: Goal) -> Result<Option<Self>> {
        let mut columns: Vec<_> = samples.par_iter().map(|values| column(sets, values)).collect();
        if let Some(at) = columns.iter().position(|column| !column.iter().all(|value| value.is_finite())) {
            bail!(NotFinite, "a coefficient is NaN or infinite somewhere for {:?}; check the ranges", samples[at]);
        }
        let rows = Vec::from_iter(sets.iter().enumerate().flat_map(|(at, set)| {
            (0..set.classes.len()).flat_map(move |output| (0..set.data.nrows()).map(move |point| [at, output, point]))
        }));
        let largest = |row: usize| columns.iter().fold(f64::MIN_POSITIVE, |all, it| it[row].abs().max(all));
        let (sizes, mut units): (Vec<_>, _) = ((0..rows.len()).into_par_iter().map(largest).collect(), BTreeMap::new());
        let class = |&[set, output, _]: &[usize; 3]| (set, sets[set].classes[output]);
        for (row, size) in rows.iter().zip(sizes) {
            units.entry(class(row)).and_modify(|unit: &mut f64| *unit = unit.max(size)).or_insert(size);
        }
        let scales = Vec::from_iter(rows.iter().map(|row| 1.0 / units[&class(row)]));
        let units: Vec<_> = columns.par_iter().map(|column| goal.unit(column, &scales)).collect();
        let (mut peaks, mut steps): (Vec<_>, _) =
            (columns.par_iter().map(|it| peak(it, &scales)).collect(), Vec::new());
        loop {
            let left = |sample: usize| peaks[sample].1 / units[sample];
            let worst = (0..samples.len()).max_by(|&a, &b| left(a).total_cmp(&left(b)));
            let Some(sample) = worst.filter(|&sample| left(sample) > goal.tolerance) else {
                return Ok(Some(Self { sets, goal, rows, scales, steps }));
            };
            if steps.len() == MOST_TERMS {
                return Ok(None);
            }
            let row = peaks[sample].0;
            let lower = Vec::from_iter(columns[sample].iter().map(|value| value / columns[sample][row]));
            let upper = Vec::from_iter(columns.iter().map(|column| column[row]));
            columns.par_iter_mut().zip(&upper).zip(&mut peaks).for_each(|((column, &factor), own)| {
                subtract(column, factor, &lower);
                *own = peak(column, &scales);
            });
            peaks[sample].1 = 0.0;
            steps.push(Step { row, sample, lower, upper });
        }
    }

    /// The sample of each term.
    pub(super) fn samples(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().map(|step| step.sample)
    }

    /// What the terms leave of other samples, as the goal measures it, on a few of the rows.
    pub(super) fn misses(&self, samples: &[Vec<f64>]) -> Vec<f64> {
        let stride = self.rows.len().div_ceil(PROBES).max(1);
        let pivots = BTreeSet::from_iter(self.steps.iter().map(|step| self.rows[step.row]).map(|it| (it[0], it[2])));
        let keeps = |set: usize, point: usize| point.is_multiple_of(stride) || pivots.contains(&(set, point));
        let kept = Vec::from_iter((0..self.rows.len()).filter(|&row| keeps(self.rows[row][0], self.rows[row][2])));
        let sets = Vec::from_iter(self.sets.iter().enumerate().map(|(at, set)| {
            let points = Vec::from_iter((0..set.data.nrows()).filter(|&point| keeps(at, point)));
            Candidates { formula: set.formula.clone(), classes: Vec::new(), data: set.data.select_rows(&points) }
        }));
        let few = |all: &[f64]| Vec::from_iter(kept.iter().map(|&row| all[row]));
        let steps = self.steps.iter().map(|step| (kept.partition_point(|&row| row < step.row), few(&step.lower)));
        let (steps, scales) = (Vec::from_iter(steps), few(&self.scales));
        let miss = |values: &Vec<f64>| {
            let mut column = column(&sets, values);
            let unit = self.goal.unit(&column, &scales);
            for (row, lower) in &steps {
                let factor = column[*row];
                subtract(&mut column, factor, lower);
            }
            if column.iter().all(|value| value.is_finite()) { peak(&column, &scales).1 / unit } else { f64::INFINITY }
        };
        samples.par_iter().map(miss).collect()
    }

    pub(super) fn interpolant(&self) -> Interpolant {
        let steps = &self.steps;
        let entry =
            |i: usize, j: usize| if i > j { steps[j].lower[steps[i].row] } else { steps[i].upper[steps[j].sample] };
        let points = self.sets.iter().enumerate().filter_map(|(at, set)| {
            let own =
                Vec::from_iter(steps.iter().map(|step| self.rows[step.row]).enumerate().filter(|it| it.1[0] == at));
            let data = DMatrix::from_fn(own.len(), set.data.ncols(), |point, input| set.data[(own[point].1[2], input)]);
            let picks = Vec::from_iter(own.iter().map(|&(place, [_, output, _])| [output, place]));
            (!own.is_empty()).then(|| Points { formula: set.formula.clone(), data, picks })
        });
        Interpolant { points: points.collect(), factors: DMatrix::from_fn(steps.len(), steps.len(), entry) }
    }
}

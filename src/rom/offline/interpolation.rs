//! Discrete empirical interpolation of what does not split into terms.
//!
//! The coefficient's values at quadrature points, for many samples, are a matrix. Gaussian elimination with complete
//! pivoting picks a sample and a point at each step. The form at those samples gives the terms, so they have the full
//! problem's own quadrature (Barrault et al., 2004; Chaturantabut and Sorensen, 2010).

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Statement;
use crate::error::{Result, bail};
use crate::rom::online::{Interpolant, Points};
use crate::tape::Formula;
use crate::vector::Vector;

/// The rows and the samples of each attempt.
const ATTEMPTS: [(usize, usize); 3] = [(1 << 15, 256), (1 << 17, 512), (1 << 17, 2048)];

const MOST_TERMS: usize = 400;

/// New samples on which the whole assembly is compared, and how many times the tolerance it may be off there.
const CHECKS: (usize, f64) = (16, 10.0);

/// Points at which a formula's outputs may be matched.
pub(super) struct Candidates {
    pub(super) formula: Formula,
    /// Outputs of one class have one unit.
    pub(super) classes: Vec<usize>,
    /// A row for each point.
    pub(super) data: DMatrix<f64>,
}

impl Statement<'_> {
    /// The interpolant, and the values that give its terms. `candidates` gives about so many rows, and `whole` what is
    /// assembled from the coefficient on all of the mesh.
    pub(super) fn interpolate(
        &self,
        candidates: &dyn Fn(usize) -> Result<Vec<Candidates>>,
        whole: &dyn Fn(&[f64]) -> Result<Vector>,
    ) -> Result<(Interpolant, Vec<Vec<f64>>)> {
        let (varying, tolerance) = (self.varying(), self.interpolation_tolerance);
        for (rows, count) in ATTEMPTS {
            let mut samples = varying.low_discrepancy(count)?;
            samples.extend((varying.ranges.len() <= 6).then(|| varying.grid(2)).transpose()?.unwrap_or_default());
            let Some((interpolant, chosen)) = eliminate(&candidates(rows)?, &samples, tolerance)? else { break };
            let chosen = Vec::from_iter(chosen.into_iter().map(|at| samples[at].clone()));
            let terms = chosen.iter().map(|values| whole(values)).collect::<Result<Vec<_>>>()?;
            let mut largest = terms.iter().try_fold(0_f64, |largest, term| Result::Ok(largest.max(term.norm()?)))?;
            let mut worst = 0_f64;
            for values in varying.random(CHECKS.0, 0)? {
                let mut miss = whole(&values)?;
                largest = largest.max(miss.norm()?);
                interpolant
                    .at(&values)
                    .iter()
                    .zip(&terms)
                    .try_for_each(|(weight, term)| miss.add_scaled(-weight, term))?;
                worst = worst.max(miss.norm()?);
            }
            if worst <= CHECKS.1 * tolerance * largest {
                return Ok((interpolant, chosen));
            }
        }
        bail!(
            NotConverged,
            "a coefficient does not split into functions of the parameters and of the position, and {MOST_TERMS} terms do \
             not interpolate it to {tolerance:e}; it may jump or peak at a place that moves, so smooth it, narrow the \
             ranges or raise Reduction::interpolation_tolerance"
        )
    }
}

/// The interpolant and its samples, unless it would have too many terms.
fn eliminate(sets: &[Candidates], samples: &[Vec<f64>], tolerance: f64) -> Result<Option<(Interpolant, Vec<usize>)>> {
    let column = |values: &Vec<f64>| -> Vec<f64> {
        sets.iter().flat_map(|set| set.formula.evaluate(values, &[set.data.as_slice()], set.data.nrows())).collect()
    };
    let mut columns: Vec<Vec<f64>> = samples.par_iter().map(column).collect();
    if let Some(at) = columns.iter().position(|column| !column.iter().all(|value| value.is_finite())) {
        bail!(NotFinite, "a coefficient is NaN or infinite somewhere for {:?}; check the ranges", samples[at]);
    }
    // The set, the output and the point of each row.
    let rows = sets.iter().enumerate().flat_map(|(at, set)| {
        (0..set.classes.len()).flat_map(move |output| (0..set.data.nrows()).map(move |point| (at, output, point)))
    });
    let rows = Vec::from_iter(rows);
    let sizes: Vec<f64> =
        (0..rows.len()).into_par_iter().map(|row| columns.iter().fold(0.0, |all, it| it[row].abs().max(all))).collect();
    let (class, mut units) = (
        |&(set, output, _): &(usize, usize, usize)| (set, sets[set].classes[output]),
        std::collections::BTreeMap::new(),
    );
    for (row, size) in rows.iter().zip(sizes) {
        let unit = units.entry(class(row)).or_insert(f64::MIN_POSITIVE);
        *unit = size.max(*unit);
    }
    let scales = Vec::from_iter(rows.iter().map(|row| 1.0 / units[&class(row)]));
    let peak = |column: &[f64]| {
        let sizes = column.iter().zip(&scales).map(|(value, scale)| (value * scale).abs()).enumerate();
        sizes.fold((0, 0.0), |best, own| if own.1 > best.1 { own } else { best })
    };
    let (mut peaks, mut pivots): (Vec<_>, _) = (columns.par_iter().map(|column| peak(column)).collect(), Vec::new());
    // Each step's column over its pivot, and its row.
    let mut steps = Vec::<(Vec<f64>, Vec<f64>)>::new();
    while let Some(sample) =
        (0..samples.len()).max_by(|&a, &b| peaks[a].1.total_cmp(&peaks[b].1)).filter(|&at| peaks[at].1 > tolerance)
    {
        if pivots.len() == MOST_TERMS {
            return Ok(None);
        }
        let row = peaks[sample].0;
        let lower = Vec::from_iter(columns[sample].iter().map(|value| value / columns[sample][row]));
        let upper = Vec::from_iter(columns.iter().map(|column| column[row]));
        columns.par_iter_mut().zip(&upper).zip(&mut peaks).for_each(|((column, factor), own)| {
            column.iter_mut().zip(&lower).for_each(|(value, lower)| *value -= factor * lower);
            *own = peak(column);
        });
        peaks[sample].1 = 0.0;
        steps.push((lower, upper));
        pivots.push((row, sample));
    }
    let entry = |i: usize, j: usize| if i > j { steps[j].0[pivots[i].0] } else { steps[i].1[pivots[j].1] };
    let points = sets.iter().enumerate().filter_map(|(at, set)| {
        let own = Vec::from_iter(pivots.iter().map(|pivot| rows[pivot.0]).enumerate().filter(|(_, row)| row.0 == at));
        let data = DMatrix::from_fn(own.len(), set.data.ncols(), |point, input| set.data[(own[point].1.2, input)]);
        let picks = Vec::from_iter(own.iter().map(|&(place, (_, output, _))| [output, place]));
        (!own.is_empty()).then(|| Points { formula: set.formula.clone(), data, picks })
    });
    let interpolant =
        Interpolant { points: points.collect(), factors: DMatrix::from_fn(pivots.len(), pivots.len(), entry) };
    Ok(Some((interpolant, pivots.iter().map(|pivot| pivot.1).collect())))
}

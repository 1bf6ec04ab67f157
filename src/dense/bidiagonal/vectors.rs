//! Singular vectors that are orthogonal whichever range they were asked for in.
//!
//! A vector from a twisted factorisation is wrong by the precision over the relative gap to the next value, and a cluster
//! has no gap. So the vectors are taken from a nearby matrix, whose entries are moved by a few rounding errors in a fixed
//! pseudo-random way. That spreads every cluster, and at 106 bits its gaps are wide enough. The few values that still
//! fall close together form small groups, which are always computed whole and go through Gram-Schmidt.

use std::ops::Range;

use super::numbers::{Key, Long, Number, OCTAVE, Wide, key_of_power};
use super::search::Search;
use super::sturm::{Probe, Sturm};
use super::twisted::Twisted;
use super::{Entries, LARGEST};
use crate::dense::View;
use crate::dense::entries::noise;
use crate::device::{Buffer, Device, Scalar};
use crate::error::Result;
use crate::vector::power_of_two;

/// Smaller values, relative to the largest entry, are tiny: they may be too small for any floating-point number, so
/// their vectors come from [`Nearby::lifted`]. It is no round number, at which a cluster might lie.
const TINY: Key = key_of_power(-120) + OCTAVE / 1009 * 433;

/// The exponent of what tiny values are lifted to. Values that are not tiny move by less than the precision.
const LIFT: i32 = -180;

/// The exponent of the least entry. Zeros are raised to it, so that the matrix never splits.
const FLOOR: i32 = -240;

/// The spacing of the search: 64 rounding errors, so that every range finds the same bits for a value.
const STEP: Key = OCTAVE >> 98;

/// The nearby matrix.
pub(super) struct Nearby<'a> {
    device: &'a Device,
    /// The squares of each diagonal entry and of the entry above it.
    squares: Vec<[Long; 2]>,
    signs: Vec<[f64; 2]>,
    /// The largest relative change of a square.
    change: f64,
}

impl<'a> Nearby<'a> {
    pub(super) fn new(device: &'a Device, entries: &Entries) -> Self {
        let n = entries.diagonal.len() as f64;
        // It grows with n, so that two values of even the largest cluster are most unlikely to fall within one step.
        let change = f64::EPSILON * n.sqrt().max(16.0).min(2.0 * n);
        let square = |entry: Wide, index: usize| {
            let size = Long::new(entry.rounded().abs().max(power_of_two(FLOOR)));
            let square = size.times(size).times(Long::sum(1.0, change * noise(0, index, 0)));
            Long::sum(square.high, square.low)
        };
        let squares = entries.rows().enumerate().map(|(i, row)| [square(row[0], 2 * i), square(row[1], 2 * i + 1)]);
        let signs = entries.rows().map(|row| row.map(|entry| entry.fraction));
        Self { device, squares: squares.collect(), signs: signs.collect(), change }
    }

    /// Whether a value with this key in the given matrix may be tiny in this one.
    pub(super) fn may_be_tiny(key: Key) -> bool {
        key < TINY + OCTAVE
    }

    /// Writes the left and right vectors, from the largest value down, of the values from the `first` smallest on. The rising
    /// `keys` are those values in the given matrix.
    pub(super) fn vectors(&self, first: usize, keys: &[Key], [u, v]: [&mut Buffer<f64>; 2]) -> Result<()> {
        let (n, end) = (self.squares.len(), first + keys.len());
        let Some(&least) = keys.first() else { return Ok(()) };

        let whole = self.problem(self.squares.clone(), TINY)?;
        let tiny = if Self::may_be_tiny(least) { whole.probe(&[TINY & !(STEP - 1)])?[0].below as usize } else { 0 };
        let split = tiny.clamp(first, end);
        let margin = ((self.change + 4.0 * f64::EPSILON) * OCTAVE as f64) as Key;
        let hints = keys[split - first..].iter().flat_map(|&key| [key.max(margin) - margin, key + margin]);
        whole.vectors(split..end, hints.collect(), [u, v], 0)?;
        drop(whole);

        if split > first {
            // Any left vector of a tiny value goes with any right one, to far below the rounding error.
            let (count, least) = (split - first, key_of_power(i64::from(LIFT) - 1));
            let hints = || (i64::from(LIFT)..-118).map(key_of_power).collect();
            self.problem(self.lifted(true), least)?.vectors(first..split, hints(), [u, v], end - split)?;
            // The left vectors wait here, while the other lifted matrix fills both blocks.
            let mut kept = self.device.scratch(n * count)?;
            copy_columns(n, u, end - split..keys.len(), &mut kept, 0)?;
            self.problem(self.lifted(false), least)?.vectors(first..split, hints(), [u, v], end - split)?;
            copy_columns(n, &kept, 0..count, u, end - split)?;
        }
        Ok(())
    }

    /// The squares of the bidiagonal C with C Cᵀ = B Bᵀ + D for the `left` vectors, or else with CᵀC = BᵀB + D, where D
    /// is a pseudo-random diagonal of about the square of the lift. Nothing is subtracted, so nothing cancels.
    fn lifted(&self, left: bool) -> Vec<[Long; 2]> {
        let (n, mut lifted) = (self.squares.len(), self.squares.clone());
        let mut carried = Long::new(0.0);
        for step in 0..n {
            let (i, link) = if left { (n - 1 - step, n - 1 - step) } else { (step, step + 1) };
            let added = carried.plus(Long::new(power_of_two(2 * LIFT) * (2.0 + noise(0, i, 1))));
            lifted[i][0] = self.squares[i][0].plus(added);
            if step + 1 < n {
                let share = self.squares[link][1].over(lifted[i][0]);
                lifted[link][1] = share.times_plus(self.squares[i][0], Long::new(power_of_two(2 * FLOOR)));
                carried = share.times(added);
            }
        }
        lifted
    }

    fn problem(&self, squares: Vec<[Long; 2]>, least: Key) -> Result<Problem> {
        let roots =
            squares.iter().zip(&self.signs).map(|(row, signs)| [0, 1].map(|k| row[k].root().copysign(signs[k])));
        let entries = self.device.upload(Vec::from_iter(roots))?;
        Ok(Problem { matrix: Twisted { squares: Sturm::new(self.device, squares)?, entries }, least })
    }
}

fn copy_columns(n: usize, from: &Buffer<f64>, columns: Range<usize>, to: &mut Buffer<f64>, first: usize) -> Result<()> {
    let end = first + columns.len();
    let from = View::of(from, Scalar::F64, n, columns.end).column_range(columns);
    View::of_mut(to, Scalar::F64, n, end).column_range(first..end).assign(from)
}

/// A matrix, and a key below all its values that are wanted.
struct Problem {
    matrix: Twisted,
    least: Key,
}

impl Problem {
    fn probe(&self, keys: &[Key]) -> Result<Vec<Probe>> {
        let shifts = keys.iter().map(|&key| Long::from_key(key)).map(|point| point.times(point).negated());
        self.matrix.squares.probe(shifts.collect())
    }

    fn find(&self, wanted: Range<usize>, mut hints: Vec<Key>) -> Result<Vec<Key>> {
        hints.retain(|key| (self.least..LARGEST).contains(key));
        hints.extend([self.least, LARGEST]);
        let (order, width) = (self.matrix.entries.len(), self.matrix.squares.width());
        Search { probe: &|keys| self.probe(keys), order, width, step: STEP }.run(hints, wanted)
    }

    /// Writes the vectors of the `wanted` values, from the largest down, to the columns from `first` on.
    fn vectors(
        &self,
        wanted: Range<usize>,
        hints: Vec<Key>,
        [u, v]: [&mut Buffer<f64>; 2],
        first: usize,
    ) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let n = self.matrix.entries.len();
        // Vectors of values that are further apart than this are orthogonal to about n ε.
        let gap = (OCTAVE >> 50) / n as Key;
        let (mut known, mut keys) = (wanted.clone(), self.find(wanted.clone(), hints)?);
        while known.len() < n {
            // The neighbours that may belong to a group at either end.
            let (low, high) = (keys[0], keys[keys.len() - 1]);
            let reach = [(low - gap - 2 * STEP).max(self.least), high + gap + 2 * STEP].map(|key| key & !(STEP - 1));
            let counts = self.probe(&reach)?;
            let wider = known.start.min(counts[0].below as usize)..known.end.max(counts[1].below as usize);
            if wider == known {
                break;
            }
            keys.splice(..0, self.find(wider.start..known.start, vec![reach[0], low + STEP])?);
            keys.extend(self.find(known.end..wider.end, vec![high - STEP, reach[1]])?);
            known = wider;
        }

        keys.reverse();
        let values = Vec::from_iter(keys.iter().map(|&key| Long::from_key(key)));
        let starts_group = |&at: &usize| at == 0 || at == keys.len() || keys[at - 1].abs_diff(keys[at]) > gap;
        let bounds = Vec::from_iter((0..=keys.len()).filter(starts_group));
        let solve = |bounds: &[usize], blocks: [&mut Buffer<f64>; 2], first: usize| {
            let values = &values[bounds[0]..bounds[bounds.len() - 1]];
            self.matrix.solve(values, &Vec::from_iter(bounds.iter().map(|&at| (at - bounds[0]) as u64)), blocks, first)
        };

        let columns = known.end - wanted.end..known.end - wanted.start;
        let inside = &bounds[bounds.partition_point(|&at| at < columns.start)..];
        let inside = &inside[..inside.partition_point(|&at| at <= columns.end)];
        if inside.len() > 1 {
            solve(inside, [u, v], first + inside[0] - columns.start)?;
        }
        for group in bounds.windows(2) {
            let part = group[0].max(columns.start)..group[1].min(columns.end);
            if !part.is_empty() && part.len() < group[1] - group[0] {
                let block = || u.device().scratch(n * (group[1] - group[0]));
                let (mut left, mut right) = (block()?, block()?);
                solve(group, [&mut left, &mut right], 0)?;
                let (from, to) = (part.start - group[0]..part.end - group[0], first + part.start - columns.start);
                copy_columns(n, &left, from.clone(), u, to)?;
                copy_columns(n, &right, from, v, to)?;
            }
        }
        Ok(())
    }
}

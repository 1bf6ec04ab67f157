//! One step of smoothing a prolongation, on the CPU.

use super::prolongation::WIDEST;
use super::tentative::DEPENDENT;
use crate::sparse::{Matrix, Pattern};

/// out = (I − weight D⁻¹ A) old, in the prolongation's pattern.
pub(super) struct Step<'a> {
    pub(super) matrix: &'a Matrix,
    pub(super) inverses: &'a [f64],
    pub(super) weight: f64,
    pub(super) pattern: &'a Pattern,
    /// The values of an earlier step. Without them, each node has a `tentative` block at its `own` aggregate, if that is
    /// one of the `aggregates`.
    pub(super) old: Option<&'a [f64]>,
    pub(super) own: &'a [u32],
    pub(super) aggregates: usize,
    pub(super) tentative: &'a [f64],
    /// The coarse modes.
    pub(super) factors: &'a [f64],
}

impl Step<'_> {
    pub(super) fn run(&self, out: &mut Matrix) {
        let (r, m) = out.block();
        // Besides its room, a thread has the place of each aggregate in the row, plus one, or 0 if it is not a source.
        let state = || (vec![0.0; r * r + (WIDEST + 2) * r * m + m * (m + 2)], vec![0; self.aggregates]);
        self.pattern.for_rows((out.values_mut().host_mut(), r * m), state, |row, values, (room, places)| {
            let sources = self.pattern.host_row(row);
            sources.iter().zip(1..).for_each(|(&source, place)| places[source as usize] = place);
            // Literal sizes unroll the loops over a block.
            match (r, m) {
                _ if sources.is_empty() => {}
                (1, 1) => self.row(1, 1, row, values, room, places),
                (3, 6) => self.row(3, 6, row, values, room, places),
                (6, 6) => self.row(6, 6, row, values, room, places),
                _ => self.row(r, m, row, values, room, places),
            }
            sources.iter().for_each(|&source| places[source as usize] = 0);
        });
    }

    #[inline(always)]
    fn row(&self, r: usize, m: usize, row: usize, values: &mut [f64], room: &mut [f64], places: &[u8]) {
        let (fine, sources, size) = (self.matrix.pattern(), self.pattern.host_row(row), r * m);
        let factor = |source: u32| &self.factors[source as usize * m * m..][..m * m];
        let (step, room) = room.split_at_mut(r * r);
        let (term, room) = room.split_at_mut(size);
        // The first block is what falls outside the pattern, times the coarse modes.
        let (sums, room) = room.split_at_mut((WIDEST + 1) * size);
        let (inverse, mut is_cut) = (&self.inverses[row * r * r..][..r * r], false);
        let blocks = self.matrix.values().host()[fine.host_entries(row).start * r * r..].chunks_exact(r * r);
        sums.fill(0.0);
        for (&node, a) in fine.host_row(row).iter().zip(blocks) {
            let node = node as usize;
            for (at, step) in step.iter_mut().enumerate() {
                let sum: f64 = (0..r).map(|k| inverse[at / r * r + k] * a[k * r + at % r]).sum();
                *step = f64::from(node == row && at / r == at % r) - self.weight * sum;
            }
            let (columns, old) = match self.old {
                Some(old) => (self.pattern.host_row(node), &old[self.pattern.host_entries(node).start * size..]),
                None if (self.own[node] as usize) < self.aggregates => {
                    (&self.own[node..=node], &self.tentative[node * size..])
                }
                None => continue,
            };
            for (&source, old) in columns.iter().zip(old.chunks_exact(size)) {
                let place = usize::from(places[source as usize]);
                is_cut |= place == 0;
                if size == 1 {
                    // A scalar takes either way with no branch, which could not be predicted.
                    sums[place] += step[0] * old[0] * [factor(source)[0], 1.0][usize::from(place > 0)];
                } else if place > 0 {
                    add_product((r, r, m), step, old, &mut sums[place * size..][..size]);
                } else {
                    term.fill(0.0);
                    add_product((r, r, m), step, old, term);
                    add_product((r, m, m), term, factor(source), sums);
                }
            }
        }
        let (lost, kept) = sums.split_at_mut(size);
        values.copy_from_slice(&kept[..values.len()]);
        if !is_cut {
            return;
        }
        share_out(m, sources.iter().flat_map(|&source| factor(source).chunks_exact(m)), lost, room);
        for (&source, block) in sources.iter().zip(values.chunks_exact_mut(size)) {
            for (at, value) in block.iter_mut().enumerate() {
                *value += (0..m).map(|k| factor(source)[at % m * m + k] * lost[at / m * m + k]).sum::<f64>();
            }
        }
    }
}

/// Adds the product of an r × k and a k × c block.
#[inline(always)]
fn add_product((r, k, c): (usize, usize, usize), a: &[f64], b: &[f64], to: &mut [f64]) {
    for i in 0..r {
        for j in 0..c {
            to[i * c + j] += (0..k).map(|l| a[i * k + l] * b[l * c + j]).sum::<f64>();
        }
    }
}

/// Replaces each line of `lost` by that line times (FᵀF)⁺, where F has the given lines. They are merged into one
/// triangle by Givens rotations, so that nothing is squared.
#[inline(always)]
fn share_out<'a>(m: usize, lines: impl Iterator<Item = &'a [f64]> + Clone, lost: &mut [f64], room: &mut [f64]) {
    if m == 1 {
        let squares: f64 = lines.map(|line| line[0] * line[0]).sum();
        return lost.iter_mut().for_each(|lost| *lost = if squares == 0.0 { 0.0 } else { *lost / squares });
    }
    room.fill(0.0);
    let (merged, room) = room.split_at_mut(m * m);
    let (noise, line) = room[..2 * m].split_at_mut(m);
    for given in lines.clone() {
        noise.iter_mut().zip(given).for_each(|(noise, value)| *noise = noise.max(DEPENDENT * value.abs()));
    }
    for given in lines {
        line.copy_from_slice(given);
        for (k, upper) in merged.chunks_exact_mut(m).enumerate() {
            if line[k].abs() > noise[k] {
                let inverse = (upper[k] * upper[k] + line[k] * line[k]).sqrt().recip();
                let (cosine, sine) = (upper[k] * inverse, line[k] * inverse);
                for (upper, lower) in upper[k..].iter_mut().zip(&mut line[k..]) {
                    (*upper, *lower) = (cosine * *upper + sine * *lower, cosine * *lower - sine * *upper);
                }
            }
        }
    }
    let divide = |value: f64, k: usize| if merged[k * m + k] == 0.0 { 0.0 } else { value / merged[k * m + k] };
    for lost in lost.chunks_exact_mut(m) {
        for k in 0..m {
            lost[k] = divide(lost[k] - (0..k).map(|l| lost[l] * merged[l * m + k]).sum::<f64>(), k);
        }
        for k in (0..m).rev() {
            lost[k] = divide(lost[k] - (k + 1..m).map(|l| merged[k * m + l] * lost[l]).sum::<f64>(), k);
        }
    }
}

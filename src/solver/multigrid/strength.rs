//! How strongly a matrix couples each pair of nodes.
//!
//! The *pull* between two nodes is minus the energy that their block gives to the translations. For a scalar it is the
//! negated entry. For a solid it is the negated trace, which is a Laplacian's entry with the solid's stiffness and the
//! mesh's stretch. Coarse levels have the same measure, since their modes hold the translations.

use rayon::prelude::*;

use crate::device::{Buffer, Grid, Source, source};
use crate::error::Result;
use crate::sparse::{Matrix, Modes, Pattern};
use crate::vector::grain;

const KERNELS: Source = source!("solver/strength.cu");

/// A node whose pulls add up to less than this share of its diagonal is left to the smoother.
const DOMINANT: f64 = 0.2;

/// So is one with more neighbours than this, which would draw them all into one aggregate.
const LONGEST: usize = 4096;

/// The pulls of a matrix, as logarithms in 16 bits.
pub(super) struct Strength {
    /// For each block. It is 0 on the diagonal, and where the nodes do not pull.
    pub(super) weights: Buffer<u16>,
    /// For each node its largest weight, or 0 if it is left to the smoother.
    pub(super) peaks: Buffer<u16>,
}

/// The difference of weights that stands for this ratio of pulls, which is below 1.
pub(super) fn slack(ratio: f64) -> u32 {
    (-32.0 * ratio.log2()).round() as u32
}

/// 32 times the binary logarithm of a positive number, plus a constant. It is 0 for any other. A parabola stands for
/// the logarithm within an octave.
fn loudness(value: f64) -> u16 {
    let bits = (value.to_bits() >> 36) as u32;
    let fraction = bits & 0xffff;
    let rounded = (bits + ((fraction * (0x1_0000 - fraction)) >> 16) * 355 / 1024 + 1024) >> 11;
    if value > 0.0 { rounded.min(0xffff) as u16 } else { 0 }
}

impl Strength {
    pub(super) fn of(matrix: &Matrix, modes: &Modes) -> Result<Self> {
        let (device, pattern, width) = (matrix.device(), matrix.pattern(), matrix.block().0);
        assert!(modes.values.len() == matrix.rows() * modes.count && modes.translations <= modes.count);
        let (mut weights, mut peaks) = (device.scratch(pattern.indices.len())?, device.scratch(pattern.rows)?);
        if let Some(gpu) = device.gpu() {
            let Modes { count, translations, values } = modes;
            // SAFETY: the modes have a row for each unknown, and the results an entry for each block or node.
            unsafe {
                gpu.kernel(KERNELS, "weigh_blocks", &[("R", width), ("M", *count)])?.launch(
                    Grid::over(8 * pattern.rows),
                    &[&pattern.rows, &matrix.argument(), values, translations, &DOMINANT, &LONGEST, &weights, &peaks],
                )?;
            }
            return Ok(Self { weights, peaks });
        }
        let excesses = || vec![0.0; modes.translations];
        let marks = Vec::from_iter((0..pattern.rows).map(|_| std::sync::atomic::AtomicBool::new(false)));
        pattern.for_rows((weights.host_mut(), 1), excesses, |row, weights, excess| {
            // Literal sizes unroll the loops over a block.
            let coupled = match (width, modes.count, modes.translations) {
                (1, 1, 1) => weigh_row(matrix, modes, (1, 1, 1), row, weights, excess),
                (3, 6, 3) => weigh_row(matrix, modes, (3, 6, 3), row, weights, excess),
                sizes => weigh_row(matrix, modes, sizes, row, weights, excess),
            };
            marks[row].store(coupled && weights.len() <= LONGEST, std::sync::atomic::Ordering::Relaxed);
        });
        peaks.host_mut().par_iter_mut().zip(marks).enumerate().with_min_len(grain(16)).for_each(
            |(row, (peak, mark))| {
                let largest = weights.host()[pattern.host_entries(row)].iter().max();
                *peak = largest.copied().filter(|_| mark.into_inner()).unwrap_or(0);
            },
        );
        Ok(Self { weights, peaks })
    }

    /// The pairs whose pull is at least `ratio` times the geometric mean of their strongest.
    pub(super) fn graph(&self, matrix: &Matrix, ratio: f64) -> Result<Pattern> {
        let (device, pattern, slack) = (matrix.device(), matrix.pattern(), slack(ratio));
        let rows = pattern.rows;
        if let Some(gpu) = device.gpu() {
            let kernel = gpu.kernel(KERNELS, "list_strong", &[])?;
            // SAFETY: the weights are this matrix's, and both launches list the same columns.
            return Pattern::listed(device, (rows, rows), |out| unsafe {
                kernel.launch(Grid::over(rows), &[&rows, &matrix.argument(), &self.weights, &self.peaks, &slack, out])
            });
        }
        let peaks = self.peaks.host();
        Pattern::from_rows(device, (rows, rows), |row, columns| {
            let own = u32::from(peaks[row]);
            for (column, weight) in self.host_row(pattern, row) {
                let other = u32::from(peaks[column as usize]);
                if other > 0 && 2 * (weight + slack) >= own + other {
                    columns.push(column);
                }
            }
        })
    }

    /// The neighbours that pull a node, with their weights, on the CPU. One that is left to the smoother has none.
    pub(super) fn host_row<'a>(&'a self, pattern: &'a Pattern, row: usize) -> impl Iterator<Item = (u32, u32)> + Clone {
        let columns = if self.peaks.host()[row] == 0 { &[] } else { pattern.host_row(row) };
        let pairs = columns.iter().zip(&self.weights.host()[pattern.host_entries(row)]);
        pairs.filter(|(_, weight)| **weight > 0).map(|(&column, &weight)| (column, weight.into()))
    }
}

/// Writes the weights of a row, and tells whether its pulls matter beside its diagonal in some translation.
#[inline(always)]
fn weigh_row(
    matrix: &Matrix,
    modes: &Modes,
    (width, count, translations): (usize, usize, usize),
    row: usize,
    weights: &mut [u16],
    excess: &mut [f64],
) -> bool {
    let (pattern, modes) = (matrix.pattern(), modes.values.host());
    let blocks = matrix.values().host()[pattern.host_entries(row).start * width * width..].chunks_exact(width * width);
    let own = &modes[row * width * count..][..width * count];
    excess.fill(0.0);
    for ((weight, &column), a) in weights.iter_mut().zip(pattern.host_row(row)).zip(blocks) {
        let (other, mut pull) = (&modes[column as usize * width * count..][..width * count], 0.0);
        for (m, excess) in excess[..translations].iter_mut().enumerate() {
            let force = |i: usize| (0..width).map(|j| a[i * width + j] * other[j * count + m]).sum::<f64>();
            let energy: f64 = (0..width).map(|i| own[i * count + m] * force(i)).sum();
            *excess += if column as usize == row { -DOMINANT * energy } else { (-energy).max(0.0) };
            pull -= energy;
        }
        *weight = if column as usize == row { 0 } else { loudness(pull) };
    }
    excess.iter().any(|&excess| excess > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_follow_the_logarithm_over_the_range_of_f64() {
        for value in (-3000..3000).map(|power| 1.2345f64.powi(power)) {
            let weight = f64::from(loudness(value)) - f64::from(loudness(1.0));
            assert!((weight - 32.0 * value.log2()).abs() < 0.8, "{value} has {weight}");
        }
        assert_eq!([0.0, -1.0, f64::NAN].map(loudness), [0; 3]);
    }
}

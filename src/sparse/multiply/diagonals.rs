//! DIA and HDC: diagonals stored with no indices, band of rows by band of rows, and the remainder in CSR.
//!
//! HDC is the format of Yang et al., IJHPCA 2014, with blocks for entries. The values are the segments, as
//! `[segment][i][j][row in the band]`, then the blank segment, then the remainder's blocks. A gap holds a negative zero
//! and no entry does, so a product can pass over gaps at no cost in bytes.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::bands::{Bands, KERNELS, Place};
use super::csr::Rows;
use super::task::{BAND, Task};
use super::values::{Value, Values};
use super::{check_count, on_skeleton};
use crate::device::{Buffer, Grid, Source};
use crate::error::Result;
use crate::sparse::{Format, Matrix, Pattern};

pub(super) const KERNEL: Source = on_skeleton!("diagonals.cuh");

const GAP: f64 = -0.0;

pub(super) struct Diagonals {
    bands: Bands,
    /// For each band, whether it has entries that lie on no kept diagonal.
    has_rest: Buffer<u32>,
    /// Those entries in CSR. There are no offsets if there are no entries.
    rest_offsets: Buffer<u32>,
    rest_indices: Buffer<u32>,
}

fn band_rows(pattern: &Pattern, band: usize) -> Range<usize> {
    band * BAND..pattern.rows.min((band + 1) * BAND)
}

impl Diagonals {
    /// The structure of DIA, or of either form of HDC.
    pub(super) fn new(matrix: &Matrix, format: Format) -> Result<Self> {
        let (pattern @ Pattern { rows, columns, offsets, indices, .. }, device) =
            (&**matrix.pattern(), matrix.device());
        check_count(format, "rows and columns", *rows.max(columns), 31)?;
        let bands = match format {
            Format::Dia => Bands::all(matrix)?,
            _ => Bands::chosen(matrix, format == Format::SymmetricHdc)?,
        };
        let (mut counts, mut has_rest) = (device.scratch::<u32>(*rows)?, device.scratch::<u32>(bands.count())?);
        if let Some(gpu) = device.gpu() {
            let (kernel, grid) = (gpu.kernel(KERNELS, "count_rest", &[])?, Grid::new(bands.count(), BAND));
            // SAFETY: the bands are this pattern's, with a count for each row and a flag for each band.
            unsafe { kernel.launch(grid, &[rows, offsets, indices, &bands.argument(), &counts, &has_rest])? };
        } else {
            let all = counts.host_mut().par_chunks_mut(BAND).zip(has_rest.host_mut()).enumerate();
            all.for_each(|(band, (counts, has_rest))| {
                for (count, row) in counts.iter_mut().zip(band * BAND..) {
                    *count = bands.places(pattern, row).filter(|(_, place)| *place == Place::Rest).count() as u32;
                    *has_rest |= u32::from(*count > 0);
                }
            });
        }
        let (rest_offsets, rest) = counts.offsets().map_err(|cause| cause.within(format))?;
        let rest_offsets = if rest == 0 { device.scratch(0)? } else { rest_offsets };
        Ok(Self { bands, has_rest, rest_offsets, rest_indices: device.scratch(rest)? })
    }

    /// The places for blocks in the segments.
    fn segment_places(&self) -> usize {
        (self.bands.blank + 1) * BAND
    }

    /// The places for blocks, gaps and the remainder included.
    pub(super) fn places(&self) -> usize {
        self.segment_places() + self.rest_indices.len()
    }

    pub(super) fn index_bytes(&self) -> usize {
        self.bands.bytes() + self.has_rest.bytes() + self.rest_offsets.bytes() + self.rest_indices.bytes()
    }

    pub(super) fn thread_blocks(&self) -> usize {
        self.bands.count()
    }

    /// The share of the pattern's entries that the diagonals hold.
    pub(super) fn share(&self, pattern: &Pattern) -> f64 {
        if pattern.indices.len() == 0 {
            0.0
        } else {
            1.0 - self.rest_indices.len() as f64 / pattern.indices.len() as f64
        }
    }

    /// Copies the matrix's values to their places, and the remainder's columns with them.
    pub(super) fn fill(&mut self, matrix: &Matrix, to: &mut Buffer<f64>) -> Result<()> {
        let (pattern @ Pattern { rows, offsets, indices, .. }, (height, width)) = (&**matrix.pattern(), matrix.block());
        let (size, symmetric) = (height * width, self.bands.sources.is_some());
        assert!(to.len() == self.places() * size);
        let Self { bands, rest_offsets, rest_indices, .. } = self;
        if let Some(gpu) = matrix.device().gpu() {
            let (kernel, grid) = (gpu.kernel(KERNELS, "fill", &[])?, Grid::new(bands.count(), BAND));
            let (bands, from) = (bands.argument(), matrix.values());
            // SAFETY: the segments and the remainder were sized from this pattern. An empty buffer is a null pointer.
            return unsafe {
                kernel.launch(
                    grid,
                    &[rows, offsets, indices, &bands, &height, &width, from, to, rest_offsets, rest_indices],
                )
            };
        }
        let (mut segments, rest) = to.host_mut().split_at_mut(bands.blank * BAND * size);
        let ((blank, mut blocks), mut columns) = (rest.split_at_mut(BAND * size), rest_indices.host_mut());
        blank.fill(GAP);
        let shares = Vec::from_iter((0..bands.count()).map(|band| {
            let (stored, rows) = (bands.segments.host(), band_rows(pattern, band));
            let stored = (stored[band + 1] - stored[band]) as usize;
            let rest =
                rest_offsets.host().get(rows.end).map_or(0, |end| end - rest_offsets.host()[rows.start]) as usize;
            let parts = segments.split_off_mut(..stored * BAND * size).zip(blocks.split_off_mut(..rest * size));
            (rows, parts.zip(columns.split_off_mut(..rest)).expect("the parts were sized from these offsets"))
        }));
        let (from, indices) = (matrix.values().host(), indices.host());
        let copy = |row: usize, mut entry: usize, block: &mut [f64], stride: usize| {
            let column = indices[entry] as usize;
            let (below, on) = (symmetric && column < row, symmetric && column == row);
            if below {
                let before = pattern.host_row(column).partition_point(|&other| (other as usize) < row);
                entry = pattern.host_entries(column).start + before;
            }
            for i in 0..height {
                for j in 0..width {
                    let a = from[entry * size + if below || (on && j < i) { j * width + i } else { i * width + j }];
                    block[(i * width + j) * stride] = if a == 0.0 { 0.0 } else { a };
                }
            }
        };
        shares.into_par_iter().for_each(|(rows, ((segments, blocks), columns))| {
            segments.fill(GAP);
            let mut next = 0;
            for row in rows {
                for (entry, place) in bands.places(pattern, row) {
                    match place {
                        Place::Segment(at) => copy(row, entry, &mut segments[at * size * BAND + row % BAND..], BAND),
                        Place::Mirror => {}
                        Place::Rest => {
                            copy(row, entry, &mut blocks[next * size..], 1);
                            columns[next] = indices[entry];
                            next += 1;
                        }
                    }
                }
            }
        });
        Ok(())
    }

    pub(super) fn multiply(&self, task: Task, values: Values) -> Result<()> {
        let (Self { bands, has_rest, rest_offsets, rest_indices }, block) = (self, task.matrix.block());
        if let Some(gpu) = task.matrix.device().gpu() {
            let Bands { starts, segments, shifts, sources, .. } = bands;
            let (defines, sources) = ([("SYMMETRIC", sources.is_some().into())], sources.as_ref());
            let rest_start = self.segment_places() * block.0 * block.1;
            // SAFETY: a thread block reads its band's segments and their sources. The remainder's columns lie in x, and
            // the kernel clamps those of the diagonals.
            return unsafe {
                task.launch(
                    gpu,
                    (KERNEL, &defines),
                    Grid::new(bands.count(), BAND),
                    values,
                    &[starts, segments, shifts, &sources, has_rest, rest_offsets, rest_indices, &rest_start],
                )
            };
        }
        let arch = Arch::new();
        task.run(&|band, x, y| arch.dispatch(BandProduct { diagonals: self, band, block, values, x, y }));
        Ok(())
    }

    /// Sets `y` to one band of A x, on the CPU.
    #[inline(always)]
    fn multiply_band<T: Value>(&self, band: usize, block: (usize, usize), values: &[T], x: &[f64], y: &mut [f64]) {
        let ((height, width), bands) = (block, &self.bands);
        let (shifts, sources) = (bands.host_shifts(band), bands.host_sources(band));
        let (rows, columns, size) = ((y.len() / height) as i64, (x.len() / width) as i64, height * width * BAND);
        let mut sums = vec![0.0; height * BAND];
        // Gaps are first multiplied as the zeros that they are. That is right unless it meets an infinity or a NaN.
        for careful in [false, true] {
            for (d, &shift) in shifts.iter().enumerate() {
                if d >= sources.len() {
                    let ahead = bands.segments.host()[band + 1] as usize + d - sources.len();
                    prefetch(values.get(ahead * size..(ahead + 1) * size).unwrap_or_default());
                }
                let (first, turn) = ((band * BAND) as i64 + i64::from(shift), i64::from(shift).rem_euclid(BAND as i64));
                // The rows that read each segment, and the place there of the band's first row.
                let runs = match sources.get(d) {
                    Some(&[a, b]) => {
                        [(a, 0, BAND as i64 - turn, turn), (b, BAND as i64 - turn, rows, turn - BAND as i64)]
                    }
                    None => [(bands.segments.host()[band] + (d - sources.len()) as u32, 0, rows, 0), (0, 0, 0, 0)],
                };
                for (segment, start, end, place) in runs {
                    let (start, end) = (start.max(-first), end.min(rows).min(columns - first));
                    if start >= end {
                        continue;
                    }
                    let x = &x[(first + start) as usize * width..(first + end) as usize * width];
                    let lines = &values[segment as usize * size + (place + start) as usize..];
                    let steps = if d < sources.len() { (BAND, width * BAND) } else { (width * BAND, BAND) };
                    for (i, sums) in sums.chunks_exact_mut(BAND).enumerate() {
                        let (sums, lines) = (&mut sums[start as usize..end as usize], &lines[i * steps.0..]);
                        match width {
                            1 if !careful => add_lines::<T, 1>(lines, steps.1, x, sums),
                            2 if !careful => add_lines::<T, 2>(lines, steps.1, x, sums),
                            3 if !careful => add_lines::<T, 3>(lines, steps.1, x, sums),
                            _ => add_lines_but_gaps(lines, steps.1, x, sums),
                        }
                    }
                }
            }
            if careful || sums.iter().fold(true, |finite, sum| finite & sum.is_finite()) {
                break;
            }
            sums.fill(0.0);
        }
        if height == 1 {
            y.copy_from_slice(&sums[..y.len()]);
        } else {
            for (i, sums) in sums.chunks_exact(BAND).enumerate() {
                y.chunks_exact_mut(height).zip(sums).for_each(|(y, &sum)| y[i] = sum);
            }
        }
        if self.has_rest.host()[band] != 0 {
            let (offsets, indices) = (&self.rest_offsets.host()[band * BAND..], self.rest_indices.host());
            Rows { offsets, indices, block }.add(&values[self.segment_places() * height * width..], x, y);
        }
    }
}

/// One band of a product, compiled for each width of the processor's vectors. No sum is fused or reordered, so all give
/// the same bits.
struct BandProduct<'a> {
    diagonals: &'a Diagonals,
    band: usize,
    block: (usize, usize),
    values: Values<'a>,
    x: &'a [f64],
    y: &'a mut [f64],
}

impl WithSimd for BandProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { diagonals, band, block, values, x, y } = self;
        match values {
            Values::Double(values) => diagonals.multiply_band(band, block, values.host(), x, y),
            Values::Single(values) => diagonals.multiply_band(band, block, values.host(), x, y),
        }
    }
}

/// Asks for a segment of the next band. The processor's own prefetching stops at the end of each page.
#[inline(always)]
fn prefetch<T>(values: &[T]) {
    for _line in values.chunks(64 / size_of::<T>()) {
        // SAFETY: every x86-64 processor has the instruction, and it changes no memory.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.as_ptr().cast())
        };
    }
}

/// Adds to each sum one row of its block times x. The block's columns are lines that start `step` apart.
#[inline(always)]
fn add_lines<T: Value, const WIDTH: usize>(lines: &[T], step: usize, x: &[f64], sums: &mut [f64]) {
    let lines: [&[T]; WIDTH] = std::array::from_fn(|j| &lines[j * step..][..sums.len()]);
    let x = &x.as_chunks::<WIDTH>().0[..sums.len()];
    for row in 0..sums.len() {
        for j in 0..WIDTH {
            sums[row] += lines[j][row].into() * x[row][j];
        }
    }
}

/// The same for any width, passing over gaps.
fn add_lines_but_gaps<T: Value>(lines: &[T], step: usize, x: &[f64], sums: &mut [f64]) {
    let width = x.len() / sums.len();
    for j in 0..width {
        for ((sum, &a), x) in sums.iter_mut().zip(&lines[j * step..]).zip(x.chunks_exact(width)) {
            let a: f64 = a.into();
            *sum += if a.to_bits() == GAP.to_bits() { 0.0 } else { a * x[j] };
        }
    }
}

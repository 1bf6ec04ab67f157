//! What surrounds each of a sample of a pattern's entries.
//!
//! The samples lie at fixed places, one in each of equal ranges of the entries, so a row counts by its length, as it
//! does in a product. The arithmetic is in integers, and the CPU and the GPU give the same records.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::device::{Grid, Source, source};
use crate::error::Result;
use crate::sparse::Pattern;

const KERNELS: Source = source!("sparse/features.cu");

/// The rows that a warp holds side by side, and those of a block of threads. The kernel fixes both.
pub(super) const TILE: usize = 32;
pub(super) const WINDOW: usize = 256;

/// The words of a record, of which the first `SUMS` are sums over the lanes and the others maxima.
const FIELDS: usize = 14;
const SUMS: usize = 7;

/// There is a sample for so many scalar entries, within these limits.
const STRIDE: usize = 1024;
pub(super) const FEWEST: usize = 256;
pub(super) const MOST: usize = 4096;

/// The surroundings of one entry. Its tile and its window are the aligned runs of rows that hold it.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    pub(super) tile_entries: u32,
    /// The rows with an entry on this one's diagonal: in the window, and among 32 from all over the matrix.
    pub(super) window_diagonal: u32,
    pub(super) far_diagonal: u32,
    /// The tile's entries that read the same 32-byte sector of x.
    pub(super) sector_sharers: u32,
    /// The tile's rows whose entry in the same place of the row reads the same 128-byte line of x.
    pub(super) line_sharers: u32,
    pub(super) window_entries: u32,
    /// The window's rows that come before this one when the longest are put first.
    pub(super) longer: u32,
    pub(super) tile_longest: u32,
    pub(super) window_longest: u32,
    /// How far from this column those in the same place of the tile's other rows lie.
    pub(super) line_reach: u32,
    pub(super) row: u32,
    /// The entries of this row, and this one's distance from the main diagonal.
    pub(super) length: u32,
    pub(super) distance: u32,
    /// 1 unless the entry before it in the row reads the same line of x.
    pub(super) new_line: u32,
}

/// The records of a pattern with blocks of this shape, at most so many.
pub(super) fn probe(pattern: &Pattern, (height, width): (usize, usize), most: usize) -> Result<Vec<Record>> {
    let (entries, device) = (pattern.indices.len(), pattern.indices.device());
    let samples = (entries * height * width / STRIDE).clamp(FEWEST, most).min(entries);
    let sector_bits = (4 / width).max(1).ilog2();
    let mut records = device.scratch::<[u32; FIELDS]>(samples)?;
    if let Some(gpu) = device.gpu() {
        let Pattern { rows, offsets, indices, .. } = pattern;
        // SAFETY: there is a record for each warp, no range of entries is empty, and rows past the end read as empty.
        unsafe {
            let grid = Grid::over(samples * TILE);
            let kernel = gpu.kernel(KERNELS, "probe", &[])?;
            kernel.launch(grid, &[&samples, rows, &entries, &sector_bits, offsets, indices, &records])?;
        }
    } else {
        records.host_mut().par_iter_mut().enumerate().with_min_len(64).for_each(|(sample, record)| {
            let (from, to) = (sample * entries / samples, (sample + 1) * entries / samples);
            *record = host_record(pattern, sample, from + scramble(sample) % (to - from), sector_bits);
        });
    }
    Ok(bytemuck::cast_slice(&records.to_host()?).to_vec())
}

/// A fixed stride could fall in step with the rows of a stencil.
fn scramble(key: usize) -> usize {
    ((key as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
}

fn host_record(pattern: &Pattern, sample: usize, entry: usize, sector_bits: u32) -> [u32; FIELDS] {
    let (rows, offsets, indices) = (pattern.rows, pattern.offsets.host(), pattern.indices.host());
    let row = offsets.partition_point(|&offset| offset <= entry as u64) - 1;
    let (place, column, line_bits) = (entry - offsets[row] as usize, indices[entry], sector_bits + 2);
    let (shift, sector) = (i64::from(column) - row as i64, i64::from(column >> sector_bits << sector_bits));

    let start = |row: usize| offsets[row.min(rows)] as usize;
    let columns = |row: usize| &indices[start(row)..start(row + 1)];
    let within = |row: usize, low: i64, high: i64| {
        let from = &columns(row)[columns(row).partition_point(|&column| i64::from(column) < low)..];
        from.iter().take_while(|&&column| i64::from(column) < high).count()
    };
    let on_diagonal = |row: usize| {
        usize::from(u32::try_from(row as i64 + shift).is_ok_and(|wanted| columns(row).binary_search(&wanted).is_ok()))
    };
    let same_line = |other: &u32| other >> line_bits == column >> line_bits;

    let (mut record, length) = ([0; FIELDS], columns(row).len());
    for lane in 0..TILE {
        let (own, jitter) = (row / TILE * TILE + lane, scramble(sample * TILE + lane));
        let window = row / WINDOW * WINDOW + lane * (WINDOW / TILE);
        let lengths = (window..window + WINDOW / TILE).map(|row| start(row + 1) - start(row));
        let fields = [
            columns(own).len().min(1 << 26),
            (window..window + WINDOW / TILE).map(on_diagonal).sum(),
            on_diagonal((lane * rows + jitter % rows) / TILE),
            within(own, sector, sector + (1 << sector_bits)),
            usize::from(columns(own).get(place).is_some_and(same_line)),
            (start(window + WINDOW / TILE) - start(window)).min(1 << 26),
            (window..)
                .zip(lengths.clone())
                .filter(|&(at, other)| other > length || (other == length && at < row))
                .count(),
            columns(own).len(),
            lengths.max().unwrap_or(0),
            columns(own).get(place).map_or(0, |other| other.abs_diff(column) as usize),
            row,
            length,
            row.abs_diff(column as usize),
            usize::from(place == 0 || !same_line(&indices[entry - 1])),
        ];
        for (field, (total, value)) in record.iter_mut().zip(fields).enumerate() {
            *total = if field < SUMS { *total + value as u32 } else { (*total).max(value as u32) };
        }
    }
    record
}

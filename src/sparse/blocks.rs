//! Joining matrices into one of scalars, as the blocks of a mixed form are, and cutting them out of it again.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Matrix, Pattern};
use crate::device::{Buffer, Device, Grid, Source, source};
use crate::error::{Result, bail};
use crate::vector::grain;

const KERNELS: Source = source!("sparse/blocks.cu");

/// A matrix at its place in a larger one.
#[derive(Clone)]
pub(crate) struct Tile {
    /// With none, the tile is a diagonal of zeros.
    pub(crate) pattern: Option<Arc<Pattern>>,
    pub(crate) block: (usize, usize),
    /// Its scalar rows in the whole, and its first column.
    pub(crate) rows: Range<usize>,
    pub(crate) left: usize,
}

impl Tile {
    /// The kernels' `Tile`.
    fn argument(&self, values: Option<&Buffer<f64>>) -> Vec<u64> {
        let [offsets, indices] =
            self.pattern.as_ref().map_or([0; 2], |it| [it.offsets.address(0), it.indices.address(0)]);
        let sizes = [self.rows.len(), self.block.0, self.block.1, self.rows.start, self.left].map(|size| size as u64);
        [&[offsets, indices, values.map_or(0, |values| values.address(0))][..], &sizes].concat()
    }

    /// Appends the columns that the tile has in a row of the whole, on the CPU.
    fn append_row(&self, row: usize, columns: &mut Vec<u32>) {
        let Some(row) = row.checked_sub(self.rows.start).filter(|_| row < self.rows.end) else { return };
        let (left, width) = (self.left as u32, self.block.1 as u32);
        match &self.pattern {
            Some(pattern) => columns.extend(
                pattern.host_row(row / self.block.0).iter().flat_map(|&at| left + at * width..left + (at + 1) * width),
            ),
            None => columns.push(left + row as u32),
        }
    }
}

impl Pattern {
    /// The scalar pattern of tiles that do not overlap, and are listed from left to right.
    pub(crate) fn of_tiles(device: &Device, (rows, columns): (usize, usize), tiles: &[Tile]) -> Result<Self> {
        if rows.max(columns) >= u32::MAX as usize {
            bail!(Unsupported, "a mixed matrix has under 2³² rows and columns, and this one has {rows} × {columns}");
        }
        assert!(tiles.iter().all(|tile| tile.rows.end <= rows));
        let Some(gpu) = device.gpu() else {
            return Self::from_rows(device, (rows, columns), |row, columns| {
                tiles.iter().for_each(|tile| tile.append_row(row, columns))
            });
        };
        let (add, append) = (gpu.kernel(KERNELS, "add_lengths", &[])?, gpu.kernel(KERNELS, "append_columns", &[])?);
        let mut lengths = device.zeros::<u32>(rows)?;
        for tile in tiles {
            // SAFETY: the tile's rows are among those of the whole.
            unsafe { add.launch(Grid::over(tile.rows.len()), &[&tile.argument(None), &lengths])? };
        }
        let (offsets, total) = lengths.offsets::<u64>()?;
        let (indices, longest) = (device.scratch::<u32>(total)?, device.zeros::<u32>(1)?);
        // SAFETY: there is a length for each row.
        unsafe { gpu.kernel(KERNELS, "find_longest", &[])?.launch(Grid::over(rows), &[&rows, &lengths, &longest])? };
        lengths.fill_bytes(0)?;
        for tile in tiles {
            let (count, tile) = (tile.rows.len(), tile.argument(None));
            // SAFETY: each row has room for the lengths that were added for it, in this order.
            unsafe {
                append.launch(Grid::over(8 * count), &[&tile, &lengths, &offsets, &indices])?;
                add.launch(Grid::over(count), &[&tile, &lengths])?;
            }
        }
        Ok(Self { rows, columns, offsets, indices, longest_row: longest.get(0)? as usize })
    }

    /// The positions of a row's entries in these columns, on the CPU.
    pub(crate) fn host_entries_in(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let (first, all) = (self.host_entries(row).start, self.host_row(row));
        let position = |column: usize| first + all.partition_point(|&other| (other as usize) < column);
        position(columns.start)..position(columns.end)
    }
}

impl Matrix {
    /// Copies in the values of a tile, which a diagonal of zeros lacks.
    ///
    /// # Safety
    /// The tile is one of those that this matrix's pattern was [made of](Pattern::of_tiles).
    pub(crate) unsafe fn place(&mut self, tile: &Tile, values: Option<&Buffer<f64>>) -> Result<()> {
        let (whole, (height, width)) = (self.pattern().clone(), tile.block);
        assert!(values.map(Buffer::len) == tile.pattern.as_ref().map(|it| it.indices.len() * height * width));
        if let Some(gpu) = self.device().gpu() {
            let kernel = gpu.kernel(KERNELS, "place_values", &[])?;
            // SAFETY: by the contract, each row has the tile's entries side by side from its first column on.
            return unsafe {
                kernel.launch(Grid::over(8 * tile.rows.len()), &[&tile.argument(values), &self.argument()])
            };
        }
        let offsets = &whole.offsets.host()[tile.rows.start..=tile.rows.end];
        let band = grain(whole.longest_row);
        let bands = super::split_rows(&mut self.values_mut().host_mut()[offsets[0] as usize..], offsets, band);
        bands.into_par_iter().enumerate().for_each(|(index, out)| {
            for row in index * band..tile.rows.len().min((index + 1) * band) {
                let first = whole.host_entries_in(tile.rows.start + row, &(tile.left..tile.left)).start;
                let out = &mut out[first - offsets[index * band] as usize..];
                let (Some(pattern), Some(values)) = (&tile.pattern, values) else {
                    out[0] = 0.0;
                    continue;
                };
                for (entry, out) in pattern.host_entries(row / height).zip(out.chunks_exact_mut(width)) {
                    let line = &values.host()[(entry * height + row % height) * width..];
                    out.iter_mut().zip(line).for_each(|(to, from)| *to = *from);
                }
            }
        });
        Ok(())
    }
}

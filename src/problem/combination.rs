//! Some entries of a vector, as sums of the entries of another.

use super::components::{Components, scatter};
use crate::device::{Buffer, Device};
use crate::error::Result;
use crate::sparse::Matrix;
use crate::vector::Vector;

/// The matrix with these rows of (column, value), unless it has no entry.
pub(super) fn sparse_rows(
    device: &Device,
    columns: usize,
    rows: impl Iterator<Item = impl IntoIterator<Item = (u32, f64)>>,
) -> Result<Option<Matrix>> {
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for row in rows {
        entries.extend(row);
        offsets.push(entries.0.len());
    }
    let (shape, (indices, values)) = ((offsets.len() - 1, columns), entries);
    (!indices.is_empty()).then(|| Matrix::from_csr(device, shape, offsets, indices, values)).transpose()
}

/// A matrix of which only the rows that have entries are stored.
pub(super) struct Combination {
    /// The length of what it writes to.
    len: usize,
    rows: Option<(Buffer<u32>, Matrix)>,
}

impl Combination {
    /// From (row, column, value) in any order.
    pub(super) fn new(
        device: &Device,
        (len, columns): (usize, usize),
        mut entries: Vec<(u32, u32, f64)>,
    ) -> Result<Self> {
        entries.sort_by_key(|entry| entry.0);
        assert!(entries.last().is_none_or(|entry| (entry.0 as usize) < len));
        let rows = || entries.chunk_by(|a, b| a.0 == b.0);
        let matrix = sparse_rows(device, columns, rows().map(|row| row.iter().map(|entry| (entry.1, entry.2))))?;
        let listed = device.upload(Vec::from_iter(rows().map(|row| row[0].0)))?;
        Ok(Self { len, rows: matrix.map(|matrix| (listed, matrix)) })
    }

    /// Sets the entries of `to` that have a row, from `from` or else from `to` itself. The others stay.
    pub(super) fn apply(&self, from: Option<&Vector>, to: &mut Vector) -> Result<()> {
        let Some((rows, matrix)) = &self.rows else { return Ok(()) };
        to.check("a constrained vector", rows.device(), self.len)?;
        let (sums, one) = (matrix.multiply(from.unwrap_or(to))?, Components::all(1));
        // SAFETY: the rows are distinct and below the length.
        unsafe { scatter((sums.buffer(), one), Some(rows), (to.buffer_mut(), one)) }
    }
}

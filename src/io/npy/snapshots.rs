//! Snapshots as the columns of a `.npy` file. Its rows are in the order in which fields are stored.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::header::{self, Input};
use crate::device::Scalar;
use crate::error::{Error, Result, bail};
use crate::rom::Snapshots;
use crate::storage::Draft;
use crate::vector::Vector;

impl Snapshots {
    /// Writes a column for each snapshot, one at a time. The file appears whole or not at all, and holds no labels.
    ///
    /// The order of its rows depends on neither the device nor the mesh's [`Numbering`](crate::Numbering).
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, order) = (path.as_ref(), self.own_space()?.stored_order()?);
        let (draft, failed) = (Draft::new(path)?, |cause| Error::io("write", path, cause));
        header::write(&mut draft.file(), Scalar::F64, (order.len(), self.len())).map_err(failed)?;
        for index in 0..self.len() {
            let values = self.field(index)?.vector().to_vec()?;
            let stored = Vec::from_iter(order.iter().map(|&unknown| values[unknown]));
            draft.file().write_all(bytemuck::cast_slice(&stored)).map_err(failed)?;
        }
        Draft::land([draft])
    }

    /// Adds the columns of a file with a row for each unknown, in the order of [`write_npy`](Self::write_npy). There is a
    /// label for each column, or none at all. The file need not fit in memory.
    pub fn read_npy(&mut self, path: impl AsRef<Path>, labels: &[Vec<f64>]) -> Result<()> {
        let (path, space) = (path.as_ref(), self.own_space()?.clone());
        let (mut input, order) = (Input::open(path)?, space.stored_order()?);
        let (rows, columns) = input.shape;
        if rows != order.len() || ![0, columns].contains(&labels.len()) {
            let (path, unknowns, labels) = (path.display(), order.len(), labels.len());
            bail!(
                Argument,
                "{path} is {rows} x {columns}, but the space has {unknowns} unknowns and there are {labels} labels"
            );
        }
        // A file in C order has no whole column until its end.
        let failed = |cause| Error::io("make a temporary copy of", path, cause);
        let mut copy = tempfile::tempfile().map_err(failed)?;
        let mut sink = |row: usize, column: usize, run: &[f64]| {
            if let Some(at) = run.iter().position(|value| !value.is_finite()) {
                bail!(NotFinite, "{} has {} in row {} of column {column}", path.display(), run[at], row + at);
            }
            let start = SeekFrom::Start(((column * rows + row) * size_of::<f64>()) as u64);
            copy.seek(start).and_then(|_| copy.write_all(bytemuck::cast_slice(run))).map_err(failed)
        };
        if input.scalar == Scalar::F64 {
            input.read::<f64, f64>(&mut sink)
        } else {
            input.read::<f32, f64>(&mut sink)
        }?;
        copy.rewind().map_err(failed)?;
        let (mut stored, mut values) = (vec![0.0; rows], vec![0.0; rows]);
        for column in 0..columns {
            copy.read_exact(bytemuck::cast_slice_mut(&mut stored)).map_err(failed)?;
            order.iter().zip(&stored).for_each(|(&unknown, &value)| values[unknown] = value);
            let label = labels.get(column).map_or(&[][..], Vec::as_slice);
            self.push_vector(Vector::from_slice(space.mesh().device(), &values)?, label)?;
        }
        Ok(())
    }
}

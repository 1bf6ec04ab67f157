//! Sparse matrices in block CSR.

use std::fmt;
use std::sync::Arc;

use super::multiply::{Task, multiply, multiply_magnitudes};
use super::{Origin, Pattern};
use crate::dense::Dense;
use crate::device::{Buffer, Device};
use crate::error::{Error, Result};
use crate::vector::Vector;

/// A sparse matrix on one device, made of small dense blocks: one for each pair of nodes that share a cell.
///
/// For many products with one matrix, an [`Operator`](crate::Operator) picks the fastest format.
/// `sprs::CsMat::try_from(&matrix)` gives a copy on the host.
pub struct Matrix {
    pattern: Arc<Pattern>,
    block: (usize, usize),
    values: Buffer<f64>,
    symmetric: bool,
    origin: Option<Arc<dyn Origin>>,
}

impl Matrix {
    /// Entry (i, j) of the pattern's block `entry` is `values[(entry * block.0 + i) * block.1 + j]`.
    pub(crate) fn new(pattern: Arc<Pattern>, block: (usize, usize), values: Buffer<f64>, symmetric: bool) -> Self {
        assert!(values.len() == pattern.indices.len() * block.0 * block.1 && block.0 * block.1 > 0);
        assert!(values.device() == pattern.indices.device());
        Self { pattern, block, values, symmetric, origin: None }
    }

    /// A matrix whose values are unspecified, for a kernel that writes them all.
    pub(crate) fn unfilled(pattern: Arc<Pattern>, block: (usize, usize), symmetric: bool) -> Result<Self> {
        let values = pattern.indices.device().scratch(pattern.indices.len() * block.0 * block.1)?;
        Ok(Self::new(pattern, block, values, symmetric))
    }

    /// What is known of the unknowns of a square matrix.
    pub(crate) fn origin(&self) -> Option<&Arc<dyn Origin>> {
        self.origin.as_ref()
    }

    pub(crate) fn with_origin(self, origin: Option<Arc<dyn Origin>>) -> Self {
        Self { origin, ..self }
    }

    /// The kernels' `Csr`.
    pub(crate) fn argument(&self) -> Vec<u64> {
        vec![self.pattern.offsets.address(0), self.pattern.indices.address(0), self.values.address(0)]
    }

    #[inline]
    pub(crate) fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    #[inline]
    pub(crate) fn block(&self) -> (usize, usize) {
        self.block
    }

    #[inline]
    pub(crate) fn values(&self) -> &Buffer<f64> {
        &self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut Buffer<f64> {
        &mut self.values
    }

    pub(crate) fn set_symmetric(&mut self, symmetric: bool) {
        self.symmetric = symmetric;
    }

    /// The device that holds the matrix.
    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows * self.block.0
    }

    /// The number of scalar columns.
    pub fn columns(&self) -> usize {
        self.pattern.columns * self.block.1
    }

    /// The number of scalar entries in the pattern, those that are zero included.
    pub fn stored_entries(&self) -> usize {
        self.values.len()
    }

    /// Whether the matrix came from a symmetric form, or from arrays or a file whose two triangles are equal. Those of
    /// a form agree to rounding, not bit for bit.
    pub fn is_symmetric(&self) -> bool {
        self.symmetric
    }

    /// A copy on another device, or on the same one, with the same blocks, symmetry and near-null space.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let Pattern { rows, columns, ref offsets, ref indices, longest_row } = *self.pattern;
        let (offsets, indices) = (device.upload(offsets.to_host()?)?, device.upload(indices.to_host()?)?);
        let pattern = Arc::new(Pattern { rows, columns, offsets, indices, longest_row });
        let origin = match &self.origin {
            Some(origin) if device != self.device() => Some(Arc::new(origin.modes()?.to_device(device)?) as _),
            origin => origin.clone(),
        };
        Ok(Self::new(pattern, self.block, device.upload(self.values.to_host()?)?, self.symmetric).with_origin(origin))
    }

    /// The product with `x`, taken in CSR.
    pub fn multiply(&self, x: &Vector) -> Result<Vector> {
        x.check("the vector", self.device(), self.columns())?;
        let mut y = self.device().scratch(self.rows())?;
        multiply(Task::new(self, vec![(x.buffer(), &mut y)]))?;
        Ok(Vector::from_buffer(y))
    }

    /// |A| |x|, entry by entry: the scale of the rounding errors in a product with `x`.
    pub(crate) fn multiply_magnitudes(&self, x: &Vector) -> Result<Vector> {
        let mut y = self.device().scratch(self.rows())?;
        multiply_magnitudes(Task::new(self, vec![(x.buffer(), &mut y)]))?;
        Ok(Vector::from_buffer(y))
    }
}

/// A copy on the host in scalar CSR, with every stored entry.
impl TryFrom<&Matrix> for sprs::CsMat<f64> {
    type Error = Error;

    fn try_from(matrix: &Matrix) -> Result<Self> {
        let (offsets, indices) = (matrix.pattern.offsets.to_host()?, matrix.pattern.indices.to_host()?);
        let (blocks, (height, width)) = (matrix.values.to_host()?, matrix.block);
        let mut starts = vec![0];
        let (mut columns, mut values) = (Vec::with_capacity(blocks.len()), Vec::with_capacity(blocks.len()));
        for ends in offsets.windows(2) {
            for i in 0..height {
                for entry in ends[0] as usize..ends[1] as usize {
                    columns.extend((0..width).map(|j| indices[entry] as usize * width + j));
                    values.extend_from_slice(&blocks[(entry * height + i) * width..][..width]);
                }
                starts.push(values.len());
            }
        }
        Ok(Self::new((matrix.rows(), matrix.columns()), starts, columns, values))
    }
}

/// A copy on the same device with every entry, zeros included.
impl TryFrom<&Matrix> for Dense {
    type Error = Error;

    fn try_from(matrix: &Matrix) -> Result<Self> {
        let mut block = Self::zeros(matrix.device(), matrix.rows(), matrix.columns())?;
        for (index, column) in sprs::CsMat::try_from(matrix)?.to_csc().outer_iterator().enumerate() {
            let mut values = vec![0.0; matrix.rows()];
            column.iter().for_each(|(row, &value)| values[row] = value);
            block.set_column(index, &Vector::from_slice(matrix.device(), &values)?)?;
        }
        Ok(block)
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Matrix").field("rows", &self.rows()).field("columns", &self.columns()))
            .field("stored_entries", &self.stored_entries())
            .field("symmetric", &self.symmetric)
            .field("device", self.device())
            .finish()
    }
}

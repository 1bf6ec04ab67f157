//! Products and factorisations of a reduced model's size, on one thread.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::LltParams;
use faer::linalg::cholesky::llt::{self};
use faer::linalg::lu::partial_pivoting::factor::lu_in_place;
use faer::linalg::triangular_solve as triangular;
use faer::{Accum, Auto, MatMut, MatRef, Par};
use nalgebra::{DMatrix, DVector};

use crate::error::{Result, bail};

/// The columns that Cholesky's method takes together. On 130 modes, faer's default takes a third longer.
const BLOCK: usize = 48;

pub(super) fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub(super) fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

/// Writes the entries of a product, by columns.
pub(super) fn multiply(left: MatRef<f64>, right: MatRef<f64>, values: &mut [f64]) {
    let to = MatMut::from_column_major_slice_mut(values, left.nrows(), right.ncols());
    faer::linalg::matmul::matmul(to, Accum::Replace, left, right, 1.0, Par::Seq);
}

pub(super) fn product(left: MatRef<f64>, right: MatRef<f64>) -> Vec<f64> {
    let mut values = vec![0.0; left.nrows() * right.ncols()];
    multiply(left, right, &mut values);
    values
}

pub(super) fn times(matrix: &DMatrix<f64>, values: &[f64]) -> DVector<f64> {
    DVector::from_vec(product(view(matrix), column(values)))
}

/// The factors of a square matrix without its first rows and columns.
#[derive(Clone)]
pub(super) struct Factors {
    values: Vec<f64>,
    size: usize,
    /// The order of the rows, or `None` for Cholesky's factor.
    rows: Option<Vec<usize>>,
}

impl Factors {
    pub(super) fn new(matrix: &DMatrix<f64>, skipped: usize, is_symmetric: bool) -> Self {
        let size = matrix.nrows() - skipped;
        let copy = || {
            let mut values = Vec::with_capacity(size * size);
            let columns = matrix.as_slice().chunks(matrix.nrows().max(1)).skip(skipped);
            columns.for_each(|column| values.extend_from_slice(&column[skipped..]));
            values
        };
        if let Some(factors) = is_symmetric.then(|| Self::cholesky(copy(), size)).flatten() {
            return factors;
        }
        let (mut values, mut rows, mut inverse) = (copy(), vec![0; size], vec![0; size]);
        let mut room = MemBuffer::new(StackReq::new::<usize>(size));
        let (whole, stack) = (MatMut::from_column_major_slice_mut(&mut values, size, size), MemStack::new(&mut room));
        lu_in_place(whole, &mut rows, &mut inverse, Par::Seq, stack, Default::default());
        Self { values, size, rows: Some(rows) }
    }

    /// Those of a square matrix of which only the lower triangle is read, if it is positive definite.
    pub(super) fn cholesky(mut values: Vec<f64>, size: usize) -> Option<Self> {
        let blocks = LltParams { recursion_threshold: BLOCK, block_size: BLOCK, ..Auto::<f64>::auto() };
        let mut room = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, blocks.into()));
        let (whole, stack) = (MatMut::from_column_major_slice_mut(&mut values, size, size), MemStack::new(&mut room));
        llt::factor::cholesky_in_place(whole, Default::default(), Par::Seq, stack, blocks.into()).ok()?;
        Some(Self { values, size, rows: None })
    }

    /// The change that cancels the last entries of a residual, and is zero in the first.
    pub(super) fn correction(&self, residual: &DVector<f64>) -> Result<DVector<f64>> {
        let (skipped, factors) =
            (residual.len() - self.size, MatRef::from_column_major_slice(&self.values, self.size, self.size));
        let row = |at: usize| skipped + self.rows.as_ref().map_or(at, |rows| rows[at]);
        let mut change =
            DVector::from_fn(residual.len(), |at, _| at.checked_sub(skipped).map_or(0.0, |at| -residual[row(at)]));
        let mut own = MatMut::from_column_major_slice_mut(&mut change.as_mut_slice()[skipped..], self.size, 1);
        if self.rows.is_some() {
            triangular::solve_unit_lower_triangular_in_place(factors, own.as_mut(), Par::Seq);
            triangular::solve_upper_triangular_in_place(factors, own, Par::Seq);
        } else {
            triangular::solve_lower_triangular_in_place(factors, own.as_mut(), Par::Seq);
            triangular::solve_upper_triangular_in_place(factors.transpose(), own, Par::Seq);
        }
        if !change.iter().all(|value| value.is_finite()) {
            bail!(Singular, "the reduced system is singular, or its solution is outside the range of f64");
        }
        Ok(change)
    }
}

//! Householder bidiagonalisation on the CPU, in one threaded pass over the matrix a step.
//!
//! faer has one too, but it cuts its sums by the number of threads. The products with the reflectors are faer's.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply,
};
use faer::{Conj, Mat, MatMut, MatRef, Par};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::vector::{grain, sum_pairs};

/// A vector shorter than this, in a matrix whose largest entry is about 1, is taken for zero.
const NEGLIGIBLE: f64 = 1e-100;

/// The parts that the columns are cut into, whatever the number of threads.
const PARTS: usize = 32;

/// The reflectors that are applied as one, and the columns that one thread applies them to.
const BLOCK: usize = 32;
const COLUMNS: usize = 128;

/// The reflector I − τ w wᵀ that takes a vector x to β e₀, where w is (x − β e₀) times `scale`, and starts with 1.
struct Reflector {
    beta: f64,
    tau: f64,
    scale: f64,
}

impl Reflector {
    /// Overwrites x with w.
    fn new(x: &mut [f64]) -> Self {
        let (head, rest) = (x[0], sum_pairs(&x[1..], &x[1..], |a, b| a * b).sqrt());
        let beta = -head.hypot(rest).copysign(head);
        let reflector = if rest < NEGLIGIBLE {
            Self { beta: head, tau: 0.0, scale: 0.0 }
        } else {
            Self { beta, tau: (beta - head) / beta, scale: 1.0 / (head - beta) }
        };
        x.iter_mut().for_each(|x| *x *= reflector.scale);
        x[0] = 1.0;
        reflector
    }
}

#[inline(always)]
fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += factor * x;
    }
}

/// One step's work on some columns, of which it takes the last `left.len()` rows.
struct Pass<'a> {
    columns: &'a mut [f64],
    /// The last right reflector is still to be applied: each column loses this, times its entry of `row`.
    pending: &'a [f64],
    /// Receives the first row, after the left reflector.
    row: &'a mut [f64],
    left: &'a [f64],
    tau: f64,
}

impl WithSimd for Pass<'_> {
    /// The product of the rows below the first with the first.
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<f64> {
        let (n, mut product) = (self.columns.len() / self.row.len(), vec![0.0; self.left.len() - 1]);
        for (column, entry) in self.columns.chunks_mut(n).zip(self.row) {
            let column = &mut column[n - self.left.len()..];
            add_scaled(column, -*entry, self.pending);
            add_scaled(column, -self.tau * sum_pairs(column, self.left, |a, b| a * b), self.left);
            *entry = column[0];
            add_scaled(&mut product, *entry, &column[1..]);
        }
        product
    }
}

/// Reduces a square matrix whose largest entry is about 1, with the results of LAPACK's `gebrd`.
pub(super) fn bidiagonalise(matrix: &mut [f64], [diagonal, above, left_taus, right_taus]: [&mut [f64]; 4]) {
    let n = diagonal.len();
    let (mut pending, mut row) = (vec![0.0; n], vec![0.0; n]);
    for k in 0..n {
        let (column, rest) = matrix[k * n..].split_at_mut(n);
        let left = &mut column[k..];
        add_scaled(left, -row[k], &pending);
        Reflector { beta: diagonal[k], tau: left_taus[k], .. } = Reflector::new(left);
        if k + 1 == n {
            break;
        }
        let (row, left, tau) = (&mut row[k + 1..], &*left, left_taus[k]);
        let width = row.len().div_ceil(PARTS).max(grain(4 * left.len()));
        let parts = rest.par_chunks_mut(width * n).zip(row.par_chunks_mut(width));
        let pass = |(columns, row)| Arch::new().dispatch(Pass { columns, pending: &pending, row, left, tau });
        let products: Vec<_> = parts.map(pass).collect();

        let right = Reflector::new(row);
        (above[k], right_taus[k]) = (right.beta, right.tau);
        rest.chunks_mut(n).zip(&*row).for_each(|(column, &entry)| column[k] = entry);
        pending = Vec::from_iter(rest[k + 1..n].iter().map(|entry| -right.beta * entry));
        products.iter().for_each(|product| add_scaled(&mut pending, 1.0, product));
        pending.iter_mut().for_each(|entry| *entry *= right.tau * right.scale);
    }
}

/// LAPACK's `ormqr`: multiplies the rows of `block` from `skip` on by the reflectors that lie below the diagonal of the
/// same rows of a square matrix.
pub(super) fn reflect(matrix: &[f64], taus: &[f64], skip: usize, block: &mut [f64]) {
    let (n, count) = (taus.len(), taus.len() - skip);
    let reflectors = MatRef::from_column_major_slice(matrix, n, n).submatrix(skip, 0, count, count);
    // faer takes a block of reflectors W as I − W T⁻¹ Wᵀ, where T has 1 / τ on its diagonal and WᵀW above that.
    let factors = Mat::from_fn(BLOCK, count, |row, j| {
        let i = j - j % BLOCK + row;
        if i >= j {
            return if i == j { 1.0 / taus[j] } else { 0.0 };
        }
        let [earlier, later] = [i, j].map(|column| &matrix[column * n..][skip + j..n]);
        earlier[0] + sum_pairs(&earlier[1..], &later[1..], |a, b| a * b)
    });
    block.par_chunks_mut(COLUMNS * n).for_each(|entries| {
        let columns = entries.len() / n;
        let part = MatMut::from_column_major_slice_mut(entries, n, columns).subrows_mut(skip, count);
        let mut scratch = MemBuffer::new(apply_scratch::<f64>(count, BLOCK, columns));
        apply(reflectors, factors.as_ref(), Conj::No, part, Par::Seq, MemStack::new(&mut scratch));
    });
}

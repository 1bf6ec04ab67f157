//! The projected problems, which are small and dense, on the host.

use nalgebra::{DMatrix, SymmetricEigen};

use crate::error::{Result, bail, error};

/// A column depends on those before it if only this share of its square is new.
const DEPENDENT: f64 = 4.0 * f64::EPSILON;

/// Values in descending order, and their vectors as columns.
pub(super) type Spectrum = (Vec<f64>, DMatrix<f64>);

/// The spectrum of a matrix's symmetric part.
pub(super) fn eigen(matrix: &DMatrix<f64>) -> Result<Spectrum> {
    let n = matrix.nrows();
    if matrix.iter().any(|entry| !entry.is_finite()) {
        bail!(NotFinite, "the eigensolver met a NaN or an infinity; check the coefficients, or use other units");
    }
    if n == 0 {
        return Ok((Vec::new(), matrix.clone()));
    }
    let symmetric = DMatrix::from_fn(n, n, |i, j| 0.5 * matrix[(i, j)] + 0.5 * matrix[(j, i)]);
    let found = SymmetricEigen::try_new(symmetric, f64::EPSILON, 100 * n)
        .ok_or_else(|| error!(NotConverged, "a dense eigenproblem of size {n} did not converge; try another count"))?;
    let mut order = Vec::from_iter(0..n);
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    Ok((Vec::from_iter(order.iter().map(|&at| found.eigenvalues[at])), found.eigenvectors.select_columns(&order)))
}

/// From the spectrum of a Gram matrix, the combinations that are orthonormal. Squares up to `least` are left out.
pub(super) fn whiten((squares, vectors): &Spectrum, least: f64) -> DMatrix<f64> {
    let kept = squares.partition_point(|&square| square > least);
    DMatrix::from_fn(vectors.nrows(), kept, |i, j| vectors[(i, j)] / squares[j].sqrt())
}

/// The spectrum of A x = μ G x, with vectors that are orthonormal in G, on the directions where G is positive.
pub(super) fn generalised(a: &DMatrix<f64>, gram: &DMatrix<f64>) -> Result<Spectrum> {
    let basis = gram_schmidt(gram);
    let (values, vectors) = eigen(&(&basis.transpose() * &(a * &basis)))?;
    Ok((values, &basis * &vectors))
}

/// The combinations that Gram-Schmidt makes of columns with this Gram matrix. It passes over those that are dependent.
fn gram_schmidt(gram: &DMatrix<f64>) -> DMatrix<f64> {
    let n = gram.nrows();
    // Column j holds its combination down to row j, and below that its products with the later columns.
    let mut columns = Vec::from_iter((0..n).map(|j| {
        let entry = |i: usize| if i < j { 0.0 } else { 0.5 * gram[(i, j)] + 0.5 * gram[(j, i)] };
        Vec::from_iter((0..n).map(entry))
    }));
    let mut basis = Vec::new();
    for j in 0..n {
        let (pivot, later) = columns[j..].split_first_mut().expect("there are n columns");
        let square = std::mem::replace(&mut pivot[j], 1.0);
        if square <= DEPENDENT * gram[(j, j)].abs() {
            continue;
        }
        for (k, column) in (j + 1..).zip(later) {
            let part = pivot[k] / square;
            for rows in [0..j + 1, k..n] {
                column[rows.clone()].iter_mut().zip(&pivot[rows]).for_each(|(to, from)| *to -= part * from);
            }
        }
        basis.extend((0..n).map(|i| if i <= j { pivot[i] / square.sqrt() } else { 0.0 }));
    }
    DMatrix::from_vec(n, basis.len() / n.max(1), basis)
}

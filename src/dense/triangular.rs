//! Division by a triangular matrix.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{MatMut, MatRef, Par};
use rayon::prelude::*;

use super::{View, gemm};
use crate::device::{Grid, Scalar, Source, source};
use crate::error::Result;

const KERNEL: Source = source!("dense/substitute.cu");

/// The rows that one CPU thread takes at a time, and the most columns.
const TILE: usize = 256;

/// The most columns of a row that one GPU thread holds.
const REGISTERS: usize = 32;

/// X = X U⁻¹ on the host, for an upper triangular U.
pub(super) fn divide_on_host(x: MatMut<f64>, upper: MatRef<f64>) {
    solve_lower_triangular_in_place(upper.transpose(), x.transpose_mut(), Par::Seq);
}

/// X = X T⁻¹, where T is an upper triangular view or the transpose of one.
///
/// This substitutes, since a product with T's inverse would leave a residual that grows with T's condition number.
pub(super) fn divide(x: View, t: View) -> Result<()> {
    let n = x.columns();
    assert!((t.rows(), t.columns(), t.scalar()) == (n, n, x.scalar()));
    x.assert_target(&[t]);
    let most = if x.device().is_gpu() { REGISTERS } else { TILE };
    if n <= most {
        return if n == 0 { Ok(()) } else { substitute(x, t) };
    }
    let middle = n.div_ceil(2 * most) * most;
    let (first, second) = if t.raw.transposed { (middle..n, 0..middle) } else { (0..middle, middle..n) };
    let (x1, x2) = (x.column_range(first.clone()), x.column_range(second.clone()));
    divide(x1, t.block(first.clone(), first.clone()))?;
    gemm(-1.0, x1, t.block(first, second.clone()), 1.0, x2)?;
    divide(x2, t.block(second.clone(), second))
}

fn substitute(x: View, t: View) -> Result<()> {
    let (m, n, device, transposed) = (x.rows(), x.columns(), x.device(), t.raw.transposed);
    if let Some(gpu) = device.gpu() {
        let defines = [("WIDTH", n.next_power_of_two().max(8)), ("DOUBLE", usize::from(x.scalar() == Scalar::F64))];
        let (kernel, x, t) = (gpu.kernel(KERNEL, "substitute", &defines)?, x.raw, t.raw);
        // SAFETY: the caller has checked the shapes, and that X may be written.
        return unsafe {
            let grid = Grid::new(m.div_ceil(128), 128);
            kernel.launch(grid, &[&m, &(n as u32), &x.address, &x.leading, &t.address, &t.leading, &transposed])
        };
    }
    // SAFETY: nothing writes T meanwhile.
    let t = Vec::from_iter((0..n).flat_map(|column| unsafe { t.raw.load(0..n, column) }));
    let (t, x) = (MatRef::from_column_major_slice(&t, n, n), x.raw);
    (0..m.div_ceil(TILE)).into_par_iter().for_each(|tile| {
        let rows = tile * TILE..m.min((tile + 1) * TILE);
        // SAFETY: these rows belong to this thread.
        let mut values = Vec::from_iter((0..n).map(|column| unsafe { x.load(rows.clone(), column) })).concat();
        let tile = MatMut::from_column_major_slice_mut(&mut values, rows.len(), n);
        if transposed {
            divide_on_host(tile.reverse_cols_mut(), t.reverse_rows_and_cols());
        } else {
            divide_on_host(tile, t);
        }
        for (column, values) in values.chunks(rows.len()).enumerate() {
            // SAFETY: as for the load.
            unsafe { x.store(rows.start, column, values) };
        }
    });
    Ok(())
}

//! The tentative prolongation: an orthonormal basis of the modes on each aggregate.

use rayon::prelude::*;

use super::aggregates::Aggregates;
use super::prolongation::KERNELS;
use crate::device::Grid;
use crate::error::Result;
use crate::sparse::Modes;
use crate::vector::grain;

/// A mode of which less than this share is left beside the earlier ones depends on them, like the spin of a straight
/// line of nodes. Its coarse unknown is then dead: its row and column are zero.
pub(super) const DEPENDENT: f64 = 1e-10;

/// Factors each aggregate's rows of the modes as Q R, by Gram-Schmidt twice. Q replaces the modes, and R gives the
/// coarse ones.
pub(super) fn factor(modes: &mut Modes, aggregates: &Aggregates) -> Result<Modes> {
    let (device, members) = (aggregates.of_nodes.device(), aggregates.of_nodes.transpose()?);
    let (count, size) = (modes.count, modes.values.len() / aggregates.of_nodes.columns());
    let mut factors = device.scratch(aggregates.count * count * count)?;
    if let Some(gpu) = device.gpu() {
        // SAFETY: the members are nodes, each of one aggregate, and each aggregate has its factor.
        unsafe {
            gpu.kernel(KERNELS, "factor_modes", &[("R", size / count), ("M", count)])?.launch(
                Grid::over(16 * aggregates.count),
                &[&aggregates.count, &members.offsets, &members.positions, &DEPENDENT, &modes.values, &factors],
            )?;
        }
    } else {
        // SAFETY: the members are nodes.
        let mut gathered = unsafe { modes.values.gather(&members.positions, size)? };
        let mut rest = gathered.host_mut();
        let take = |aggregate| rest.split_off_mut(..members.host_row(aggregate).len() * size).expect("it was gathered");
        let blocks = Vec::from_iter((0..aggregates.count).map(take));
        let pairs = blocks.into_par_iter().zip(factors.host_mut().par_chunks_mut(count * count));
        pairs.with_min_len(grain(64 * size * count)).for_each(|(rows, factor)| orthonormalise(rows, count, factor));
        for (&node, rows) in members.positions.host().iter().zip(gathered.host().chunks_exact(size)) {
            modes.values.host_mut()[node as usize * size..][..size].copy_from_slice(rows);
        }
    }
    Ok(Modes { values: factors, ..*modes })
}

/// Replaces rows of `count` values by Q, and adds R to `factor`.
fn orthonormalise(rows: &mut [f64], count: usize, factor: &mut [f64]) {
    let dot = |rows: &[f64], a: usize, b: usize| rows.chunks_exact(count).map(|row| row[a] * row[b]).sum::<f64>();
    for m in 0..count {
        let before = dot(rows, m, m).sqrt();
        for k in (0..m).chain(0..m) {
            let share = dot(rows, k, m);
            factor[k * count + m] += share;
            rows.chunks_exact_mut(count).for_each(|row| row[m] -= share * row[k]);
        }
        let after = dot(rows, m, m).sqrt();
        let lives = after > DEPENDENT * before;
        factor[m * count + m] = if lives { after } else { 0.0 };
        rows.chunks_exact_mut(count).for_each(|row| row[m] = if lives { row[m] / after } else { 0.0 });
    }
}

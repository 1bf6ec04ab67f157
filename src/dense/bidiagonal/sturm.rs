//! Counts the singular values below a point, by the signs of the leading minors of BᵀB − σ²I.
//!
//! With the squares d and e of a row's diagonal entry and of the entry above it, the minors p follow from
//! q ← e q + p and p ← d p − σ² q. That has no division, and each rounding error is a relative change in one entry of
//! B, so that the count is exact for a matrix whose singular values are relatively close to those of B.

use bytemuck::{Pod, Zeroable};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::KERNELS;
use super::numbers::Number;
use crate::device::{Buffer, Device, Grid};
use crate::error::Result;
use crate::vector::grain;

/// The points that one CPU thread takes together: enough to fill its SIMD lanes and to hide their latency.
const LANES: usize = 32;

/// The fewest points for which a GPU thread takes four, and so reads a row once for all of them.
const MANY: usize = 1 << 18;

/// What is known at one point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Probe {
    /// The number of singular values below it.
    pub(super) below: u64,
    /// det(BᵀB − σ²I) is this, times two to the `power`.
    pub(super) determinant: f64,
    pub(super) power: i64,
}

/// The squares of a bidiagonal matrix's entries, none of them zero: each diagonal entry, and the entry above it.
pub(super) struct Sturm<T: Number> {
    rows: Buffer<[T; 2]>,
}

impl<T: Number> Sturm<T> {
    pub(super) fn new(device: &Device, rows: Vec<[T; 2]>) -> Result<Self> {
        Ok(Self { rows: device.upload(rows)? })
    }

    pub(super) fn rows(&self) -> &Buffer<[T; 2]> {
        &self.rows
    }

    /// The number of points that cost about as much as one.
    pub(super) fn width(&self) -> usize {
        // The host's work for each point must not outweigh a short sweep.
        if self.rows.device().is_gpu() { (2 * self.rows.len()).min(1 << 15) } else { LANES }
    }

    /// Probes at each of the points, which are given as −σ².
    pub(super) fn probe(&self, shifts: Vec<T>) -> Result<Vec<Probe>> {
        let (device, count) = (self.rows.device(), shifts.len());
        let Some(gpu) = device.gpu() else {
            let (rows, mut probes) = (self.rows.host(), vec![Probe::zeroed(); count]);
            let tasks = probes.par_chunks_mut(LANES).zip(shifts.par_chunks(LANES));
            (tasks.with_min_len(grain(rows.len() * LANES)))
                .for_each(|(probes, shifts)| Arch::new().dispatch(Sweep { rows, shifts, probes }));
            return Ok(probes);
        };
        if count == 0 {
            return Ok(Vec::new());
        }
        let (shifts, probes) = (device.upload(shifts)?, device.scratch::<Probe>(count)?);
        let points = if count >= MANY { 4 } else { 1 };
        let kernel = gpu.kernel(KERNELS, "count_below", &[("NUMBER", T::CODE), ("POINTS", points)])?;
        let grid = Grid::new(count.div_ceil(128 * points), 128);
        // SAFETY: there is a shift and a probe for each of the `count` points.
        unsafe { kernel.launch(grid, &[&self.rows.len(), &self.rows, &count, &shifts, &probes])? };
        Ok(probes.to_host()?.into_owned())
    }
}

/// One CPU thread's points.
struct Sweep<'a, T> {
    rows: &'a [[T; 2]],
    shifts: &'a [T],
    probes: &'a mut [Probe],
}

impl<T: Number> WithSimd for Sweep<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let mut shifts = [self.shifts[0]; LANES];
        shifts[..self.shifts.len()].copy_from_slice(self.shifts);
        let (mut p, mut q) = ([T::new(1.0); LANES], [T::new(0.0); LANES]);
        let (mut below, mut power) = ([0; LANES], [0; LANES]);
        for run in self.rows.chunks(T::RUN) {
            for lane in 0..LANES {
                power[lane] -= T::rescale(&mut p[lane], &mut q[lane]);
            }
            for &[diagonal, above] in run {
                for lane in 0..LANES {
                    q[lane] = above.times_plus(q[lane], p[lane]);
                    let next = shifts[lane].times_plus(q[lane], diagonal.times(p[lane]));
                    below[lane] += (next.leading().to_bits() ^ p[lane].leading().to_bits()) >> 63;
                    p[lane] = next;
                }
            }
        }
        for (lane, probe) in self.probes.iter_mut().enumerate() {
            *probe = Probe { below: below[lane], determinant: p[lane].leading(), power: power[lane] + p[lane].power() };
        }
    }
}

//! A pair of singular vectors from each singular value, by a twisted factorisation of BᵀB − σ²I in long numbers.
//!
//! The factorisation from the top has the pivots dᵢ² + sᵢ, and that from the bottom eᵢ² + pᵢ₊₁. They meet in the row
//! where sᵢ + pᵢ + σ² is least, since there the right vector is large. From that row outwards, every entry of both
//! vectors is a product, with no subtraction, so `f64` is enough for that part. Until then, the two vectors' own memory
//! holds the two halves of s and p.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::KERNELS;
use super::numbers::{Long, Number};
use super::sturm::Sturm;
use crate::device::{Buffer, Grid};
use crate::error::{Result, bail};
use crate::vector::{grain, sum_pairs};

/// The vectors that one CPU thread takes together.
const LANES: usize = 16;

/// Entries below this, of a vector whose largest is about 1, become zero. Subnormal numbers are slow.
const FLUSHED: f64 = 1e-290;

/// A bidiagonal matrix with no zero on its two diagonals.
pub(super) struct Twisted {
    pub(super) squares: Sturm<Long>,
    /// Each diagonal entry, and the entry above it.
    pub(super) entries: Buffer<[f64; 2]>,
}

impl Twisted {
    /// Writes the left and right vectors of the singular `values` to the columns from `first` on.
    ///
    /// Those between two neighbouring `bounds` are made orthogonal to each other, in order. Each vector is of unit
    /// length, and each right vector's first entry is positive.
    pub(super) fn solve(
        &self,
        values: &[Long],
        bounds: &[u64],
        [u, v]: [&mut Buffer<f64>; 2],
        first: usize,
    ) -> Result<()> {
        let (device, n, count) = (self.entries.device(), self.entries.len(), values.len());
        assert!((first + count) * n <= u.len().min(v.len()) && bounds.last() == Some(&(count as u64)));
        let sound = if let Some(gpu) = device.gpu() {
            let (values, groups) = (device.upload(values)?, bounds.len() - 1);
            let (bounds, failed) = (device.upload(bounds)?, device.zeros::<u32>(1)?);
            let (u, v) = (u.address(first * n), v.address(first * n));
            let [twist, finish] = ["twist", "finish"].map(|name| gpu.kernel(KERNELS, name, &[]));
            // SAFETY: the assertion shows that both blocks have the `count` columns, and the bounds rise to `count`.
            unsafe {
                let grid = Grid::new(count.div_ceil(32), 32);
                twist?.launch(grid, &[&n, self.squares.rows(), &self.entries, &count, &values, &u, &v])?;
                finish?.launch(Grid::new(groups, 256), &[&n, &bounds, &u, &v, &failed])?;
            }
            failed.get(0)? == 0
        } else {
            let [mut u, mut v] = [u, v].map(|block| &mut block.host_mut()[first * n..][..count * n]);
            let (squares, entries) = (self.squares.rows().host(), self.entries.host());
            let tasks = u.par_chunks_mut(LANES * n).zip(v.par_chunks_mut(LANES * n)).zip(values.par_chunks(LANES));
            tasks.for_each(|((u, v), values)| Arch::new().dispatch(Twist { squares, entries, values, u, v }));
            let groups = bounds.windows(2).map(|group| {
                [&mut u, &mut v]
                    .map(|rest| rest.split_off_mut(..(group[1] - group[0]) as usize * n).unwrap_or_default())
            });
            groups.collect::<Vec<_>>().into_par_iter().with_min_len(grain(n)).all(|[u, v]| finish(n, u, v))
        };
        if !sound {
            bail!(NotConverged, "two singular vectors could not be told apart; change an entry in its last digit");
        }
        Ok(())
    }
}

/// A pivot. One that cancels to zero is given the size of its rounding error.
#[inline(always)]
fn pivot(square: Long, rest: Long) -> Long {
    let sum = square.plus(rest);
    Long { high: if sum.high == 0.0 { square.high * 1e-32 } else { sum.high }, low: sum.low }
}

/// The next s, or the next p, of every lane. `near` is the square in the pivot, and `far` the other.
#[inline(always)]
fn advance(state: &mut [[f64; LANES]; 2], near: Long, far: Long, shifts: &[[f64; LANES]; 2]) {
    for lane in 0..LANES {
        let last = at(state, lane);
        let next = far.times_plus(last.over(pivot(near, last)), at(shifts, lane));
        (state[0][lane], state[1][lane]) = (next.high, next.low);
    }
}

/// The high halves of each lane's number, and the low halves.
#[inline(always)]
fn apart(number: impl Fn(usize) -> Long) -> [[f64; LANES]; 2] {
    let numbers: [Long; LANES] = std::array::from_fn(number);
    [numbers.map(|number| number.high), numbers.map(|number| number.low)]
}

#[inline(always)]
fn at(numbers: &[[f64; LANES]; 2], lane: usize) -> Long {
    Long { high: numbers[0][lane], low: numbers[1][lane] }
}

#[inline(always)]
fn flushed(value: f64) -> f64 {
    if value.abs() < FLUSHED { 0f64.copysign(value) } else { value }
}

/// One CPU thread's vectors.
struct Twist<'a> {
    squares: &'a [[Long; 2]],
    entries: &'a [[f64; 2]],
    values: &'a [Long],
    u: &'a mut [f64],
    v: &'a mut [f64],
}

impl WithSimd for Twist<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { squares, entries, values, u, v } = self;
        let (n, count) = (squares.len(), values.len());
        let shifts = apart(|lane| values[lane % count].times(values[lane % count]).negated());

        let mut s = shifts;
        for i in 0..n {
            if i > 0 {
                advance(&mut s, squares[i - 1][0], squares[i][1], &shifts);
            }
            for lane in 0..count {
                (v[lane * n + i], u[lane * n + i]) = (s[0][lane], s[1][lane]);
            }
        }

        let bottom = apart(|lane| squares[n - 1][0].plus(at(&shifts, lane)));
        let (mut p, mut least, mut twists) = (bottom, [f64::INFINITY; LANES], [n - 1; LANES]);
        for i in (0..n).rev() {
            if i + 1 < n {
                advance(&mut p, squares[i + 1][1], squares[i][0], &shifts);
            }
            for lane in 0..count {
                (s[0][lane], s[1][lane]) = (v[lane * n + i], u[lane * n + i]);
            }
            for lane in 0..LANES {
                let meeting = at(&s, lane).plus(at(&p, lane)).plus(at(&shifts, lane).negated()).high.abs();
                (least[lane], twists[lane]) =
                    if meeting < least[lane] { (meeting, i) } else { (least[lane], twists[lane]) };
            }
        }

        p = bottom;
        for i in (twists[..count].iter().fold(n, |top, &twist| top.min(twist + 1))..n).rev() {
            for lane in (0..count).filter(|&lane| i > twists[lane]) {
                (v[lane * n + i], u[lane * n + i]) = (p[0][lane], p[1][lane]);
            }
            advance(&mut p, squares[i][1], squares[i - 1][0], &shifts);
        }

        for (((u, v), value), twist) in u.chunks_mut(n).zip(v.chunks_mut(n)).zip(values).zip(twists) {
            let inverse = 1.0 / value.high;
            v[twist] = 1.0;
            for i in (0..twist).rev() {
                let s = Long { high: v[i], low: u[i] };
                let ratio = entries[i + 1][1] / pivot(squares[i][0], s).high;
                u[i] = flushed(ratio * s.high * inverse * v[i + 1]);
                v[i] = flushed(-ratio * entries[i][0] * v[i + 1]);
            }
            for i in twist..n - 1 {
                let p = Long { high: v[i + 1], low: u[i + 1] };
                let ratio = entries[i][0] / pivot(squares[i + 1][1], p).high;
                u[i] = flushed(ratio * p.high * inverse * v[i]);
                v[i + 1] = flushed(-ratio * entries[i + 1][1] * v[i]);
            }
            u[n - 1] = entries[n - 1][0] * inverse * v[n - 1];
        }
    }
}

/// Makes a group's vectors orthonormal by Gram-Schmidt. False if they were not nearly orthogonal, or if a left and a
/// right vector differ in length, as those of a singular value do not.
fn finish(n: usize, u: &mut [f64], v: &mut [f64]) -> bool {
    let dot = |x: &[f64], y: &[f64]| sum_pairs(x, y, |x, y| x * y);
    (0..u.len() / n).all(|column| {
        let (sign, whole) = (1f64.copysign(v[column * n]), dot(&v[column * n..][..n], &v[column * n..][..n]));
        [&mut *u, &mut *v].into_iter().all(|block| {
            let (earlier, x) = block[..(column + 1) * n].split_at_mut(column * n);
            for other in earlier.chunks(n) {
                let share = dot(x, other);
                x.iter_mut().zip(other).for_each(|(x, other)| *x -= share * other);
            }
            let left = dot(x, x);
            let factor = sign / left.sqrt();
            x.iter_mut().for_each(|x| *x *= factor);
            (0.5..2.0).contains(&(left / whole))
        })
    })
}

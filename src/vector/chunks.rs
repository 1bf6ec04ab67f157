//! Threaded loops on the CPU whose sums do not depend on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

/// The entries of a vector that are summed in one run. The runs' sums are then added in order.
pub(crate) const CHUNK: usize = 1024;

/// The fewest multiply-adds that are worth handing to another thread.
const GRAIN: usize = 1 << 15;

/// The fewest items, of `cost` multiply-adds each, to give one thread. A loop of under twice as many never enters
/// rayon's pool.
pub(crate) fn grain(cost: usize) -> usize {
    GRAIN.div_ceil(cost.max(1))
}

/// The ranges that cut a count into parts of a size.
pub(crate) fn ranges(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size).map(move |first| first..count.min(first.saturating_add(size)))
}

/// Runs `work` on each chunk, at about `cost` multiply-adds each, and adds the results in the chunks' order.
pub(crate) fn sum_chunks<I: IndexedParallelIterator, const N: usize>(
    chunks: I,
    cost: usize,
    work: impl Fn(I::Item) -> [f64; N] + Sync + Send,
) -> [f64; N] {
    let parts: Vec<_> = chunks.with_min_len(grain(cost)).map(work).collect();
    parts.iter().fold([0.0; N], |sums, part| std::array::from_fn(|k| sums[k] + part[k]))
}

/// The sum of `term` over the pairs of entries, in four interleaved sums so that the additions overlap.
#[inline(always)]
pub(crate) fn sum_pairs(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<4>(), y.as_chunks::<4>());
    let [mut a, mut b, mut c, mut d] = [0.0; 4];
    for (x, y) in x.iter().zip(y) {
        a += term(x[0], y[0]);
        b += term(x[1], y[1]);
        c += term(x[2], y[2]);
        d += term(x[3], y[3]);
    }
    x_rest.iter().zip(y_rest).fold((a + b) + (c + d), |sum, (&x, &y)| sum + term(x, y))
}

//! Finds singular values by their index, from counts: bisection that all values share until they are apart, and then
//! a secant method that the counts keep safe.
//!
//! A round probes every open bracket at once. A bracket with several values, or with lanes to spare, is cut evenly. One
//! with a single value is probed in a window round the secant's guess. The window narrows quadratically while it
//! holds the value, and widens when it does not.

use std::ops::Range;

use super::numbers::{Key, Number, OCTAVE, Wide};
use super::sturm::Probe;
use crate::error::Result;

#[derive(Clone, Copy)]
struct Point {
    key: Key,
    below: usize,
    determinant: Wide,
}

impl Point {
    fn new(key: Key, probe: Probe, counts: Range<usize>) -> Self {
        // Rounding may put counts at neighbouring points out of order.
        let below = (probe.below as usize).clamp(counts.start, counts.end);
        Self { key, below, determinant: Wide::new(probe.determinant).shifted(probe.power) }
    }
}

#[derive(Clone, Copy)]
struct Bracket {
    low: Point,
    high: Point,
    /// The leading bits of the secant's guess that are expected to be right.
    trusted: u32,
}

impl Bracket {
    /// The indices of the wanted values that lie in it.
    fn holds(&self, wanted: &Range<usize>) -> Range<usize> {
        self.low.below.max(wanted.start)..self.high.below.min(wanted.end)
    }

    fn width(&self) -> Key {
        self.high.key - self.low.key
    }

    /// Where the line through the determinants at the ends is zero. The bracket is no wider than an octave.
    fn guess(&self) -> Key {
        let power = self.low.determinant.power.max(self.high.determinant.power);
        let [low, high] = [self.low, self.high].map(|end| end.determinant.in_units(power).abs());
        let part = if low == 0.0 { 0.0 } else { low / (low + high) };
        // Keys past a power of two are twice as far apart.
        let before = (OCTAVE - self.low.key % OCTAVE).min(self.width());
        let offset = (part * (2 * self.width() - before) as f64) as Key;
        (self.low.key + if offset > before { before.midpoint(offset) } else { offset }).min(self.high.key)
    }

    /// Adds its next points to `keys`: at least one, and multiples of `step`. Returns the span in which the value is
    /// expected.
    fn plan(&self, points: usize, step: Key, keys: &mut Vec<Key>) -> Range<Key> {
        let shift = step.ilog2();
        let (first, last) = ((self.low.key >> shift) + 1, (self.high.key >> shift) - 1);
        let mut spread = |from: Key, to: Key, points: usize| {
            let stride = (to - from) / (points as Key - 1).max(1);
            keys.extend((0..points as Key - 1).map(|point| (from + point * stride) << shift));
            keys.push(to << shift);
        };
        let single = self.high.below - self.low.below == 1 && self.width() <= OCTAVE;
        if single && self.trusted >= 2 {
            let (guess, radius) = (self.guess(), self.width() >> (self.trusted + 1));
            let (from, to) = (guess.saturating_sub(radius) >> shift, ((guess + radius) >> shift) + 1);
            let (from, to) = (from.clamp(first, last), to.clamp(first, last));
            spread(from, to, (points.max(2) as Key).min(to - from + 1) as usize);
            let from = if from == first { self.low.key } else { from << shift };
            return from..if to == last { self.high.key } else { to << shift };
        }
        let points = (points as Key).min(last - first + 1);
        let stride = (last - first + 2) / (points + 1);
        let from = first - 1 + (last - first + 2 - (points - 1) * stride) / 2;
        spread(from, from + (points - 1) * stride, points as usize);
        self.low.key..self.high.key
    }
}

/// A search in one matrix.
pub(super) struct Search<'a> {
    /// Probes at rising keys.
    pub(super) probe: &'a dyn Fn(&[Key]) -> Result<Vec<Probe>>,
    pub(super) order: usize,
    /// The number of points that cost about as much as one.
    pub(super) width: usize,
    /// The spacing of the points, a power of two. Where it is wider than the rounding errors, a value's last bracket,
    /// and so the value, does not depend on the way there.
    pub(super) step: Key,
}

impl Search<'_> {
    /// The keys of the `wanted` values, which are counted from the smallest, in rising order.
    ///
    /// The search starts from the points `hints`. The largest lies above all values, and a value below the least gets
    /// the key 0.
    pub(super) fn run(&self, mut hints: Vec<Key>, wanted: Range<usize>) -> Result<Vec<Key>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        hints.iter_mut().for_each(|key| *key &= !(self.step - 1));
        hints.sort_unstable();
        hints.dedup();
        let probes = (self.probe)(&hints)?;
        let mut low = Point::new(hints[0], probes[0], 0..self.order);
        let mut open = Vec::new();
        for (&key, &probe) in hints.iter().zip(&probes).skip(1) {
            let high = Point::new(key, probe, low.below..self.order);
            // Values are commonly 1 / order apart, and the secant is good where they are far wider than its bracket.
            let trusted = (OCTAVE / self.order as Key).ilog2().saturating_sub((key - low.key).ilog2() + 6);
            open.push(Bracket { low, high, trusted });
            low = high;
        }
        open.retain(|bracket| !bracket.holds(&wanted).is_empty());

        let (mut found, mut keys, mut next) = (vec![0; wanted.len()], Vec::new(), Vec::new());
        loop {
            open.retain(|bracket| {
                if bracket.width() == self.step {
                    let holds = bracket.holds(&wanted);
                    found[holds.start - wanted.start..holds.end - wanted.start].fill(bracket.guess());
                }
                bracket.width() > self.step
            });
            if open.is_empty() {
                return Ok(found);
            }
            let spare = self.width / open.len();
            let plan = |bracket: &Bracket| {
                (bracket.plan(bracket.holds(&wanted).len().max(spare), self.step, &mut keys), keys.len())
            };
            let plans: Vec<_> = open.iter().map(plan).collect();
            let (probes, mut start) = ((self.probe)(&keys)?, 0);
            for (bracket, (expected, end)) in open.iter().zip(plans) {
                let mut low = bracket.low;
                for at in start..=end {
                    let counts = low.below..bracket.high.below;
                    let high = if at < end { Point::new(keys[at], probes[at], counts) } else { bracket.high };
                    let mut part = Bracket { low, high, trusted: bracket.trusted / 2 };
                    if !part.holds(&wanted).is_empty() {
                        if bracket.high.below - bracket.low.below > 1 || bracket.width() > OCTAVE {
                            part.trusted = 0;
                        } else if expected.start <= low.key && high.key <= expected.end {
                            // The guess is itself an `f64`.
                            part.trusted = (bracket.trusted + bracket.width().ilog2() - part.width().ilog2()).min(48);
                        }
                        next.push(part);
                    }
                    low = high;
                }
                start = end;
            }
            std::mem::swap(&mut open, &mut next);
            next.clear();
            keys.clear();
        }
    }
}

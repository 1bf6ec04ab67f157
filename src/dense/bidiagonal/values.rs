//! The singular values, each to high relative accuracy over the whole range of `f64`.

use std::ops::Range;

use super::numbers::{Key, Number, ULP, Wide, key_of_power};
use super::search::Search;
use super::sturm::{Probe, Sturm};
use super::{Entries, LARGEST};
use crate::device::Device;
use crate::error::Result;

/// Points from two to this power up, relative to the largest entry, are probed in plain `f64`.
const PLAIN: i64 = -64;

/// The exponents of the least entries that the two sequences see. Raising an entry that far moves no value that they
/// are asked about, and keeps two minors in a row from being zero.
const FLOORS: [i64; 2] = [-120, -2400];

/// Counts and finds the singular values of the scaled matrix.
pub(super) struct Values {
    plain: Sturm<f64>,
    wide: Sturm<Wide>,
    /// The key of the least value that does not round to zero.
    least: Key,
}

impl Values {
    pub(super) fn new(device: &Device, entries: &Entries) -> Result<Self> {
        let square = |entry: Wide, floor: i64| {
            let entry = if entry.power < floor { Wide::new(1.0).shifted(floor) } else { entry };
            entry.times(entry)
        };
        let plain = entries.rows().map(|row| row.map(|entry| square(entry, FLOORS[0]).rounded()));
        let wide = entries.rows().map(|row| row.map(|entry| square(entry, FLOORS[1])));
        let (plain, wide) = (Sturm::new(device, plain.collect())?, Sturm::new(device, wide.collect())?);
        Ok(Self { plain, wide, least: key_of_power(-1075 - entries.power) })
    }

    /// Probes at rising keys.
    fn probe(&self, keys: &[Key]) -> Result<Vec<Probe>> {
        let (tiny, plain) = keys.split_at(keys.partition_point(|&key| key < key_of_power(PLAIN)));
        let shift = |&key: &Key| {
            let point = Wide::from_key(key);
            point.times(Wide { fraction: -point.fraction, ..point })
        };
        let mut probes = self.wide.probe(tiny.iter().map(shift).collect())?;
        probes.extend(self.plain.probe(plain.iter().map(|key| shift(key).rounded()).collect())?);
        Ok(probes)
    }

    /// The number of values below a positive bound. One within rounding of the bound is not below it.
    pub(super) fn below(&self, bound: Wide) -> Result<usize> {
        Ok(self.probe(&[(bound.key() - 4 * ULP).clamp(self.least.min(LARGEST), LARGEST)])?[0].below as usize)
    }

    /// The keys of the `wanted` values, counted from the smallest, in rising order. That of zero is 0.
    pub(super) fn find(&self, wanted: Range<usize>) -> Result<Vec<Key>> {
        let mut hints: Vec<_> =
            (PLAIN..2).map(key_of_power).chain([LARGEST]).filter(|&key| key >= self.least).collect();
        // The wide sequence is the slower by far, and most matrices have no use for it.
        if self.probe(&hints[..1])?[0].below as usize > wanted.start {
            hints.push(self.least);
        }
        let (order, width) = (self.plain.rows().len(), self.plain.width());
        Search { probe: &|keys| self.probe(keys), order, width, step: ULP }.run(hints, wanted)
    }
}

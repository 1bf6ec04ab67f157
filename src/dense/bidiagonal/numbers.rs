//! The three kinds of number that the recurrences run in. `kernels/dense/bidiagonal.cu` has their twins.

use bytemuck::{Pod, Zeroable};

use crate::vector::power_of_two;

/// The exponent field of an `f64`, less its bias.
#[inline(always)]
fn raw_exponent(value: f64) -> i64 {
    (value.to_bits() >> 52 & 0x7ff) as i64 - 1023
}

/// What a Sturm sequence needs of a number.
pub(super) trait Number: Pod + Send + Sync {
    /// The macro `NUMBER` of the kernel.
    const CODE: usize;
    /// The rows after which the sequence must be rescaled.
    const RUN: usize;

    fn new(value: f64) -> Self;
    fn times(self, other: Self) -> Self;
    fn times_plus(self, factor: Self, term: Self) -> Self;
    /// The value is about this `f64`, times two to the power of [`Self::power`].
    fn leading(self) -> f64;
    fn power(self) -> i64 {
        0
    }
    /// Multiplies both numbers by a power of two that keeps them in range, and returns its exponent.
    fn rescale(p: &mut Self, q: &mut Self) -> i64;
}

/// The power of two, and its exponent, that takes the larger magnitude to 2^500. A sequence falls faster than it rises.
#[inline(always)]
fn recentre(p: f64, q: f64) -> (f64, i64) {
    let shift = (500 - raw_exponent(p).max(raw_exponent(q))).min(1023);
    (f64::from_bits(((shift + 1023) as u64) << 52), shift)
}

impl Number for f64 {
    const CODE: usize = 0;
    const RUN: usize = 4;

    #[inline(always)]
    fn new(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[inline(always)]
    fn leading(self) -> f64 {
        self
    }

    #[inline(always)]
    fn rescale(p: &mut Self, q: &mut Self) -> i64 {
        let (factor, shift) = recentre(*p, *q);
        (*p, *q) = (*p * factor, *q * factor);
        shift
    }
}

/// A number of about 106 bits: the unrounded sum of two `f64`s.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Long {
    pub(super) high: f64,
    pub(super) low: f64,
}

impl Long {
    /// The exact sum of a number and a smaller one.
    #[inline(always)]
    pub(super) fn sum(large: f64, small: f64) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    /// The error is 2^-105 of the terms, not of their sum, which is all that the recurrences need.
    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        let high = self.high + other.high;
        let part = high - self.high;
        Self::sum(high, ((self.high - (high - part)) + (other.high - part)) + (self.low + other.low))
    }

    #[inline(always)]
    pub(super) fn over(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        let rest = (-high).mul_add(other.low, (-high).mul_add(other.high, self.high) + self.low);
        Self { high, low: rest * inverse }
    }

    /// The nearest `f64` to the square root. The root of the high half alone is biased near a power of two, and a
    /// product of n such roots would drift by n ε.
    pub(super) fn root(self) -> f64 {
        let root = self.high.sqrt();
        root + ((-root).mul_add(root, self.high) + self.low) / (2.0 * root)
    }

    #[inline(always)]
    pub(super) fn negated(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Number for Long {
    const CODE: usize = 1;
    const RUN: usize = 1;

    #[inline(always)]
    fn new(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let error = self.high.mul_add(other.high, -high);
        Self { high, low: self.low.mul_add(other.high, self.high.mul_add(other.low, error)) }
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self.times(factor).plus(term)
    }

    #[inline(always)]
    fn leading(self) -> f64 {
        self.high
    }

    #[inline(always)]
    fn rescale(p: &mut Self, q: &mut Self) -> i64 {
        let (factor, shift) = recentre(p.high, q.high);
        *p = Self { high: p.high * factor, low: p.low * factor };
        *q = Self { high: q.high * factor, low: q.low * factor };
        shift
    }
}

/// A number of 53 bits that neither overflows nor underflows: a magnitude in [1, 2) with a sign, and a power of two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Wide {
    pub(super) fraction: f64,
    pub(super) power: i64,
}

impl Wide {
    /// The power of zero, which loses every comparison.
    const NOTHING: i64 = i64::MIN / 4;

    /// `value` is zero or normal.
    #[inline(always)]
    fn normalised(value: f64, power: i64) -> Self {
        let fraction = f64::from_bits(value.to_bits() & !(0x7ff << 52) | 1023 << 52);
        if value == 0.0 {
            Self { fraction: 0.0, power: Self::NOTHING }
        } else {
            Self { fraction, power: power + raw_exponent(value) }
        }
    }

    /// This number times two to the power `shift`.
    pub(super) fn shifted(self, shift: i64) -> Self {
        Self { power: self.power + shift, ..self }
    }

    /// The nearest `f64`, which may be zero or infinite.
    pub(super) fn rounded(self) -> f64 {
        let power = self.power.clamp(-2000, 2000) as i32;
        self.fraction * power_of_two(power / 2) * power_of_two(power - power / 2)
    }

    /// The value in units of two to a `power` that is no less than its own.
    #[inline(always)]
    pub(super) fn in_units(self, power: i64) -> f64 {
        self.fraction * f64::from_bits((((self.power - power).max(-1000) + 1023) as u64) << 52)
    }
}

impl Number for Wide {
    const CODE: usize = 2;
    const RUN: usize = 1;

    fn new(value: f64) -> Self {
        if value.is_subnormal() { Self::normalised(value * power_of_two(64), -64) } else { Self::normalised(value, 0) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self::normalised(self.fraction * other.fraction, self.power + other.power)
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        let product = Self { fraction: self.fraction * factor.fraction, power: self.power + factor.power };
        let power = product.power.max(term.power);
        Self::normalised(product.in_units(power) + term.in_units(power), power)
    }

    #[inline(always)]
    fn leading(self) -> f64 {
        self.fraction
    }

    fn power(self) -> i64 {
        self.power
    }

    #[inline(always)]
    fn rescale(_: &mut Self, _: &mut Self) -> i64 {
        0
    }
}

/// A positive number as an integer that has the same order: a biased exponent, and 108 bits of fraction. Halving an
/// interval of keys therefore finds first the magnitude of a value, and then its digits.
pub(super) type Key = u128;

/// The keys between two powers of two.
pub(super) const OCTAVE: Key = 1 << 108;

/// The keys between two neighbouring `f64`s.
pub(super) const ULP: Key = 1 << 56;

const BIAS: i64 = 4096;

/// The key of two to this power.
pub(super) const fn key_of_power(power: i64) -> Key {
    (power + BIAS) as Key * OCTAVE
}

impl Wide {
    /// The key of a positive number.
    pub(super) fn key(self) -> Key {
        key_of_power(self.power) + Key::from(self.fraction.to_bits() & ((1 << 52) - 1)) * ULP
    }

    /// The nearest number to a key.
    pub(super) fn from_key(key: Key) -> Self {
        let ulps = (key + ULP / 2) >> 56;
        Self { fraction: f64::from_bits(ulps as u64 & ((1 << 52) - 1) | 1023 << 52), power: (ulps >> 52) as i64 - BIAS }
    }
}

impl Long {
    /// The number of a key that lies well within the range of `f64`.
    pub(super) fn from_key(key: Key) -> Self {
        let nearest = Wide::from_key(key);
        let rest = key.wrapping_sub(nearest.key()) as i64;
        Self { high: nearest.rounded(), low: rest as f64 * power_of_two(((key >> 108) as i64 - BIAS - 108) as i32) }
    }
}

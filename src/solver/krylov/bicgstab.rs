//! BiCGStab, after van der Vorst, preconditioned on the right. An iteration takes two products.

use super::Recurrence;
use super::program::*;
use super::script::{Arithmetic, Scalar};
use crate::solver::Stop;

/// Vectors are at right angles to working precision if the square of their cosine is below this.
const ORTHOGONAL: f64 = f64::EPSILON * f64::EPSILON;

/// The first residual is lost in the rounding errors of the latest once its square is below this share.
const DIVERGED: f64 = f64::EPSILON * f64::EPSILON;

/// The minimising step is taken as if r and A M⁻¹ r had at least this cosine, as Sleijpen and van der Vorst advise.
/// Otherwise strong advection makes it vanish, and the method breaks down.
const LEAST_COSINE: f64 = 0.7;

/// The first residual, against which the later ones are tested.
const SHADOW: Slot = Slot(2);
const P: Slot = Slot(3);
/// M⁻¹ p, and then M⁻¹ r.
const Y: Slot = Slot(4);
/// A M⁻¹ p and A M⁻¹ r.
const V: Slot = Slot(5);
const T: Slot = Slot(6);

const ALPHA: Scalar = own(0);
const BETA: Scalar = own(1);
const OMEGA: Scalar = own(2);
/// The shadow's products with r, with the r before it, with v and with itself.
const RHO: Scalar = own(3);
const LAST_RHO: Scalar = own(4);
const SV: Scalar = own(5);
const SS: Scalar = own(6);
const VV: Scalar = own(7);
const TR: Scalar = own(8);
const TT: Scalar = own(9);
const HALF_RR: Scalar = own(10);

pub(super) struct BiCgStab;

impl Recurrence for BiCgStab {
    fn start(&self, it: &mut Program) {
        it.assign(SHADOW, ONE, R);
        it.assign(P, ONE, R);
        it.dot(RR, PER_UNIT, R, R);
        it.set(RHO, RR);
        it.set(SS, RR);
        it.judge(ONE, RR);
    }

    fn step(&self, it: &mut Program, _: usize) {
        it.precondition(Y, P);
        it.multiply(V, Y, None);
        it.dot(SV, PER_UNIT, SHADOW, V);
        it.dot(VV, PER_UNIT, V, V);
        it.stop_if(VV.not_finite(), Stop::NotFinite);
        it.stop_if((SV * SV).at_most(SS * VV * ORTHOGONAL), Stop::Breakdown);
        it.set(ALPHA, RHO / SV);
        it.set(LAST_RHO, RHO);
        it.update(ONE, X, ALPHA, Y);
        it.subtract(R, ALPHA, V);

        it.precondition(Y, R);
        it.multiply(T, Y, None);
        it.dot(TR, PER_UNIT, T, R);
        it.dot(TT, PER_UNIT, T, T);
        it.dot(HALF_RR, PER_UNIT, R, R);
        let least = (HALF_RR / TT).sqrt() * LEAST_COSINE;
        it.set(OMEGA, (TR / TT).abs().max(least).copysign(TR).only_if(TT));
        it.update(ONE, X, OMEGA, Y);
        it.subtract(R, OMEGA, T);
        it.dot(RR, PER_UNIT, R, R);
        it.dot(RHO, PER_UNIT, SHADOW, R);

        it.set(ITERATIONS, ITERATIONS + ONE);
        it.judge(ONE, RR);
        it.stop_if(SS.below(RR * DIVERGED), Stop::Stalled);
        it.set(BETA, RHO / LAST_RHO * (ALPHA / OMEGA));
        it.stop_if((RHO * RHO).at_most(SS * RR * ORTHOGONAL) + BETA.not_finite(), Stop::Breakdown);
        it.subtract(P, OMEGA, V);
        it.update(BETA, P, ONE, R);
    }
}

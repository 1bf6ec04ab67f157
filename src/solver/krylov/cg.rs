//! Preconditioned conjugate gradients.

use super::Recurrence;
use super::program::*;
use super::script::{Arithmetic, Scalar};
use crate::solver::{Preconditioner, Stop};

/// A direction whose Rayleigh quotient p·Ap / p·Mp is below this has no stiffness that f64 can show.
const FLAT: f64 = f64::EPSILON;
/// A quotient below this is negative by more than rounding.
const NEGATIVE: f64 = -1e-12;
/// Once Jacobi's |z|² is this share of |x|², the residual is below what the rounding of x causes, and further steps
/// gain nothing. x · M x / unit² stands in for |x|², since it follows from the scalars and is hardly ever larger.
const RESOLUTION: f64 = f64::EPSILON * f64::EPSILON;

pub(super) const P: Slot = Slot(2);
/// A p, and then z.
const Q: Slot = Slot(3);

/// α, or 0 if there is no step left to take.
const STEP: Scalar = own(0);
/// β.
const TURN: Scalar = own(1);
/// r · z, and the one before it, which is 0 at first.
const RZ: Scalar = own(2);
const LAST_RZ: Scalar = own(3);
/// |z unit|².
const ZZ: Scalar = own(4);
/// p · A p, p · M p, x · M p and x · M x.
const PQ: Scalar = own(5);
const PMP: Scalar = own(6);
const XMP: Scalar = own(7);
const XMX: Scalar = own(8);
const REACH: Scalar = own(9);
/// The largest Rayleigh quotient so far.
const STIFFEST: Scalar = own(10);

pub(super) struct Cg;

impl Recurrence for Cg {
    fn start(&self, it: &mut Program) {
        if !it.preconditioner().is_costly() {
            turn(it);
        }
    }

    fn step(&self, it: &mut Program, _: usize) {
        if it.preconditioner().is_costly() {
            // The last z guards the new residual, which saves the cycle that would only confirm it.
            turn(it);
            advance(it);
            it.dot(RR, PER_UNIT, R, R);
            it.judge(ZZ.at_most(GUARD), RZ);
        } else {
            advance(it);
            turn(it);
        }
    }

    fn finish(&self, it: &mut Program, _: usize) {
        it.update(ONE, X, STEP, P);
    }
}

/// The step along p, unless p shows that the matrix is not positive definite. That of x waits until p is read anyway.
fn advance(it: &mut Program) {
    it.multiply(Q, P, Some(PQ));
    it.set(STEP, 0.0);
    it.stop_if(PQ.not_finite(), Stop::NotFinite);
    if it.preconditioner() == Preconditioner::Custom {
        // A closure may have any scale. The others have the matrix's, so their quotients reach about 1.
        it.set(STIFFEST, STIFFEST.max(PQ / PMP));
        it.set(REACH, STIFFEST * PMP);
    } else {
        it.set(REACH, PMP);
    }
    it.stop_if(PQ.below(REACH * NEGATIVE), Stop::Indefinite);
    it.stop_if(PQ.at_most(REACH * FLAT), Stop::Singular);
    it.set(STEP, RZ / PQ);
    it.set(ITERATIONS, ITERATIONS + ONE);
    it.subtract(R, STEP, Q);
}

/// The next direction, unless the residual is small enough.
fn turn(it: &mut Program) {
    it.precondition(Q, R);
    it.dot(RZ, ONE, R, Q);
    it.dot(RR, PER_UNIT, R, R);
    it.dot(ZZ, UNIT, Q, Q);
    it.set(GUARD, GUARD.max(REDUCTION * ZZ));
    it.set(REDUCTION, 0.0);
    it.set(TURN, (RZ / LAST_RZ).only_if(LAST_RZ));
    it.set(LAST_RZ, RZ);
    it.set(REACH, XMP + STEP * PMP);
    it.set(XMX, XMX + STEP * (XMP + REACH));
    it.set(XMP, TURN * REACH);
    it.set(PMP, RZ + TURN * TURN * PMP);
    it.judge(ZZ.at_most(GUARD), RZ);
    it.stop_if((RZ + ZZ).not_finite(), Stop::NotFinite);
    if it.preconditioner().is_costly() {
        it.stop_if(RZ.at_most(0.0), Stop::BadPreconditioner);
    } else {
        it.stop_if(RZ.at_most(0.0) + ZZ.at_most(XMX * RESOLUTION), Stop::Converged);
    }
    it.update(ONE, X, STEP, P);
    it.update(TURN, P, ONE, Q);
}

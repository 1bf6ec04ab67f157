//! MINRES, after Paige and Saunders: the Lanczos process, and a QR factorisation of its matrix by rotations.
//!
//! The method minimises the residual in the norm of M⁻¹. The residual itself is carried along too, so that the
//! tolerance means what it does for the other methods.

use super::Recurrence;
use super::program::*;
use super::script::{Arithmetic, Scalar};
use crate::solver::Stop;

/// The matrix is singular to working precision once the square of its condition passes this.
const CONDITION: f64 = 1.0 / (64.0 * f64::EPSILON * f64::EPSILON);

/// The latest two Lanczos vectors and the latest two directions. Each pair swaps its roles at every step.
const U: [Slot; 2] = [Slot(2), Slot(3)];
const W: [Slot; 2] = [Slot(4), Slot(5)];
/// M⁻¹ u.
const Z: Slot = Slot(6);
/// A z, and then the next z before it is scaled.
const Q: Slot = Slot(7);

/// The Lanczos matrix's entries on and beside its diagonal, and the square of its largest column so far.
const ALPHA: Scalar = own(0);
const BETA: Scalar = own(1);
const BETA_SQUARED: Scalar = own(2);
const PER_BETA: Scalar = own(3);
const NORM: Scalar = own(4);
/// The latest rotation.
const COSINE: Scalar = own(5);
const SINE: Scalar = own(6);
/// The latest column of R, from its diagonal upwards, and what the rotations have made of the next so far.
const GAMMA: Scalar = own(7);
const DELTA: Scalar = own(8);
const EPSILON: Scalar = own(9);
const NEXT_DELTA: Scalar = own(10);
const NEXT_EPSILON: Scalar = own(11);
const PER_GAMMA: Scalar = own(12);
/// The step of x, and the residual's norm.
const PHI: Scalar = own(13);
const REST: Scalar = own(14);
/// The products under M of the latest direction w and the one before it, v.
const WW: Scalar = own(15);
const WV: Scalar = own(16);
const VV: Scalar = own(17);
const NEXT_WW: Scalar = own(18);
/// The factors of the residual's recurrence.
const KEEP: Scalar = own(19);
const GATHER: Scalar = own(20);
const MINUS_ONE: Scalar = own(21);
const PROGRESS: Scalar = own(22);

pub(super) struct Minres;

impl Recurrence for Minres {
    fn phases(&self) -> usize {
        2
    }

    fn start(&self, it: &mut Program) {
        it.precondition(Q, R);
        it.dot(BETA_SQUARED, ONE, R, Q);
        it.dot(RR, PER_UNIT, R, R);
        it.judge(ONE, BETA_SQUARED);
        it.stop_if(BETA_SQUARED.at_most(0.0), Stop::BadPreconditioner);
        it.set(REST, BETA_SQUARED.sqrt());
        it.set(PER_BETA, ONE / REST);
        it.set(MINUS_ONE, -1.0);
        it.set(COSINE, -1.0);
        it.assign(U[0], PER_BETA, R);
        it.assign(Z, PER_BETA, Q);
    }

    fn step(&self, it: &mut Program, phase: usize) {
        // The older of each pair becomes the next.
        let (u, next_u, w, next_w) = (U[phase], U[1 - phase], W[phase], W[1 - phase]);
        it.multiply(Q, Z, Some(ALPHA));
        it.set(NORM, NORM.max(ALPHA * ALPHA + BETA * BETA));
        it.set(BETA, -BETA);
        it.update(BETA, next_u, ONE, Q);
        it.subtract(next_u, ALPHA, u);
        it.precondition(Q, next_u);
        it.dot(BETA_SQUARED, ONE, next_u, Q);

        it.stop_if((ALPHA + BETA_SQUARED).not_finite(), Stop::NotFinite);
        it.stop_if(BETA_SQUARED.below(NORM * -f64::EPSILON), Stop::BadPreconditioner);
        it.set(BETA, BETA_SQUARED.max(0.0).sqrt());
        it.set(PER_BETA, (ONE / BETA).only_if(BETA));
        rotate(it);

        it.update(EPSILON, next_w, PER_GAMMA, Z);
        it.subtract(next_w, DELTA, w);
        it.update(ONE, X, PHI, next_w);
        it.assign(next_u, PER_BETA, next_u);
        it.assign(Z, PER_BETA, Q);
        it.update(KEEP, R, GATHER, next_u);
        it.dot(RR, PER_UNIT, R, R);
        it.set(ITERATIONS, ITERATIONS + ONE);
        it.set(PROGRESS, REST * REST);
        it.judge(ONE, PROGRESS);
    }
}

/// Extends the factorisation by a column. It leaves the factors of the next direction, (z − δ w − ε v) / γ, in
/// [`PER_GAMMA`], [`DELTA`] and, with its sign, [`EPSILON`].
fn rotate(it: &mut Program) {
    let diagonal = PHI;
    it.set(EPSILON, NEXT_EPSILON);
    it.set(DELTA, COSINE * NEXT_DELTA + SINE * ALPHA);
    it.set(diagonal, SINE * NEXT_DELTA - COSINE * ALPHA);
    it.set(NEXT_EPSILON, SINE * BETA);
    it.set(NEXT_DELTA, MINUS_ONE * COSINE * BETA);
    it.set(GAMMA, (diagonal * diagonal + BETA * BETA).sqrt());
    it.stop_if(GAMMA.at_most(0.0), Stop::Singular);
    it.set(PER_GAMMA, ONE / GAMMA);
    it.set(COSINE, diagonal * PER_GAMMA);
    it.set(SINE, BETA * PER_GAMMA);
    it.set(DELTA, DELTA * PER_GAMMA);
    it.set(EPSILON, MINUS_ONE * EPSILON * PER_GAMMA);

    // A maps each direction to a unit vector, so a long one is a motion with no stiffness.
    it.set(NEXT_WW, PER_GAMMA * PER_GAMMA + DELTA * DELTA * WW + EPSILON * (EPSILON * VV - DELTA * WV * 2.0));
    it.set(WV, EPSILON * WV - DELTA * WW);
    it.set(VV, WW);
    it.set(WW, NEXT_WW);
    it.stop_if((ONE * CONDITION).below(WW * NORM), Stop::Singular);

    it.set(PHI, COSINE * REST);
    it.set(REST, SINE * REST);
    it.set(KEEP, SINE * SINE);
    it.set(GATHER, MINUS_ONE * COSINE * REST);
}

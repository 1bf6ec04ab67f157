//! Restarted flexible GMRES, after Saad. The preconditioner acts on the right, and may differ at each step.
//!
//! The basis is kept orthogonal by classical Gram-Schmidt, run twice, whose dot products share their passes.

use super::Recurrence;
use super::program::*;
use super::script::{Arithmetic, Scalar};
use crate::solver::Stop;

/// A column of the Hessenberg matrix depends on the earlier ones if only this share of it is new.
const DEPENDENT: f64 = 4.0 * f64::EPSILON;

/// The entry below the Hessenberg matrix's diagonal, and the factor that scales the next vector.
const BELOW: Scalar = own(0);
const SCALE: Scalar = own(1);
/// The square of the norm of the latest column.
const COLUMN: Scalar = own(2);
const SPARE: Scalar = own(3);

/// A vector of the basis. The first is the residual.
fn v(j: usize) -> Slot {
    Slot(R.0 + 2 * j)
}

/// M⁻¹ v.
fn z(j: usize) -> Slot {
    Slot(R.0 + 2 * j + 1)
}

pub(super) struct Gmres {
    pub(super) restart: usize,
}

/// The places of the small problem's arrays.
#[derive(Clone, Copy)]
struct Arrays {
    first: Scalar,
    length: usize,
}

impl Arrays {
    fn at(self, index: usize) -> Scalar {
        Scalar(self.first.0 + index as u32)
    }

    /// A rotation's cosine and sine.
    fn rotation(self, j: usize) -> (Scalar, Scalar) {
        (self.at(j), self.at(self.length + j))
    }

    /// The rotated right-hand side.
    fn g(self, j: usize) -> Scalar {
        self.at(2 * self.length + j)
    }

    /// The factors of a combination of vectors.
    fn y(self, j: usize) -> Scalar {
        self.at(3 * self.length + j)
    }

    /// The Hessenberg matrix on and above its diagonal, which the rotations make triangular.
    fn h(self, i: usize, j: usize) -> Scalar {
        self.at(4 * self.length + j * (j + 1) / 2 + i)
    }
}

impl Gmres {
    fn arrays(&self, it: &Program) -> Arrays {
        Arrays { first: it.array(0), length: self.restart + 1 }
    }

    /// Forms the residual of a whole cycle from the basis. Like that of the other recurrences, it goes on falling where
    /// rounding holds the true one up.
    fn gather_residual(&self, it: &mut Program) {
        let (small, m) = (self.arrays(it), self.restart);
        it.set(SCALE, small.g(m));
        for j in (0..m).rev() {
            let (cosine, sine) = small.rotation(j);
            it.set(small.y(j + 1), -cosine * SCALE);
            it.set(SCALE, -sine * SCALE);
        }
        it.assign(R, SCALE, R);
        it.subtract_all(R, (1..=m).map(|j| (small.y(j), v(j))));
    }
}

impl Recurrence for Gmres {
    fn phases(&self) -> usize {
        self.restart
    }

    fn array_length(&self) -> usize {
        (self.restart + 1) * (self.restart + 8) / 2
    }

    fn start(&self, it: &mut Program) {
        let norm = self.arrays(it).g(0);
        it.dot(RR, PER_UNIT, R, R);
        it.judge(ONE, RR);
        it.set(norm, RR.sqrt());
        it.set(SCALE, ONE / norm);
        it.assign(R, SCALE, R);
    }

    fn step(&self, it: &mut Program, j: usize) {
        let (small, w) = (self.arrays(it), v(j + 1));
        it.precondition(z(j), v(j));
        it.multiply(w, z(j), None);
        it.project(w, PER_UNIT, (0..=j).map(|i| (small.h(i, j), v(i))));
        it.project(w, PER_UNIT, (0..=j).map(|i| (small.y(i), v(i))));
        it.dot(COLUMN, PER_UNIT, w, w);

        it.set(BELOW, COLUMN.sqrt());
        for i in 0..=j {
            it.set(small.h(i, j), small.h(i, j) + small.y(i));
            it.set(COLUMN, COLUMN + small.h(i, j) * small.h(i, j));
        }
        it.stop_if(COLUMN.not_finite(), Stop::NotFinite);
        for i in 0..j {
            let ((cosine, sine), upper, lower) = (small.rotation(i), small.h(i, j), small.h(i + 1, j));
            it.set(SPARE, cosine * upper + sine * lower);
            it.set(lower, cosine * lower - sine * upper);
            it.set(upper, SPARE);
        }
        let ((cosine, sine), diagonal) = (small.rotation(j), small.h(j, j));
        it.set(SPARE, (diagonal * diagonal + BELOW * BELOW).sqrt());
        it.stop_if(SPARE.at_most(COLUMN.sqrt() * DEPENDENT), Stop::Singular);
        it.set(cosine, diagonal / SPARE);
        it.set(sine, BELOW / SPARE);
        it.set(diagonal, SPARE);
        it.set(small.g(j + 1), -sine * small.g(j));
        it.set(small.g(j), cosine * small.g(j));

        it.set(RR, small.g(j + 1) * small.g(j + 1));
        it.set(PENDING, (j + 1) as f64);
        it.set(ITERATIONS, ITERATIONS + ONE);
        it.judge(ONE, RR);
        it.set(SCALE, ONE / BELOW);
        it.assign(w, SCALE, w);
        if j + 1 == self.restart {
            self.finish(it, self.restart);
            self.gather_residual(it);
            self.start(it);
        }
    }

    /// Solves the triangular system of these many columns for −y, and adds Z y to x.
    fn finish(&self, it: &mut Program, columns: usize) {
        let small = self.arrays(it);
        for i in (0..columns).rev() {
            it.set(SPARE, small.g(i));
            (i + 1..columns).for_each(|j| it.set(SPARE, SPARE + small.h(i, j) * small.y(j)));
            it.set(small.y(i), -SPARE / small.h(i, i));
        }
        it.set(PENDING, 0.0);
        it.subtract_all(X, (0..columns).map(|j| (small.y(j), z(j))));
    }
}

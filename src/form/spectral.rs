//! Principal values, and the equivalent stresses that follow from them.

use super::functions::matrix;
use super::{Expr, Op, Unary};

/// A function of the symmetric part of a matrix, or the check that it has two rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spectral {
    VonMises,
    Tresca,
    Values,
    Directions,
    InPlane,
}

#[track_caller]
fn apply(function: Spectral, a: Expr) -> Expr {
    Expr::apply(Op::Unary(Unary::Spectral(function)), [a])
}

/// The von Mises stress of a 3 × 3 stress.
///
/// A 2 × 2 stress is refused, since it does not say what acts across its plane. Take a material's `full_stress`, or
/// complete it with [`with_out_of_plane`].
#[track_caller]
pub fn von_mises(stress: Expr) -> Expr {
    apply(Spectral::VonMises, stress)
}

/// The Tresca stress of a 3 × 3 stress: its largest principal value less its smallest. A 2 × 2 stress is refused, as by
/// [`von_mises`].
#[track_caller]
pub fn tresca(stress: Expr) -> Expr {
    apply(Spectral::Tresca, stress)
}

/// The eigenvalues of the symmetric part of a 2 × 2 or 3 × 3 matrix, as a vector with the largest first.
///
/// Each is accurate to rounding of the largest entry, repeated or not.
#[track_caller]
pub fn principal_values(tensor: Expr) -> Expr {
    apply(Spectral::Values, tensor)
}

/// The matrix whose rows are orthonormal eigenvectors for the [`principal_values`], in their order. The sign of each is
/// arbitrary, and so is the choice among those of a repeated value.
#[track_caller]
pub fn principal_directions(tensor: Expr) -> Expr {
    apply(Spectral::Directions, tensor)
}

/// The 3 × 3 matrix with this 2 × 2 part and this last diagonal entry: 0 for plane stress, and ν (σxx + σyy) for an
/// isotropic material in plane strain.
#[track_caller]
pub fn with_out_of_plane(tensor: Expr, across: impl Into<Expr>) -> Expr {
    let a = apply(Spectral::InPlane, tensor);
    matrix(((a.at((0, 0)), a.at((0, 1)), 0.0), (a.at((1, 0)), a.at((1, 1)), 0.0), (0.0, 0.0, across.into())))
}

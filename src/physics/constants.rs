//! Checks of the constants that are plain numbers.

use nalgebra::Matrix3;

use crate::form::{Expr, Op};

/// The value, if the expression is a plain number.
pub(super) fn number(expr: Expr) -> Option<f64> {
    if let Op::Literal(bits) = expr.op() { Some(f64::from_bits(*bits)) } else { None }
}

/// The entries, if the expression is a vector of plain numbers.
pub(super) fn numbers(expr: Expr) -> Option<Vec<f64>> {
    (*expr.op() == Op::Stack).then(|| expr.operands().iter().map(|&entry| number(entry)).collect())?
}

/// The constant, or an invalid formula if it is a number that fails the test. `range` says what passes.
#[track_caller]
pub(super) fn checked(value: Expr, name: &str, range: &str, test: impl Fn(f64) -> bool) -> Expr {
    match number(value) {
        Some(number) if !test(number) => Expr::invalid(format!("{name} is {number}, and must be {range}")),
        _ => value,
    }
}

#[track_caller]
pub(super) fn positive(value: impl Into<Expr>, name: &str) -> Expr {
    checked(value.into(), name, "positive", |number| number > 0.0)
}

#[track_caller]
pub(super) fn not_negative(value: impl Into<Expr>, name: &str) -> Expr {
    checked(value.into(), name, "at least 0", |number| number >= 0.0)
}

/// Whether the symmetric part of a matrix of up to 3 × 3 is positive definite. It is scaled to a unit diagonal first.
pub(super) fn is_definite(size: usize, entry: impl Fn(usize, usize) -> f64) -> bool {
    let scaled = Matrix3::from_fn(|i, j| match i.max(j) < size {
        true => 0.5 * (entry(i, j) + entry(j, i)) / entry(i, i).sqrt() / entry(j, j).sqrt(),
        false => f64::from(i == j),
    });
    scaled[(0, 1)].abs() < 1.0 && scaled.determinant() > 8.0 * f64::EPSILON
}

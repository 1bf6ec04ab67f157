//! The symbols and functions of the form language.

pub use super::sides::{average, cell_height, cell_size, facet_size, jump, minus, normal_jump, plus};
pub use super::spectral::{principal_directions, principal_values, tresca, von_mises, with_out_of_plane};
use super::{Binary, Expr, Math, Op, Rows, Tuple, Unary};

/// The position x: a vector with one component for each of the mesh's coordinates.
pub fn position() -> Expr {
    Expr::symbol(Op::Position)
}

/// The unit normal.
///
/// Under [`ds`](crate::ds) and [`di`](crate::di) it points out of the cell; on the edge of an embedded surface it lies in
/// the surface. Elsewhere it exists for a surface in 3D or a curve in 2D, and follows the order of each cell's nodes.
#[track_caller]
pub fn normal() -> Expr {
    Expr::apply(Op::Normal, [])
}

/// A scalar whose value is given at each call, through [`Inputs::scalar`](crate::Inputs::scalar).
///
/// Parameters with the same name are the same parameter.
pub fn parameter(name: impl Into<String>) -> Expr {
    Expr::symbol(Op::Parameter(name.into()))
}

/// The time, which a [`TransientProblem`](crate::TransientProblem) sets wherever it stands. It is the [`parameter`] named
/// `"time"`, so elsewhere it takes its value from [`Inputs::scalar`](crate::Inputs::scalar).
pub fn time() -> Expr {
    parameter("time")
}

/// The `n` × `n` identity matrix.
#[track_caller]
pub fn identity(n: usize) -> Expr {
    Expr::apply(Op::Identity(n), [])
}

/// A vector of numbers and scalar expressions: `vector((0.0, -weight))`. A vector of vectors is a matrix of those rows.
#[track_caller]
pub fn vector(entries: impl Tuple) -> Expr {
    Expr::apply(Op::Stack, entries.entries())
}

/// A matrix, row by row: `matrix(((k, 0.0), (0.0, 1.0)))`.
#[track_caller]
pub fn matrix(rows: impl Rows) -> Expr {
    let mut stacked = Vec::new();
    for row in rows.rows() {
        stacked.push(vector(row));
    }
    vector(stacked)
}

/// `then` where the scalar `a` is less than the scalar `b`, and `otherwise` elsewhere.
///
/// The branch that is not taken may be undefined there.
#[track_caller]
pub fn if_less(a: impl Into<Expr>, b: impl Into<Expr>, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    Expr::apply(Op::IfLess, [a.into(), b.into(), then.into(), otherwise.into()])
}

/// The smaller of two scalars.
#[track_caller]
pub fn min(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    let (a, b) = (a.into(), b.into());
    if_less(a, b, a, b)
}

/// The larger of two scalars.
#[track_caller]
pub fn max(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    let (a, b) = (a.into(), b.into());
    // At a tie this takes `a` where `min` takes `b`, so that their derivatives add up to that of a + b.
    if_less(a, b, b, a)
}

macro_rules! unary {
    ($($(#[$doc:meta])+ $name:ident = $op:expr;)+) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(a: impl Into<Expr>) -> Expr {
            Expr::apply(Op::Unary($op), [a.into()])
        }
    )+};
}

unary! {
    /// The gradient, as a new last axis: `grad(u).at((i, j))` is ∂uᵢ/∂xⱼ. On an embedded mesh it is tangential.
    grad = Unary::Grad;
    /// The divergence, over the last axis.
    div = Unary::Div;
    /// The curl. In 2D that of a vector is a scalar, and that of a scalar is the vector (∂/∂y, −∂/∂x).
    curl = Unary::Curl;
    /// The transpose of a matrix.
    transpose = Unary::Transpose;
    /// The symmetric part of a square matrix, (A + Aᵀ) / 2.
    sym = Unary::Sym;
    /// The skew part of a square matrix, (A − Aᵀ) / 2.
    skew = Unary::Skew;
    /// The deviator of an n × n matrix, A − tr(A) I / n.
    dev = Unary::Dev;
    /// The trace of a square matrix.
    trace = Unary::Trace;
    /// The determinant of a square matrix of up to 3 × 3.
    det = Unary::Det;
    /// The inverse of a square matrix of up to 3 × 3.
    inverse = Unary::Inverse;
    /// The Euclidean norm of a vector, or the Frobenius norm of a matrix.
    norm = Unary::Norm;
    /// The absolute value of a scalar.
    abs = Unary::Math(Math::Abs);
    /// The square root of a scalar.
    sqrt = Unary::Math(Math::Sqrt);
    /// The exponential of a scalar.
    exp = Unary::Math(Math::Exp);
    /// The natural logarithm of a scalar.
    ln = Unary::Math(Math::Ln);
    /// The sine of an angle in radians.
    sin = Unary::Math(Math::Sin);
    /// The cosine of an angle in radians.
    cos = Unary::Math(Math::Cos);
    /// The tangent of an angle in radians.
    tan = Unary::Math(Math::Tan);
    /// The arcsine, in radians.
    asin = Unary::Math(Math::Asin);
    /// The arccosine, in radians.
    acos = Unary::Math(Math::Acos);
    /// The arctangent, in radians.
    atan = Unary::Math(Math::Atan);
    /// The hyperbolic sine of a scalar.
    sinh = Unary::Math(Math::Sinh);
    /// The hyperbolic cosine of a scalar.
    cosh = Unary::Math(Math::Cosh);
    /// The hyperbolic tangent of a scalar.
    tanh = Unary::Math(Math::Tanh);
}

macro_rules! binary {
    ($($(#[$doc:meta])+ $name:ident = $op:ident;)+) => {$(
        $(#[$doc])+
        #[track_caller]
        pub fn $name(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
            Expr::apply(Op::Binary(Binary::$op), [a.into(), b.into()])
        }
    )+};
}

binary! {
    /// The sum of the products of all entries of two values of one shape. It conjugates `b`, which leaves a real value
    /// as it is.
    inner = Inner;
    /// The product that sums over the last axis of `a` and the first of `b`.
    dot = Dot;
    /// The outer product: of two vectors, the matrix aᵢ bⱼ.
    outer = Outer;
    /// The cross product: a vector in 3D, and a scalar in 2D.
    cross = Cross;
    /// The angle of the point (`b`, `a`), in (−π, π], as in `atan2(y, x)`.
    atan2 = Atan2;
}

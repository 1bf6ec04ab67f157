//! The functions of the form language that concern facets and their two sides.

use super::functions::normal;
use super::{Expr, Op};

/// One of the two cells at an interior facet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Side {
    Plus,
    Minus,
}

impl Expr {
    /// The symbol under which a tape reads this one on the minus side.
    pub(crate) fn beyond(self) -> Self {
        Self::symbol_of(Op::Restrict(Side::Minus), self)
    }

    /// The side on which a tape reads a symbol, and the symbol itself.
    pub(crate) fn sided(self) -> (Side, Self) {
        if let Op::Restrict(side) = self.op() { (*side, self.operands()[0]) } else { (Side::Plus, self) }
    }
}

/// The value on the plus side of an interior facet. [`di`](crate::di) says which side that is.
#[track_caller]
pub fn plus(a: impl Into<Expr>) -> Expr {
    Expr::apply(Op::Restrict(Side::Plus), [a.into()])
}

/// The value on the minus side of an interior facet.
#[track_caller]
pub fn minus(a: impl Into<Expr>) -> Expr {
    Expr::apply(Op::Restrict(Side::Minus), [a.into()])
}

/// The jump a⁺ − a⁻ across an interior facet.
#[track_caller]
pub fn jump(a: impl Into<Expr>) -> Expr {
    let a = a.into();
    plus(a) - minus(a)
}

/// The mean (a⁺ + a⁻) / 2 of the two sides of an interior facet.
#[track_caller]
pub fn average(a: impl Into<Expr>) -> Expr {
    let a = a.into();
    0.5 * (plus(a) + minus(a))
}

/// The jump with each side's outward normal, which does not depend on which side is which: the vector a⁺n⁺ + a⁻n⁻ of a
/// scalar, and a⁺·n⁺ + a⁻·n⁻ of a vector or a matrix.
#[track_caller]
pub fn normal_jump(a: impl Into<Expr>) -> Expr {
    let outward = Expr::apply(Op::Along, [a.into(), normal()]);
    plus(outward) + minus(outward)
}

/// A length for the cell: |det J|^(1/d), which is h in every cell of a grid of spacing h. It varies where J does.
#[track_caller]
pub fn cell_size() -> Expr {
    Expr::apply(Op::Size, [])
}

/// The cell's height over the facet, under [`ds`](crate::ds) or [`di`](crate::di).
///
/// It is the distance to the far vertex of a straight simplex, or to the far facet of a parallelepiped. A penalty
/// divided by it stays large enough on stretched cells.
#[track_caller]
pub fn cell_height() -> Expr {
    Expr::apply(Op::Height, [])
}

/// A length for the facet, under [`ds`](crate::ds) or [`di`](crate::di), which is the same from both sides.
///
/// It is the length of a straight edge, the root of a parallelogram's area or of twice a triangle's, and so h on every
/// side of a grid's squares or cubes. It varies along a curved facet.
#[track_caller]
pub fn facet_size() -> Expr {
    Expr::apply(Op::FacetSize, [])
}

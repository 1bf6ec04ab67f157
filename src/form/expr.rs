//! Expressions: handles to the nodes of a formula.

use std::fmt;
use std::panic::Location;

use super::arena::{Arena, Interned};
use super::{Component, Side};
use crate::element::Element;

/// The line of the user's program that made a node.
pub(crate) type Site = &'static Location<'static>;

/// A scalar, vector or tensor formula of position, parameters, fields, and test and trial functions.
///
/// An expression is a `Copy` handle that holds no data, and a number converts to one. Its nodes are stored once and
/// never freed: building the same formula again stores nothing, but each new number stays for good. Use a
/// [`parameter`](crate::parameter) for a value that changes many times.
///
/// `==` tells whether two are the same formula, built in the same way. It does no algebra.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Tri3, &[4, 4], &[1.0, 1.0])?;
/// let (x, slope) = (position(), parameter("slope"));
/// let height = slope * x.at(0) + x.at(1).powi(2);
/// let volume = assemble_scalar(&mesh, height * dx(), &Inputs::new().scalar(slope, 2.0))?;
/// assert!((volume - 4.0 / 3.0).abs() < 1e-14);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expr(Interned<Node>);

#[derive(PartialEq, Eq, Hash)]
struct Node {
    op: Op,
    operands: Vec<Expr>,
    /// Symbols and numbers have no site, so that each is one node wherever it is written.
    site: Option<Site>,
    /// The operations on the longest path down to a symbol or a number.
    depth: usize,
}

/// What a node does with its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The bits of an `f64`.
    Literal(u64),
    Parameter(String),
    Function(Role, Element),
    Position,
    Normal,
    /// The cell's size, its height over a facet, and that facet's size.
    Size,
    Height,
    FacetSize,
    /// −1 on a cell that is seen in a mirror, and otherwise 1. Only the tape makes it.
    Orientation,
    /// The operand on one side of an interior facet.
    Restrict(Side),
    /// A scalar times the vector in operand 1, or the dot product of anything else with it.
    Along,
    Identity(usize),
    /// The operands, side by side along a new first axis.
    Stack,
    /// The slice at this index of the first axis.
    At(usize),
    /// One of `count` parts of a value of the mixed element `whole`, if the operand holds one.
    Part {
        whole: Option<Element>,
        index: usize,
        count: usize,
    },
    Unary(Unary),
    Binary(Binary),
    /// Operand 2 where operand 0 is less than operand 1, and otherwise operand 3.
    IfLess,
    /// The derivative of operand 0 by the symbol in operand 1, in the direction of operand 2.
    Derivative,
    /// The operand itself, which must be a vector with this many components on a mesh with as many coordinates.
    Expect(usize, &'static str),
    /// What stands for an argument that was out of range. Lowering it is an error with this message.
    Invalid(String),
}

/// What a function of a space stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Test,
    Trial,
    Coefficient(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Neg,
    Math(Math),
    Grad,
    Div,
    Curl,
    Transpose,
    Sym,
    Skew,
    Dev,
    Trace,
    Det,
    Inverse,
    Norm,
    Spectral(super::Spectral),
    /// 1 where the scalar is positive, and not finite elsewhere. It adds nothing to the estimate of degree.
    Positive,
}

/// A function of one scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Math {
    Abs,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
    Inner,
    Dot,
    Outer,
    Cross,
}

impl Expr {
    fn intern(op: Op, operands: Vec<Self>, site: Option<Site>) -> Self {
        static ARENA: Arena<Node> = Arena::new();
        let depth = operands.iter().map(|operand| operand.depth() + 1).max().unwrap_or(0);
        Self(ARENA.intern(Node { op, operands, site, depth }))
    }

    pub(crate) fn symbol(op: Op) -> Self {
        Self::intern(op, Vec::new(), None)
    }

    /// A symbol that is made of another.
    pub(super) fn symbol_of(op: Op, other: Self) -> Self {
        Self::intern(op, vec![other], None)
    }

    #[track_caller]
    pub(crate) fn apply(op: Op, operands: impl Into<Vec<Expr>>) -> Self {
        Self::apply_at(Location::caller(), op, operands)
    }

    pub(super) fn apply_at(site: Site, op: Op, operands: impl Into<Vec<Expr>>) -> Self {
        Self::intern(op, operands.into(), Some(site))
    }

    /// A formula whose first use is an error with this message.
    #[track_caller]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::apply(Op::Invalid(message.into()), [])
    }

    pub(crate) fn op(self) -> &'static Op {
        &self.0.0.op
    }

    pub(crate) fn operands(self) -> &'static [Expr] {
        &self.0.0.operands
    }

    pub(crate) fn site(self) -> Option<Site> {
        self.0.0.site
    }

    pub(super) fn depth(self) -> usize {
        self.0.0.depth
    }

    /// The name for one of the library's own symbols. No name of the user's starts with a NUL by chance.
    pub(crate) fn internal_name(name: impl fmt::Display) -> String {
        format!("\0{name}")
    }

    /// Whether this symbol has an [`internal_name`](Self::internal_name).
    pub(crate) fn is_internal(self) -> bool {
        matches!(self.op(), Op::Parameter(name) | Op::Function(Role::Coefficient(name), _) if name.starts_with('\0'))
    }

    /// Whether any operation or symbol in these expressions passes a test.
    pub(crate) fn any(roots: impl IntoIterator<Item = Expr>, test: impl Fn(&Op) -> bool) -> bool {
        let (mut seen, mut work) = (rustc_hash::FxHashSet::default(), Vec::from_iter(roots));
        while let Some(expr) = work.pop() {
            if test(expr.op()) {
                return true;
            } else if seen.insert(expr) {
                work.extend(expr.operands());
            }
        }
        false
    }

    /// A component, counted from 0: `u.at(1)` of a vector, `s.at((0, 1))` of a matrix, or its row `s.at(0)`.
    #[track_caller]
    pub fn at(self, index: impl Component) -> Self {
        index.of(self)
    }

    /// This scalar to an integer power.
    #[track_caller]
    pub fn powi(self, exponent: i32) -> Self {
        self.powf(f64::from(exponent))
    }

    /// This scalar to any power.
    #[track_caller]
    pub fn powf(self, exponent: impl Into<Expr>) -> Self {
        Self::apply(Op::Binary(Binary::Pow), [self, exponent.into()])
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self::symbol(Op::Literal(value.to_bits()))
    }
}

impl From<&f64> for Expr {
    fn from(value: &f64) -> Self {
        Self::from(*value)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        *expr
    }
}

/// A constant [`vector`](crate::vector).
impl<const N: usize> From<[f64; N]> for Expr {
    #[track_caller]
    fn from(entries: [f64; N]) -> Self {
        super::functions::vector(entries)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.op(), self.site()) {
            (Op::Literal(bits), _) => write!(f, "the number {}", f64::from_bits(*bits)),
            (Op::Parameter(name), _) => write!(f, "the parameter {name:?}"),
            // The library's own stand-ins for a field.
            (Op::Function(Role::Coefficient(name), _), _) if self.is_internal() => write!(f, "the {}", &name[1..]),
            (Op::Function(Role::Coefficient(name), _), _) => write!(f, "the coefficient {name:?}"),
            (Op::Function(Role::Test, _), _) => write!(f, "the test function"),
            (Op::Function(Role::Trial, _), _) => write!(f, "the trial function"),
            (_, Some(site)) => write!(f, "the expression at {site}"),
            (_, None) => write!(f, "the position"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::form::functions::{parameter, position, sin};

    #[test]
    fn the_same_formula_is_the_same_node() {
        let formula = |scale: f64| scale * sin(position().at(0)) + parameter("p");
        assert_eq!(formula(2.0), formula(2.0));
        assert_ne!(formula(2.0), formula(3.0));
        assert_eq!(parameter("p"), parameter(String::from("p")));
    }
}

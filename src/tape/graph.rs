//! The hash-consed graph of scalar operations that every formula is expanded into.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::form::{Expr, Math, Side};

/// The most nodes in a graph. Past it, building goes on cheaply and ends in a [`Fault`].
pub(super) const MOST_NODES: usize = 1 << 20;

/// A node's index. Operands come before their users.
pub(super) type Id = usize;

pub(super) const ZERO: Id = 0;
pub(super) const ONE: Id = 1;
pub(super) const MINUS_ONE: Id = 2;

/// A node is linear in the test function, the trial function, both or neither: a set of these bits.
pub(super) const TEST: u8 = 1;
pub(super) const TRIAL: u8 = 2;

/// One scalar of a function at a point: a component's value (derivative 0), or its derivative along axis
/// `derivative - 1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub(crate) component: usize,
    pub(crate) derivative: usize,
}

/// How often a value changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Call,
    Cell,
    Point,
}

/// A value that comes from outside the tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Parameter(Expr),
    /// An entry of the [`Directions`](super::Directions) on the reference cell.
    Direction(Side, usize),
    /// A slot, along reference axes, of the position or of a coefficient.
    Sample(Expr, Slot),
    /// The value or a reference derivative of one test basis function, times the quadrature weight.
    TestBasis(usize),
}

/// What differentiation treats as independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    /// A slot, along physical axes, of the position or of a coefficient.
    Slot(Expr, Slot),
    Normal(usize),
    Size,
    Height,
    FacetSize,
    /// Another variable, on one side of an interior facet.
    Sided(Side, Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Atan2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The bits of an `f64`.
    Literal(u64),
    Input(Input),
    /// A slot, along physical axes, of the [`TEST`] or the [`TRIAL`] function.
    Argument(u8, Slot),
    /// A name for another node, past which differentiation does not look.
    Variable(Variable, Id),
    Neg(Id),
    Math(Math, Id),
    Binary(Arithmetic, Id, Id),
    /// `if a < b { then } else { otherwise }`, and NaN if `a` or `b` is.
    Select([Id; 4]),
}

impl Node {
    pub(super) fn operands(self) -> impl Iterator<Item = Id> {
        let (all, count) = match self {
            Node::Literal(_) | Node::Input(_) | Node::Argument(..) => ([ZERO; 4], 0),
            Node::Variable(_, a) | Node::Neg(a) | Node::Math(_, a) => ([a; 4], 1),
            Node::Binary(_, a, b) => ([a, b, b, b], 2),
            Node::Select(all) => (all, 4),
        };
        all.into_iter().take(count)
    }

    pub(super) fn map(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Node::Literal(_) | Node::Input(_) | Node::Argument(..) => self,
            Node::Variable(variable, a) => Node::Variable(variable, new(a)),
            Node::Neg(a) => Node::Neg(new(a)),
            Node::Math(math, a) => Node::Math(math, new(a)),
            Node::Binary(op, a, b) => Node::Binary(op, new(a), new(b)),
            Node::Select(all) => Node::Select(all.map(new)),
        }
    }
}

/// The first thing that went wrong while a graph was built.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// Terms with these different arguments were added.
    Mixed(u8, u8),
    /// These arguments were multiplied by themselves, divided by, or put through a function.
    Nonlinear(u8),
    TooLarge,
}

/// The graph simplifies by 0 and ±1 only. Other numbers stay apart, so that a kernel does not depend on their values.
#[derive(Clone)]
pub(super) struct Graph {
    nodes: Vec<(Node, Level, u8)>,
    index: FxHashMap<Node, Id>,
    pub(super) fault: Option<Fault>,
}

impl Graph {
    pub(super) fn new() -> Self {
        let mut graph = Self { nodes: Vec::new(), index: FxHashMap::default(), fault: None };
        assert_eq!([0.0, 1.0, -1.0].map(|value| graph.literal(value)), [ZERO, ONE, MINUS_ONE]);
        graph
    }

    pub(super) fn node(&self, id: Id) -> Node {
        self.nodes[id].0
    }

    pub(super) fn level(&self, id: Id) -> Level {
        self.nodes[id].1
    }

    /// The arguments in which the node is linear.
    pub(super) fn arguments(&self, id: Id) -> u8 {
        self.nodes[id].2
    }

    fn fail(&mut self, fault: Fault) -> Id {
        self.fault.get_or_insert(fault);
        ZERO
    }

    fn insert(&mut self, node: Node, level: Level, arguments: u8) -> Id {
        if self.nodes.len() >= MOST_NODES {
            return self.fail(Fault::TooLarge);
        }
        *self.index.entry(node).or_insert_with(|| {
            self.nodes.push((node, level, arguments));
            self.nodes.len() - 1
        })
    }

    fn operation(&mut self, node: Node, arguments: u8) -> Id {
        let level = node.operands().map(|id| self.level(id)).max().unwrap_or(Level::Call);
        self.insert(node, level, arguments)
    }

    /// The same operation on other operands, which are linear in the same arguments.
    pub(super) fn rebuild(&mut self, id: Id, new: impl Fn(Id) -> Id) -> Id {
        self.operation(self.node(id).map(new), self.arguments(id))
    }

    /// An operation in whose operands no argument may stand.
    fn nonlinear(&mut self, node: Node) -> Id {
        match node.operands().fold(0, |all, id| all | self.arguments(id)) {
            0 => self.operation(node, 0),
            arguments => self.fail(Fault::Nonlinear(arguments)),
        }
    }

    /// An operation that is linear in `a` and `b` together.
    fn linear(&mut self, node: Node, a: Id, b: Id) -> Id {
        match (self.arguments(a), self.arguments(b)) {
            (left, right) if left == right || a == ZERO || b == ZERO => self.operation(node, left | right),
            (left, right) => self.fail(Fault::Mixed(left, right)),
        }
    }

    /// The operands of a commutative operation in their one order, in which a number's age plays no part.
    fn ordered(&self, a: Id, b: Id) -> (Id, Id) {
        if (self.level(a), a) <= (self.level(b), b) { (a, b) } else { (b, a) }
    }

    pub(super) fn literal(&mut self, value: f64) -> Id {
        // Adding zero turns -0 into 0.
        self.operation(Node::Literal((value + 0.0).to_bits()), 0)
    }

    pub(super) fn input(&mut self, input: Input, level: Level) -> Id {
        self.insert(Node::Input(input), level, 0)
    }

    pub(super) fn argument(&mut self, which: u8, slot: Slot) -> Id {
        self.insert(Node::Argument(which, slot), Level::Point, which)
    }

    pub(super) fn variable(&mut self, variable: Variable, value: Id) -> Id {
        self.operation(Node::Variable(variable, value), 0)
    }

    pub(super) fn neg(&mut self, a: Id) -> Id {
        match self.node(a) {
            Node::Literal(bits) => self.literal(-f64::from_bits(bits)),
            Node::Neg(inner) => inner,
            _ => self.operation(Node::Neg(a), self.arguments(a)),
        }
    }

    pub(super) fn add(&mut self, a: Id, b: Id) -> Id {
        match (self.node(a), self.node(b)) {
            _ if a == ZERO => b,
            _ if b == ZERO => a,
            (_, Node::Neg(b)) => self.sub(a, b),
            (Node::Neg(a), _) => self.sub(b, a),
            _ => {
                let (first, second) = self.ordered(a, b);
                self.linear(Node::Binary(Arithmetic::Add, first, second), a, b)
            }
        }
    }

    pub(super) fn sub(&mut self, a: Id, b: Id) -> Id {
        match self.node(b) {
            _ if b == ZERO => a,
            _ if a == ZERO => self.neg(b),
            Node::Neg(b) => self.add(a, b),
            _ => self.linear(Node::Binary(Arithmetic::Sub, a, b), a, b),
        }
    }

    pub(super) fn mul(&mut self, a: Id, b: Id) -> Id {
        match (a, b, self.node(a), self.node(b)) {
            (ZERO, ..) | (_, ZERO, ..) => ZERO,
            (ONE, other, ..) | (other, ONE, ..) => other,
            (MINUS_ONE, other, ..) | (other, MINUS_ONE, ..) => self.neg(other),
            (_, other, Node::Neg(inner), _) | (other, _, _, Node::Neg(inner)) => {
                let product = self.mul(inner, other);
                self.neg(product)
            }
            _ => match self.arguments(a) & self.arguments(b) {
                0 => {
                    let (a, b) = self.ordered(a, b);
                    self.operation(Node::Binary(Arithmetic::Mul, a, b), self.arguments(a) | self.arguments(b))
                }
                twice => self.fail(Fault::Nonlinear(twice)),
            },
        }
    }

    pub(super) fn div(&mut self, a: Id, b: Id) -> Id {
        if b == ONE || (a == ZERO && self.arguments(b) == 0) {
            a
        } else if self.arguments(a) == 0 {
            self.nonlinear(Node::Binary(Arithmetic::Div, a, b))
        } else {
            self.over(a, b)
        }
    }

    /// `a` times the reciprocal of `b`, which many quotients can share.
    pub(super) fn over(&mut self, a: Id, b: Id) -> Id {
        let reciprocal = self.div(ONE, b);
        self.mul(a, reciprocal)
    }

    pub(super) fn math(&mut self, math: Math, a: Id) -> Id {
        self.nonlinear(Node::Math(math, a))
    }

    pub(super) fn atan2(&mut self, y: Id, x: Id) -> Id {
        self.nonlinear(Node::Binary(Arithmetic::Atan2, y, x))
    }

    /// The exponent's value, if it is written as a small whole number.
    pub(super) fn whole_number(&self, id: Id) -> Option<i32> {
        let Node::Literal(bits) = self.node(id) else { return None };
        Some(f64::from_bits(bits)).filter(|value| value.fract() == 0.0 && value.abs() <= 64.0).map(|value| value as i32)
    }

    pub(super) fn pow(&mut self, base: Id, exponent: Id) -> Id {
        match self.whole_number(exponent) {
            Some(exponent) => self.powi(base, exponent),
            None => self.nonlinear(Node::Binary(Arithmetic::Pow, base, exponent)),
        }
    }

    pub(super) fn powi(&mut self, base: Id, exponent: i32) -> Id {
        match exponent {
            ..0 => {
                let power = self.powi(base, -exponent);
                self.div(ONE, power)
            }
            0 => ONE,
            _ => {
                let half = self.powi(base, exponent / 2);
                let square = self.mul(half, half);
                if exponent % 2 == 0 { square } else { self.mul(square, base) }
            }
        }
    }

    pub(super) fn select(&mut self, a: Id, b: Id, then: Id, otherwise: Id) -> Id {
        match self.arguments(a) | self.arguments(b) {
            0 if then == otherwise => then,
            0 => self.linear(Node::Select([a, b, then, otherwise]), then, otherwise),
            arguments => self.fail(Fault::Nonlinear(arguments)),
        }
    }

    pub(super) fn sum(&mut self, terms: impl IntoIterator<Item = Id>) -> Id {
        terms.into_iter().fold(ZERO, |sum, term| self.add(sum, term))
    }

    /// The sum of the products of these pairs.
    pub(super) fn dot(&mut self, pairs: impl IntoIterator<Item = (Id, Id)>) -> Id {
        pairs.into_iter().fold(ZERO, |sum, (a, b)| {
            let product = self.mul(a, b);
            self.add(sum, product)
        })
    }

    /// The nodes that `roots` depend on, operands first. The operands of a node for which `descend` is false are left out.
    pub(super) fn reachable(&self, roots: &[Id], descend: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut seen, mut work) = (FxHashSet::default(), roots.to_vec());
        while let Some(id) = work.pop() {
            if seen.insert(id) && descend(id) {
                work.extend(self.node(id).operands());
            }
        }
        let mut all = Vec::from_iter(seen);
        all.sort_unstable();
        all
    }

    /// The nodes that `roots` depend on, down to the variables.
    pub(super) fn formula(&self, roots: &[Id]) -> Vec<Id> {
        self.reachable(roots, |id| !matches!(self.node(id), Node::Variable(..)))
    }
}

impl Arithmetic {
    #[inline(always)]
    pub(super) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Atan2 => a.atan2(b),
        }
    }
}

/// A function's name in CUDA, and the same function on the host.
pub(super) fn implementation(math: Math) -> (&'static str, fn(f64) -> f64) {
    match math {
        Math::Abs => ("fabs", f64::abs),
        Math::Sqrt => ("sqrt", f64::sqrt),
        Math::Exp => ("exp", f64::exp),
        Math::Ln => ("log", f64::ln),
        Math::Sin => ("sin", f64::sin),
        Math::Cos => ("cos", f64::cos),
        Math::Tan => ("tan", f64::tan),
        Math::Asin => ("asin", f64::asin),
        Math::Acos => ("acos", f64::acos),
        Math::Atan => ("atan", f64::atan),
        Math::Sinh => ("sinh", f64::sinh),
        Math::Cosh => ("cosh", f64::cosh),
        Math::Tanh => ("tanh", f64::tanh),
    }
}

/// What [`Node::Select`] computes.
#[inline(always)]
pub(super) fn select([a, b, then, otherwise]: [f64; 4]) -> f64 {
    match a.partial_cmp(&b) {
        Some(std::cmp::Ordering::Less) => then,
        Some(_) => otherwise,
        None => f64::NAN,
    }
}

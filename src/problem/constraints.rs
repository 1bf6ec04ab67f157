//! The constraints of a problem, as the user states them.

use super::{Dirichlet, Periodic, Tie};

/// All that a problem's solution must meet exactly.
///
/// It holds [`Dirichlet`] values, [`Periodic`] boundaries and [`Tie`]s, in any order. Constraints that repeat each other
/// do no harm, and those that contradict each other are an error that names them.
///
/// A problem takes this, one constraint, or a plain list of [`Dirichlet`] constraints.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    pub(super) values: Vec<Dirichlet>,
    pub(super) links: Vec<Link>,
}

/// One constraint of any kind, for [`Constraints::with`].
#[derive(Clone, Debug)]
pub struct Constraint(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Value(Dirichlet),
    Link(Link),
}

/// A constraint between unknowns.
#[derive(Clone, Debug)]
pub(super) enum Link {
    Tie(Tie),
    Periodic(Periodic),
}

impl Constraints {
    /// No constraints.
    pub fn new() -> Self {
        Self::default()
    }

    /// These and one more.
    #[must_use]
    pub fn with(mut self, constraint: impl Into<Constraint>) -> Self {
        match constraint.into().0 {
            Kind::Value(value) => self.values.push(value),
            Kind::Link(link) => self.links.push(link),
        }
        self
    }
}

impl From<Dirichlet> for Constraint {
    fn from(value: Dirichlet) -> Self {
        Self(Kind::Value(value))
    }
}

impl From<Tie> for Constraint {
    fn from(tie: Tie) -> Self {
        Self(Kind::Link(Link::Tie(tie)))
    }
}

impl From<Periodic> for Constraint {
    fn from(periodic: Periodic) -> Self {
        Self(Kind::Link(Link::Periodic(periodic)))
    }
}

impl<C: Into<Constraint>> From<C> for Constraints {
    fn from(constraint: C) -> Self {
        Self::new().with(constraint)
    }
}

impl<C: Into<Constraint>> FromIterator<C> for Constraints {
    fn from_iter<I: IntoIterator<Item = C>>(constraints: I) -> Self {
        constraints.into_iter().fold(Self::new(), Self::with)
    }
}

impl From<&[Dirichlet]> for Constraints {
    fn from(values: &[Dirichlet]) -> Self {
        values.iter().cloned().collect()
    }
}

impl<const N: usize> From<&[Dirichlet; N]> for Constraints {
    fn from(values: &[Dirichlet; N]) -> Self {
        values[..].into()
    }
}

impl From<&Vec<Dirichlet>> for Constraints {
    fn from(values: &Vec<Dirichlet>) -> Self {
        values[..].into()
    }
}

impl From<&Constraints> for Constraints {
    fn from(constraints: &Constraints) -> Self {
        constraints.clone()
    }
}

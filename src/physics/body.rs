//! What all materials share: how the mesh stands for a body in 3D, and the mass and the loads on that body.

use std::f64::consts::TAU;

use crate::form::functions::{inner, matrix, position};
use crate::form::{Expr, Form, Measure, Op, Unary};

/// The mass form ρ u · v, for scalars, vectors or tensors.
#[track_caller]
pub fn mass(density: impl Into<Expr>, u: Expr, v: Expr, measure: Measure) -> Form {
    super::constants::not_negative(density, "the density") * inner(u, v) * measure
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Solid,
    PlaneStress,
    PlaneStrain,
    Axisymmetric,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Body {
    pub(super) state: State,
    pub(super) thickness: Option<Expr>,
    /// Of mass, or of heat capacity.
    pub(super) density: Option<Expr>,
}

impl Body {
    /// The integral over the body in 3D.
    #[track_caller]
    pub(super) fn integral(&self, integrand: Expr, measure: Measure) -> Form {
        let weighted = match (self.state, self.thickness) {
            (State::Axisymmetric, None) => TAU * radius() * integrand,
            (State::Axisymmetric, Some(_)) => Expr::invalid("a body of revolution has no thickness; leave it out"),
            (_, Some(thickness)) => thickness * integrand,
            (_, None) => integrand,
        };
        weighted * measure
    }

    /// The same over cells, which in a body of revolution must lie on the positive side of the axis.
    #[track_caller]
    pub(super) fn cell_integral(&self, integrand: Expr, measure: Measure) -> Form {
        match self.state {
            State::Axisymmetric => {
                self.integral(Expr::apply(Op::Unary(Unary::Positive), [radius()]) * integrand, measure)
            }
            _ => self.integral(integrand, measure),
        }
    }

    /// A displacement or its test function, which must have the size that the state needs.
    #[track_caller]
    pub(super) fn displacement(&self, u: Expr) -> Expr {
        let (size, hint) = match self.state {
            State::Solid if self.thickness.is_some() => {
                return Expr::invalid("a solid in 3D has no thickness; leave it out, or give a plane state");
            }
            State::Solid => (3, "a solid needs a displacement of 3 in 3D, and in 2D plane_stress() or plane_strain()"),
            State::Axisymmetric => (2, "a body of revolution needs a displacement of 2 in 2D"),
            _ => (2, "plane stress and plane strain need a displacement of 2 in 2D"),
        };
        Expr::apply(Op::Expect(size, hint), [u])
    }

    /// A gradient or a strain of `u` as a 3 × 3 matrix, inside a cell. Across a plane body it is 0.
    #[track_caller]
    pub(super) fn complete(&self, gradient: Expr, u: Expr) -> Expr {
        match self.state {
            State::Solid => gradient,
            State::PlaneStress | State::PlaneStrain => embed(gradient, 0.0),
            State::Axisymmetric => embed(gradient, u.at(0) / radius()),
        }
    }

    /// The same matrix at any point. On the axis of a body of revolution, the hoop entry is its limit, the radial one.
    #[track_caller]
    pub(super) fn up_to_axis(&self, full: Expr) -> Expr {
        if self.state != State::Axisymmetric {
            return full;
        }
        embed(full, crate::form::functions::if_less(0.0, radius(), full.at((2, 2)), full.at((0, 0))))
    }

    /// The part of a 3 × 3 matrix that does work in a plane state, and all of it otherwise.
    #[track_caller]
    pub(super) fn working_part(&self, full: Expr) -> Expr {
        if matches!(self.state, State::PlaneStress | State::PlaneStrain) { in_plane(full) } else { full }
    }
}

/// The distance from the axis of a body of revolution.
#[track_caller]
pub(super) fn radius() -> Expr {
    let hint = "a body of revolution needs a mesh in 2D, with the radius along x and the axis along y";
    Expr::apply(Op::Expect(2, hint), [position()]).at(0)
}

/// The upper left 2 × 2 block.
#[track_caller]
pub(super) fn in_plane(a: Expr) -> Expr {
    matrix(((a.at((0, 0)), a.at((0, 1))), (a.at((1, 0)), a.at((1, 1)))))
}

/// A 2 × 2 matrix in 3 × 3, with one more entry on the diagonal.
#[track_caller]
pub(super) fn embed(a: Expr, across: impl Into<Expr>) -> Expr {
    matrix(((a.at((0, 0)), a.at((0, 1)), 0.0), (a.at((1, 0)), a.at((1, 1)), 0.0), (0.0, 0.0, across.into())))
}

/// The methods of every solid. The type has a field `body`.
macro_rules! solid_methods {
    () => {
        /// The same material as a long body in 2D, with no strain along it.
        #[must_use]
        pub fn plane_strain(mut self) -> Self {
            self.body.state = $crate::physics::body::State::PlaneStrain;
            self
        }

        /// The same material as a body of revolution. The mesh is its section, with the radius r ≥ 0 along x and the axis
        /// along y. Stresses and strains are 3 × 3, with the hoop direction last.
        ///
        /// Every form has the factor 2πr, so loads and reactions are those of the whole ring. Fix the radial displacement
        /// on the axis.
        #[must_use]
        pub fn axisymmetric(mut self) -> Self {
            self.body.state = $crate::physics::body::State::Axisymmetric;
            self
        }

        /// The thickness of a plane body, 1 by default. It multiplies every form, and no stress.
        #[must_use]
        #[track_caller]
        pub fn thickness(mut self, thickness: impl Into<Expr>) -> Self {
            self.body.thickness = Some($crate::physics::constants::positive(thickness, "the thickness"));
            self
        }

        /// The mass per undeformed volume, which [`mass`](Self::mass) needs.
        #[must_use]
        #[track_caller]
        pub fn density(mut self, density: impl Into<Expr>) -> Self {
            self.body.density = Some($crate::physics::constants::not_negative(density, "the density"));
            self
        }

        /// The mass form ρ u · v. With the acceleration of gravity for `u`, it is the load of the body's own weight.
        #[track_caller]
        pub fn mass(&self, u: Expr, v: Expr, measure: Measure) -> Form {
            let missing = Expr::invalid("the material has no density; give it one with density(..)");
            self.load(self.body.density.unwrap_or(missing) * u, v, measure)
        }

        /// The work f · v of a force of fixed direction: per undeformed volume under [`dx`](crate::dx), and per
        /// undeformed area under [`ds`](crate::ds).
        #[track_caller]
        pub fn load(&self, force: Expr, v: Expr, measure: Measure) -> Form {
            self.body.integral($crate::form::functions::inner(force, self.body.displacement(v)), measure)
        }

        /// The work of a pressure on the undeformed facets, the load −p n. A positive pressure pushes on the body.
        #[track_caller]
        pub fn pressure(&self, pressure: impl Into<Expr>, v: Expr, measure: Measure) -> Form {
            self.load(-pressure.into() * $crate::form::functions::normal(), v, measure)
        }
    };
}
pub(super) use solid_methods;

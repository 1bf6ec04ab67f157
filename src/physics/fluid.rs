//! Incompressible viscous flow.

use super::body::{Body, State, radius};
use super::constants::{not_negative, positive};
use crate::form::functions::{div, grad, inner, normal, position, sym};
use crate::form::{Expr, Form, Measure};

/// An incompressible fluid, in 2D or 3D. Its forms take a velocity and a pressure, such as the parts of a Taylor-Hood space.
///
/// ```
/// use gusset::prelude::*;
///
/// // A pressure of 24 drives a flow between two walls.
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Tri3, &[4, 4], &[1.0, 1.0])?;
/// let space = Space::new(&mesh, Element::mixed([Element::lagrange(2).vector(2), Element::lagrange(1)]))?;
/// let (oil, [v, q]) = (Fluid::new(3.0).laplacian(), space.test().split());
/// let (stokes, push) = (oil.stokes(space.trial().split(), [v, q], dx()), oil.pressure(24.0, v, ds().on("xmin")));
///
/// let walls = [Dirichlet::zero(["ymin", "ymax"]).part(0)];
/// let flow = LinearProblem::new(&space, stokes, push, &walls)?.solve(&Inputs::new())?;
/// assert!((flow.part(0)?.at(&[0.3, 0.5])?[0] - 1.0).abs() < 1e-10);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Fluid {
    viscosity: Expr,
    laplacian: bool,
    body: Body,
}

impl Fluid {
    /// A fluid of this dynamic viscosity μ, a positive scalar. It may hold the shear rate, in a nonlinear problem.
    #[track_caller]
    pub fn new(viscosity: impl Into<Expr>) -> Self {
        Self { viscosity: positive(viscosity, "the viscosity"), laplacian: false, body: Body::default() }
    }

    /// The mass per volume ρ, which [`mass`](Self::mass) and [`convection`](Self::convection) need.
    #[must_use]
    #[track_caller]
    pub fn density(mut self, density: impl Into<Expr>) -> Self {
        self.body.density = Some(not_negative(density, "the density"));
        self
    }

    /// Writes the viscous term as μ ∇u : ∇v, and not as 2μ ε(u) : ε(v). They agree inside a fluid of constant viscosity.
    ///
    /// An open boundary then has μ ∂u/∂n − p n = 0, which lets a parallel flow leave undisturbed. By default it is free of
    /// traction, as a free surface is.
    #[must_use]
    pub fn laplacian(self) -> Self {
        Self { laplacian: true, ..self }
    }

    /// The same fluid in a body of revolution, with no swirl. The mesh is its section, with the radius r ≥ 0 along x and the
    /// axis along y. Every form has the factor 2πr. Fix the radial velocity on the axis.
    #[must_use]
    pub fn axisymmetric(mut self) -> Self {
        self.body.state = State::Axisymmetric;
        self
    }

    /// The Cauchy stress 2μ ε(u) − p I, a matrix of the mesh's dimension.
    #[track_caller]
    pub fn stress(&self, [u, p]: [Expr; 2]) -> Expr {
        2.0 * self.viscosity * sym(grad(u)) - p * grad(position())
    }

    /// The Stokes form 2μ ε(u) : ε(v) − p div v − q div u.
    #[track_caller]
    pub fn stokes(&self, [u, p]: [Expr; 2], [v, q]: [Expr; 2], measure: Measure) -> Form {
        let (factor, mut shear) = match self.laplacian {
            true => (1.0, inner(grad(u), grad(v))),
            false => (2.0, inner(sym(grad(u)), sym(grad(v)))),
        };
        let mut constraint = p * div(v) + q * div(u);
        if self.body.state == State::Axisymmetric {
            let (hoop, test) = (u.at(0) / radius(), v.at(0) / radius());
            (shear, constraint) = (shear + hoop * test, constraint + p * test + q * hoop);
        }
        self.body.cell_integral(factor * self.viscosity * shear - constraint, measure)
    }

    /// The residual of the steady Navier-Stokes equations: the Stokes form, and the convection of the velocity by itself.
    #[track_caller]
    pub fn navier_stokes(&self, [u, p]: [Expr; 2], [v, q]: [Expr; 2], measure: Measure) -> Form {
        self.stokes([u, p], [v, q], measure) + self.convection(u, u, v, measure)
    }

    /// The form ρ ((w · ∇) u) · v of a velocity u that is carried by a `wind` w. With a known wind it is Oseen's term.
    #[track_caller]
    pub fn convection(&self, wind: Expr, u: Expr, v: Expr, measure: Measure) -> Form {
        self.mass(grad(u) * wind, v, measure)
    }

    /// The mass form ρ u · v. With the acceleration of gravity for `u`, it is the load of the fluid's own weight.
    #[track_caller]
    pub fn mass(&self, u: Expr, v: Expr, measure: Measure) -> Form {
        let missing = Expr::invalid("the fluid has no density; give it one with density(..)");
        self.load(self.body.density.unwrap_or(missing) * u, v, measure)
    }

    /// The load f · v of a force: per volume under [`dx`](crate::dx), and per area under [`ds`](crate::ds).
    #[track_caller]
    pub fn load(&self, force: Expr, v: Expr, measure: Measure) -> Form {
        self.body.integral(inner(force, v), measure)
    }

    /// The load −p n · v of a pressure on an open boundary.
    #[track_caller]
    pub fn pressure(&self, pressure: impl Into<Expr>, v: Expr, measure: Measure) -> Form {
        self.load(-pressure.into() * normal(), v, measure)
    }
}

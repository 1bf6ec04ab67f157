//! Isotropic linear elasticity.

use super::body::{Body, State, embed, in_plane};
use super::constants::{checked, positive};
use super::elastic::elastic_methods;
use crate::form::functions::{identity, inner, trace};
use crate::form::{Expr, Form, Measure};

/// An isotropic, linearly elastic material under small strains.
///
/// It is a solid in 3D, unless it is told to be in [`plane_stress`](Self::plane_stress), in
/// [`plane_strain`](Self::plane_strain) or [`axisymmetric`](Self::axisymmetric).
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Quad4, &[8, 2], &[4.0, 1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(2).vector(2))?;
/// let (u, v) = (space.trial(), space.test());
/// let sheet = Isotropic::new(70e3, 0.33).plane_stress().thickness(0.1);
/// let (stiffness, load) = (sheet.stiffness(u, v, dx()), sheet.pressure(5.0, v, ds().on("xmax")));
///
/// let mut problem = LinearProblem::new(&space, stiffness, load, &[Dirichlet::zero("xmin")])?;
/// problem.solve(&Inputs::new())?;
/// assert!((problem.reaction("xmin")?[0] - 0.5).abs() < 1e-8);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Isotropic {
    pub(super) young: Expr,
    poisson: Expr,
    /// The thermal strain along any direction.
    pub(super) expansion: Option<Expr>,
    pub(super) body: Body,
}

impl Isotropic {
    /// A material of this Young's modulus and Poisson's ratio, each a number or a scalar expression.
    ///
    /// The modulus is positive, and the ratio lies above −1 and below 0.5. A sheet in plane stress may have 0.5.
    #[track_caller]
    pub fn new(young: impl Into<Expr>, poisson: impl Into<Expr>) -> Self {
        let young = positive(young, "Young's modulus");
        Self { young, poisson: poisson.into(), expansion: None, body: Body::default() }
    }

    /// Adds the thermal strain α ΔT I, for a coefficient of expansion and a rise above the temperature that is free of
    /// stress. The rise may hold a field.
    #[must_use]
    #[track_caller]
    pub fn thermal_strain(self, expansion: impl Into<Expr>, rise: impl Into<Expr>) -> Self {
        Self { expansion: Some(expansion.into() * rise), ..self }
    }

    /// The shear modulus μ = E / (2 (1 + ν)).
    #[track_caller]
    pub fn shear_modulus(&self) -> Expr {
        0.5 * self.young / (1.0 + self.poisson())
    }

    /// Lamé's first constant, λ = E ν / ((1 + ν) (1 − 2ν)), of the material in 3D.
    #[track_caller]
    pub fn lame_modulus(&self) -> Expr {
        let nu = self.compressible();
        self.young * nu / ((1.0 + nu) * (1.0 - 2.0 * nu))
    }

    /// The bulk modulus κ = E / (3 (1 − 2ν)).
    #[track_caller]
    pub fn bulk_modulus(&self) -> Expr {
        self.young / (3.0 * (1.0 - 2.0 * self.compressible()))
    }

    elastic_methods!();

    #[track_caller]
    pub(super) fn poisson(&self) -> Expr {
        checked(self.poisson, "Poisson's ratio", "above -1 and below 0.5", |nu| nu > -1.0 && nu <= 0.5)
    }

    /// Poisson's ratio, where the bulk modulus must be finite.
    #[track_caller]
    fn compressible(&self) -> Expr {
        let range = "below 0.5; an incompressible solid needs a mixed space with a pressure";
        checked(self.poisson(), "Poisson's ratio", range, |nu| nu < 0.5)
    }

    #[track_caller]
    fn law(&self, strain: Expr) -> Expr {
        let sheet = self.body.state == State::PlaneStress;
        let nu = if sheet { self.poisson() } else { self.compressible() };
        let twice_shear = self.young / (1.0 + nu);
        let lambda = twice_shear * nu / if sheet { 1.0 - nu } else { 1.0 - 2.0 * nu };
        let (strain, size) = if sheet { (in_plane(strain), 2) } else { (strain, 3) };
        let stress = twice_shear * strain + lambda * trace(strain) * identity(size);
        if sheet { embed(stress, 0.0) } else { stress }
    }

    #[track_caller]
    fn free_strain(&self) -> Option<Expr> {
        Some(self.expansion? * identity(3))
    }
}

//! Isotropic materials under finite strain.

use super::body::{Body, State, embed, radius, solid_methods};
use super::constants::{checked, number, positive};
use crate::form::functions::{det, grad, identity, inner, inverse, ln, normal, transpose};
use crate::form::{Expr, Form, Measure};

/// A material whose stress is the derivative of a stored energy W(F), with F = I + ∇u and J = det F.
///
/// It is a solid in 3D, unless it is told to be in [`plane_strain`](Self::plane_strain) or
/// [`axisymmetric`](Self::axisymmetric). All its forms are integrals over the undeformed body.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Quad4, &[4, 4], &[1.0, 1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(1).vector(2))?;
/// let (rubber, u) = (Hyperelastic::neo_hookean(1.0, 10.0).plane_strain(), space.coefficient("u"));
///
/// let sheared = Field::interpolate(&space, vector((0.5 * position().at(1), 0.0)), &Inputs::new())?;
/// let energy = assemble_scalar(&mesh, rubber.energy(u, dx()), &Inputs::new().field(u, &sheared))?;
/// assert!((energy - 0.125).abs() < 1e-14);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Hyperelastic {
    law: Law,
    body: Body,
}

#[derive(Clone, Copy, Debug)]
enum Law {
    NeoHookean { mu: Expr, lambda: Expr },
    Decoupled { mu: Expr, kappa: Expr },
    MooneyRivlin { c10: Expr, c01: Expr, kappa: Expr },
}

impl Hyperelastic {
    /// The neo-Hookean material W = μ/2 (I₁ − 3) − μ ln J + λ/2 (ln J)², with I₁ = F : F.
    ///
    /// Under small strains, μ and λ are Lamé's constants. [`Isotropic`](super::Isotropic) computes them from E and ν.
    #[track_caller]
    pub fn neo_hookean(mu: impl Into<Expr>, lambda: impl Into<Expr>) -> Self {
        let (mu, mut lambda) = (positive(mu, "the shear modulus"), lambda.into());
        if let Some(mu) = number(mu) {
            let range = "above -2/3 of the shear modulus, so that the bulk modulus is positive";
            lambda = checked(lambda, "Lame's first constant", range, |lambda| 3.0 * lambda + 2.0 * mu > 0.0);
        }
        Self { law: Law::NeoHookean { mu, lambda }, body: Body::default() }
    }

    /// The neo-Hookean material whose changes of shape and of volume have separate energies:
    /// W = μ/2 (Ī₁ − 3) + κ/4 (J² − 1 − 2 ln J), with Ī₁ = J^(−2/3) I₁. Under small strains, κ is the bulk modulus.
    #[track_caller]
    pub fn decoupled_neo_hookean(mu: impl Into<Expr>, kappa: impl Into<Expr>) -> Self {
        let (mu, kappa) = (positive(mu, "the shear modulus"), positive(kappa, "the bulk modulus"));
        Self { law: Law::Decoupled { mu, kappa }, body: Body::default() }
    }

    /// The Mooney-Rivlin material W = c₁₀ (Ī₁ − 3) + c₀₁ (Ī₂ − 3) + κ/2 (J − 1)², with Ī₂ = J^(−4/3) (I₁² − C : C) / 2
    /// and C = FᵀF. Under small strains, the shear modulus is 2 (c₁₀ + c₀₁) and the bulk modulus is κ.
    #[track_caller]
    pub fn mooney_rivlin(c10: impl Into<Expr>, c01: impl Into<Expr>, kappa: impl Into<Expr>) -> Self {
        let (c10, mut c01, kappa) = (c10.into(), c01.into(), positive(kappa, "the bulk modulus"));
        if let Some(c10) = number(c10) {
            c01 = checked(c01, "c01", "above -c10, so that the shear modulus is positive", |c01| c10 + c01 > 0.0);
        }
        Self { law: Law::MooneyRivlin { c10, c01, kappa }, body: Body::default() }
    }

    solid_methods!();

    /// The stored energy W per undeformed volume.
    #[track_caller]
    pub fn energy_density(&self, displacement: Expr) -> Expr {
        self.stored(self.body.up_to_axis(self.full_gradient(displacement)))
    }

    #[track_caller]
    fn stored(&self, f: Expr) -> Expr {
        let (j, first) = (det(f), inner(f, f));
        let (log_j, isochoric) = (ln(j), j.powf(-2.0 / 3.0));
        match self.law {
            Law::NeoHookean { mu, lambda } => 0.5 * mu * (first - 3.0) - mu * log_j + 0.5 * lambda * log_j.powi(2),
            Law::Decoupled { mu, kappa } => {
                0.5 * mu * (isochoric * first - 3.0) + 0.25 * kappa * (j.powi(2) - 1.0 - 2.0 * log_j)
            }
            Law::MooneyRivlin { c10, c01, kappa } => {
                let c = transpose(f) * f;
                let second = 0.5 * (first.powi(2) - inner(c, c));
                c10 * (isochoric * first - 3.0)
                    + c01 * (isochoric.powi(2) * second - 3.0)
                    + 0.5 * kappa * (j - 1.0).powi(2)
            }
        }
    }

    /// The stored energy of the body.
    #[track_caller]
    pub fn energy(&self, displacement: Expr, measure: Measure) -> Form {
        self.body.cell_integral(self.stored(self.full_gradient(displacement)), measure)
    }

    /// The internal force P(u) : ∇v, which is the derivative of the [`energy`](Self::energy). Less the loads, it is the
    /// residual. The displacement may be any expression, such as a part of a mixed coefficient.
    #[track_caller]
    pub fn internal_force(&self, displacement: Expr, v: Expr, measure: Measure) -> Form {
        let stress = self.full_piola_stress(self.full_gradient(displacement));
        self.body.cell_integral(inner(stress, self.body.complete(grad(self.body.displacement(v)), v)), measure)
    }

    /// The first Piola-Kirchhoff stress P = ∂W/∂F: a 3 × 3 matrix, or under plane strain its part in the plane.
    #[track_caller]
    pub fn first_piola_stress(&self, displacement: Expr) -> Expr {
        self.body.working_part(self.full_piola_stress(self.body.up_to_axis(self.full_gradient(displacement))))
    }

    /// The Cauchy stress P Fᵀ / J, as a 3 × 3 matrix also under plane strain.
    #[track_caller]
    pub fn cauchy_stress(&self, displacement: Expr) -> Expr {
        let f = self.body.up_to_axis(self.full_gradient(displacement));
        self.full_piola_stress(f) * transpose(f) / det(f)
    }

    /// The von Mises stress of the [`cauchy_stress`](Self::cauchy_stress).
    #[track_caller]
    pub fn von_mises(&self, displacement: Expr) -> Expr {
        crate::form::functions::von_mises(self.cauchy_stress(displacement))
    }

    /// The work of a pressure on the deformed facets, the load −p J F⁻ᵀ n. It has no energy in general, so its tangent is
    /// not symmetric.
    #[track_caller]
    pub fn follower_pressure(&self, pressure: impl Into<Expr>, displacement: Expr, v: Expr, measure: Measure) -> Form {
        let (f, j) = (self.gradient(displacement), det(self.body.up_to_axis(self.full_gradient(displacement))));
        self.load(-pressure.into() * j * (transpose(inverse(f)) * normal()), v, measure)
    }

    /// F, of the mesh's dimension.
    #[track_caller]
    fn gradient(&self, displacement: Expr) -> Expr {
        identity(if self.body.state == State::Solid { 3 } else { 2 }) + grad(self.body.displacement(displacement))
    }

    /// F as a 3 × 3 matrix, inside a cell.
    #[track_caller]
    fn full_gradient(&self, displacement: Expr) -> Expr {
        let f = self.gradient(displacement);
        match self.body.state {
            State::Solid => f,
            State::Axisymmetric => embed(f, 1.0 + displacement.at(0) / radius()),
            State::PlaneStress | State::PlaneStrain => embed(f, 1.0),
        }
    }

    #[track_caller]
    fn full_piola_stress(&self, f: Expr) -> Expr {
        let (j, first, dual) = (det(f), inner(f, f), transpose(inverse(f)));
        let isochoric = j.powf(-2.0 / 3.0);
        // Half of the derivative of Ī₁.
        let shape = isochoric * (f - first / 3.0 * dual);
        match self.law {
            Law::NeoHookean { mu, lambda } => mu * f + (lambda * ln(j) - mu) * dual,
            Law::Decoupled { mu, kappa } => mu * shape + 0.5 * kappa * (j.powi(2) - 1.0) * dual,
            Law::MooneyRivlin { c10, c01, kappa } => {
                let c = transpose(f) * f;
                let second = isochoric.powi(2) * (first * f - f * c - (first.powi(2) - inner(c, c)) / 3.0 * dual);
                2.0 * (c10 * shape + c01 * second) + kappa * j * (j - 1.0) * dual
            }
        }
    }
}

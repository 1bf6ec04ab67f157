//! Orthotropic linear elasticity.

use super::Isotropic;
use super::body::{Body, State};
use super::constants::{is_definite, numbers, positive};
use super::elastic::elastic_methods;
use crate::form::functions::{cos, cross, identity, inner, inverse, matrix, norm, sin, transpose, vector};
use crate::form::{Expr, Form, Measure};

/// The pairs of axes, in the order of the Poisson's ratios and the shear moduli.
const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

/// A linearly elastic material with three planes of symmetry, such as wood or a ply of fibres.
///
/// Its axes are x, y and z unless it is given [`axes`](Self::axes) or an [`angle`](Self::angle). Stresses and strains are
/// along x, y and z all the same. An [`Isotropic`] converts into one, so that both can stand in one
/// [`Materials`](super::Materials).
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Quad4, &[8, 2], &[4.0, 1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(1).vector(2))?;
/// let carbon = Orthotropic::new([140e3, 10e3, 10e3], [0.3, 0.3, 0.4], [5e3, 5e3, 3.6e3]);
/// let ply = carbon.angle(30f64.to_radians()).plane_stress().thickness(0.125);
/// let stiffness = ply.stiffness(space.trial(), space.test(), dx());
/// assert!(assemble_matrix(&space, stiffness, &Inputs::new())?.is_symmetric());
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Orthotropic {
    /// From the normal stresses to the normal strains, along the material's axes.
    compliance: Expr,
    shear: [Expr; 3],
    /// The material's axes, as rows.
    axes: Expr,
    /// The thermal strains along them.
    expansion: Option<[Expr; 3]>,
    body: Body,
}

impl Orthotropic {
    /// A material of Young's moduli E₁, E₂, E₃, Poisson's ratios ν₁₂, ν₁₃, ν₂₃ and shear moduli G₁₂, G₁₃, G₂₃.
    ///
    /// A pull along axis i contracts axis j by νᵢⱼ times its own strain. The constants must make the compliance
    /// positive definite, in every state.
    #[track_caller]
    pub fn new(young: [impl Into<Expr>; 3], poisson: [impl Into<Expr>; 3], shear: [impl Into<Expr>; 3]) -> Self {
        let (mut young, poisson, mut shear) = (young.map(Into::into), poisson.map(Into::into), shear.map(Into::into));
        for (k, (i, j)) in PAIRS.into_iter().enumerate() {
            young[k] = positive(young[k], &format!("Young's modulus E{}", k + 1));
            shear[k] = positive(shear[k], &format!("the shear modulus G{}{}", i + 1, j + 1));
        }
        let mut rows = [[Expr::from(0.0); 3]; 3];
        for (k, (i, j)) in PAIRS.into_iter().enumerate() {
            (rows[k][k], rows[i][j]) = (1.0 / young[k], -poisson[k] / young[i]);
            rows[j][i] = rows[i][j];
        }
        let mut compliance = matrix(rows);
        if let Some(e) = numbers(vector(young))
            && let Some(nu) = numbers(vector(poisson))
            && !is_definite(3, |i, j| if i == j { 1.0 } else { -nu[i + j - 1] } / e[i.min(j)])
        {
            compliance = Expr::invalid(format!(
                "the moduli {e:?} and the Poisson's ratios {nu:?} give a compliance that is not positive definite; the \
                 ratios are nu12, nu13 and nu23, each with the pull along its first axis, and nu_ij^2 < E_i / E_j"
            ));
        }
        Self { compliance, shear, axes: identity(3), expansion: None, body: Body::default() }
    }

    /// Sets the material's axes by two vectors of 3, which may vary in space. Axis 1 lies along `first`, and axis 2 in
    /// the plane of the two. They need not be orthogonal or of unit length.
    #[must_use]
    #[track_caller]
    pub fn axes(self, first: Expr, second: Expr) -> Self {
        if let (Some(a), Some(b)) = (numbers(first), numbers(second))
            && a.len() == b.len()
        {
            let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            if !is_definite(2, |i, j| dot([&a, &b][i], [&a, &b][j])) {
                let message = format!("the material's axes {a:?} and {b:?} span no plane; give two directions");
                return Self { axes: Expr::invalid(message), ..self };
            }
        }
        let normal = cross(first, second);
        let (first, third) = (first / norm(first), normal / norm(normal));
        Self { axes: vector((first, cross(third, first), third)), ..self }
    }

    /// Sets the material's axes by a turn about z: axis 1 lies at this angle in radians from x, towards y.
    #[must_use]
    #[track_caller]
    pub fn angle(self, angle: impl Into<Expr>) -> Self {
        let angle = angle.into();
        let (c, s) = (cos(angle), sin(angle));
        Self { axes: matrix(((c, s, 0.0), (-s, c, 0.0), (0.0, 0.0, 1.0))), ..self }
    }

    /// Adds the thermal strains αᵢ ΔT along the material's axes, for their coefficients of expansion and a rise above the
    /// temperature that is free of stress. The rise may hold a field.
    #[must_use]
    #[track_caller]
    pub fn thermal_strain(self, expansion: [impl Into<Expr>; 3], rise: impl Into<Expr>) -> Self {
        let ([a, b, c], rise) = (expansion.map(Into::into), rise.into());
        Self { expansion: Some([rise * a, rise * b, rise * c]), ..self }
    }

    elastic_methods!();

    /// Maps a symmetric tensor along the material's axes: its diagonal by a matrix, and each other entry by a factor.
    #[track_caller]
    fn along_axes(&self, tensor: Expr, normal: Expr, shear: [Expr; 3]) -> Expr {
        let a = self.axes * tensor * transpose(self.axes);
        let d = normal * vector((a.at((0, 0)), a.at((1, 1)), a.at((2, 2))));
        let (xy, xz, yz) = (shear[0] * a.at(PAIRS[0]), shear[1] * a.at(PAIRS[1]), shear[2] * a.at(PAIRS[2]));
        transpose(self.axes) * matrix(((d.at(0), xy, xz), (xy, d.at(1), yz), (xz, yz, d.at(2)))) * self.axes
    }

    #[track_caller]
    fn law(&self, strain: Expr) -> Expr {
        if self.body.state != State::PlaneStress {
            return self.along_axes(strain, inverse(self.compliance), self.shear.map(|g| 2.0 * g));
        }
        // A sheet's stiffness is the inverse of its compliance under the three stresses that lie in its plane.
        let stress = |xx: Expr, yy: Expr, xy: Expr| matrix(((xx, xy, 0.0), (xy, yy, 0.0), (0.0, 0.0, 0.0)));
        let engineering = |e: Expr| vector((e.at((0, 0)), e.at((1, 1)), 2.0 * e.at((0, 1))));
        let responses = [0, 1, 2].map(|k| {
            let [xx, yy, xy] = [0, 1, 2].map(|entry| Expr::from(f64::from(entry == k)));
            engineering(self.along_axes(stress(xx, yy, xy), self.compliance, self.shear.map(|g| 0.5 / g)))
        });
        let s = inverse(vector(responses)) * engineering(strain);
        stress(s.at(0), s.at(1), s.at(2))
    }

    #[track_caller]
    fn free_strain(&self) -> Option<Expr> {
        let [a, b, c] = self.expansion?;
        Some(transpose(self.axes) * matrix(((a, 0.0, 0.0), (0.0, b, 0.0), (0.0, 0.0, c))) * self.axes)
    }
}

/// The same material, in the same state.
impl From<Isotropic> for Orthotropic {
    #[track_caller]
    fn from(material: Isotropic) -> Self {
        // A product is no plain number, so a sheet's ratio of 0.5 is not refused for its compliance in 3D.
        let nu = material.poisson();
        let nu = if material.body.state == State::PlaneStress { 1.0 * nu } else { nu };
        let law = Self::new([material.young; 3], [nu; 3], [material.shear_modulus(); 3]);
        Self { expansion: material.expansion.map(|strain| [strain; 3]), body: material.body, ..law }
    }
}

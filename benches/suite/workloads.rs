//! The workloads: each is a mesh, an element and a form.

use gusset::prelude::*;

use crate::Result;
use crate::meshes::Arrays;

/// How far the cube's interior vertices move, in cell widths.
pub const OFFSET: f64 = 0.15;

const POISSON_RATIO: f64 = 0.3;

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Cube,
    Shuffled,
    Hexahedra,
    Part,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Physics {
    Heat,
    Solid,
    Rubber,
}

impl Physics {
    pub fn components(self) -> usize {
        if self == Self::Heat { 1 } else { 3 }
    }

    fn modulus(self) -> f64 {
        if self == Self::Rubber { 10.0 } else { 1.0 }
    }

    /// The Lamé constants, lambda and mu.
    pub fn lame(self) -> (f64, f64) {
        let mu = self.modulus() / (2.0 + 2.0 * POISSON_RATIO);
        (2.0 * mu * POISSON_RATIO / (1.0 - 2.0 * POISSON_RATIO), mu)
    }
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub domain: Domain,
    /// The cells along a side of the cube, or the refinements of the part.
    pub size: usize,
    pub physics: Physics,
    pub order: usize,
    /// The scalar entries of the matrix, where they are known beforehand.
    pub entries: Option<usize>,
}

pub const WORKLOADS: [Workload; 10] = [
    Workload::new("cube-heat", Domain::Cube, 200, Physics::Heat, 1, 120_841_801),
    Workload::new("shuffled-heat", Domain::Shuffled, 200, Physics::Heat, 1, 120_841_801),
    Workload::new("part-heat", Domain::Part, 4, Physics::Heat, 1, 68_107_982),
    Workload::new("cube-solid", Domain::Cube, 100, Physics::Solid, 1, 136_898_109),
    Workload::new("cube-hex", Domain::Hexahedra, 100, Physics::Solid, 1, 245_438_109),
    Workload::new("part-solid", Domain::Part, 2, Physics::Solid, 2, 149_041_278),
    Workload::new("part-rubber", Domain::Part, 2, Physics::Rubber, 2, 149_041_278),
    Workload::new("huge-heat", Domain::Cube, 368, Physics::Heat, 1, 750_387_697),
    Workload::new("poisson", Domain::Cube, 55, Physics::Heat, 1, 2_559_646),
    Workload::new("elasticity", Domain::Cube, 20, Physics::Solid, 2, 17_061_129),
];

impl Workload {
    const fn new(name: &'static str, domain: Domain, size: usize, physics: Physics, order: usize, n: usize) -> Self {
        Self { name, domain, size, physics, order, entries: Some(n) }
    }

    /// The workload with cells about `factor` times as wide. The part's cells can only double in width.
    pub fn shrunk(self, factor: f64) -> Self {
        let size = match self.domain {
            Domain::Part => self.size.saturating_sub(factor.log2().ceil() as usize),
            _ => ((self.size as f64 / factor).round() as usize).max(2),
        };
        Self { size, entries: self.entries.filter(|_| size == self.size), ..self }
    }

    pub fn arrays(&self) -> Result<Arrays> {
        Ok(match self.domain {
            Domain::Cube => Arrays::tetrahedra(self.size, OFFSET),
            Domain::Shuffled => Arrays::tetrahedra(self.size, OFFSET).shuffled(),
            Domain::Hexahedra => Arrays::hexahedra(self.size, OFFSET),
            Domain::Part => Arrays::part(self.size)?,
        })
    }

    pub fn space(&self, mesh: &Mesh) -> gusset::Result<Space> {
        let scalar = Element::lagrange(self.order);
        Space::new(mesh, if self.physics == Physics::Heat { scalar } else { scalar.vector(3) })
    }

    /// A unit source, or a unit body force down z.
    pub fn load(&self, space: &Space) -> Form {
        if self.physics == Physics::Heat { space.test() * dx() } else { -space.test().at(2) * dx() }
    }

    /// The bilinear form, and for rubber the state that it depends on.
    pub fn form(&self, space: &Space) -> (Form, Option<Expr>) {
        let (u, v) = (space.trial(), space.test());
        // Degree 2 is four points on a tetrahedron, and 2 × 2 × 2 on a hexahedron.
        let dx = if self.order == 2 || self.domain == Domain::Hexahedra { dx().degree(2) } else { dx() };
        match self.physics {
            Physics::Heat => (inner(grad(u), grad(v)) * dx, None),
            Physics::Solid => {
                let material = Isotropic::new(self.physics.modulus(), POISSON_RATIO);
                (inner(material.stress(u), sym(grad(v))) * dx, None)
            }
            Physics::Rubber => {
                let state = space.coefficient("state");
                (derivative(derivative(neo_hookean(state) * dx, state, v), state, u), Some(state))
            }
        }
    }
}

/// The rubber's energy for each unit of volume, as a user would write it.
pub fn neo_hookean(displacement: Expr) -> Expr {
    let (lambda, mu) = Physics::Rubber.lame();
    let f = identity(3) + grad(displacement);
    let log_j = ln(det(f));
    0.5 * mu * (inner(f, f) - 3.0) - mu * log_j + 0.5 * lambda * log_j.powi(2)
}

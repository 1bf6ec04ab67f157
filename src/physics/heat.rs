//! Heat conduction.

use super::body::{Body, State};
use super::constants::{is_definite, not_negative, numbers, positive};
use crate::form::functions::{grad, inner};
use crate::form::{Expr, Form, Measure, Op};

/// A material that conducts heat by Fourier's law, on a mesh of any dimension.
///
/// ```
/// use gusset::prelude::*;
///
/// // A wall, with a flux of 10 into one side, and air at 20 on the other.
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Line2, &[4], &[1.0])?;
/// let space = Space::new(&mesh, Element::lagrange(1))?;
/// let (t, v, wall, cooled) = (space.trial(), space.test(), Conductor::new(2.0), ds().on("xmax"));
/// let left = wall.conduction(t, v, dx()) + wall.convection(5.0, t, v, cooled);
/// let right = wall.source(10.0, v, ds().on("xmin")) + wall.convection(5.0, 20.0, v, cooled);
///
/// let temperature = LinearProblem::new(&space, left, right, &[])?.solve(&Inputs::new())?;
/// assert!((temperature.at(&[0.0])?[0] - 27.0).abs() < 1e-10);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Conductor {
    conductivity: Expr,
    body: Body,
}

impl Conductor {
    /// A material of this conductivity: a positive scalar, or a positive definite matrix of the mesh's dimension. It may
    /// hold the temperature, in a nonlinear problem.
    #[track_caller]
    pub fn new(conductivity: impl Into<Expr>) -> Self {
        let mut conductivity = positive(conductivity, "the conductivity");
        if *conductivity.op() == Op::Stack
            && let Some(rows) = conductivity.operands().iter().map(|&row| numbers(row)).collect::<Option<Vec<_>>>()
            && rows.iter().all(|row| row.len() == rows.len())
            && !is_definite(rows.len(), |i, j| rows[i][j])
        {
            conductivity = Expr::invalid(format!("the conductivity is {rows:?}, and must be positive definite"));
        }
        Self { conductivity, body: Body::default() }
    }

    /// The heat capacity per volume, the density times the specific heat, which [`storage`](Self::storage) needs.
    #[must_use]
    #[track_caller]
    pub fn capacity(mut self, capacity: impl Into<Expr>) -> Self {
        self.body.density = Some(not_negative(capacity, "the heat capacity"));
        self
    }

    /// The thickness of a plate or a shell, or the area of a bar's section. It is 1 by default, and multiplies every
    /// form.
    #[must_use]
    #[track_caller]
    pub fn thickness(mut self, thickness: impl Into<Expr>) -> Self {
        self.body.thickness = Some(positive(thickness, "the thickness"));
        self
    }

    /// The same material as a body of revolution. The mesh is its section, with the radius r ≥ 0 along x and the axis
    /// along y. Every form has the factor 2πr.
    #[must_use]
    pub fn axisymmetric(mut self) -> Self {
        self.body.state = State::Axisymmetric;
        self
    }

    /// The heat flux −k ∇T, a vector.
    #[track_caller]
    pub fn flux(&self, temperature: Expr) -> Expr {
        -(self.conductivity * grad(temperature))
    }

    /// The conduction form k ∇T · ∇v.
    #[track_caller]
    pub fn conduction(&self, temperature: Expr, v: Expr, measure: Measure) -> Form {
        self.body.cell_integral(inner(self.conductivity * grad(temperature), grad(v)), measure)
    }

    /// The form ρc T v, which multiplies the rate of the temperature.
    #[track_caller]
    pub fn storage(&self, temperature: Expr, v: Expr, measure: Measure) -> Form {
        let missing = Expr::invalid("the material has no heat capacity; give it one with capacity(..)");
        self.source(self.body.density.unwrap_or(missing) * temperature, v, measure)
    }

    /// The load q v of heat that goes in: a source per volume under [`dx`](crate::dx), and a flux per area under
    /// [`ds`](crate::ds).
    #[track_caller]
    pub fn source(&self, heat: impl Into<Expr>, v: Expr, measure: Measure) -> Form {
        self.body.integral(heat.into() * v, measure)
    }

    /// The form h T v of convection with a film coefficient h.
    ///
    /// A linear problem has it twice: with the trial function on the left side, and with the ambient temperature on the
    /// right. A residual has it once, with their difference.
    #[track_caller]
    pub fn convection(&self, film: impl Into<Expr>, temperature: impl Into<Expr>, v: Expr, measure: Measure) -> Form {
        self.source(not_negative(film, "the film coefficient") * temperature, v, measure)
    }
}

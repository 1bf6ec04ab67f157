//! Norms of expressions, and of errors.

use super::extrema;
use crate::assembly::{Inputs, assemble_scalar, outline};
use crate::element::Rule;
use crate::error::{Result, bail};
use crate::form::functions::{curl, div, grad, inner, norm};
use crate::form::{Expr, Measure, dx};
use crate::mesh::Mesh;
use crate::space::Field;

/// A measure of the size of a function e. Derivatives are taken cell by cell, so jumps add nothing.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Line2, &[10], &[1.0])?;
/// let exact = position().at(0).powi(2);
/// let field = Field::interpolate(&Space::new(&mesh, Element::lagrange(1))?, exact, &Inputs::new())?;
/// assert!((field.error(Norm::L2, exact, &Inputs::new())? - 0.01 / 30f64.sqrt()).abs() < 1e-15);
/// # gusset::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The root of ∫ |e|².
    L2,
    /// The root of ∫ |grad e|².
    H1Seminorm,
    /// The root of ∫ |e|² + |grad e|².
    H1,
    /// The root of ∫ |curl e|².
    CurlSeminorm,
    /// The root of ∫ |e|² + |curl e|².
    HCurl,
    /// The root of ∫ |div e|².
    DivSeminorm,
    /// The root of ∫ |e|² + |div e|².
    HDiv,
    /// The largest |e| at the points of [`extrema`].
    Max,
}

impl Norm {
    /// This norm of an expression, over a measure's domain.
    ///
    /// An error is not a polynomial, and is small at just the points where a low rule would look. So unless the measure
    /// has a degree, the rule has degree 2p + 6 and that of the Jacobian, and [`Max`](Self::Max) takes 2p + 2 steps
    /// along an edge. Here p is the highest order of the geometry and of the elements in the expression.
    #[track_caller]
    pub fn of(self, mesh: &Mesh, value: impl Into<Expr>, measure: Measure, inputs: &Inputs) -> Result<f64> {
        let e = value.into();
        let terms = match self {
            Self::L2 | Self::Max => vec![e],
            Self::H1Seminorm => vec![grad(e)],
            Self::H1 => vec![e, grad(e)],
            Self::CurlSeminorm => vec![curl(e)],
            Self::HCurl => vec![e, curl(e)],
            Self::DivSeminorm => vec![div(e)],
            Self::HDiv => vec![e, div(e)],
        };
        let outline = outline(mesh, e, measure)?;
        if self == Self::Max {
            let measure = measure.degree(outline.degree.unwrap_or(2 * outline.order + 2));
            return Ok(extrema(mesh, norm(e), measure, inputs)?.max().value());
        }
        let bends = mesh.blocks().iter().map(|block| block.cell_type.order() - 1).max().unwrap_or(0);
        let degree = (2 * outline.order + 6 + mesh.dimension() * bends).min(Rule::MAX_DEGREE);
        let square = terms.into_iter().fold(Expr::from(0.0), |sum, term| sum + inner(term, term));
        Ok(assemble_scalar(mesh, square * measure.degree(outline.degree.unwrap_or(degree)), inputs)?.sqrt())
    }
}

impl Field {
    /// A norm of this field less an expression of its shape, over the whole mesh. The number 0 has every shape.
    ///
    /// A mixed field counts as the vector of all its components, and has no curl or divergence.
    #[track_caller]
    pub fn error(&self, norm: Norm, exact: impl Into<Expr>, inputs: &Inputs) -> Result<f64> {
        if matches!(norm, Norm::CurlSeminorm | Norm::HCurl | Norm::DivSeminorm | Norm::HDiv) {
            self.space().check_plain("a curl or a divergence")?;
        }
        let (exact, (value, inputs)) = (exact.into(), self.bound("field", inputs));
        norm.of(self.space().mesh(), if exact == Expr::from(0.0) { value } else { value - exact }, dx(), &inputs)
    }

    /// A norm of this field less another of the same mesh and shape, whose element may differ.
    #[track_caller]
    pub fn distance(&self, norm: Norm, other: &Field) -> Result<f64> {
        if !self.space().mesh().same_as(other.space().mesh()) {
            bail!(Argument, "the two fields live on different meshes; bring the coarser to the finer with a Transfer");
        }
        let (exact, inputs) = other.bound("other field", &Inputs::new());
        self.error(norm, exact, &inputs)
    }
}

//! Integrals and means of expressions of any shape.

use crate::assembly::{Inputs, assemble_scalar, outline};
use crate::error::Result;
use crate::form::functions::parameter;
use crate::form::{Expr, Measure};
use crate::mesh::Mesh;
use crate::space::Field;

/// The integral of each entry of a scalar, a vector or a tensor, row by row.
///
/// ```
/// use gusset::prelude::*;
///
/// let mesh = Mesh::grid(&Device::auto()?, CellType::Tri3, &[4, 4], &[2.0, 1.0])?;
/// let centroid = mean(&mesh, position(), dx(), &Inputs::new())?;
/// let perimeter = integral(&mesh, 1.0, ds(), &Inputs::new())?[0];
/// assert!((centroid[0] - 1.0).abs() < 1e-14 && (perimeter - 6.0).abs() < 1e-14);
/// # gusset::Result::Ok(())
/// ```
#[track_caller]
pub fn integral(mesh: &Mesh, value: impl Into<Expr>, measure: Measure, inputs: &Inputs) -> Result<Vec<f64>> {
    integrate(mesh, entries(mesh, value.into(), measure)?, measure, inputs)
}

/// The [`integral`] over the size of the measure's domain. Both have one rule, so a constant is its own mean.
#[track_caller]
pub fn mean(mesh: &Mesh, value: impl Into<Expr>, measure: Measure, inputs: &Inputs) -> Result<Vec<f64>> {
    let terms = [vec![Expr::from(1.0)], entries(mesh, value.into(), measure)?].concat();
    let integrals = integrate(mesh, terms, measure, inputs)?;
    Ok(integrals[1..].iter().map(|integral| integral / integrals[0]).collect())
}

/// The scalars in a value, row by row.
#[track_caller]
fn entries(mesh: &Mesh, value: Expr, measure: Measure) -> Result<Vec<Expr>> {
    let slices =
        |rows: Vec<Expr>, size| rows.iter().flat_map(|row| (0..size).map(|index: usize| row.at(index))).collect();
    Ok(outline(mesh, value, measure)?.shape.into_iter().fold(vec![value], slices))
}

/// Each term is picked by a parameter from one integrand, so all of them share a kernel and a rule.
#[track_caller]
fn integrate(mesh: &Mesh, terms: Vec<Expr>, measure: Measure, inputs: &Inputs) -> Result<Vec<f64>> {
    let weights =
        Vec::from_iter((0..terms.len()).map(|index| parameter(Expr::internal_name(format_args!("weight {index}")))));
    let form = weights.iter().zip(terms).fold(Expr::from(0.0), |sum, (&weight, term)| sum + weight * term) * measure;
    let none = weights.iter().fold(inputs.clone(), |inputs, &weight| inputs.scalar(weight, 0.0));
    weights.iter().map(|&weight| assemble_scalar(mesh, form, &none.clone().scalar(weight, 1.0))).collect()
}

impl Field {
    /// The [`integral`] of each component.
    #[track_caller]
    pub fn integral(&self, measure: Measure) -> Result<Vec<f64>> {
        let (value, inputs) = self.bound("field", &Inputs::new());
        integral(self.space().mesh(), value, measure, &inputs)
    }

    /// The [`mean`] of each component.
    #[track_caller]
    pub fn mean(&self, measure: Measure) -> Result<Vec<f64>> {
        let (value, inputs) = self.bound("field", &Inputs::new());
        mean(self.space().mesh(), value, measure, &inputs)
    }
}

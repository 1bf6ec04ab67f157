//! The norm of a reduction.

use std::sync::Arc;

use super::{Full, Statement};
use crate::assembly::{Inputs, assemble_matrix};
use crate::error::Result;
use crate::form::functions::{grad, inner};
use crate::form::{Form, dx};
use crate::problem::{Admissible, Dual};
use crate::rom::online::Kind;
use crate::solver::Solver;
use crate::sparse::Matrix;
use crate::vector::Vector;

/// The relative residual of a Riesz representative. It decides how small an error can be estimated.
const TOLERANCE: f64 = 1e-13;

pub(super) struct Norm {
    /// Before constraints.
    pub(super) matrix: Arc<Matrix>,
    /// The weight of each operator in the energy, and whether that is the norm.
    pub(super) shifts: Vec<f64>,
    pub(super) is_energy: bool,
    form: Form,
    dual: Option<Dual>,
}

impl Statement<'_> {
    /// The inputs at the centre of the ranges.
    pub(super) fn at_centre(&self) -> Result<Inputs<'_>> {
        Ok(self.bind(&self.varying().centre()?))
    }

    pub(super) fn is_semidefinite(&self, form: Form, inputs: &Inputs) -> Result<bool> {
        self.quadratures(form)?.iter().try_fold(true, |all, set| Ok(all && set.is_semidefinite(inputs)?))
    }
}

impl Norm {
    pub(super) fn new(statement: &Statement, full: &mut Full) -> Result<Self> {
        let (space, inputs) = (&statement.space, statement.at_centre()?);
        let shifts = match (statement.kind, full) {
            (Kind::Transient(steps), _) => {
                (0..statement.operators.len()).map(|order| (0.5 / steps.end()).powi(order as i32)).collect()
            }
            (Kind::Modal(count), Full::Modal(problem)) => {
                let highest = problem.solve(count, &inputs)?.values().iter().fold(0.0, |all, it| it.abs().max(all));
                vec![1.0, if highest > 0.0 { highest } else { 1.0 }]
            }
            _ => vec![1.0; statement.operators.len()],
        };
        let energy: Form = statement.operators.iter().zip(&shifts).map(|(&form, &shift)| shift * form).sum();
        if !shifts.is_empty() && statement.is_semidefinite(energy, &inputs)? {
            let matrix = assemble_matrix(space, energy, &inputs)?;
            if matrix.is_symmetric() {
                return Ok(Self { matrix: Arc::new(matrix), shifts, is_energy: true, form: energy, dual: None });
            }
        }
        let (u, v, mesh) = (space.trial(), space.test(), space.mesh());
        let is_smooth =
            space.parts().all(|(part, _)| part.element().is_continuous() && part.element().piola().is_none());
        let mass = inner(u, v) / mesh.measure()?.powf(2.0 / mesh.dimension() as f64);
        let form = if is_smooth { mass + inner(grad(u), grad(v)) } else { mass } * dx();
        Ok(Self {
            matrix: Arc::new(assemble_matrix(space, form, &inputs)?),
            shifts,
            is_energy: false,
            form,
            dual: None,
        })
    }

    pub(super) fn of(&self, vector: &Vector) -> Result<f64> {
        let (mut scaled, largest) = (vector.try_clone()?, vector.max_abs()?.max(f64::MIN_POSITIVE));
        scaled.scale(1.0 / largest)?;
        Ok(largest * self.matrix.multiply(&scaled)?.dot(&scaled)?.abs().sqrt())
    }

    /// Replaces each load by its Riesz representative among the functions that meet the constraints with the value 0.
    pub(super) fn represent(
        &mut self,
        statement: &Statement,
        admissible: &Admissible,
        loads: &mut [Vector],
    ) -> Result<()> {
        let dual = match &mut self.dual {
            Some(dual) => dual,
            empty => empty.insert(admissible.dual(self.form, &statement.at_centre()?)?),
        };
        let solver = Solver::new().tolerance(TOLERANCE).progress(statement.solver.shows_progress());
        dual.represent(&solver, loads).map_err(|cause| cause.within("a solve in the reduction's norm"))
    }
}

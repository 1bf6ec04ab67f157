//! Time stepping.

mod checkpoints;
mod dynamics;
mod explicit;
mod failures;
mod mixed;
mod rates;
mod reuse;
mod series;

use gusset::prelude::*;

/// A bar of length 1.
fn bar(device: &Device, cells: usize, order: usize) -> Space {
    Space::new(&Mesh::grid(device, CellType::Line2, &[cells], &[1.0]).unwrap(), Element::lagrange(order)).unwrap()
}

fn square(device: &Device, cell_type: CellType, cells: usize, element: Element) -> Space {
    Space::new(&Mesh::grid(device, cell_type, &[cells, cells], &[1.0, 1.0]).unwrap(), element).unwrap()
}

/// The mass and the stiffness of heat and of waves.
fn forms(space: &Space) -> (Form, Form) {
    let (u, v) = (space.trial(), space.test());
    (inner(u, v) * dx(), inner(grad(u), grad(v)) * dx())
}

fn heat(space: &Space, load: Form, constraints: impl Into<gusset::Constraints>) -> TransientProblem {
    let (mass, stiffness) = forms(space);
    TransientProblem::first_order(space, mass, stiffness, load, constraints).unwrap()
}

fn wave(space: &Space, load: Form, constraints: impl Into<gusset::Constraints>) -> TransientProblem {
    let (mass, stiffness) = forms(space);
    TransientProblem::second_order(space, mass, Form::zero(), stiffness, load, constraints).unwrap()
}

fn at(space: &Space, value: impl Into<Expr>, now: f64) -> Field {
    Field::interpolate(space, value, &Inputs::new().scalar(time(), now)).unwrap()
}

fn run(problem: &mut TransientProblem, end: f64, steps: usize) {
    problem.run_to(end, (end - problem.time()) / steps as f64, &Inputs::new(), |_| Ok(())).unwrap();
}

/// The largest difference of an unknown.
fn distance(a: &Field, b: &Field) -> f64 {
    let mut difference = a.vector().try_clone().unwrap();
    difference.add_scaled(-1.0, b.vector()).unwrap();
    difference.max_abs().unwrap()
}

/// That errors fall with this order when the step is halved.
#[track_caller]
fn assert_order(what: impl std::fmt::Debug, [coarse, fine]: [f64; 2], order: f64) {
    let found = (coarse / fine).log2();
    assert!((found - order).abs() < 0.15, "{what:?} has order {found}, from errors {coarse:e} and {fine:e}");
}

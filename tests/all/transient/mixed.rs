//! Systems whose mass is singular.

use super::*;
use crate::common::devices;

pub fn taylor_hood(device: &Device) -> Space {
    square(device, CellType::Tri3, 2, Element::mixed([Element::lagrange(2).vector(2), Element::lagrange(1)]))
}

/// A velocity that has no divergence, its two derivatives in time, and a pressure of zero mean.
fn exact() -> ([Expr; 3], Expr) {
    let (x, y, phase) = (position().at(0), position().at(1), 2.0 * time() + 0.5);
    let shape = vector((y * y, x * x));
    ([sin(phase) * shape, 2.0 * cos(phase) * shape, -4.0 * sin(phase) * shape], cos(3.0 * time()) * (x + y - 1.0))
}

fn whole(velocity: Expr) -> Expr {
    vector((velocity.at(0), velocity.at(1), 0.0))
}

/// An enclosed flow, or at order 2 an incompressible solid. The start has no pressure.
pub fn enclosed(space: &Space, order: usize, is_linear: bool) -> TransientProblem {
    let (([u, p], [v, q]), (motion, pressure)) = ((space.trial().split(), space.test().split()), exact());
    let stokes = |u: Expr, p: Expr| (0.01 * inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx();
    let (mass, walls) = (inner(u, v) * dx(), [Dirichlet::boundary(motion[0]).part(0)]);
    let load = inner(motion[order], v) * dx() + stokes(motion[0], pressure);
    let problem = match (is_linear, order) {
        (true, 1) => TransientProblem::first_order(space, mass, stokes(u, p), load, &walls),
        (true, _) => TransientProblem::second_order(space, mass, Form::zero(), stokes(u, p), load, &walls),
        (false, _) => {
            let (state, rate) = (space.coefficient("state"), space.coefficient("rate"));
            let ([u, p], [acceleration, _]) = (state.split(), rate.split());
            let advection = inner(dot(grad(u), u) - dot(grad(motion[0]), motion[0]), v) * dx();
            let residual = inner(acceleration, v) * dx() + stokes(u, p) + advection - load;
            TransientProblem::nonlinear(space, residual, &[state, rate], &walls)
        }
    };
    let mut problem = problem.unwrap().null_space([at(space, vector((0.0, 0.0, 1.0)), 0.0)]);
    problem.set_solution(&at(space, whole(motion[0]), 0.0)).unwrap();
    if order == 2 {
        problem.set_rate(&at(space, whole(motion[1]), 0.0)).unwrap();
    }
    problem
}

fn check(order: usize, is_linear: bool, schemes: &[Scheme]) {
    for (device, &scheme) in devices().iter().flat_map(|device| schemes.iter().map(move |it| (device, it))) {
        let space = taylor_hood(device);
        let errors = [16, 32].map(|steps| {
            let mut problem = enclosed(&space, order, is_linear).scheme(scheme);
            run(&mut problem, 0.5, steps);
            [(0, exact().0[0]), (1, exact().1)].map(|(part, value)| {
                distance(&problem.solution().part(part).unwrap(), &at(&space.part(part).unwrap(), value, 0.5))
            })
        });
        for (part, (coarse, fine)) in errors[0].into_iter().zip(errors[1]).enumerate() {
            assert!(fine < coarse / 3.5 && fine < 2e-3, "{scheme:?}, part {part}: {coarse:e}, {fine:e}");
        }
    }
}

#[test]
fn stokes_flow_has_second_order_in_velocity_and_pressure() {
    check(1, true, &[Scheme::Bdf2, Scheme::CRANK_NICOLSON]);
}

#[test]
fn navier_stokes_flow_has_second_order_in_velocity_and_pressure() {
    check(1, false, &[Scheme::Bdf2, Scheme::CRANK_NICOLSON]);
}

#[test]
fn an_incompressible_solid_has_second_order_in_displacement_and_pressure() {
    check(2, true, &[Scheme::GeneralisedAlpha(0.5)]);
}

/// A flow that the walls of a square set going, with its steady state.
pub fn sheared(space: &Space, is_linear: bool) -> (TransientProblem, Field) {
    let (x, y, [v, q]) = (position().at(0), position().at(1), space.test().split());
    let stokes = |[u, p]: [Expr; 2]| (inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx();
    let mass = |[u, _]: [Expr; 2]| inner(u, v) * dx();
    let walls = [Dirichlet::boundary(vector((y * y, 0.0))).part(0)];
    let problem = if is_linear {
        TransientProblem::first_order(
            space,
            mass(space.trial().split()),
            stokes(space.trial().split()),
            Form::zero(),
            &walls,
        )
    } else {
        let [state, rate] = ["state", "rate"].map(|name| space.coefficient(name));
        let [u, p] = state.split();
        let residual = mass(rate.split()) + stokes([u, p]) + inner(dot(grad(u), u), v) * dx();
        TransientProblem::nonlinear(space, residual, &[state, rate], &walls)
    };
    (problem.unwrap().floating(), at(space, vector((y * y, 0.0, 2.0 * x - 1.0)), 0.0))
}

#[test]
fn an_enclosed_flow_comes_to_its_steady_state_and_stays() {
    for (device, is_linear) in devices().iter().flat_map(|device| [(device, true), (device, false)]) {
        let space = square(device, CellType::Tri3, 4, taylor_hood(device).element());
        for solver in [Solver::new(), Solver::new().preconditioner(gusset::Preconditioner::Blocks)] {
            let (problem, steady) = sheared(&space, is_linear);
            let mut problem = problem.solver(solver);
            run(&mut problem, 30.0, 30);
            assert!(distance(problem.solution(), &steady) < 1e-10, "{}", problem.report());
        }
    }
}

#[test]
fn an_equation_with_no_mass_does_not_ring_under_a_sudden_load() {
    for device in devices() {
        // ȧ = b − a and b = 1, from a = b = 0.
        let space = square(&device, CellType::Quad4, 1, Element::lagrange(1).vector(2));
        let (u, v) = (space.trial(), space.test());
        let (mass, stiffness) = (u.at(0) * v.at(0) * dx(), (inner(u, v) - u.at(1) * v.at(0)) * dx());
        let problem = TransientProblem::first_order(&space, mass, stiffness, v.at(1) * dx(), &[]);
        let mut problem = problem.unwrap().scheme(Scheme::CRANK_NICOLSON);
        let check = |it: &TransientProblem| {
            let found = it.solution().at(&[0.5, 0.5])?;
            assert!((found[0] - 1.0 + (-it.time()).exp()).abs() < 2e-3 && (found[1] - 1.0).abs() < 1e-12, "{found:?}");
            Ok(())
        };
        problem.run_to(1.0, 0.05, &Inputs::new(), check).unwrap();
    }
}

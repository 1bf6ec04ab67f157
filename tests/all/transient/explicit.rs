//! Lumped masses, the limit of stability, and explicit steps under ties.

use std::f64::consts::PI;

use gusset::{Constraints, ErrorKind, Periodic, Tie};

use super::*;
use crate::checks::{assert_close, assert_fails, assert_field};
use crate::common::devices;

/// The lumped masses at some points, from what a unit force there does in a unit of time.
fn lumps(space: &Space, mass: Form, points: &[&[f64]]) -> Vec<f64> {
    Vec::from_iter(points.iter().map(|point| {
        let (none, force) = (Form::zero(), space.test() * dirac(point));
        let problem = TransientProblem::second_order(space, mass, none, none, force, &[]);
        let mut problem = problem.unwrap().scheme(Scheme::Explicit);
        problem.step(1.0, &Inputs::new()).unwrap();
        problem.rate().at(point).unwrap()[0].recip()
    }))
}

#[test]
fn lumps_are_row_sums_or_a_scaled_diagonal_for_each_cell_type_and_integral() {
    for device in devices() {
        let space = bar(&device, 1, 2);
        assert_close(&lumps(&space, forms(&space).0, &[&[0.0], &[0.5]]), &[1.0 / 6.0, 2.0 / 3.0]);

        // A unit square, and beside it a triangle of area 1. Its diagonal has 6 at the corners and 32 on the edges.
        let mesh = Mesh::builder(2, vec![0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0, 3.0, 0.0]);
        let mesh = mesh.cells(CellType::Quad4, vec![0, 1, 2, 3]).cells(CellType::Tri3, vec![1, 4, 2]);
        let space = Space::new(&mesh.build(&device).unwrap(), Element::lagrange(2)).unwrap();
        let mass = forms(&space).0 + 5.0 * space.trial() * space.test() * dirac(&[0.0, 0.0]);
        let found = lumps(&space, mass, &[&[3.0, 0.0], &[2.0, 0.0], &[0.5, 0.5], &[0.0, 0.0], &[1.0, 0.0]]);
        assert_close(&found, &[1.0 / 19.0, 16.0 / 57.0, 4.0 / 9.0, 5.0 + 1.0 / 36.0, 1.0 / 19.0 + 1.0 / 36.0]);
    }
}

#[test]
fn quadratic_simplices_carry_a_profile_along_exactly() {
    let (x, wind) = (position().at(0), vector((1.0, 0.0)));
    let (outflow, inflow) = (max(dot(wind, normal()), 0.0), -min(dot(wind, normal()), 0.0));
    for device in devices() {
        for element in [Element::lagrange(2), Element::discontinuous(2)] {
            let space = square(&device, CellType::Tri3, 3, element);
            let (u, v) = (space.trial(), space.test());
            let upwind = (plus(outflow * u) - minus(outflow * u)) * jump(v) * di() + outflow * u * v * ds();
            let (carried, load) = (upwind - u * dot(wind, grad(v)) * dx(), inflow * (x - time()) * v * ds());
            let held = [Dirichlet::new("xmin", -time())];
            let held = &held[..usize::from(element == Element::lagrange(2))];
            let problem = TransientProblem::first_order(&space, u * v * dx(), carried, load, held);
            let mut problem = problem.unwrap().scheme(Scheme::Explicit);
            problem.set_solution(&at(&space, x, 0.0)).unwrap();
            run(&mut problem, 0.1, 20);
            assert!(distance(problem.solution(), &at(&space, x - 0.1, 0.0)) < 1e-10, "{element:?}");
        }
    }
}

#[test]
fn a_wave_on_quadratic_simplices_converges() {
    for device in devices() {
        let errors = [4, 8].map(|cells| {
            let space = square(&device, CellType::Tri3, cells, Element::lagrange(2).vector(2));
            let mut problem = wave(&space, Form::zero(), &[Dirichlet::boundary(0.0)]).scheme(Scheme::Explicit);
            let shape = sin(PI * position().at(0)) * sin(PI * position().at(1)) * vector((1.0, 2.0));
            problem.set_solution(&at(&space, shape, 0.0)).unwrap();
            let dt = problem.stable_step(&Inputs::new()).unwrap();
            problem.run_to(0.125f64.sqrt(), dt, &Inputs::new(), |_| Ok(())).unwrap();
            problem.solution().max_magnitude().unwrap()
        });
        // After a quarter of a period nothing is left.
        assert!(errors[1] < 0.01 && errors[1] < 0.3 * errors[0], "{errors:?}");
    }
}

#[test]
fn the_limit_of_stability_is_found_and_a_step_past_it_refused() {
    for device in devices() {
        let (space, none) = (bar(&device, 20, 1), Inputs::new());
        let (mass, stiffness) = forms(&space);
        let damped = TransientProblem::second_order(&space, mass, 15.0 * mass, stiffness, Form::zero(), &[]).unwrap();
        // The sawtooth has the eigenvalue 4 / h² = 1600. The damping's is 15, for a constant.
        let cases = [(heat(&space, Form::zero(), &[]), 2.0 / 1600.0), (wave(&space, Form::zero(), &[]), 0.05)];
        for (problem, limit) in cases {
            let mut problem = problem.scheme(Scheme::Explicit);
            problem.set_solution(&at(&space, sin(50.0 * position().at(0)), 0.0)).unwrap();
            let share = problem.stable_step(&none).unwrap() / limit;
            assert!((0.9..0.92).contains(&share), "{share}");
            assert_fails(problem.step(1.03 * limit, &none), ErrorKind::Argument, "past the limit of stability");
            run(&mut problem, 300.0 * 0.99 * limit, 300);
            assert!(problem.solution().max_magnitude().unwrap() < 10.0);
        }
        let mut damped = damped.scheme(Scheme::Explicit);
        damped.set_solution(&at(&space, sin(50.0 * position().at(0)), 0.0)).unwrap();
        let dt = damped.stable_step(&none).unwrap();
        run(&mut damped, 300.0 * dt, 300);
        assert!(dt > 0.03 && damped.rate().max_magnitude().unwrap() < 1e-2, "{dt}");

        let stiffening =
            TransientProblem::first_order(&space, mass, (1.0 + 10.0 * time()) * stiffness, Form::zero(), &[]);
        let mut stiffening = stiffening.unwrap().scheme(Scheme::Explicit);
        assert_fails(stiffening.run_to(1.0, 1e-3, &none, |_| Ok(())), ErrorKind::Argument, "past the limit");
        assert!((0.025..0.05).contains(&stiffening.time()));
    }
}

#[test]
fn a_pulse_goes_round_a_periodic_bar_and_comes_back_exactly() {
    for (device, sign) in devices().iter().flat_map(|device| [(device, 1.0), (device, -1.0)]) {
        let (space, ends) = (bar(device, 16, 1), Periodic::translation("xmin", "xmax"));
        let ends = Constraints::new().with(if sign < 0.0 { ends.antiperiodic() } else { ends });
        let mut problem = wave(&space, Form::zero(), ends).scheme(Scheme::Explicit);
        let pulse = |x: f64| (1.0 - 5.0 * (x - 0.3).abs()).max(0.0);
        problem.set_solution(&Field::from_fn(&space, |x, u| u[0] = pulse(x[0])).unwrap()).unwrap();
        // At a Courant number of 1, central differences have no error at the nodes.
        run(&mut problem, 1.0, 16);
        assert_field(problem.solution(), |x, u| u[0] = sign * pulse(x[0]));
    }
}

#[test]
fn moving_ties_among_several_unknowns_keep_the_momentum() {
    for device in devices() {
        // Three masses of 1/4, 1/2 and 1/4, with u₀ + 2 u₁ − 4 u₂ = t² and a force of 1 on the first.
        let space = bar(&device, 2, 1);
        let tie = Tie::sum(time().powi(2)).term(1.0, &[0.0], 0).term(2.0, &[0.5], 0).term(-4.0, &[1.0], 0);
        let (mass, force, ties) = (forms(&space).0, space.test() * dirac(&[0.0]), Constraints::new().with(tie));
        let second = TransientProblem::second_order(&space, mass, Form::zero(), Form::zero(), force, &ties);
        let first = TransientProblem::first_order(&space, mass, Form::zero(), force, &ties);
        // With no tie, the first mass would reach 8 at t = 2 under either law.
        for problem in [second, first] {
            let mut problem = problem.unwrap().scheme(Scheme::Explicit);
            run(&mut problem, 2.0, 8);
            // The tie's force moves the masses along m⁻¹ c = (4, 4, −16), whose product with c is 76.
            let pull = (4.0 - 8.0) / 76.0;
            let found = [0.0, 0.5, 1.0].map(|x| problem.solution().at(&[x]).unwrap()[0]);
            assert_close(&found, &[8.0 + 4.0 * pull, 4.0 * pull, -16.0 * pull]);
        }
    }
}

#[test]
fn a_mass_that_cannot_be_lumped_is_refused() {
    for device in devices() {
        let space = square(&device, CellType::Tri3, 2, Element::lagrange(1).vector(2));
        let (u, v) = (space.trial(), space.test());
        let step = |space: &Space, mass| {
            let problem = TransientProblem::first_order(space, mass, Form::zero(), Form::zero(), &[]).unwrap();
            problem.scheme(Scheme::Explicit).step(1.0, &Inputs::new())
        };
        assert_fails(step(&space, u.at(0) * v.at(0) * dx()), ErrorKind::Unsupported, "component 1 at (");
        assert_fails(step(&space, -inner(u, v) * dx()), ErrorKind::Unsupported, "positive mass");
        assert_fails(step(&space, (inner(u, v) + 0.1 * u.at(0) * v.at(1)) * dx()), ErrorKind::Unsupported, "couples");
        let edges = square(&device, CellType::Tri3, 2, Element::nedelec(1));
        assert_fails(step(&edges, inner(edges.trial(), edges.test()) * dx()), ErrorKind::Unsupported, "Nedelec");

        let [u, rate] = ["u", "rate"].map(|name| space.coefficient(name));
        let residual = inner((1.0 + inner(rate, rate)) * rate + u, v) * dx();
        let mut problem =
            TransientProblem::nonlinear(&space, residual, &[u, rate], &[]).unwrap().scheme(Scheme::Explicit);
        assert_fails(problem.step(0.1, &Inputs::new()), ErrorKind::Form, "linear in the highest derivative");
    }
}

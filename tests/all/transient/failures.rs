//! Steps that fail, and bad input.

use gusset::{ErrorKind, Preconditioner};

use super::*;
use crate::checks::assert_fails;
use crate::common::devices;

#[test]
fn a_failed_step_says_where_and_leaves_a_run_that_goes_on_to_the_same_bits() {
    for device in devices() {
        let (space, limit) = (bar(&device, 4, 1), parameter("limit"));
        let (load, ends) = (sqrt(limit - time()) * space.test() * dx(), [Dirichlet::zero("xmin")]);
        let (good, bad) = (Inputs::new().scalar(limit, 9.0), Inputs::new().scalar(limit, 0.0));
        for (order, scheme) in
            [(1, Scheme::Bdf2), (1, Scheme::Explicit), (2, Scheme::GeneralisedAlpha(0.5)), (2, Scheme::Explicit)]
        {
            let [mut steady, mut troubled] = [(); 2].map(|()| {
                if order == 1 { heat(&space, load, &ends) } else { wave(&space, load, &ends) }.scheme(scheme)
            });
            steady.run_to(0.0625, 0.015625, &good, |_| Ok(())).unwrap();
            troubled.run_to(0.03125, 0.015625, &good, |_| Ok(())).unwrap();
            let before = troubled.solution().try_clone().unwrap();
            assert_fails(troubled.step(0.015625, &bad), ErrorKind::NotFinite, "time step 3, from 0.03125 to 0.046875");
            assert_fails(troubled.step(0.01, &Inputs::new()), ErrorKind::Argument, "\"limit\" has no value");
            assert_eq!((troubled.time(), troubled.steps(), distance(troubled.solution(), &before)), (0.03125, 2, 0.0));
            troubled.run_to(0.0625, 0.015625, &good, |_| Ok(())).unwrap();
            assert_eq!(distance(troubled.solution(), steady.solution()), 0.0);
        }
    }
}

#[test]
fn a_solver_that_gives_up_ends_the_step_and_a_shorter_one_succeeds() {
    for device in devices() {
        let (space, none) = (bar(&device, 40, 1), Inputs::new());
        let solver = Solver::new().preconditioner(Preconditioner::Jacobi);
        let mut problem =
            heat(&space, space.test() * dx(), &[Dirichlet::zero("xmin")]).solver(solver).max_iterations(20);
        assert_fails(problem.step(10.0, &none), ErrorKind::NotConverged, "time step 1, from 0.0 to 10.0");
        problem.step(1e-4, &none).unwrap();

        // u̇ = u² from 1. Backward Euler has no solution for a step over 1/4.
        let (space, v) = (bar(&device, 2, 1), space.test());
        let [u, rate] = ["u", "rate"].map(|name| space.coefficient(name));
        let mut problem = TransientProblem::nonlinear(&space, (rate - u * u) * v * dx(), &[u, rate], &[]).unwrap();
        problem.set_solution(&at(&space, 1.0, 0.0)).unwrap();
        let error = problem.step(0.3, &none).unwrap_err().to_string();
        assert!(error.contains("time step 1") && error.contains("Newton iteration"), "{error}");
        problem.step(0.16, &none).unwrap();
        assert!((problem.solution().at(&[0.3]).unwrap()[0] - 1.25).abs() < 1e-7);
        let mut guarded = problem.guard(1.3 - u);
        assert_fails(guarded.step(0.1, &none), ErrorKind::NotConverged, "breaks a guard");
    }
}

#[test]
fn bad_input_is_refused() {
    use ErrorKind::{Argument, NotFinite};
    let (space, none) = (bar(&Device::cpu(), 2, 1), Inputs::new());
    let (mut first, mut second) = (heat(&space, Form::zero(), &[]), wave(&space, Form::zero(), &[]));
    for dt in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_fails(first.step(dt, &none), Argument, "must be positive and finite");
        assert_fails(first.run_to(1.0, dt, &none, |_| Ok(())), Argument, "must be positive and finite");
    }
    for end in [-1.0, f64::NAN, f64::INFINITY] {
        assert_fails(first.run_to(end, 0.1, &none, |_| Ok(())), Argument, "cannot go on to");
    }
    assert_fails(first.set_time(f64::NAN), NotFinite, "the time is NaN");
    assert_fails(first.set_rate(&at(&space, 1.0, 0.0)), Argument, "first-order");
    assert_fails(first.set_solution(&at(&bar(&Device::cpu(), 2, 1), 1.0, 0.0)), Argument, "another space");
    let bad = Field::from_vector(&space, Vector::from_slice(&Device::cpu(), &[0.0, f64::NAN, 0.0]).unwrap()).unwrap();
    assert_fails(second.set_rate(&bad), NotFinite, "the velocity has a NaN");
    assert_fails(first.reactions(), Argument, "take one first");
    assert_fails(second.acceleration(), Argument, "has taken a step");
    first.set_time(1e20).unwrap();
    assert_fails(first.step(1.0, &none), Argument, "does not advance");
    first.set_time(0.0).unwrap();
    for (scheme, words) in [
        (Scheme::Theta(1.5), "from 0 to 1"),
        (Scheme::Theta(f64::NAN), "from 0 to 1"),
        (Scheme::GeneralisedAlpha(1.0), "use Theta"),
    ] {
        first = first.scheme(scheme);
        assert_fails(first.step(1.0, &none), Argument, words);
    }
    assert_fails(second.scheme(Scheme::Bdf2).step(1.0, &none), Argument, "use GeneralisedAlpha");

    let ((mass, stiffness), v) = (forms(&space), space.test());
    assert_fails(
        TransientProblem::first_order(&space, Form::zero(), stiffness, Form::zero(), &[]),
        ErrorKind::Form,
        "the mass",
    );
    assert_fails(
        TransientProblem::first_order(&space, v * dx(), stiffness, Form::zero(), &[]),
        ErrorKind::Form,
        "the mass",
    );
    assert_fails(TransientProblem::first_order(&space, mass, stiffness, mass, &[]), ErrorKind::Form, "the load");
    let [u, rate] = ["u", "rate"].map(|name| space.coefficient(name));
    let nonlinear = |residual: Form, unknowns: &[Expr]| TransientProblem::nonlinear(&space, residual, unknowns, &[]);
    assert_fails(nonlinear((rate + u) * v * dx(), &[u]), Argument, "1 unknowns");
    assert_fails(nonlinear((rate + u) * v * dx(), &[u, u]), Argument, "a name of its own");
    assert_fails(nonlinear((rate + u) * v * dx(), &[u, parameter("rate")]), Argument, "whole coefficient");
    assert_fails(nonlinear(u * v * dx(), &[u, rate]), ErrorKind::Form, "does not hold the coefficient \"rate\"");
}

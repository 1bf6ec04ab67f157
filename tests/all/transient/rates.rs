//! Orders in time. The solutions are linear in space, so the mesh adds no error, with a lumped mass either.

use super::*;
use crate::common::devices;

/// A solution and its two derivatives.
fn exact() -> [Expr; 3] {
    let (shape, phase) = (1.0 + position().at(0), 2.0 * time() + 0.5);
    [shape * sin(phase), 2.0 * shape * cos(phase), -4.0 * shape * sin(phase)]
}

/// A system whose mass, damping, stiffness, load and boundary values all depend on time.
fn system(space: &Space, order: usize, is_linear: bool) -> TransientProblem {
    let (v, ends) = (space.test(), [Dirichlet::boundary(exact()[0])]);
    let factors = [2.0 + sin(time()), 1.0 + 0.5 * time(), 1.5 + cos(time())];
    let term = |k: usize, u: Expr| {
        let own = factors[k] * u * v * dx();
        if k == 0 { own + 0.02 * inner(grad(u), grad(v)) * dx() } else { own }
    };
    let load = (0..=order).map(|k| term(k, exact()[k])).sum::<Form>();
    let [stiffness, first, second] = [0, 1, 2].map(|k| term(k, space.trial()));
    let mut problem = match (is_linear, order) {
        (true, 1) => TransientProblem::first_order(space, first, stiffness, load, &ends),
        (true, _) => TransientProblem::second_order(space, second, first, stiffness, load, &ends),
        (false, _) => {
            let unknowns = ["u", "rate", "acceleration"].map(|name| space.coefficient(name));
            let quartic = derivative(0.25 * unknowns[0].powi(4) * dx(), unknowns[0], v) - exact()[0].powi(3) * v * dx();
            let drag = (order - 1) as f64 * 0.1 * (unknowns[1].powi(3) - exact()[1].powi(3)) * v * dx();
            let residual = (0..=order).map(|k| term(k, unknowns[k])).sum::<Form>() + quartic + drag - load;
            TransientProblem::nonlinear(space, residual, &unknowns[..=order], &ends)
        }
    }
    .unwrap();
    problem.set_solution(&at(space, exact()[0], 0.0)).unwrap();
    if order == 2 {
        problem.set_rate(&at(space, exact()[1], 0.0)).unwrap();
    }
    problem
}

/// The largest errors of the solution and of its rate over some steps.
fn largest_errors(problem: &mut TransientProblem, steps: &[f64]) -> [f64; 2] {
    let shape = at(problem.solution().space(), 1.0 + position().at(0), 0.0);
    steps.iter().fold([0.0; 2], |errors, &dt| {
        problem.step(dt, &Inputs::new()).unwrap();
        let (sine, cosine) = (2.0 * problem.time() + 0.5).sin_cos();
        [(0, problem.solution(), sine), (1, problem.rate(), 2.0 * cosine)].map(|(k, found, factor)| {
            let mut error = found.vector().try_clone().unwrap();
            error.add_scaled(-factor, shape.vector()).unwrap();
            error.max_abs().unwrap().max(errors[k])
        })
    })
}

fn check(order: usize, is_linear: bool, schemes: &[(Scheme, f64)]) {
    for device in devices() {
        let space = bar(&device, 4, 1);
        for &(scheme, expected) in schemes {
            let errors = [80, 160].map(|steps| {
                let mut problem = system(&space, order, is_linear).scheme(scheme);
                let errors = largest_errors(&mut problem, &vec![1.0 / steps as f64; steps]);
                assert_eq!((problem.time(), problem.steps()), (1.0, steps));
                errors
            });
            (0..order).for_each(|k| assert_order((scheme, k), errors.map(|errors| errors[k]), expected));
        }
    }
}

const FIRST: [(Scheme, f64); 5] = [
    (Scheme::BACKWARD_EULER, 1.0),
    (Scheme::Theta(0.75), 1.0),
    (Scheme::CRANK_NICOLSON, 2.0),
    (Scheme::Bdf2, 2.0),
    (Scheme::Explicit, 1.0),
];

const SECOND: [(Scheme, f64); 4] = [
    (Scheme::GeneralisedAlpha(1.0), 2.0),
    (Scheme::GeneralisedAlpha(0.6), 2.0),
    (Scheme::GeneralisedAlpha(0.0), 2.0),
    (Scheme::Explicit, 2.0),
];

#[test]
fn linear_systems_of_first_order() {
    check(1, true, &FIRST);
    check(1, true, &[(Scheme::Theta(0.0), 1.0)]);
}

#[test]
fn nonlinear_systems_of_first_order() {
    check(1, false, &FIRST);
}

#[test]
fn linear_systems_of_second_order() {
    check(2, true, &SECOND);
}

#[test]
fn nonlinear_systems_of_second_order() {
    check(2, false, &SECOND);
}

#[test]
fn unequal_steps_keep_the_second_order() {
    let cases = [(1, Scheme::Bdf2), (2, Scheme::GeneralisedAlpha(1.0)), (2, Scheme::Explicit)];
    for (device, (order, scheme)) in devices().iter().flat_map(|device| cases.map(|case| (device, case))) {
        let space = bar(device, 4, 1);
        let errors = [20, 40].map(|pairs| {
            let mut problem = system(&space, order, true).scheme(scheme);
            largest_errors(&mut problem, &[0.65, 0.35].map(|share| share / pairs as f64).repeat(pairs))[0]
        });
        assert_order(scheme, errors, 2.0);
    }
}

#[test]
fn reactions_account_for_all_the_heat_that_is_stored() {
    for device in devices() {
        let space = square(&device, CellType::Tri3, 4, Element::lagrange(1));
        let (source, known) = (3.0 * space.test() * dx(), space.coefficient("t"));
        for scheme in [Scheme::BACKWARD_EULER, Scheme::CRANK_NICOLSON, Scheme::Explicit] {
            let mut problem = heat(&space, source, &[Dirichlet::new("xmin", 1.0 + sin(9.0 * time()))]).scheme(scheme);
            let mut inflow = 0.0;
            let add = |it: &TransientProblem| it.reaction("xmin").map(|flow| inflow += 0.005 * flow[0]);
            problem.run_to(0.1, 0.005, &Inputs::new(), add).unwrap();
            let stored = assemble_scalar(space.mesh(), known * dx(), &Inputs::new().field(known, problem.solution()));
            crate::checks::assert_close(&[inflow + 0.3], &[stored.unwrap()]);
        }
    }
}

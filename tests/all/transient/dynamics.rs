//! Energy, damping and free flight.

use std::f64::consts::PI;

use super::*;
use crate::checks::{assert_close, assert_field};
use crate::common::devices;

/// A square of rubber that is clamped at one side and starts with a jerk, and its energy after each step.
fn energies(device: &Device, scheme: Scheme, dt: f64, steps: usize) -> Vec<f64> {
    let space = square(device, CellType::Quad4, 3, Element::lagrange(2).vector(2));
    let (u, v, solid) = (space.trial(), space.test(), Isotropic::new(5.0, 0.3).plane_stress());
    let (mass, clamp) = (2.0 * inner(u, v) * dx(), [Dirichlet::zero("xmin")]);
    let problem =
        TransientProblem::second_order(&space, mass, Form::zero(), solid.stiffness(u, v, dx()), Form::zero(), &clamp);
    let mut problem = problem.unwrap().scheme(scheme);
    let x = position().at(0);
    problem.set_solution(&at(&space, vector((0.1 * x, 0.0)), 0.0)).unwrap();
    problem.set_rate(&at(&space, vector((sin(17.0 * x), x)), 0.0)).unwrap();
    let matrices =
        [solid.stiffness(u, v, dx()), mass].map(|form| assemble_matrix(&space, form, &Inputs::new()).unwrap());
    let half = |matrix: &Matrix, it: &Field| 0.5 * matrix.multiply(it.vector()).unwrap().dot(it.vector()).unwrap();
    Vec::from_iter((0..steps).map(|_| {
        let energy = half(&matrices[0], problem.solution()) + half(&matrices[1], problem.rate());
        problem.step(dt, &Inputs::new()).unwrap();
        energy
    }))
}

#[test]
fn undamped_dynamics_conserves_energy_at_any_step() {
    for (device, dt) in devices().iter().flat_map(|device| [(device, 0.01), (device, 3.0)]) {
        let energies = energies(device, Scheme::GeneralisedAlpha(1.0), dt, 100);
        assert_close(&energies, &[energies[0]; 100]);
    }
}

#[test]
fn what_a_step_cannot_resolve_falls_by_the_spectral_radius() {
    for device in devices() {
        let energies = energies(&device, Scheme::GeneralisedAlpha(0.5), 1e5, 61);
        // The three roots coincide, so the amplitude has a factor that is quadratic in the number of steps.
        let radius = (energies[60] / energies[59]).sqrt() * (59.0f64 / 60.0).powi(2);
        assert!((radius - 0.5).abs() < 0.02, "{radius}");
    }
}

#[test]
fn a_mode_under_rayleigh_damping_follows_its_closed_form() {
    for device in devices() {
        let (space, cosine) = (bar(&device, 8, 1), (PI / 8.0).cos());
        let (mass, stiffness) = forms(&space);
        let ends = [Dirichlet::boundary(0.0)];
        let damping = 0.4 * mass + 0.01 * stiffness;
        let mut problem =
            TransientProblem::second_order(&space, mass, damping, stiffness, Form::zero(), &ends).unwrap();
        problem.set_solution(&at(&space, sin(PI * position().at(0)), 0.0)).unwrap();
        run(&mut problem, 1.3, 400);
        let square = 6.0 * 64.0 * (1.0 - cosine) / (2.0 + cosine);
        let decay = 0.5 * (0.4 + 0.01 * square);
        let frequency = (square - decay * decay).sqrt();
        let (sine, cosine) = (1.3 * frequency).sin_cos();
        let u = (-1.3 * decay).exp() * (cosine + decay / frequency * sine);
        let v = -(-1.3 * decay).exp() * square / frequency * sine;
        let found =
            [problem.solution(), problem.rate(), problem.acceleration().unwrap()].map(|it| it.at(&[0.5]).unwrap()[0]);
        for (found, exact) in found.into_iter().zip([u, v, -square * u - 2.0 * decay * v]) {
            assert!((found - exact).abs() < 2e-4 * exact.abs(), "{found} is not {exact}");
        }
    }
}

#[test]
fn a_free_body_falls_and_a_driven_one_needs_its_mass_times_the_acceleration() {
    for device in devices() {
        let space = square(&device, CellType::Tri3, 2, Element::lagrange(1));
        for scheme in [Scheme::GeneralisedAlpha(1.0), Scheme::GeneralisedAlpha(0.3), Scheme::Explicit] {
            let mut falling = wave(&space, -9.8 * space.test() * dx(), &[]).scheme(scheme);
            run(&mut falling, 1.0, 10);
            assert_field(falling.solution(), |_, u| u[0] = -4.9);
            assert_field(falling.rate(), |_, v| v[0] = -9.8);

            let all = space.mesh().clone().with_cell_group("all", |_| true).unwrap();
            let space = Space::new(&all, space.element()).unwrap();
            let path = [Dirichlet::new("all", 1.0 + time() + 1.5 * time().powi(2))];
            let mut driven = wave(&space, Form::zero(), &path).scheme(scheme);
            run(&mut driven, 1.0, 10);
            assert_field(driven.rate(), |_, v| v[0] = 4.0);
            assert_close(&driven.reaction("all").unwrap(), &[3.0]);
        }
    }
}

#[test]
fn a_spinning_rubber_block_keeps_its_energy_and_angular_momentum() {
    for device in devices() {
        let space = square(&device, CellType::Quad4, 2, Element::lagrange(1).vector(2));
        let [u, rate, acceleration] = ["u", "rate", "acceleration"].map(|name| space.coefficient(name));
        let (rubber, x) = (Hyperelastic::neo_hookean(20.0, 30.0).plane_strain(), position() - vector((0.5, 0.5)));
        let residual = inner(acceleration, space.test()) * dx() + rubber.internal_force(u, space.test(), dx());
        let mut problem = TransientProblem::nonlinear(&space, residual, &[u, rate, acceleration], &[]).unwrap();
        problem.set_rate(&at(&space, vector((-x.at(1), x.at(0))), 0.0)).unwrap();
        run(&mut problem, 1.6, 40);
        let inputs = Inputs::new().field(u, problem.solution()).field(rate, problem.rate());
        let spin = ((x + u).at(0) * rate.at(1) - (x + u).at(1) * rate.at(0)) * dx();
        let energy = 0.5 * inner(rate, rate) * dx() + rubber.energy(u, dx());
        let [spin, energy] = [spin, energy].map(|form| assemble_scalar(space.mesh(), form, &inputs).unwrap());
        // A stage lies on the chord of a turn, which strains the block by an eighth of the squared angle.
        assert!((6.0 * spin - 1.0).abs() < 1e-6 && (12.0 * energy - 1.0).abs() < 1e-3, "{spin} {energy}");
        assert!((problem.solution().at(&[1.0, 1.0]).unwrap()[0] + 1.0).abs() < 0.05);
    }
}

#[test]
fn an_end_that_jumps_leaves_no_impulse_behind() {
    for device in devices() {
        let space = bar(&device, 8, 1);
        for scheme in [Scheme::GeneralisedAlpha(1.0), Scheme::GeneralisedAlpha(0.5), Scheme::Explicit] {
            let jump = [Dirichlet::new("xmin", if_less(0.0, time(), 1.0, 0.0))];
            let mut problem = wave(&space, Form::zero(), &jump).scheme(scheme);
            run(&mut problem, 0.01, 100);
            assert!(problem.solution().at(&[0.125]).unwrap()[0].abs() < 0.3, "{scheme:?}");
        }
    }
}

#[test]
fn waves_under_periodic_and_tangential_constraints_keep_their_energy() {
    for device in devices() {
        let (x, y) = (position().at(0), position().at(1));
        let periodic = Constraints::new().with(Periodic::translation("xmin", "xmax"));
        for (element, constraints) in [
            (Element::lagrange(2).vector(2), periodic),
            (Element::nedelec(2), Constraints::new().with(Dirichlet::boundary(0.0))),
        ] {
            let space = square(&device, CellType::Tri3, 3, element);
            let (mass, stiffness) =
                (|u: Expr, v: Expr| inner(u, v) * dx(), |u: Expr, v: Expr| curl(u) * curl(v) * dx());
            let (u, v, [field, rate]) =
                (space.trial(), space.test(), ["field", "rate"].map(|name| space.coefficient(name)));
            let problem = TransientProblem::second_order(
                &space,
                mass(u, v),
                Form::zero(),
                stiffness(u, v),
                Form::zero(),
                constraints,
            );
            let (mut problem, mut energies) = (problem.unwrap(), Vec::new());
            problem.set_rate(&at(&space, vector((y * (1.0 - y), x * (1.0 - x))), 0.0)).unwrap();
            let measure = |it: &TransientProblem| {
                let inputs = Inputs::new().field(field, it.solution()).field(rate, it.rate());
                assemble_scalar(space.mesh(), mass(rate, rate) + stiffness(field, field), &inputs)
                    .map(|it| energies.push(it))
            };
            problem.run_to(1.0, 0.125, &Inputs::new(), measure).unwrap();
            assert_close(&energies, &[energies[0]; 8]);
            assert!((15.0 * energies[0] - 1.0).abs() < 0.01, "{energies:?}");
        }
    }
}

#[test]
fn the_acceleration_of_a_shaken_base_converges_also_across_a_change_of_step() {
    let shape = cos(1.0 - position().at(0));
    for device in devices() {
        let space = bar(&device, 2, 4);
        let errors = [50, 100].map(|steps| {
            let mut problem = wave(&space, Form::zero(), Dirichlet::new("xmin", sin(time()) * shape));
            problem.set_rate(&at(&space, shape, 0.0)).unwrap();
            run(&mut problem, 2.0, steps);
            run(&mut problem, 3.0, 2 * steps);
            (problem.acceleration().unwrap().at(&[0.0]).unwrap()[0] + 3f64.sin() * 1f64.cos()).abs()
        });
        assert!(errors[0] < 1e-3 && errors[1] < errors[0] / 3.0, "{errors:?}");
    }
}

#[test]
fn unknowns_with_damping_and_no_mass_keep_the_second_order_and_have_their_rates() {
    for device in devices() {
        // The acceleration of u is p, and p relaxes to 1.
        let space = square(&device, CellType::Quad4, 1, Element::mixed([Element::lagrange(1); 2]));
        let ([u, p], [v, q], decayed) = (space.trial().split(), space.test().split(), (-1f64).exp());
        for radius in [1.0, 0.5] {
            let errors = [40, 80].map(|steps| {
                let (mass, damping, stiffness) = (u * v * dx(), p * q * dx(), p * (q - v) * dx());
                let problem = TransientProblem::second_order(&space, mass, damping, stiffness, q * dx(), &[]);
                let mut problem = problem.unwrap().scheme(Scheme::GeneralisedAlpha(radius));
                run(&mut problem, 1.0, steps);
                let [found, rates] = [problem.solution(), problem.rate()].map(|it| it.at(&[0.3, 0.3]).unwrap());
                (found[0] - 0.5 + decayed).abs() + (found[1] - 1.0 + decayed).abs() + (rates[1] - decayed).abs()
            });
            assert_order(radius, errors, 2.0);
        }
    }
}

#[test]
fn a_spring_with_no_mass_accelerates_with_its_weight() {
    for device in devices() {
        let space = bar(&device, 2, 1);
        let (weight, force) = (space.trial() * space.test() * dirac(&[1.0]), space.test() * dirac(&[1.0]));
        let problem = TransientProblem::second_order(
            &space,
            weight,
            Form::zero(),
            forms(&space).1,
            force,
            Dirichlet::zero("xmin"),
        );
        let mut problem = problem.unwrap();
        run(&mut problem, 1.0, 100);
        let [rate, acceleration] =
            [problem.rate(), problem.acceleration().unwrap()].map(|it| it.at(&[0.5]).unwrap()[0]);
        assert!((rate - 0.5 * 1f64.sin()).abs() < 1e-4 && (acceleration - 0.5 * 1f64.cos()).abs() < 1e-2);
    }
}

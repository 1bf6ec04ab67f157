//! The preconditioner by blocks: its iterations over refinements, and its solutions against a factorisation's.

use std::f64::consts::{PI, TAU};

use gusset::Report;
use gusset::prelude::*;

use crate::checks::assert_fails;
use crate::common::devices;
use crate::flow::{cube, square, taylor_hood};

/// Solves with the default settings, which must choose blocks and need nothing else.
fn by_default(mut problem: LinearProblem) -> (Field, usize) {
    let solution = problem.solve(&Inputs::new()).unwrap_or_else(|error| panic!("{error}\n{:?}", error.report()));
    (solution, iterations(problem.report()))
}

fn iterations(report: &Report) -> usize {
    assert!(report.preconditioner() == Some(Preconditioner::Blocks) && report.attempts().is_empty(), "{report}");
    report.iterations()
}

/// The counts must stay below a bound, and the finest within a quarter of the coarsest.
fn assert_level(counts: &[usize], most: usize) {
    println!("iterations {counts:?}");
    assert!(counts.iter().all(|&count| count <= most) && 4 * counts[counts.len() - 1] <= 5 * counts[0], "{counts:?}");
}

/// Solves by default and by a factorisation, which must agree in each part. Gives the iterations.
fn against_factors(problem: impl Fn() -> LinearProblem, parts: usize) -> usize {
    let (found, count) = by_default(problem());
    assert_same(&found, &problem().solver(Solver::new().direct()).solve(&Inputs::new()).unwrap(), parts);
    count
}

fn assert_same(found: &Field, expected: &Field, parts: usize) {
    for part in 0..parts {
        let [mut error, expected] = [found, expected].map(|field| field.part(part).unwrap().into_vector());
        error.add_scaled(-1.0, &expected).unwrap();
        let share = error.norm().unwrap() / expected.norm().unwrap();
        assert!(share < 1e-5, "part {part} is off by {share:e}");
    }
}

/// A force that no pressure balances.
fn stirring(mesh: &Mesh) -> Expr {
    let (x, y) = (position().at(0), position().at(1));
    if mesh.dimension() == 2 { vector((sin(5.0 * y), x * x)) } else { vector((sin(5.0 * y), x * x, x * y)) }
}

/// A stirred fluid between walls, with `extra(u, v)` added to its form.
fn enclosed(mesh: &Mesh, viscosity: impl Into<Expr>, extra: impl Fn(Expr, Expr) -> Form) -> LinearProblem {
    let (space, fluid) = (taylor_hood(mesh), Fluid::new(viscosity));
    let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
    let (left, right) = (fluid.stokes([u, p], [v, q], dx()) + extra(u, v), fluid.load(stirring(mesh), v, dx()));
    LinearProblem::new(&space, left, right, &[Dirichlet::boundary(0.0).part(0)]).unwrap().floating()
}

fn stokes(mesh: &Mesh, viscosity: impl Into<Expr>) -> LinearProblem {
    enclosed(mesh, viscosity, |_, _| Form::zero())
}

#[test]
fn stokes_iterations_stay_level_in_2d() {
    for device in devices() {
        let counts = [16, 32, 64, 128, 256].map(|n| by_default(stokes(&square(&device, n), 1.0)).1);
        assert_level(&counts[..2], 45);
        assert_level(&counts[1..], 45);
    }
}

#[test]
fn stokes_iterations_stay_level_in_3d() {
    for device in devices() {
        assert_level(&[5, 7, 10, 14].map(|n| by_default(stokes(&cube(&device, n), 1.0)).1), 70);
    }
}

#[test]
fn iterations_stay_level_under_a_viscosity_that_varies() {
    let (x, y) = (position().at(0), position().at(1));
    let smooth = exp(13.8 * x * y);
    let block = |inside: f64| if_less(max(abs(x - 0.5), abs(y - 0.5)), 0.25, inside, 1.0);
    for device in devices() {
        for viscosity in [smooth, block(1e4), block(1e-4)] {
            assert_level(&[16, 32, 64].map(|n| by_default(stokes(&square(&device, n), viscosity)).1), 80);
        }
        against_factors(|| stokes(&square(&device, 16), block(1e6)), 2);
    }
}

#[test]
fn units_and_signs_change_nothing() {
    for device in devices() {
        let mesh = square(&device, 16);
        let plain = against_factors(|| stokes(&mesh, 1.0), 2);
        for viscosity in [1e-12, 1e21] {
            assert!(against_factors(|| stokes(&mesh, viscosity), 2) <= plain + 8);
        }
        // The pressure comes first, and each equation has either sign.
        let space = Space::new(&mesh, Element::mixed([Element::lagrange(1), Element::lagrange(2).vector(2)])).unwrap();
        let ([p, u], [q, v]) = (space.trial().split(), space.test().split());
        for (a, b) in [(1.0, 1e-3), (-1.0, 1.0), (-1.0, -1.0)] {
            let left = (a * (inner(grad(u), grad(v)) - p * div(v)) + b * q * div(u)) * dx();
            let walls = [Dirichlet::zero(["xmin", "ymin", "ymax"]).part(1)];
            let problem = || {
                LinearProblem::new(&space, left, inner(stirring(&mesh), v) * dx(), &walls)
                    .unwrap()
                    .solver(Solver::new().preconditioner(Preconditioner::Blocks))
            };
            assert!(against_factors(problem, 2) <= plain + 8);
        }
    }
}

#[test]
fn a_time_step_of_any_length_and_a_porous_region_are_served() {
    let porous = if_less(position().at(0), 0.5, 1e6, 0.0);
    for device in devices() {
        for rate in [Expr::from(1e3), Expr::from(1e9), porous] {
            let problem = |n| enclosed(&square(&device, n), 1.0, |u, v| rate * inner(u, v) * dx());
            let counts = [against_factors(|| problem(16), 2), by_default(problem(48)).1];
            assert!(counts.iter().all(|&count| count <= 50), "{counts:?}");
        }
    }
}

#[test]
fn a_channel_that_starts_from_rest_follows_its_series() {
    for device in devices() {
        let (space, fluid) = (taylor_hood(&square(&device, 16)), Fluid::new(1.0).density(1.0).laplacian());
        let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
        let (mass, stokes) = (fluid.mass(u, v, dx()), fluid.stokes([u, p], [v, q], dx()));
        let (push, walls) = (fluid.pressure(8.0, v, ds().on("xmin")), [Dirichlet::zero(["ymin", "ymax"]).part(0)]);
        let flow = TransientProblem::first_order(&space, mass, stokes, push, &walls).unwrap();
        let mut flow = flow.solver(Solver::new().preconditioner(Preconditioner::Blocks));
        (0..20).for_each(|_| flow.step(0.005, &Inputs::new()).unwrap());
        let mode = |k: f64| 32.0 / (k * PI).powi(3) * (0.5 * k * PI).sin() * (-0.1 * (k * PI).powi(2)).exp();
        let found = flow.solution().at(&[0.25, 0.5]).unwrap();
        assert!((found[0] - 1.0 + mode(1.0) + mode(3.0)).abs() < 1e-3 && (found[2] - 6.0).abs() < 1e-3, "{found:?}");
    }
}

#[test]
fn a_long_channel_and_other_pairs_of_elements_are_served() {
    let (quadratic, cubic) = (Element::lagrange(2).vector(2), Element::lagrange(3).vector(2));
    for device in devices() {
        for (cell, cells, length, pair) in [
            (CellType::Tri3, [200, 4], 100.0, [quadratic, Element::lagrange(1)]),
            (CellType::Quad4, [16, 16], 1.0, [quadratic, Element::lagrange(1)]),
            (CellType::Tri3, [16, 16], 1.0, [quadratic, Element::discontinuous(0)]),
            (CellType::Tri3, [12, 12], 1.0, [cubic, Element::lagrange(2)]),
        ] {
            let space = Space::new(&Mesh::grid(&device, cell, &cells, &[length, 1.0]).unwrap(), Element::mixed(pair));
            let (space, fluid) = (space.unwrap(), Fluid::new(1e-3).laplacian());
            let [v, q] = space.test().split();
            let left = fluid.stokes(space.trial().split(), [v, q], dx());
            let (push, walls) = (fluid.pressure(1.0, v, ds().on("xmin")), [Dirichlet::zero(["ymin", "ymax"]).part(0)]);
            assert!(against_factors(|| LinearProblem::new(&space, left, push, &walls).unwrap(), 2) <= 50);
        }
    }
}

#[test]
fn nearly_incompressible_elasticity_takes_no_more_iterations_as_it_stiffens() {
    for device in devices() {
        let space = taylor_hood(&square(&device, 24));
        let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
        for lambda in [1e11, 1e15, 1e20] {
            let left =
                (2.0 * 8e10 * inner(sym(grad(u)), sym(grad(v))) - p * div(v) - q * div(u) - p * q / lambda) * dx();
            let (load, clamp) = (1e6 * v.at(1) * ds().on("xmax"), [Dirichlet::zero("xmin").part(0)]);
            assert!(against_factors(|| LinearProblem::new(&space, left, load, &clamp).unwrap(), 2) <= 60);
        }
    }
}

#[test]
fn a_stabilised_pair_and_a_vector_multiplier_are_served() {
    for device in devices() {
        let (mesh, linear) = (square(&device, 32), Element::lagrange(1));
        let space = Space::new(&mesh, Element::mixed([linear.vector(2), linear])).unwrap();
        let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
        let left = Fluid::new(1.0).stokes([u, p], [v, q], dx()) - 1e-4 * inner(grad(p), grad(q)) * dx();
        let (right, walls) = (inner(stirring(&mesh), v) * dx(), [Dirichlet::boundary(0.0).part(0)]);
        assert!(against_factors(|| LinearProblem::new(&space, left, right, &walls).unwrap().floating(), 2) <= 50);

        // A vector Poisson problem, whose gradient is a part of its own.
        let space =
            Space::new(&mesh, Element::mixed([Element::discontinuous(0).tensor(2, 2), linear.vector(2)])).unwrap();
        let ([s, u], [t, v]) = (space.trial().split(), space.test().split());
        let left = (inner(s, t) - inner(grad(u), t) - inner(s, grad(v))) * dx();
        let (right, edge) = (inner(stirring(&mesh), v) * dx(), [Dirichlet::zero("xmin").part(1)]);
        assert!(against_factors(|| LinearProblem::new(&space, left, right, &edge).unwrap(), 2) <= 50);
    }
}

/// Darcy flow from a source of 1 to a boundary at pressure 0.
fn mixed_poisson(mesh: &Mesh, order: usize, resistance: impl Into<Expr>) -> LinearProblem {
    let pair = [Element::raviart_thomas(order), Element::discontinuous(order - 1)];
    let space = Space::new(mesh, Element::mixed(pair)).unwrap();
    let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
    let left = (resistance.into() * inner(u, v) - p * div(v) - q * div(u)) * dx();
    LinearProblem::new(&space, left, -q * dx(), &[]).unwrap()
}

#[test]
fn mixed_poisson_iterations_stay_level() {
    let layers = if_less(sin(20.0 * position().at(1)), 0.0, 1e9, 1e13);
    for device in devices() {
        assert_level(&[24, 48, 96].map(|n| by_default(mixed_poisson(&square(&device, n), 1, 1.0)).1), 35);
        assert_level(&[12, 24, 48].map(|n| by_default(mixed_poisson(&square(&device, n), 2, 1.0)).1), 50);
        assert_level(&[6, 12].map(|n| by_default(mixed_poisson(&cube(&device, n), 1, 1.0)).1), 45);
        assert!(against_factors(|| mixed_poisson(&square(&device, 24), 1, layers), 2) <= 50);
        // The centre of a square, from its Fourier series.
        let pressure = by_default(mixed_poisson(&square(&device, 25), 2, 1.0)).0.part(1).unwrap();
        assert!((pressure.at(&[0.5, 0.5]).unwrap()[0] - 0.07367).abs() < 1e-4);
    }
}

#[test]
fn coupled_definite_parts_are_served() {
    for device in devices() {
        let (mesh, linear) = (square(&device, 32), Element::lagrange(1));
        let space = Space::new(&mesh, Element::mixed([linear, linear.vector(2), Element::lagrange(2)])).unwrap();
        let ([t, u, c], [s, v, d]) = (space.trial().split(), space.test().split());
        let solid = Isotropic::new(2e11, 0.3).plane_strain();
        let elastic = inner(solid.stress(u), sym(grad(v))) - 5e6 * t * div(v);
        let left = (elastic + inner(grad(t), grad(s)) + inner(grad(c), grad(d)) + 10.0 * (t - c) * (s - d)) * dx();
        let ends = [0, 1, 2].map(|part| Dirichlet::zero("xmin").part(part));
        assert!(
            against_factors(
                || LinearProblem::new(&space, left, d * dx(), &ends)
                    .unwrap()
                    .solver(Solver::new().preconditioner(Preconditioner::Blocks)),
                3
            ) <= 50
        );
    }
}

#[test]
fn convection_at_a_moderate_reynolds_number_is_served() {
    let (x, y) = (PI * position().at(0), PI * position().at(1));
    let wind = vector((sin(x).powi(2) * sin(2.0 * y), -sin(y).powi(2) * sin(2.0 * x)));
    for device in devices() {
        let problem = |n| {
            let oseen = enclosed(&square(&device, n), 0.02, |u, v| inner(grad(u) * wind, v) * dx());
            oseen.solver(Solver::new().preconditioner(Preconditioner::Blocks))
        };
        assert_level(&[16, 32, 64].map(|n| by_default(problem(n)).1), 80);
        let direct = problem(16).solver(Solver::new().direct()).solve(&Inputs::new()).unwrap();
        assert_same(&by_default(problem(16)).0, &direct, 2);
    }
}

#[test]
fn minres_and_bicgstab_take_blocks_and_new_values_refresh_them() {
    for device in devices() {
        let (mesh, contrast) = (square(&device, 16), parameter("contrast"));
        let problem = || stokes(&mesh, 1.0 + contrast * position().at(0));
        let mut direct = problem().solver(Solver::new().direct());
        for method in [Method::Gmres, Method::Minres, Method::BiCgStab] {
            let mut problem = problem().solver(Solver::new().method(method));
            for value in [0.0, 30.0] {
                let inputs = Inputs::new().scalar(contrast, value);
                assert_same(&problem.solve(&inputs).unwrap(), &direct.solve(&inputs).unwrap(), 2);
                assert!(iterations(problem.report()) <= 120, "{}", problem.report());
            }
        }
    }
}

#[test]
fn what_blocks_cannot_serve_is_factorised_or_named() {
    for device in devices() {
        let (mesh, linear) = (square(&device, 32), Element::lagrange(1));
        let space = Space::new(&mesh, Element::mixed([linear, linear])).unwrap();
        let ([a, b], [c, d]) = (space.trial().split(), space.test().split());
        let crossed = (inner(grad(a), grad(d)) + inner(grad(b), grad(c)) + a * d + b * c) * dx();
        let problem = || LinearProblem::new(&space, crossed, (c + 2.0 * d) * dx(), &[]).unwrap();
        let found = problem().solve(&Inputs::new()).unwrap().at(&[0.3, 0.6]).unwrap();
        assert!((found[0] - 2.0).abs() + (found[1] - 1.0).abs() < 1e-8);
        let error =
            problem().solver(Solver::new().preconditioner(Preconditioner::Blocks)).solve(&Inputs::new()).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("use a factorisation"), "{error}");

        let plain = space.part(0).unwrap();
        let mass = LinearProblem::new(&plain, plain.trial() * plain.test() * dx(), plain.test() * dx(), &[]).unwrap();
        let error =
            mass.solver(Solver::new().preconditioner(Preconditioner::Blocks)).solve(&Inputs::new()).unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains("mixed space"), "{error}");
    }
}

#[test]
fn a_periodic_channel_is_exact_and_takes_no_more_iterations_than_a_closed_one() {
    for device in devices() {
        let counts = [16, 32, 64].map(|n| {
            let (space, fluid) = (taylor_hood(&square(&device, n)), Fluid::new(0.5));
            let ([v, q], x) = (space.test().split(), position().at(0));
            // The second force is balanced by the pressure sin(2πx) / 2π.
            let load = fluid.load(vector((4.0 + cos(TAU * x), 0.0)), v, dx());
            let walls = Dirichlet::zero(["ymin", "ymax"]).part(0);
            let constraints = Constraints::new().with(walls).with(Periodic::translation("xmin", "xmax"));
            let left = fluid.stokes(space.trial().split(), [v, q], dx());
            let problem = || LinearProblem::new(&space, left, load, constraints.clone()).unwrap();
            assert_fails(problem().solve(&Inputs::new()), ErrorKind::Singular, "constant can be added to part 1");
            let (flow, count) = by_default(problem().floating());
            let [found, exact] = [flow.at(&[0.25, 0.5]).unwrap(), vec![1.0, 0.0, 1.0 / TAU]];
            assert!(found.iter().zip(&exact).all(|(a, b)| (a - b).abs() < 1.0 / (n * n) as f64), "{found:?}");
            count
        });
        assert_level(&counts, 35);
    }
}

#[test]
fn newton_with_blocks_finds_the_driven_cavity_of_a_factorisation() {
    for device in devices() {
        let (space, fluid) = (taylor_hood(&square(&device, 24)), Fluid::new(0.01).density(1.0));
        let (w, x) = (space.coefficient("w"), position().at(0));
        let residual = fluid.navier_stokes(w.split(), space.test().split(), dx());
        let lid = Dirichlet::new("ymax", vector((16.0 * (x * (1.0 - x)).powi(2), 0.0)));
        let walls = [Dirichlet::zero(["xmin", "xmax", "ymin"]).part(0), lid.part(0)];
        let [found, expected] =
            [Solver::new().preconditioner(Preconditioner::Blocks), Solver::new().direct()].map(|solver| {
                let mut problem = NonlinearProblem::new(&space, residual, w, &walls).unwrap().solver(solver).floating();
                let mut flow = Field::zeros(&space).unwrap();
                problem.solve(&mut flow, &Inputs::new()).unwrap();
                let report = problem.report();
                assert!(report.iterations() <= 8 && report.linear_iterations() <= 250, "{report}");
                flow
            });
        assert_same(&found, &expected, 2);
    }
}

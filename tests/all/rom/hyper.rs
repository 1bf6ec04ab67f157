//! Empirical interpolation, and the sampling of cells.

use gusset::prelude::*;
use gusset::rom::{Parameters, Pod, Reduction, Snapshots};

use super::{field, laplace, miss, space};
use crate::checks::assert_fails;
use crate::common::devices;

#[test]
fn coefficients_that_do_not_split_are_interpolated_with_terms_that_ignore_the_mesh() {
    let (place, x, y) = (parameter("place"), position().at(0), position().at(1));
    let ranges = Parameters::new().linear(place, 0.2, 0.8);
    for device in devices() {
        let terms = [6, 12].map(|cells| {
            let space = space(&device, CellType::Quad4, cells, Element::lagrange(1));
            let (bump, v) = (exp(-4.0 * ((x - place).powi(2) + y * y)), space.test());
            let form = (1.0 + 5.0 * bump) * laplace(&space) * dx() + space.trial() * v / (place + x) * ds().on("ymax");
            let (load, side) = (sin(place * x) * v * dx(), Dirichlet::new("xmin", cos(3.0 * place * y)));
            let reduction = Reduction::linear(&space, form, load, side.clone(), &ranges).unwrap();
            let model = reduction.tolerance(1e-12).train(&ranges.grid(12).unwrap(), &Pod::new()).unwrap();
            let mut full = LinearProblem::new(&space, form, load, side).unwrap().tolerance(1e-12);
            for sample in [[0.23], [0.61]] {
                assert!(miss(&field(&model, &sample), &full.solve(&ranges.inputs(&sample).unwrap()).unwrap()) < 1e-5);
                assert!(!model.estimate(&sample).unwrap().is_rigorous());
            }
            [model.matrix_terms(), model.load_terms()]
        });
        assert!(terms[0][0].abs_diff(terms[1][0]) <= 1 && terms[1][0] < 14 && terms[1][1] < 6, "{terms:?}");
    }
}

#[test]
fn a_short_pulse_at_a_place_that_varies_is_not_overlooked() {
    let (space, place) = (space(&Device::cpu(), CellType::Line2, 20, Element::lagrange(1)), parameter("place"));
    let (ranges, v) = (Parameters::new().linear(place, 0.1, 0.9), space.test());
    let spot = exp(-50.0 * (position().at(0) - place).powi(2));
    let pulse = if_less(abs(time() - 0.101), 0.0005, spot, 0.0) * v * dx();
    let (mass, stiffness) = (space.trial() * v * dx(), 0.1 * laplace(&space) * dx());
    let reduction = Reduction::first_order(&space, mass, stiffness, pulse, Dirichlet::zero("xmin"), &ranges);
    let (mut reduction, mut full) = (reduction.unwrap().steps(0.001, 400), Snapshots::new(&space));
    let model = reduction.train(&ranges.grid(6).unwrap(), &Pod::new()).unwrap();
    reduction.sweep(&[[0.37]], &mut full).unwrap();
    assert!(miss(&model.field(&model.solve(&[0.37]).unwrap(), 110).unwrap(), &full.field(110).unwrap()) < 1e-4);
}

#[test]
fn a_coefficient_that_spans_thirteen_decades_is_met_in_each() {
    let ([energy, slope], x) = (["energy", "slope"].map(parameter), position().at(0));
    let ranges = Parameters::new().linear(energy, 1.0, 30.0).linear(slope, 0.0, 0.3);
    for device in devices() {
        let space = space(&device, CellType::Line2, 16, Element::lagrange(1));
        let form = exp(-energy / (1.0 + slope * x)) * laplace(&space) * dx();
        let ends = [Dirichlet::zero("xmin"), Dirichlet::new("xmax", 1.0)];
        let mut reduction = Reduction::linear(&space, form, Form::zero(), &ends, &ranges).unwrap();
        let model = reduction.train(&ranges.grid(5).unwrap(), &Pod::new()).unwrap();
        let mut full = LinearProblem::new(&space, form, Form::zero(), &ends).unwrap();
        for sample in [[2.0, 0.1], [25.0, 0.2]] {
            assert!(miss(&field(&model, &sample), &full.solve(&ranges.inputs(&sample).unwrap()).unwrap()) < 1e-4);
        }
    }
}

#[test]
fn a_coefficient_that_no_few_terms_describe_is_refused() {
    let (space, place) = (space(&Device::cpu(), CellType::Line2, 600, Element::lagrange(1)), parameter("place"));
    let form = if_less(position().at(0), place, 1.0, 2.0) * laplace(&space) * dx().degree(0);
    let ranges = Parameters::new().linear(place, 0.0, 1.0);
    let mut reduction = Reduction::linear(&space, form, space.test() * dx(), Dirichlet::zero("xmin"), &ranges).unwrap();
    assert_fails(reduction.train(&[[0.5]], &Pod::new()), ErrorKind::NotConverged, "interpolation_tolerance");
}

#[test]
fn a_few_cells_give_the_closed_form_of_a_conductivity_that_grows_with_the_temperature() {
    let ([slope, end], x) = (["slope", "end"].map(parameter), 0.375);
    let ranges = Parameters::new().linear(slope, 0.2, 2.0).linear(end, 0.5, 2.0);
    for device in devices() {
        let cells = [80, 640].map(|cells| {
            let space = space(&device, CellType::Line2, cells, Element::lagrange(1));
            let (t, v, ends) =
                (space.coefficient("t"), space.test(), [Dirichlet::zero("xmin"), Dirichlet::new("xmax", end)]);
            let reduction =
                Reduction::nonlinear(&space, (1.0 + slope * t) * inner(grad(t), grad(v)) * dx(), t, &ends, &ranges);
            let mut reduction = reduction.unwrap().output("t", v * dirac(&[x])).sampling_tolerance(1e-6);
            let model = reduction.train(&ranges.grid(4).unwrap(), &Pod::new().count(6)).unwrap();
            for [a, b] in [[0.7, 1.9], [1.9, 0.6], [2.2, 2.1]] {
                // T + a T² / 2 is linear in x.
                let exact = ((1.0 + 2.0 * a * x * (b + 0.5 * a * b * b)).sqrt() - 1.0) / a;
                assert!((model.solve(&[a, b]).unwrap().output("t").unwrap()[0] - exact).abs() < 1e-4);
            }
            assert_fails(reduction.certify(model.clone()), ErrorKind::Unsupported, "validate");
            model.sampled_cells()
        });
        assert!(cells.iter().all(|&cells| cells < 40), "{cells:?}");
    }
}

#[test]
fn a_nonlinear_answer_does_not_depend_on_the_samples_before_it() {
    let (space, varied, x) = (space(&Device::cpu(), CellType::Line2, 40, Element::lagrange(1)), parameter("it"), 0.375);
    let (t, v, ranges) = (space.coefficient("t"), space.test(), Parameters::new().linear(varied, 0.5, 2.0));
    // The parameter is in the load, in the tangent, or in a constraint.
    for place in 0..3 {
        let [source, slope, end] = [0, 1, 2].map(|at| if at == place { varied } else { Expr::from(1.0) });
        let residual = ((1.0 + slope * t) * inner(grad(t), grad(v)) - source * v) * dx();
        let ends = [Dirichlet::zero("xmin"), Dirichlet::new("xmax", end)];
        let reduction = Reduction::nonlinear(&space, residual, t, &ends, &ranges).unwrap();
        let mut reduction = reduction.output("t", v * dirac(&[x])).sampling_tolerance(1e-6);
        let model = reduction.train(&ranges.grid(5).unwrap(), &Pod::new().count(4)).unwrap();
        let unused = model.clone();
        for value in [1.1, 1.4, 0.6, 1.3] {
            // T + a T² / 2 is a parabola.
            let [q, a, b] = [0, 1, 2].map(|at| if at == place { value } else { 1.0 });
            let exact = (f64::sqrt(1.0 + a * x * (q * (1.0 - x) + 2.0 * b + a * b * b)) - 1.0) / a;
            let [found, first] =
                [&model, &unused.clone()].map(|it| it.solve(&[value]).unwrap().output("t").unwrap()[0]);
            assert!(found == first && (found - exact).abs() < 1e-4, "{place}: {found} and {first} for {exact}");
        }
    }
}

#[test]
fn a_sample_past_the_fold_of_bratus_problem_has_no_answer() {
    let (space, heat) = (space(&Device::cpu(), CellType::Line2, 40, Element::lagrange(2)), parameter("heat"));
    let (t, v, ranges) = (space.coefficient("t"), space.test(), Parameters::new().linear(heat, 0.5, 3.0));
    let residual = (inner(grad(t), grad(v)) - heat * exp(t) * v) * dx();
    let reduction = Reduction::nonlinear(&space, residual, t, Dirichlet::boundary(0.0), &ranges).unwrap();
    let mut reduction = reduction.output("middle", v * dirac(&[0.5])).sampling_tolerance(1e-6);
    let model = reduction.train(&ranges.grid(6).unwrap(), &Pod::new().count(4)).unwrap();
    // The middle is at 2 ln cosh(θ / 4), where θ² = 2 heat cosh²(θ / 4). No θ gives a heat above 3.514.
    let middle = model.solve(&[4.5 / 0.75f64.cosh().powi(2)]).unwrap().output("middle").unwrap()[0];
    assert!((middle - 2.0 * 0.75f64.cosh().ln()).abs() < 1e-5, "{middle}");
    assert_fails(model.solve(&[4.0]), ErrorKind::NotConverged, "of the way");
}

#[test]
fn loads_fields_and_radiating_facets_are_sampled_too() {
    let [power, emission] = ["power", "emission"].map(parameter);
    let ranges = Parameters::new().linear(power, 0.0, 4.0).logarithmic(emission, 0.1, 1.0);
    for device in devices() {
        let space = space(&device, CellType::Tri3, 12, Element::lagrange(2));
        let (t, v, grain) = (space.coefficient("t"), space.test(), space.coefficient("grain"));
        let values = Field::from_fn(&space, |x, k| k[0] = 1.0 + x[0] * x[1]).unwrap();
        let inputs = Inputs::new().field(grain, &values).scalar(parameter("sky"), 0.5);
        // The source shares its integral with the flux, so the two cancel on the modes.
        let inside = (grain * exp(0.3 * t) * inner(grad(t), grad(v)) - power * v) * dx();
        let residual =
            inside + emission * (t.powi(4) - parameter("sky")) * v * ds().on("xmax") - power * v * ds().on("ymax");
        let wall = Dirichlet::new("xmin", 1.0);
        let mut reduction = Reduction::nonlinear(&space, residual, t, wall.clone(), &ranges)
            .unwrap()
            .inputs(&inputs)
            .sampling_tolerance(1e-4);
        let model = reduction.train(&ranges.low_discrepancy(14).unwrap(), &Pod::new().count(7)).unwrap();
        let (mut full, mut exact) = (
            NonlinearProblem::new(&space, residual, t, wall).unwrap(),
            Field::interpolate(&space, 1.0, &inputs).unwrap(),
        );
        full.solve(&mut exact, &inputs.clone().scalar(power, 2.7).scalar(emission, 0.4)).unwrap();
        assert!(
            miss(&field(&model, &[2.7, 0.4]), &exact) < 1e-3 && model.sampled_cells() < 80,
            "{}",
            model.sampled_cells()
        );
        assert_eq!([model.matrix_terms(), model.load_terms()], [0, 1]);
    }
}

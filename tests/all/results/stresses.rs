//! Principal and equivalent stresses, and their recovery.

use gusset::prelude::*;

use super::{assert_near, assert_refused, field, layers, xyz};
use crate::common::devices;
use crate::meshes::{mixed_square, unit};

#[test]
fn principal_values_keep_their_digits_when_they_repeat() {
    for device in devices() {
        let mesh = unit(&device, CellType::Tri3, 1);
        let mut random = fastrand::Rng::with_seed(6);
        let points = Vec::from_iter((0..40).map(|_| [random.f64(), random.f64()]));
        let probes = Probes::new(&mesh, [&points[..], &[[0.0; 2]]].concat()).unwrap();
        // Each point has its own reflection, and the last one keeps the axes.
        let ([x, y, _], [a, b, c]) = (xyz(), ["a", "b", "c"].map(parameter));
        let axis = vector((3.0 * x, -2.0 * y, 1.0));
        let turn = identity(3) - 2.0 * outer(axis, axis) / inner(axis, axis);
        let stress = dot(turn, dot(matrix(((b, 0.0, 0.0), (0.0, c, 0.0), (0.0, 0.0, a))), turn));
        let (values, directions) = (principal_values(stress), principal_directions(stress));
        let rebuilt =
            (0..3).fold(-stress, |sum, k: usize| sum + values.at(k) * outer(directions.at(k), directions.at(k)));
        let skew = norm(dot(directions, transpose(directions)) - identity(3));
        let all = vector((
            values.at(0),
            values.at(1),
            values.at(2),
            tresca(stress),
            von_mises(stress),
            norm(rebuilt / a) * a,
            skew * a,
        ));
        let cases = [
            [3.0, 1.0, -2.0],
            [2.0, 2.0, -1.0],
            [2.0, -1.0, -1.0],
            [5.0; 3],
            [1.0 + 1e-9, 1.0, 1.0 - 1e-12],
            [1.0, 0.0, 0.0],
        ];
        for ([p, q, r], unit) in cases.into_iter().zip([1.0, 1e-200, 1e200].into_iter().cycle()) {
            let inputs = Inputs::new().scalar(a, p * unit).scalar(b, q * unit).scalar(c, r * unit);
            let mises = (0.5 * ((p - q) * (p - q) + (q - r) * (q - r) + (r - p) * (r - p))).sqrt();
            for found in probes.evaluate(all, &inputs).unwrap().chunks(7) {
                assert_near(found, &[p, q, r, p - r, mises, 0.0, 0.0].map(|value| value * unit), 1e-14);
            }
        }
        let (none, zero) = (Inputs::new(), Inputs::new().scalar(a, 0.0).scalar(b, 0.0).scalar(c, 0.0));
        assert!(probes.evaluate(norm(values) + von_mises(stress), &zero).unwrap().iter().all(|&value| value == 0.0));
        let plane = matrix(((5.0, 4.0), (4.0, -1.0)));
        assert_near(&probes.evaluate(principal_values(plane), &none).unwrap()[..2], &[7.0, -3.0], 1e-15);
        assert_near(&probes.evaluate(tresca(with_out_of_plane(plane, 9.0)), &none).unwrap()[..1], &[12.0], 1e-15);
        assert_refused(probes.evaluate(von_mises(plane), &none), "across its plane");
    }
}

#[test]
fn plane_and_axisymmetric_states_count_the_third_stress() {
    for device in devices() {
        // Both of Lamé's constants are 1.
        let ([x, ..], mesh, material) = (xyz(), unit(&device, CellType::Quad4, 2), Isotropic::new(2.5, 0.25));
        let stretch = field(&mesh, Element::lagrange(1).vector(2), vector((x, 0.0)));
        let (u, probes) = (stretch.space().coefficient("u"), Probes::new(&mesh, [[0.3, 0.4], [0.0, 0.5]]).unwrap());
        let states = [
            (material.plane_strain(), [3.0, 1.0, 1.0], 2.0),
            (material.plane_stress(), [8.0 / 3.0, 2.0 / 3.0, 0.0], 52_f64.sqrt() / 3.0),
            (material.axisymmetric(), [4.0, 4.0, 2.0], 2.0),
        ];
        for (material, principal, mises) in states {
            let read = |value| probes.evaluate(value, &Inputs::new().field(u, &stretch)).unwrap();
            assert_near(&read(principal_values(material.full_stress(u))), &principal.repeat(2), 1e-14);
            assert_near(&read(material.von_mises(u)), &[mises; 2], 1e-14);
        }
    }
}

#[test]
fn a_bimetal_strip_keeps_its_jump_in_stress_through_to_the_file() {
    for device in devices() {
        let mesh =
            layers(&device, CellType::Tri3, 4).with_boundary_group("ends", |x| x[0] < 1e-9 || x[0] > 0.999).unwrap();
        let layers =
            [("lower", 1.0), ("upper", 9.0)].map(|(name, young)| (name, Isotropic::new(young, 0.0).plane_stress()));
        let (strip, space) =
            (Materials::new(&mesh, layers).unwrap(), Space::new(&mesh, Element::lagrange(2).vector(2)).unwrap());
        let stiffness = strip.form(dx(), |material, dx| material.stiffness(space.trial(), space.test(), dx));
        let pulled = [Dirichlet::new("ends", vector((0.1 * xyz()[0], 0.0)))];
        let problem = LinearProblem::new(&space, stiffness, Form::zero(), &pulled).unwrap();
        let (u, displacement) = (space.coefficient("u"), problem.tolerance(1e-14).solve(&Inputs::new()).unwrap());

        let stress =
            recover(&strip.map(|material| material.full_stress(u)), 1, &Inputs::new().field(u, &displacement)).unwrap();
        let mises = stress.map(von_mises).unwrap();
        for (side, expected) in [("lower", 0.1), ("upper", 0.9)] {
            let found = mises.extrema(dx().on(side)).unwrap();
            assert_near(&[found.min().value(), found.max().value()], &[expected; 2], 1e-10);
        }
        assert_near(&stress.map(principal_values).unwrap().at(&[0.4, 0.51]).unwrap(), &[0.9, 0.0, 0.0], 1e-10);

        let file = crate::vtu::read_back(Vtu::new(&mesh).field("mises", &mises), "recovered");
        for (cell, upper) in file.cells.iter().zip(&file.cell_data["group_2d:upper"]) {
            let found = Vec::from_iter(cell.iter().map(|&point| file.point_data["mises"][point]));
            assert_near(&found, &[0.1 + 0.8 * upper; 3], 1e-10);
        }
    }
}

#[test]
fn recovery_is_smooth_within_a_material_and_keeps_its_integral() {
    for device in devices() {
        let mesh = mixed_square(&device, 4).with_cell_group("near", |x| x[0] < 0.5).unwrap();
        let ([x, y, _], mesh) = (xyz(), mesh.with_cell_group("far", |x| x[0] > 0.5).unwrap());
        let steps = field(&mesh, Element::discontinuous(0), y * y);
        let (k, values) = (steps.space().coefficient("k"), |near, far| {
            Materials::new(&mesh, [("near", near), ("far", far)]).unwrap()
        });
        let inputs = Inputs::new().field(k, &steps);
        let recovered = recover(&values(k, 5.0 + x * y), 2, &inputs).unwrap();
        assert_near(&recovered.integral(dx().on("near")).unwrap(), &steps.integral(dx().on("near")).unwrap(), 1e-12);
        let s = recovered.space().coefficient("s");
        let known = Inputs::new().field(s, &recovered);
        assert!(Norm::Max.of(&mesh, s - 5.0 - x * y, dx().on("far"), &known).unwrap() < 1e-11);
        assert!(Norm::Max.of(&mesh, if_less(abs(x - 0.5), 1e-9, 0.0, jump(s)), di(), &known).unwrap() < 1e-13);
        assert_refused(recover(&values(k, position()), 1, &inputs), "one shape");

        // A derivative jumps, and so it is not forced onto shared nodes.
        let slope = field(&mesh, Element::lagrange(1), abs(x - 0.5)).map(grad).unwrap();
        assert_near(
            &Probes::new(&mesh, [[0.49, 0.3], [0.51, 0.3]]).unwrap().values(&slope).unwrap(),
            &[-1.0, 0.0, 1.0, 0.0],
            1e-13,
        );
    }
}

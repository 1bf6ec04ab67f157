//! Integrals, means, extrema and norms.

use std::f64::consts::PI;

use gusset::prelude::*;

use super::{assert_near, assert_refused, field, layers, vectorial, xyz};
use crate::common::devices;
use crate::meshes::{LINEAR, mixed_cube, shuffled, sphere, unit};

#[test]
fn integrals_and_means_of_any_shape_by_group() {
    for device in devices() {
        let ([x, y, _], none) = (xyz(), Inputs::new());
        let mesh = layers(&device, CellType::Tri3, 4).with_boundary_group("right", |x| x[0] > 0.999).unwrap();
        let moments = integral(&mesh, outer(position(), position()), dx().on("upper"), &none).unwrap();
        assert_near(&moments, &[1.0 / 6.0, 3.0 / 16.0, 3.0 / 16.0, 7.0 / 24.0], 1e-14);
        assert_near(&mean(&mesh, position(), dx().on("upper"), &none).unwrap(), &[0.5, 0.75], 1e-14);
        assert_near(&integral(&mesh, x * normal(), ds(), &none).unwrap(), &[1.0, 0.0], 1e-14);
        assert_near(&mean(&mesh, x * y, di().seen_from("lower"), &none).unwrap(), &[0.25], 1e-14);

        let parabola = field(&mesh, Element::lagrange(2), y * y);
        assert_near(&parabola.mean(ds().on("right")).unwrap(), &[1.0 / 3.0], 1e-14);
        assert_near(&parabola.integral(dx().on("lower")).unwrap(), &[1.0 / 24.0], 1e-14);
        assert_near(&mean(&sphere(&device, CellType::Quad9, 1), 7.0, dx(), &none).unwrap(), &[7.0], 1e-14);

        assert_refused(parabola.mean(dx().on("middle")), "middle");
        assert_refused(integral(&mesh, parabola.space().trial(), dx(), &none), "has no value");
        assert_refused(mean(&mesh, ln(x - 2.0), dx(), &none), "NaN or infinite");
    }
}

#[test]
fn extrema_say_where_they_are_in_every_cell_and_unit() {
    for device in devices() {
        let meshes = LINEAR.map(|cell_type| unit(&device, cell_type, 2)).into_iter().chain([mixed_cube(&device, 2)]);
        for (mesh, scale) in meshes.zip([1.0, 1e-9, 1e9].into_iter().cycle()) {
            let mesh = shuffled(&mesh, 1).build(&device).unwrap();
            let mesh = mesh.mapped(|x| x.iter_mut().for_each(|x| *x *= scale)).unwrap();
            // The lowest point is no node of the mesh.
            let lowest = Vec::from_iter([0.25, 1.0, 0.0][..mesh.dimension()].iter().map(|x| x * scale));
            let furthest = Vec::from_iter([1.0, 0.0, 1.0][..mesh.dimension()].iter().map(|x| x * scale));
            let way = position() - vector(lowest.clone());
            let found = extrema(&mesh, inner(way, way) / scale / scale - 2.0, dx(), &Inputs::new()).unwrap();
            assert_near(&[found.min().value(), found.max().value()], &[-2.0, mesh.dimension() as f64 - 2.4375], 1e-14);
            assert_near(found.min().point(), &lowest, 1e-14);
            assert_near(found.max().point(), &furthest, 1e-14);
        }
    }
}

#[test]
fn extrema_keep_to_their_group_and_to_each_side_of_a_jump() {
    for device in devices() {
        let ([x, y, _], none) = (xyz(), Inputs::new());
        let mesh = layers(&device, CellType::Quad4, 2).with_boundary_group("right", |x| x[0] > 0.999).unwrap();
        let range = |value, measure, inputs: &Inputs| {
            extrema(&mesh, value, measure, inputs).map(|found| [found.min().value(), found.max().value()]).unwrap()
        };
        assert_eq!(range(x + 2.0 * y, dx().on("upper"), &none), [1.0, 3.0]);
        assert_eq!(range(x + 2.0 * y, ds().on("right"), &none), [1.0, 3.0]);
        assert_eq!(range(x + 2.0 * y, dx().degree(0), &none), [0.75, 2.25]);
        assert_eq!(range(dot(normal(), vector((1.0, 3.0))), ds(), &none), [-3.0, 3.0]);

        let by_cell = Space::new(&mesh, Element::discontinuous(0)).unwrap();
        let (k, steps) = (by_cell.coefficient("k"), Field::from_cell_values(&by_cell, &[3.0, -1.0, 8.0, 2.0]).unwrap());
        let found = steps.extrema(dx()).unwrap();
        assert_eq!(
            (found.min().value(), found.min().cell(), found.max().value(), found.max().cell()),
            (-1.0, 1, 8.0, 2)
        );
        assert_eq!(range(-jump(k), di().seen_from("lower"), &Inputs::new().field(k, &steps)), [3.0, 5.0]);

        let arrows = field(&mesh, Element::lagrange(1).vector(2), vector((3.0 * x, 4.0 * y)));
        assert_eq!(arrows.extrema(dx()).unwrap().max().value(), 5.0);
        assert_refused(extrema(&mesh, position(), dx(), &none), "need a scalar");
        assert_refused(extrema(&mesh, 1.0 / x, dx(), &none), "NaN or infinite");
        assert_refused(extrema(&mesh, x, dx().degree(usize::MAX), &none), "at most 30 steps");
    }
}

#[test]
fn norms_of_an_interpolation_error_are_not_flattered() {
    for device in devices() {
        let ([x, ..], none, h) = (xyz(), Inputs::new(), 0.25_f64);
        let mesh = unit(&device, CellType::Quad4, 4);
        let linear = field(&mesh, Element::lagrange(1), x * x);
        let (l2, h1) = (h * h / 30_f64.sqrt(), h / 3_f64.sqrt());
        let norms = [Norm::L2, Norm::H1Seminorm, Norm::H1, Norm::Max];
        let expected = [l2, h1, l2.hypot(h1), h * h / 4.0];
        assert_near(&norms.map(|norm| linear.error(norm, x * x, &none).unwrap()), &expected, 1e-13);
        let quadratic = field(&mesh, Element::discontinuous(2), x * x);
        assert_near(&norms.map(|norm| linear.distance(norm, &quadratic).unwrap()), &expected, 1e-13);
        let twice = field(&mesh, Element::lagrange(1), 2.0 * x * x);
        assert_near(&[twice.distance(Norm::Max, &linear).unwrap()], &[1.0], 1e-14);

        // The wave vanishes at every node, and so its interpolant is zero.
        let wave = sin(4.0 * PI * x);
        assert_near(
            &[field(&mesh, Element::lagrange(1), wave).error(Norm::L2, wave, &none).unwrap()],
            &[0.5_f64.sqrt()],
            1e-4,
        );

        assert_refused(linear.error(Norm::L2, position(), &none), "scalar");
        assert_refused(
            linear.distance(Norm::L2, &field(&unit(&device, CellType::Tri3, 1), Element::lagrange(1), x)),
            "Transfer",
        );
    }
}

#[test]
fn vector_elements_have_their_norms_means_and_extrema() {
    for device in devices() {
        let (mesh, none) = (shuffled(&unit(&device, CellType::Tet4, 2), 2).build(&device).unwrap(), Inputs::new());
        let [(edges, spin), _, (facets, swell), _] = vectorial(3);
        let (spin_field, swell_field) = (field(&mesh, edges, spin), field(&mesh, facets, swell));
        let square = |field: &Field, norm| field.error(norm, 0.0, &none).unwrap().powi(2);
        let found = [Norm::L2, Norm::CurlSeminorm, Norm::HCurl].map(|norm| square(&spin_field, norm));
        assert_near(&found, &[47.0 / 3.0, 4.0, 59.0 / 3.0], 1e-13);
        let found = [Norm::L2, Norm::DivSeminorm, Norm::HDiv].map(|norm| square(&swell_field, norm));
        assert_near(&found, &[9.0, 9.0, 18.0], 1e-13);
        assert!(spin_field.error(Norm::HCurl, spin, &none).unwrap() < 1e-13);
        assert_near(&spin_field.mean(ds()).unwrap(), &[0.5, 2.5, 3.0], 1e-13);
        let found = swell_field.extrema(ds()).unwrap();
        assert_near(&[found.min().value(), found.max().value()], &[5_f64.sqrt(), 14_f64.sqrt()], 1e-13);
        assert_near(found.max().point(), &[1.0; 3], 1e-14);
        assert_near(&spin_field.map(curl).unwrap().at(&[0.2, 0.7, 0.4]).unwrap(), &[0.0, 0.0, 2.0], 1e-13);

        let space = Space::new(&mesh, Element::mixed([facets, Element::discontinuous(0)])).unwrap();
        let both = Field::from_parts(&space, [&swell_field, &field(&mesh, Element::discontinuous(0), 4.0)]).unwrap();
        assert_near(&both.mean(dx()).unwrap(), &[1.5, 2.5, 0.5, 4.0], 1e-13);
        assert_near(&[square(&both, Norm::L2), square(&both.part(0).unwrap(), Norm::HDiv)], &[25.0, 18.0], 1e-13);
        let w = space.coefficient("w");
        let [flux, pressure] = w.split();
        let found = extrema(&mesh, flux.at(2) * pressure, dx(), &Inputs::new().field(w, &both)).unwrap();
        assert_near(&[found.min().value(), found.max().value()], &[0.0, 4.0], 1e-13);
        assert_refused(both.extrema(dx()), "not mixed");
        assert_refused(both.error(Norm::HDiv, 0.0, &none), "not mixed");
    }
}

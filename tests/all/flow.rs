//! Stokes and Navier-Stokes flow on Taylor-Hood elements, against exact solutions.

use gusset::ErrorKind;
use gusset::prelude::*;

use crate::common::devices;

fn taylor_hood(mesh: &Mesh) -> Space {
    let velocity = Element::lagrange(2).vector(mesh.dimension());
    Space::new(mesh, Element::mixed([velocity, Element::lagrange(1)])).unwrap()
}

fn stokes(space: &Space, viscosity: f64) -> Form {
    let ([u, p], [v, q]) = (space.trial().split(), space.test().split());
    (viscosity * inner(grad(u), grad(v)) - p * div(v) - q * div(u)) * dx()
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{found:?} against {expected:?}");
}

#[test]
fn poiseuille_flow_and_the_forces_on_its_walls_are_exact() {
    for device in devices() {
        let space = taylor_hood(&Mesh::grid(&device, CellType::Tri3, &[4, 3], &[2.0, 1.0]).unwrap());
        let y = position().at(1);
        let constraints = [
            Dirichlet::new("xmin", y * (1.0 - y)).part(0).component(0),
            Dirichlet::zero("xmin").part(0).component(1),
            Dirichlet::zero(["ymin", "ymax"]).part(0),
        ];
        let mut problem = LinearProblem::new(&space, stokes(&space, 3.0), Form::zero(), &constraints).unwrap();
        let flow = problem.solve(&Inputs::new()).unwrap();
        // The pressure is 6 (2 − x).
        assert_close(&flow.at(&[0.7, 0.2]).unwrap(), &[0.16, 0.0, 7.8], 1e-10);
        // A wall's shear is 3 × 2 and its pressure 12. Its corner also carries a sixth of an inlet facet's 12 / 3.
        let corner = 12.0 / 18.0;
        let wall = problem.reaction("ymin").unwrap();
        assert_close(&[wall[0], wall[2]], &[corner - 6.0, 0.0], 1e-10);
        assert_close(&problem.reaction(["xmin", "ymin", "ymax"]).unwrap(), &[0.0; 3], 1e-10);
    }
}

#[test]
fn a_constraint_on_a_mixed_space_must_name_a_part_that_exists() {
    let space = taylor_hood(&Mesh::grid(&Device::cpu(), CellType::Tri3, &[2, 2], &[1.0, 1.0]).unwrap());
    for (constraint, words) in [
        (Dirichlet::zero("xmin"), ".part(0)"),
        (Dirichlet::zero("xmin").part(2), "no part 2"),
        (Dirichlet::zero("xmin").part(1).component(1), "no component 1"),
    ] {
        let error = LinearProblem::new(&space, stokes(&space, 1.0), Form::zero(), &[constraint]).unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "{error}");
    }
}

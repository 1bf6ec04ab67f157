//! What is read from a solution, against values worked out by hand.

mod measures;
mod probes;
mod stresses;
mod transfer;

use gusset::prelude::*;

/// Compares against the largest expected entry.
#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let allowed = tolerance * expected.iter().fold(f64::MIN_POSITIVE, |largest, entry| entry.abs().max(largest));
    let near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= allowed);
    assert!(near, "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: gusset::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn field(mesh: &Mesh, element: Element, value: impl Into<Expr>) -> Field {
    Field::interpolate(&Space::new(mesh, element).unwrap(), value, &Inputs::new()).unwrap()
}

fn xyz() -> [Expr; 3] {
    [0, 1, 2].map(|axis: usize| position().at(axis))
}

/// The unit square with the groups `lower` and `upper`, which meet at y = 1/2.
fn layers(device: &Device, cell_type: CellType, n: usize) -> Mesh {
    let mesh = crate::meshes::unit(device, cell_type, n).with_cell_group("lower", |x| x[1] < 0.5).unwrap();
    mesh.with_cell_group("upper", |x| x[1] > 0.5).unwrap()
}

/// The vector elements, each with a function that it holds on straight cells.
fn vectorial(dimension: usize) -> [(Element, Expr); 4] {
    let [x, y, z] = xyz();
    let cut = |entries: [Expr; 3]| vector(entries[..dimension].to_vec());
    let (spin, swell) = (cut([1.0 - y, 2.0 + x, 3.0.into()]), cut([1.0 + x, 2.0 + y, z]));
    [
        (Element::nedelec(1), spin),
        (Element::nedelec(2), spin + x * cut([-y, x, 0.0.into()]) + swell),
        (Element::raviart_thomas(1), swell),
        (Element::raviart_thomas(2), spin + y * position()),
    ]
}

//! The independent result: vᵀ K u for two wavy fields, summed cell by cell on the host with no matrix.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;

use crate::Result;
use crate::meshes::{Arrays, CORNERS, EDGES};
use crate::workloads::{Physics, Workload};

/// The error allowed, as a share of the sum of the cells' absolute terms. A cell in 48 million is 200 times this.
const TOLERANCE: f64 = 1e-10;

/// A field known by position, so that it does not depend on any numbering.
#[derive(Clone, Copy)]
pub struct Wave {
    /// A wave vector in each row, one for each component.
    waves: Matrix3<f64>,
    amplitude: f64,
    components: usize,
}

impl Wave {
    pub fn write(&self, x: &[f64], value: &mut [f64]) {
        let phases = self.waves * Vector3::from_column_slice(x);
        for (value, phase) in value.iter_mut().zip(&phases) {
            *value = self.amplitude * (phase + 0.4).sin();
        }
    }

    fn at(&self, x: &[f64]) -> Vector3<f64> {
        let mut value = Vector3::zeros();
        self.write(x, &mut value.as_mut_slice()[..self.components]);
        value
    }

    /// The values at these points, `[point][component]`.
    pub fn sample(&self, points: &[[f64; 3]]) -> Vec<f64> {
        let mut values = vec![0.0; points.len() * self.components];
        values.par_chunks_mut(self.components).zip(points).for_each(|(value, x)| self.write(x, value));
        values
    }
}

pub struct Reference {
    pub trial: Wave,
    pub test: Wave,
    /// The rubber's displacement, with strains of up to about 10%.
    pub state: Wave,
    value: f64,
    scale: f64,
}

impl Reference {
    pub fn new(workload: &Workload, arrays: &Arrays) -> Self {
        let (side, physics) = (arrays.bounds().1, workload.physics);
        let wave =
            |waves: Matrix3<f64>, amplitude| Wave { waves: waves / side, amplitude, components: physics.components() };
        let waves = Matrix3::new(17.0, 11.0, -7.0, -5.0, 19.0, 13.0, 14.0, -8.0, 16.0);
        // The test field is near the trial field, so that the cells' terms do not cancel.
        let (trial, test) = (wave(waves, 1.0), wave(waves.add_scalar(1.0), 1.0));
        let state = wave(waves.transpose() / 4.0, if physics == Physics::Rubber { 0.02 * side } else { 0.0 });

        let quadratic = (workload.order == 2).then(|| arrays.quadratic());
        let (mesh, rule) = match &quadratic {
            Some(mesh) => (mesh, quadratic_rule()),
            None if arrays.arity == 8 => (arrays, trilinear_rule()),
            None => (arrays, vec![(1.0 / 6.0, barycentric_gradients().to_vec())]),
        };
        let nodal: Vec<_> =
            mesh.points.par_iter().map(|x| [Vector3::from(*x), trial.at(x), test.at(x), state.at(x)]).collect();
        let term = |cell: &[u32], (weight, gradients): &Point| {
            let mut slopes = [Matrix3::zeros(); 4];
            for (&node, gradient) in cell.iter().zip(gradients) {
                for (slope, value) in slopes.iter_mut().zip(&nodal[node as usize]) {
                    *slope += value * gradient.transpose();
                }
            }
            let [jacobian, u, v, state] = slopes;
            let to_reference = inverse(jacobian);
            let density = density(physics, u * to_reference, v * to_reference, state * to_reference);
            weight * jacobian.determinant().abs() * density
        };
        let (value, scale) = (mesh.cells.par_chunks(mesh.arity))
            .map(|cell| rule.iter().map(|point| term(cell, point)).sum::<f64>())
            .fold_chunks(4096, || (0.0, 0.0), |sums, term| (sums.0 + term, sums.1 + term.abs()))
            .reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        Self { trial, test, state, value, scale }
    }

    /// Fails unless `found` is vᵀ K u.
    pub fn check(&self, what: &str, found: f64) -> Result<()> {
        let error = (found - self.value).abs() / self.scale;
        if error <= TOLERANCE {
            return Ok(());
        }
        Err(format!("{what} is wrong: v'Ku is {found:e}, and the host's is {:e} (off by {error:.1e})", self.value)
            .into())
    }

    /// Fails unless `product` is K u at these points.
    pub fn check_product(&self, what: &str, points: &[[f64; 3]], product: &[f64]) -> Result<()> {
        self.check(what, self.test.sample(points).par_iter().zip(product).map(|(v, product)| v * product).sum())
    }
}

/// Fails unless a number is this close to what it should be.
pub fn within(what: &str, found: f64, expected: f64, tolerance: f64) -> Result<()> {
    if (found - expected).abs() <= tolerance {
        return Ok(());
    }
    Err(format!("{what} is {found:e}, and should be within {tolerance:.1e} of {expected:e}").into())
}

pub fn inverse(matrix: Matrix3<f64>) -> Matrix3<f64> {
    matrix.try_inverse().unwrap_or_else(|| Matrix3::repeat(f64::NAN))
}

/// The integrand, from the gradients of the three fields. At a zero state the neo-Hookean tangent is linear elasticity.
fn density(physics: Physics, u: Matrix3<f64>, v: Matrix3<f64>, state: Matrix3<f64>) -> f64 {
    if physics == Physics::Heat {
        return u.dot(&v);
    }
    let (lambda, mu) = physics.lame();
    let f = Matrix3::identity() + state;
    let (a, b) = (inverse(f) * u, inverse(f) * v);
    mu * u.dot(&v) + (mu - lambda * f.determinant().ln()) * (a * b).trace() + lambda * a.trace() * b.trace()
}

/// A quadrature weight, and the reference gradient there of each basis function.
type Point = (f64, Vec<Vector3<f64>>);

fn barycentric_gradients() -> [Vector3<f64>; 4] {
    [Vector3::repeat(-1.0), Vector3::x(), Vector3::y(), Vector3::z()]
}

pub fn quadratic_rule() -> Vec<Point> {
    let (far, slope) = ((5.0 - 5f64.sqrt()) / 20.0, barycentric_gradients());
    let point = |near| {
        let l = [0, 1, 2, 3].map(|k| if k == near { 1.0 - 3.0 * far } else { far });
        let vertices = (0..4).map(|k| (4.0 * l[k] - 1.0) * slope[k]);
        (1.0 / 24.0, vertices.chain(EDGES.map(|[a, b]| 4.0 * (l[a] * slope[b] + l[b] * slope[a]))).collect())
    };
    (0..4).map(point).collect()
}

fn trilinear_rule() -> Vec<Point> {
    let gradient = |near: [usize; 3], corner: [usize; 3]| {
        let hat = |axis: usize| 0.5 + if near[axis % 3] == corner[axis % 3] { 0.5 } else { -0.5 } / 3f64.sqrt();
        Vector3::from_fn(|axis, _| (2.0 * corner[axis] as f64 - 1.0) * hat(axis + 1) * hat(axis + 2))
    };
    CORNERS.map(|near| (1.0 / 8.0, CORNERS.map(|corner| gradient(near, corner)).to_vec())).to_vec()
}

//! The cycle on bare matrices: what makes it a valid preconditioner, and how well it contracts.

use super::*;
use crate::device::{Device, test_devices};
use crate::error::ErrorKind;
use crate::solver::Preconditioner;
use crate::sparse::Operator;

/// Finite differences on an n × n square, with a conductance for each link and zero beyond the first column.
fn square(device: &Device, n: usize, conductance: impl Fn(usize, usize) -> f64) -> Matrix {
    let links = (0..n * n).flat_map(|i| [(i % n > 0).then(|| (i - 1, i)), (i >= n).then(|| (i - n, i))]).flatten();
    let triplets = links.flat_map(|(i, j)| {
        let k = conductance(i, j);
        [(i, i, k), (j, j, k), (i, j, -k), (j, i, -k)]
    });
    Matrix::from_triplets(
        device,
        (n * n, n * n),
        (1, 1),
        triplets.chain((0..n).map(|row| (row * n, row * n, conductance(0, 1)))),
    )
}

fn noise(matrix: &Matrix, seed: u64) -> Vector {
    let mut rng = fastrand::Rng::with_seed(seed);
    Vector::from_slice(matrix.device(), &Vec::from_iter((0..matrix.rows()).map(|_| rng.f64() - 0.5))).unwrap()
}

struct Cycle<'a> {
    operator: Operator<'a>,
    jacobi: Jacobi,
    multigrid: Multigrid,
}

impl<'a> Cycle<'a> {
    fn new(matrix: &'a Matrix, careful: bool) -> Result<Self> {
        let (jacobi, _) = Jacobi::survey(matrix, Preconditioner::BlockJacobi, &matrix.device().zeros(matrix.rows())?)?;
        let operator = Operator::new(matrix)?;
        Ok(Self { multigrid: Multigrid::new(operator.multiplier(), &jacobi, careful)?, operator, jacobi })
    }

    fn apply(&mut self, r: &Vector) -> Vector {
        let mut z = Vector::zeros(r.device(), r.len()).unwrap();
        self.multigrid.apply(self.operator.multiplier(), &self.jacobi, r, &mut z).unwrap();
        z
    }

    /// The factor by which the eighth cycle lowers the error's energy norm.
    fn contraction(&mut self) -> f64 {
        let matrix = self.operator.matrix();
        let (mut error, mut energies) = (noise(matrix, 1), Vec::new());
        for _ in 0..9 {
            let residual = matrix.multiply(&error).unwrap();
            energies.push(residual.dot(&error).unwrap());
            error.add_scaled(-1.0, &self.apply(&residual)).unwrap();
        }
        (energies[8] / energies[7]).sqrt()
    }
}

#[test]
fn the_cycle_is_symmetric_and_contracts_in_any_unit_and_under_anisotropy_and_jumps() {
    let conductances: [fn(usize, usize) -> f64; 5] = [
        |_, _| 1.0,
        |_, _| 1e-140,
        |_, _| 1e140,
        |i, j| if j == i + 1 { 1.0 } else { 1e3 },
        |i, _| if (i % 60 / 12 + i / 720) % 2 == 0 { 1.0 } else { 1e6 },
    ];
    for device in test_devices() {
        for (case, conductance) in conductances.into_iter().enumerate() {
            let matrix = square(&device, 60, conductance);
            let (mut cycle, a, b) = (Cycle::new(&matrix, case == 4).unwrap(), noise(&matrix, 2), noise(&matrix, 3));
            assert!(cycle.multigrid.hierarchy().unknowns().len() >= 3, "{}", cycle.multigrid.hierarchy());
            let [ab, ba, aa] = [(&a, &b), (&b, &a), (&a, &a)].map(|(x, y)| x.dot(&cycle.apply(y)).unwrap());
            assert!(aa > 0.0 && (ab - ba).abs() < 1e-9 * aa, "case {case}: {ab} and {ba}");
            let contraction = cycle.contraction();
            assert!(contraction < 0.7, "case {case}: {contraction}");
        }
    }
}

#[test]
fn a_large_matrix_is_cycled_in_f32_and_visits_small_levels_twice() {
    let matrix = square(&Device::auto().unwrap(), 220, |_, _| 1.0);
    let (mut quick, mut careful) = (Cycle::new(&matrix, false).unwrap(), Cycle::new(&matrix, true).unwrap());
    assert!(quick.multigrid.hierarchy().uses_f32() && !careful.multigrid.hierarchy().uses_f32());
    let once = quick.contraction();
    assert!(once < 0.7 && (once - careful.contraction()).abs() < 0.05, "{once}");

    // The same levels, as if they lay under a far larger matrix.
    let (scales, system) = (Scales::of(&matrix).unwrap(), system(quick.operator.multiplier(), &quick.jacobi, &None));
    let guide = Guide::to_finest(&matrix, &scales).unwrap();
    quick.multigrid.top = Top::Smoothed(Level::new(system, scales, guide, Place::top(1 << 40, false)).unwrap());
    let twice = quick.contraction();
    assert!(twice < once, "{twice} against {once}");
}

#[test]
fn a_refreshed_hierarchy_has_the_bits_of_a_new_one_where_the_aggregates_agree() {
    for device in test_devices() {
        let conductance = |i: usize, j: usize| 1.0 + ((i + 2 * j) % 7) as f64 / 8.0;
        let (first, second) = (square(&device, 60, conductance), square(&device, 60, |i, j| 4.0 * conductance(i, j)));
        let second = Matrix::new(first.pattern().clone(), (1, 1), second.values().try_clone().unwrap(), true);
        let (mut kept, mut new, r) =
            (Cycle::new(&first, false).unwrap(), Cycle::new(&second, false).unwrap(), noise(&first, 4));
        let expected = new.apply(&r).to_vec().unwrap();
        kept.multigrid.refresh(new.operator.multiplier(), &new.jacobi).unwrap();
        new.multigrid = kept.multigrid;
        assert_eq!(new.apply(&r).to_vec().unwrap(), expected);
    }
}

#[test]
fn a_small_matrix_is_inverted_even_if_it_is_not_symmetric() {
    for device in test_devices() {
        let triplets = [(0, 0, 2.0), (0, 1, 1.0), (1, 1, 4.0), (1, 2, -2.0), (2, 0, 1.0), (2, 2, 5.0)];
        let matrix = Matrix::from_triplets(&device, (3, 3), (1, 1), triplets);
        let x = Cycle::new(&matrix, false).unwrap().apply(&Vector::from_slice(&device, &[4.0, 2.0, 16.0]).unwrap());
        assert!(x.to_vec().unwrap().iter().zip([1.0, 2.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-12), "{x:?}");
    }
}

#[test]
fn weak_couplings_and_a_hub_are_left_to_the_smoother() {
    for device in test_devices() {
        let n = 5000;
        let spokes = (1..n).flat_map(|i| [(0, 0, 1.0), (i, i, 2.0), (0, i, -1.0), (i, 0, -1.0)]);
        let weak = (0..n).flat_map(|i| [(i, i, 1.0), (i, (i + 1) % n, -0.01), ((i + 1) % n, i, -0.01)]);
        for triplets in [Vec::from_iter(spokes), Vec::from_iter(weak), Vec::from_iter((0..n).map(|i| (i, i, 3.0)))] {
            let matrix = Matrix::from_triplets(&device, (n, n), (1, 1), triplets);
            let mut cycle = Cycle::new(&matrix, false).unwrap();
            assert_eq!(cycle.multigrid.hierarchy().unknowns(), [n]);
            // The hub is the worst: it has the eigenvalues 1 ± 1/√2, and two polynomials leave 0.21 of the lower.
            assert!(cycle.contraction() < 0.22);
        }
    }
}

#[test]
fn a_given_near_null_space_undoes_a_scaling_of_the_unknowns() {
    for device in test_devices() {
        let mut rng = fastrand::Rng::with_seed(5);
        let factors =
            Vec::from_iter((0..3600).map(|_| 10f64.powf(2.0 * rng.f64()) * if rng.bool() { 1.0 } else { -1.0 }));
        let plain = sprs::CsMat::try_from(&square(&device, 60, |_, _| 1.0)).unwrap();
        let scaled = plain.iter().map(|(&value, (i, j))| (i, j, value * (factors[i] * factors[j])));
        let matrix = Matrix::from_triplets(&device, (3600, 3600), (1, 1), scaled);
        assert!(Cycle::new(&matrix, false).unwrap().contraction() > 0.8);
        let mode = Vector::from_slice(&device, &Vec::from_iter(factors.iter().map(|factor| 1e200 / factor))).unwrap();
        let matrix = matrix.with_near_null_space(&[mode]).unwrap();
        assert!(Cycle::new(&matrix, false).unwrap().contraction() < 0.7);

        let refusal = |modes: &[&[f64]]| {
            let modes = Vec::from_iter(modes.iter().map(|mode| Vector::from_slice(&device, mode).unwrap()));
            square(&device, 2, |_, _| 1.0).with_near_null_space(&modes).unwrap_err().kind()
        };
        assert_eq!([refusal(&[]), refusal(&[&[1.0; 3]]), refusal(&[&[0.0; 4]])], [ErrorKind::Argument; 3]);
        assert_eq!(refusal(&[&[f64::NAN; 4]]), ErrorKind::NotFinite);
    }
}

//! Each method on the matrices that it is for.

use super::*;

fn banded(random: &mut fastrand::Rng, n: usize, width: usize) -> DMatrix<f64> {
    let near = |i: usize, j: usize| i.abs_diff(j) <= width || (i, j) == (0, n - 1);
    DMatrix::from_fn(n, n, |i, j| if near(i, j) { random.f64() - 0.5 } else { 0.0 })
}

/// Checks a solve against nalgebra's LU, and its report against the true residual.
#[track_caller]
fn assert_solves(solver: &Solver, system: System, a: &DMatrix<f64>) -> Report {
    let b = DVector::from_fn(a.nrows(), |i, _| (i as f64).cos());
    let (x, report) = solve(solver, system, b.as_slice()).unwrap_or_else(|error| panic!("{solver:?}: {error}"));
    assert_near(&x, a.clone().lu().solve(&b).unwrap().as_slice(), 1e-9);
    let residual = (&b - a * DVector::from(x)).norm() / b.norm();
    assert!(report.residual() <= 1e-12 && (report.residual() - residual).abs() < 1e-13, "{report}");
    assert!(report.history()[0] == 1.0 && report.history().len() == report.iterations() + 1);
    report
}

#[test]
fn every_method_format_and_preconditioner_matches_a_dense_solve() {
    let mut random = fastrand::Rng::with_seed(1);
    for size in [1, 2, 3, 5] {
        let factor = banded(&mut random, 12 * size, size);
        let a = factor.transpose() * factor + DMatrix::identity(12 * size, 12 * size) * 0.1;
        for device in test_devices() {
            let matrix = dense(&device, &a, size);
            for method in ALL {
                assert_solves(&tight(method).format(Format::Hdc), (&matrix).into(), &a);
            }
            let format = if device.is_gpu() { Format::CsrBalanced } else { Format::Csr };
            for (method, kind) in KRYLOV.into_iter().zip([Preconditioner::Jacobi, Preconditioner::None].repeat(2)) {
                assert_solves(&tight(method).format(format).preconditioner(kind), (&matrix).into(), &a);
            }
        }
    }
}

#[test]
fn a_matrix_that_is_not_symmetric_is_solved_with_any_restart() {
    let a = banded(&mut fastrand::Rng::with_seed(2), 48, 3) + DMatrix::identity(48, 48) * 1.5;
    for device in test_devices() {
        for (a, size) in [(&a, 1), (&-&a, 2)] {
            let matrix = dense(&device, a, size);
            for solver in [1, 4, 100].map(|restart| tight(Method::Gmres).restart(restart)) {
                assert_solves(&solver, (&matrix).into(), a);
            }
            assert_solves(&tight(Method::BiCgStab), (&matrix).into(), a);
            assert_eq!(assert_solves(&Solver::new(), (&matrix).into(), a).method(), Some(Method::Lu));
        }
    }
}

#[test]
fn gmres_and_minres_have_the_least_residual_in_the_krylov_space() {
    let (a, b) = (banded(&mut fastrand::Rng::with_seed(3), 30, 2), DVector::from_element(30, 1.0));
    for (method, a) in [(Method::Minres, &a + a.transpose()), (Method::Gmres, a)] {
        let images = Vec::from_iter(std::iter::successors(Some(&a * &b), |last| Some(&a * last)).take(6));
        for device in test_devices() {
            let solver = tight(method).preconditioner(Preconditioner::None).max_iterations(6);
            let error = solve(&solver, &dense(&device, &a, 1), b.as_slice()).unwrap_err();
            let least = (1..=6).map(|k| {
                let q = DMatrix::from_columns(&images[..k]).qr().q();
                (&b - &q * (q.transpose() * &b)).norm() / b.norm()
            });
            assert_near(&error.report().unwrap().history()[1..], &Vec::from_iter(least), 1e-10);
        }
    }
}

#[test]
fn a_saddle_point_with_a_zero_block_is_solved_in_any_units() {
    let mut random = fastrand::Rng::with_seed(4);
    let factor = banded(&mut random, 24, 2);
    let k = factor.transpose() * factor + DMatrix::identity(24, 24);
    for device in test_devices() {
        for unit in [1.0, 1e-12, 1e12] {
            // The constraints come first, and each ties three unknowns.
            let entry = |i: usize, j: usize| match (i.min(j), i.max(j)) {
                (8.., _) => unit * k[(i - 8, j - 8)],
                (row, column @ 8..) if (column - 8) / 3 == row => 1.0 + column as f64 / 8.0,
                _ => 0.0,
            };
            let a = DMatrix::from_fn(32, 32, entry);
            let x = DVector::from_fn(32, |i, _| (1.0 + i as f64) * if i < 8 { unit } else { 1.0 });
            // GMRES minimises the plain norm of the residual, which cannot weigh rows of such different units.
            let gmres = (unit == 1.0).then(|| tight(Method::Gmres).restart(32));
            for solver in [Solver::new(), tight(Method::Lu), tight(Method::Minres)].into_iter().chain(gmres) {
                let (found, report) = solve(&solver, &dense(&device, &a, 1), (&a * &x).as_slice()).unwrap();
                assert_near(&found[..8], &x.as_slice()[..8], 1e-6);
                assert_near(&found[8..], &x.as_slice()[8..], 1e-6);
                assert_eq!(report.method(), solver.method.or(Some(Method::Ldlt)));
            }
        }
    }
}

#[test]
fn ldlt_gives_way_to_lu_unless_it_is_named() {
    // Without pivoting, the second pivot is zero in any order.
    let a = DMatrix::from_row_slice(3, 3, &[1.0, 1.0, 1.0, 1.0, 1.0, -1.0, 1.0, -1.0, 1.0]);
    for device in test_devices() {
        let matrix = dense(&device, &a, 1);
        let report = assert_solves(&Solver::new().direct(), (&matrix).into(), &a);
        assert!(report.method() == Some(Method::Lu) && report.attempts()[1].starts_with("LDLT"), "{report}");
        assert!(solve(&tight(Method::Ldlt), &matrix, &[1.0; 3]).unwrap_err().to_string().contains("use LU"));
    }
}

#[test]
fn neither_a_full_row_and_column_nor_an_empty_diagonal_fills_lu() {
    let (n, mut random) = (3000, fastrand::Rng::with_seed(6));
    let mut order = Vec::from_iter(0..n);
    random.shuffle(&mut order);
    let band = (1..n).flat_map(|i| [(i, i, 1.0), (i, i - 1, 0.5)]);
    let border = (0..n).flat_map(|i| [(0, i, 2.0 + (i % 3) as f64), (i, 0, 3.0)]);
    let triplets = band.chain(border).map(|(i, j, value)| (order[i], j, value));
    let matrix = Matrix::from_triplets(&Device::cpu(), (n, n), (1, 1), triplets);
    let x = Vec::from_iter((0..n).map(|_| random.f64()));
    let b = matrix.multiply(&Vector::from_slice(&Device::cpu(), &x).unwrap()).unwrap();
    let (found, report) = solve(&Solver::new(), &matrix, &b.to_vec().unwrap()).unwrap();
    assert_near(&found, &x, 1e-9);
    assert!(report.method() == Some(Method::Lu) && report.factor_bytes() < 1000 * n, "{report}");
}

#[test]
fn a_singular_matrix_with_a_consistent_load_is_solved_with_a_warning() {
    let matrix = loose_chain(&Device::cpu(), 40);
    let b = Vec::from_iter((0..40).map(|i| f64::from(i == 39) - f64::from(i == 38)));
    let (x, report) = solve(&Solver::new(), &matrix, &b).unwrap();
    assert!((x[39] - x[0] - 39f64.sqrt().recip()).abs() < 1e-12);
    assert!(report.attempts().last().unwrap().contains("one of many"), "{report}");
}

#[test]
fn closures_serve_as_operator_and_preconditioner_in_any_scale() {
    let factor = banded(&mut fastrand::Rng::with_seed(5), 20, 2);
    let a = (factor.transpose() * factor + DMatrix::identity(20, 20) * 0.3) * 1e90;
    for device in test_devices() {
        let (matrix, near) = (dense(&device, &a, 1), dense(&device, &(&a + DMatrix::identity(20, 20) * 1e88), 1));
        for method in KRYLOV {
            let solver = Solver::new().method(method).tolerance(1e-12);
            let plain = assert_solves(&solver, closure(&matrix), &a);
            for (system, scale) in [(closure(&matrix), 1e20), (System::new(&matrix), 1e-20)] {
                let mut factors = Solver::new().direct().prepare(&near).unwrap();
                let system =
                    system.preconditioner(move |r, z| factors.precondition(r, z).and_then(|()| z.scale(scale)));
                assert!(assert_solves(&solver, system, &a).iterations() < plain.iterations());
            }
        }
        // An inner solve to a loose tolerance is not linear.
        let mut inner = tight(Method::Cg).tolerance(0.2).prepare(&matrix).unwrap();
        let system = closure(&matrix).preconditioner(move |r, z| inner.solve(r).map(|x| *z = x));
        assert_eq!(assert_solves(&Solver::new().tolerance(1e-12), system, &a).method(), Some(Method::Gmres));
    }
}

#[test]
fn block_jacobi_solves_a_block_diagonal_matrix_in_one_step() {
    let block = DMatrix::from_row_slice(3, 3, &[4.0, 1.0, 2.0, 1.0, 3.0, -1.0, 2.0, -1.0, 9.0]);
    let a = DMatrix::from_diagonal(&DVector::from(vec![1.0, 50.0])).kronecker(&block);
    for device in test_devices() {
        for method in KRYLOV {
            let b = [7.0, 3.0, 10.0, 700.0, 300.0, 1000.0];
            let (x, report) = solve(&tight(method), &dense(&device, &a, 3), &b).unwrap();
            assert_eq!(report.iterations(), 1);
            assert_near(&x, &[1.0, 1.0, 1.0, 2.0, 2.0, 2.0], 5e-15);
        }
    }
}

#[test]
fn a_pulled_chain_is_solved_in_any_units_and_takes_cg_one_iteration_a_link() {
    for (device, method) in test_devices().iter().flat_map(|device| ALL.map(|method| (device, method))) {
        for (stiffness, force) in
            [(1.0, 1.0), (1.0, 1e-200), (1e200, 1.0), (1e300, 1e305), (1e-300, 1e-310), (1e-150, 1e150)]
        {
            let mut b = [0.0; 21];
            b[20] = force;
            let (x, report) = solve(&tight(method), &chain(device, &[stiffness; 21], 0.0), &b).unwrap();
            assert!(
                report.criterion() == Some(Criterion::Tolerance) && (method != Method::Cg || report.iterations() == 21)
            );
            assert!((1..).zip(x).all(|(i, x)| (x / (force / stiffness) - f64::from(i)).abs() < 1e-10), "{report}");
        }
        for (stiffness, force) in [(1e200, 1e-200), (1e-200, 1e200)] {
            let error = solve(&tight(method), &chain(device, &[stiffness], 0.0), &[force]).unwrap_err();
            assert!(error.kind() == ErrorKind::NotFinite && error.to_string().contains("400"), "{error}");
        }
    }
}

#[test]
fn a_stiff_body_on_a_soft_spring_ends_at_rounding() {
    let mut springs = [1e9 / 7.0; 20];
    springs[0] = 1.0;
    for device in test_devices() {
        let matrix = chain(&device, &springs, 0.0);
        let by_closure = (Solver::new().method(Method::Cg).tolerance(1e-12), closure(&matrix));
        for (solver, system) in ALL.map(|method| (tight(method), System::new(&matrix))).into_iter().chain([by_closure])
        {
            let (x, report) = solve(&solver, system, &[0.1; 20]).unwrap();
            assert_eq!(report.criterion(), Some(Criterion::Rounding));
            assert!(report.residual() > 1e-12 && (x[0] - 2.0).abs() < 1e-6, "{report}\n{x:?}");
        }
    }
}

#[test]
fn neither_a_penalty_nor_a_soft_layer_hides_an_error() {
    let (mut penalty, mut layer) = ([1.0; 15], [1.0; 15]);
    penalty[0] = 1e20;
    layer[5..10].fill(1e-9);
    for (device, method) in test_devices().iter().flat_map(|device| ALL.map(|method| (device, method))) {
        for (springs, share) in [(penalty, 2e-7), (layer, 1e-4)] {
            let mut b = [0.0; 15];
            b[0] = 5.0 * springs[0];
            let (x, _) = solve(&tight(method).tolerance(1e-8), &chain(device, &springs, 0.0), &b).unwrap();
            assert_near(&x, &[5.0; 15], share);
        }
    }
}

#[test]
fn a_null_space_gives_the_solution_that_is_orthogonal_to_it() {
    let x = Vec::from_iter((0..30).map(|i| f64::from(i) - 14.5));
    for device in test_devices() {
        let vector = |values: &[f64]| Vector::from_slice(&device, values).unwrap();
        // Scaling the rows keeps the null space, and changes that of the transpose.
        let symmetric = loose_chain(&device, 30);
        let host = sprs::CsMat::try_from(&symmetric).unwrap();
        let skewed = symmetric.with_values(host.iter().map(|(a, (i, _))| a * (1 + i % 3) as f64).collect()).unwrap();
        for (matrix, methods) in [(&symmetric, &ALL[..]), (&skewed, &[Method::Gmres, Method::BiCgStab, Method::Lu])] {
            let mut b = matrix.multiply(&vector(&x)).unwrap().to_vec().unwrap();
            let system = || System::new(matrix).null_space([vector(&[3.0; 30]), vector(&[-1e-200; 30])]);
            for &method in methods {
                let (found, report) = solve(&tight(method), system(), &b).unwrap();
                assert_near(&found, &x, 1e-9);
                assert_eq!(report.null_vectors(), 1);
            }
            b[3] += 1e-3;
            for &method in methods {
                let error = solve(&tight(method), system(), &b).unwrap_err();
                assert!(error.kind() == ErrorKind::Singular && error.to_string().contains("inconsistent"), "{error}");
            }
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let mut random = fastrand::Rng::with_seed(2);
    let springs = Vec::from_iter((0..30_000).map(|_| 1.0 + random.f64()));
    let matrix = chain(&Device::cpu(), &springs, 8.0);
    for (method, format) in ALL.into_iter().zip([Format::Csr, Format::Hdc].repeat(4)) {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| solve(&tight(method).tolerance(1e-6).format(format), &matrix, &springs).unwrap().0)
        });
        assert!(one == three, "{method}");
    }
}

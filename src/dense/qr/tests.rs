use nalgebra::{DMatrix, DVector};

use super::*;
use crate::dense::Precision;
use crate::dense::tests::{download, random, upload};
use crate::device::{Device, test_devices};
use crate::error::ErrorKind;

/// A B through faer, on the host.
pub(crate) fn times(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    let [a, b] = [a, b].map(|x| faer::MatRef::from_column_major_slice(x.as_slice(), x.nrows(), x.ncols()));
    let mut c = DMatrix::zeros(a.nrows(), b.ncols());
    let to = faer::MatMut::from_column_major_slice_mut(c.as_mut_slice(), a.nrows(), b.ncols());
    faer::linalg::matmul::matmul(to, faer::Accum::Replace, a, b, 1.0, faer::Par::Seq);
    c
}

/// Singular values that fall geometrically by about this factor, between random mixtures.
pub(crate) fn graded(m: usize, n: usize, condition: f64) -> DMatrix<f64> {
    let left = random(m, n, 5).map_with_location(|_, j, x| x * condition.powf(-(j as f64) / n as f64));
    times(&left, &random(n, n, 6))
}

/// Matrices of this shape on which Gram-Schmidt and Cholesky-QR are known to fail.
pub(crate) fn hard_matrices(m: usize, n: usize) -> Vec<(&'static str, DMatrix<f64>)> {
    let (base, from) = (random(m, n, 7), |entry: &dyn Fn(usize, usize) -> f64| DMatrix::from_fn(m, n, entry));
    let kahan = |c: f64| {
        from(&|i, j| (1.0 - c * c).powf(i as f64 / 2.0) * if i < j { -c } else { f64::from(u8::from(i == j)) })
    };
    vec![
        ("random", base.clone()),
        ("condition 1e5", graded(m, n, 1e5)),
        ("condition 1e15", graded(m, n, 1e15)),
        ("condition 1e60", graded(m, n, 1e60)),
        ("zero", from(&|_, _| 0.0)),
        ("constant", from(&|_, _| 0.1)),
        ("zero columns", from(&|i, j| if j % 3 == 0 { 0.0 } else { base[(i, j)] })),
        ("repeated columns", from(&|i, j| base[(i, j % 5)])),
        ("repeated unit columns", from(&|i, j| f64::from(u8::from(i == j % n.div_ceil(2))))),
        ("three rows", from(&|i, j| if i < 3 { base[(i, j)] } else { 0.0 })),
        ("Kahan", kahan(0.285)),
        ("mild Kahan", kahan(0.1)),
        ("Läuchli", from(&|i, j| if i == 0 { 1.0 } else { f64::from(u8::from(i == j + 1)) * 1e-9 })),
        ("Hilbert", from(&|i, j| 1.0 / (i + j + 1) as f64)),
        ("Vandermonde", from(&|i, j| (i as f64 / m as f64).powi(j as i32))),
    ]
}

/// Checks the factors' form, each entry of QᵀQ - I, and the residual of each column relative to that column.
#[track_caller]
pub(crate) fn assert_factors(name: &str, a: &DMatrix<f64>, q: &DMatrix<f64>, r: &DMatrix<f64>, tolerance: f64) {
    let ((m, n), k) = (a.shape(), a.nrows().min(a.ncols()));
    assert_eq!((q.shape(), r.shape()), ((m, k), (k, n)), "{name}");
    assert!((0..k).all(|j| r[(j, j)] >= 0.0 && (j + 1..k).all(|i| r[(i, j)] == 0.0)), "{name}: {r}");
    let loss = times(&q.transpose(), q) - DMatrix::identity(k, k);
    assert!(loss.iter().all(|x| x.abs() < tolerance), "{name}, {m} x {n}: orthogonality {:e}", loss.amax());
    let units = Vec::from_iter(a.column_iter().map(|column| column.amax().max(f64::MIN_POSITIVE)));
    let [a, r] = [a, r].map(|x| x.map_with_location(|_, j, x| x / units[j]));
    for (j, residual) in (times(q, &r) - &a).column_iter().enumerate() {
        assert!(residual.norm() <= tolerance * a.column(j).norm(), "{name}, {m} x {n}: residual {:e}", residual.norm());
    }
}

#[track_caller]
fn assert_qr(device: &Device, name: &str, a: &DMatrix<f64>) {
    let qr = Qr::new(&upload(device, a)).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_factors(name, a, &download(qr.q()), &download(qr.r()), 1e-13);
}

/// The factors with leaves of four columns, so that a small matrix has a deep recursion.
fn deep(a: &Dense, products: Products) -> (DMatrix<f64>, DMatrix<f64>) {
    let ((mut x, norms), scalar, n) = (scaled_copy(a).unwrap(), a.view().scalar(), a.columns());
    let mut r = Dense::zeros(a.device(), n, n).unwrap().to_precision(a.precision()).unwrap();
    let (view, products) = (r.view_mut(), products.on(a.device(), scalar).unwrap());
    let mut resident = Resident { x: x.view_mut(), r: view, first: 0, products, weight: None };
    Recursion::new(a.device(), scalar, &norms.scaled(), products, 4).unwrap().run(&mut resident, n).unwrap();
    scale(view, view, &norms.up()).unwrap();
    (download(&x), download(&r))
}

#[test]
fn hard_matrices_of_every_shape_are_factored_to_rounding() {
    for device in test_devices() {
        for (m, n) in [(1, 1), (2, 2), (1, 4), (5, 1), (7, 19), (40, 40), (150, 37)] {
            hard_matrices(m, n).iter().for_each(|(name, a)| assert_qr(&device, name, a));
        }
        for (m, n) in [(0, 0), (0, 3), (3, 0)] {
            let qr = Qr::new(&Dense::zeros(&device, m, n).unwrap()).unwrap();
            assert_eq!((download(qr.q()).shape(), download(qr.r()).shape()), ((m, 0), (0, n)));
        }
    }
}

#[test]
fn the_recursion_reorthogonalises_at_every_depth() {
    for device in test_devices() {
        for (name, a) in [(30, 30), (70, 21)].into_iter().flat_map(|(m, n)| hard_matrices(m, n)) {
            let (q, r) = deep(&upload(&device, &a), Products::Full);
            assert_factors(name, &a, &q, &r, 1e-13);
        }
    }
}

#[test]
fn rounded_products_keep_their_digits_for_any_condition_and_unit() {
    for device in test_devices() {
        for (products, tolerance) in [(Products::Full, 1e-5), (Products::Tf32, 3e-3), (Products::Half, 3e-3)] {
            for (index, (name, a)) in hard_matrices(24, 17).into_iter().enumerate() {
                let a = upload(&device, &(a * [1e30, 1e-20][index % 2])).to_precision(Precision::F32).unwrap();
                let (q, r) = deep(&a, products);
                assert_factors(name, &download(&a), &q, &r, tolerance);
            }
        }
        let refusal = Qr::options().products(Products::Half).factor(Dense::identity(&device, 2, 2).unwrap());
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Argument);
    }
}

#[test]
fn a_block_of_several_leaves_and_a_very_tall_one_are_factored() {
    for device in test_devices() {
        assert_qr(&device, "two leaves", &graded(310, 300, 1e12));
        assert_qr(&device, "tall", &graded(9000, 5, 1e15));
    }
}

#[test]
fn units_do_not_matter_and_the_factors_are_householders() {
    for device in test_devices() {
        let (a, units) = (random(20, 6, 1), [1e306, 1.0, 1e-305, 1e160, 1e-160, 3e-290]);
        let scaled = a.map_with_location(|_, j, x| x * units[j]);
        assert_qr(&device, "scaled", &scaled);
        let (q, r) = a.qr().unpack();
        let q = q * DMatrix::from_diagonal(&r.diagonal().map(f64::signum));
        assert!((download(Qr::options().factor(upload(&device, &scaled)).unwrap().q()) - q).amax() < 1e-14);
        let subnormal = download(Qr::new(&upload(&device, &random(20, 6, 2).scale(1e-318))).unwrap().q());
        assert!((subnormal.tr_mul(&subnormal) - DMatrix::identity(6, 6)).amax() < 1e-14);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    for device in test_devices() {
        let a = upload(&device, &graded(5000, 12, 1e20));
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| download(Qr::new(&a).unwrap().q()))
        });
        assert!(one == three);
    }
}

#[test]
fn what_is_not_finite_is_refused() {
    for device in test_devices() {
        let mut a = random(9, 4, 1);
        a[(7, 2)] = f64::NAN;
        for precision in [Precision::F64, Precision::F32] {
            let error = Qr::new(&upload(&device, &a).to_precision(precision).unwrap()).unwrap_err();
            assert!(error.to_string().contains("NaN in row 7, column 2"), "{error}");
        }
        let error = Qr::new(&upload(&device, &DMatrix::repeat(9, 2, 1e308))).unwrap_err();
        assert!(error.kind() == ErrorKind::NotFinite && error.to_string().contains("norm of column 0"), "{error}");
    }
}

#[test]
fn least_squares_finds_a_known_solution_or_names_the_dependent_column() {
    for device in test_devices() {
        let solve = |a: &DMatrix<f64>, b: &DMatrix<f64>| Qr::new(&upload(&device, a))?.solve(&upload(&device, b));
        for (m, n) in [(1, 1), (90, 70), (330, 270)] {
            // Rows of zeros in A make the same rows of b a residual that no x can reduce.
            let mut a = random(m, n, 1).resize_vertically(m + 2, 0.0);
            let x = random(n, 3, 2);
            let mut b = times(&a, &x);
            b.rows_mut(m, 2).fill(5.0);
            a.column_mut(0).scale_mut(1e-200);
            let mut found = download(&solve(&a, &b).unwrap());
            found.row_mut(0).scale_mut(1e-200);
            assert!((found - x).amax() < 1e-12);
        }
        let mut a = random(30, 6, 3);
        a.set_column(4, &(a.column(1) - a.column(2) * 0.3));
        let error = solve(&a, &random(30, 1, 4)).unwrap_err();
        assert!(error.kind() == ErrorKind::Singular && error.to_string().contains("column 4"), "{error}");
        for a in [DMatrix::zeros(3, 2), random(3, 4, 5)] {
            assert_eq!(solve(&a, &random(3, 1, 6)).unwrap_err().kind(), ErrorKind::Singular);
        }
        assert_eq!(solve(&a, &random(29, 1, 4)).unwrap_err().kind(), ErrorKind::Argument);
    }
}

#[test]
fn least_squares_overflows_only_if_the_solution_does() {
    for device in test_devices() {
        let solve = |a: &DMatrix<f64>, b: &DMatrix<f64>, precision| {
            let [a, b] = [a, b].map(|x| upload(&device, x).to_precision(precision).unwrap());
            Qr::new(&a)?.solve(&b).map(|x| download(&x))
        };
        let (a, b) = (graded(30, 6, 1e5), random(30, 2, 1).map(f64::signum));
        for (precision, powers) in [(Precision::F64, [1015, 1022]), (Precision::F32, [120, 127])] {
            let ([of_a, of_b], x) = (powers.map(power_of_two), solve(&a, &b, precision).unwrap());
            let units = |x: &DMatrix<f64>, unit: f64| x.map_with_location(|_, j, x| x * [unit, unit / of_a.sqrt()][j]);
            let found = solve(&a.scale(of_a), &units(&b, of_b), precision).unwrap();
            assert!((found.component_div(&units(&x, of_b / of_a)).add_scalar(-1.0)).amax() < 1e-3);
            assert_eq!(solve(&a, &b.scale(of_b), precision).unwrap_err().kind(), ErrorKind::NotFinite);
        }
    }
}

/// The factors in the inner product of this matrix, and how often it was applied.
fn weighted(device: &Device, a: &DMatrix<f64>, mass: &DMatrix<f64>) -> Result<(DMatrix<f64>, DMatrix<f64>, usize)> {
    let mut calls = 0;
    let (q, r) = Qr::weighted(&upload(device, a), |x, y| {
        calls += 1;
        *y = Vector::from_slice(device, times(mass, &DMatrix::from_vec(x.len(), 1, x.to_vec()?)).as_slice())?;
        Ok(())
    })?;
    Ok((download(&q), download(&r), calls))
}

#[test]
fn a_weighted_factorisation_is_the_plain_one_after_the_weights_root() {
    for device in test_devices() {
        let mut cases = Vec::from_iter([(40, 9), (5, 8)].into_iter().flat_map(|(m, n)| hard_matrices(m, n)));
        cases.push(("two leaves", graded(270, 260, 1e3)));
        for (index, (name, a)) in cases.into_iter().enumerate() {
            let (m, unit) = (a.nrows(), [1e-100, 1.0, 1e100][index % 3]);
            let entry = |i: usize, j: usize| unit * (1 + i % 7) as f64 * if j == i + 1 { 0.4 } else { (i == j).into() };
            let root = DMatrix::from_fn(m, m, entry);
            let (q, r, _) = weighted(&device, &a, &times(&root.transpose(), &root)).unwrap();
            assert_factors(name, &times(&root, &a), &times(&root, &q), &r, 1e-13);
        }
        assert_eq!(weighted(&device, &random(200, 6, 1), &DMatrix::identity(200, 200)).unwrap().2, 7);
    }
}

#[test]
fn no_more_columns_are_made_orthonormal_than_the_weight_has_positive_directions() {
    for device in test_devices() {
        for (seed, rest) in (0..12).flat_map(|seed| [(seed, 0.0), (seed, -1e-3)]) {
            let rotation = random(9, 9, seed).qr().q();
            let spectrum = DMatrix::from_diagonal(&DVector::from_fn(9, |i, _| if i < 2 { 1.0 } else { rest }));
            let mass = times(&times(&rotation, &spectrum), &rotation.transpose());
            let error = weighted(&device, &random(9, 3, seed + 100), &mass).unwrap_err();
            assert!(error.to_string().contains("inner product"), "{error}");
        }
    }
}

#[test]
fn a_closure_that_is_no_inner_product_is_refused() {
    for device in test_devices() {
        let indefinite = DMatrix::from_diagonal(&DVector::from_vec(vec![1.0, 2.0, 3.0, -0.01]));
        let skew = DMatrix::identity(4, 4) + random(4, 4, 2) * 0.1;
        let short = DMatrix::identity(3, 4);
        for mass in [indefinite, skew, short, DMatrix::zeros(4, 4), DMatrix::repeat(4, 4, f64::NAN)] {
            let error = weighted(&device, &random(4, 4, 1), &mass).unwrap_err();
            assert!(error.to_string().contains("inner product"), "{error}");
        }
    }
}

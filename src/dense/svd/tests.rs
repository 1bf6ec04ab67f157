use nalgebra::{DMatrix, DVector};

use super::*;
use crate::dense::tests::{download, random, upload};
use crate::device::test_devices;

/// Holds the triplets of a matrix to 50 n ε: both residuals, both orthogonalities, and the values against faer's.
///
/// They are those of `a` times `unit`.
pub(in crate::dense) fn assert_triplets(
    what: &str,
    a: &DMatrix<f64>,
    unit: f64,
    parts: (DMatrix<f64>, &[f64], DMatrix<f64>),
) {
    let (u, values, v) = parts;
    let (count, bound) = (values.len(), 50.0 * a.nrows().max(a.ncols()) as f64 * f64::EPSILON);
    assert_eq!((u.shape(), v.shape()), ((a.nrows(), count), (a.ncols(), count)), "{what}");
    assert!(values.is_sorted_by(|larger, smaller| larger >= smaller) && values[count - 1] >= 0.0, "{what}");
    let values = DVector::from_row_slice(values) / unit;
    let expected = faer::MatRef::from_column_major_slice(a.as_slice(), a.nrows(), a.ncols()).singular_values().unwrap();
    let (sigma, identity) = (DMatrix::from_diagonal(&values), DMatrix::identity(count, count));
    let errors = [
        ("values", (values - DVector::from_row_slice(&expected[..count])).norm(), expected[0]),
        ("A V", (a * &v - &u * &sigma).norm(), expected[0]),
        ("Aᵀ U", (a.tr_mul(&u) - &v * &sigma).norm(), expected[0]),
        ("UᵀU", (u.tr_mul(&u) - &identity).norm(), 1.0),
        ("VᵀV", (v.tr_mul(&v) - &identity).norm(), 1.0),
    ];
    for (name, error, size) in errors {
        assert!(error <= bound * size, "{what}: {name} is off by {:e}, past {bound:e}", error / size);
    }
}

fn assert_svd(what: &str, a: &DMatrix<f64>, unit: f64, svd: &Svd) {
    assert_triplets(what, a, unit, (download(svd.u()), svd.values(), download(svd.v())));
}

fn with_spectrum(rows: usize, columns: usize, value: impl Fn(usize) -> f64) -> DMatrix<f64> {
    let count = rows.min(columns);
    let [u, v] = [(rows, 1), (columns, 2)].map(|(side, seed)| random(side, count, seed).qr().q());
    u * DMatrix::from_diagonal(&DVector::from_fn(count, |i, _| value(i))) * v.transpose()
}

#[test]
fn every_shape_and_spectrum_is_factored() {
    type Value = fn(usize, f64) -> f64;
    let spectra: [(&str, Value); 6] = [
        ("arithmetic", |i, n| 1.0 - i as f64 / n),
        ("geometric", |i, n| f64::EPSILON.powf(i as f64 / n)),
        ("one large", |i, _| if i == 0 { 1.0 } else { f64::EPSILON }),
        ("one small", |i, _| if i == 1 { f64::EPSILON } else { 1.0 }),
        ("repeated", |i, _| (i % 3) as f64),
        ("zero", |_, _| 0.0),
    ];
    for device in test_devices() {
        for (rows, columns) in [(1, 1), (1, 4), (5, 1), (2, 2), (3, 2), (9, 10), (35, 35), (70, 12)] {
            for (name, value) in spectra {
                let a = with_spectrum(rows, columns, |i| value(i, rows.min(columns) as f64));
                let what = format!("{name}, {rows} x {columns}, on {device}");
                assert_svd(&what, &a, 1.0, &Svd::new(&upload(&device, &a)).unwrap());
            }
        }
    }
}

/// What is left of these after a few reflectors is rounding error, which may then shrink until it underflows.
#[test]
fn matrices_of_exactly_low_rank_or_steep_grading_are_factored() {
    type Entry = fn(usize, usize) -> f64;
    let kinds: [(&str, Entry); 8] = [
        ("ones", |_, _| 1.0),
        ("stripes", |i, j| ((i % 2 + 1) * (j % 3)) as f64),
        ("subnormal above", |i, j| if i == j { 1.0 } else { 1e-310 * f64::from(i < j) }),
        ("squares that underflow", |i, j| if i == j { 1.0 } else { 1e-161 * ((i * j + j) as f64).cos() }),
        ("one entry", |i, j| if i + j == 0 { 1.0 } else { 1e-160 * ((i * j + j) as f64).cos() }),
        ("identity", |i, j| f64::from(i == j)),
        ("graded rows", |i, j| 1e-7f64.powi(i as i32) * ((i * j + j) as f64).cos()),
        ("graded columns", |i, j| 1e-7f64.powi(j as i32) * ((i * j + i) as f64).cos()),
    ];
    for device in test_devices() {
        for (name, entry) in kinds {
            for (rows, columns) in [(50, 50), (61, 48)] {
                let (a, what) = (DMatrix::from_fn(rows, columns, entry), format!("{name}, {rows} rows, on {device}"));
                let svd = Svd::new(&upload(&device, &a)).unwrap_or_else(|cause| panic!("{what}: {cause}"));
                assert_svd(&what, &a, 1.0, &svd);
            }
        }
    }
}

#[test]
fn entries_near_overflow_and_underflow_lose_nothing() {
    for device in test_devices() {
        for (rows, columns) in [(6, 6), (40, 5), (4, 9)] {
            let a = with_spectrum(rows, columns, |i| 0.5f64.powi(i as i32));
            for unit in [1.7e308, 1e160, 1e-160, 1e-306] {
                let block = upload(&device, &(&a * unit));
                assert_svd(&format!("{unit:e} on {device}"), &a, unit, &Svd::new(&block).unwrap());
            }
            let error = Svd::new(&upload(&device, &DMatrix::repeat(rows, columns, 1e308))).unwrap_err();
            assert!(error.to_string().contains("scale the matrix down"), "{error}");
        }
    }
}

#[test]
fn small_values_of_snapshots_keep_their_leading_digits() {
    let a = with_spectrum(200, 13, |i| 0.1f64.powi(i as i32));
    for device in test_devices() {
        for (i, value) in Svd::values_of(&upload(&device, &a)).unwrap().iter().enumerate() {
            assert!((value * 10f64.powi(i as i32) - 1.0).abs() < 1e-3, "value {i} is {value:e} on {device}");
        }
    }
}

#[test]
fn leading_triplets_match_the_thin_svd() {
    for device in test_devices() {
        for (rows, columns) in [(30, 30), (60, 25), (25, 60)] {
            let a = with_spectrum(rows, columns, |i| if i < 6 { 1.0 / (1 + i / 2) as f64 } else { 1e-4 });
            let block = upload(&device, &a);
            assert_svd("truncated", &a, 1.0, &Svd::truncated(&block, 5).unwrap());
            let options = Svd::randomised(5).oversampling(3);
            let [first, again, other] = [1, 1, 2].map(|seed| options.seed(seed).factor(&block).unwrap());
            assert_svd("randomised", &a, 1.0, &first);
            assert!(download(first.u()) == download(again.u()) && download(first.u()) != download(other.u()));
            let rough = options.iterations(0).factor(&block).unwrap();
            assert!((1e-12..1e-3).contains(&(1.0 / 3.0 - rough.values()[4])));
        }
    }
}

#[test]
fn rank_condition_and_pseudo_inverse_follow_the_spectrum() {
    for device in test_devices() {
        let a = with_spectrum(7, 5, |i| [8.0, 4.0, 1e-3, 0.0, 0.0][i]);
        let block = upload(&device, &a);
        let svd = Svd::new(&block).unwrap();
        assert_eq!([None, Some(0.1), Some(1.0)].map(|tolerance| svd.rank(tolerance).unwrap()), [3, 2, 0]);
        assert_eq!(Svd::new(&block.to_precision(Precision::F32).unwrap()).unwrap().rank(None).unwrap(), 3);
        assert!((Svd::truncated(&block, 3).unwrap().condition_number() / 8e3 - 1.0).abs() < 1e-10);
        let expected = with_spectrum(7, 5, |i| [0.125, 0.25, 1e3, 0.0, 0.0][i]).transpose();
        assert!((download(&svd.pseudo_inverse(None).unwrap()) - expected).norm() < 1e-7);

        let zero = Svd::new(&Dense::zeros(&device, 2, 3).unwrap()).unwrap();
        assert_eq!((zero.rank(None).unwrap(), zero.condition_number()), (0, f64::INFINITY));
        assert_eq!(download(&zero.pseudo_inverse(None).unwrap()), DMatrix::zeros(3, 2));
        let empty = Svd::new(&Dense::zeros(&device, 0, 3).unwrap()).unwrap();
        assert_eq!((empty.values().len(), empty.pseudo_inverse(None).unwrap().rows()), (0, 3));
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let block = upload(&crate::device::Device::cpu(), &random(140, 140, 3));
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let svd = pool.install(|| Svd::new(&block)).unwrap();
        (download(svd.u()), svd.values().to_vec(), download(svd.v()))
    });
    assert!(one == three);
}

#[test]
fn bad_input_is_refused() {
    for device in test_devices() {
        let mut a = random(20, 30, 1);
        let svd = Svd::new(&upload(&device, &(&a * 1e-310))).unwrap();
        assert_eq!(svd.pseudo_inverse(None).unwrap_err().kind(), ErrorKind::NotFinite);
        for tolerance in [-1.0, f64::NAN] {
            assert_eq!(svd.rank(Some(tolerance)).unwrap_err().kind(), ErrorKind::Argument);
        }
        a[(2, 4)] = f64::NAN;
        let block = upload(&device, &a);
        for error in [Svd::new(&block).err(), Svd::values_of(&block).err(), Svd::randomised(1).factor(&block).err()] {
            assert!(error.unwrap().to_string().contains("NaN in row 2, column 4"));
        }
        assert_eq!(Svd::truncated(&block, 21).unwrap_err().kind(), ErrorKind::Argument);
        assert_eq!(Svd::randomised(usize::MAX).factor(&block).unwrap_err().kind(), ErrorKind::Argument);
    }
}

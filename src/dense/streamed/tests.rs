use nalgebra::DMatrix;

use super::*;
use crate::dense::Qr;
use crate::dense::qr::tests::{assert_factors, graded, hard_matrices, times};
use crate::dense::tests::{download, random, upload};
use crate::device::test_devices;
use crate::error::ErrorKind;

/// The settings with the least budget that `call` says would do.
fn tightest(device: &Device, call: impl FnOnce(OutOfCore) -> Result<Traffic>) -> OutOfCore {
    let error = call(OutOfCore::new(device, 1000)).unwrap_err();
    let words = Vec::from_iter(error.to_string().split(' ').map(str::to_owned));
    assert!(error.kind() == ErrorKind::Argument && words.ends_with(&["would".into(), "do".into()]), "{error}");
    OutOfCore::new(device, words[words.len() - 3].parse().unwrap())
}

fn factors<T: Real + nalgebra::Scalar + Into<f64>>(
    device: &Device,
    mut a: DMatrix<T>,
    products: Products,
) -> (DMatrix<f64>, DMatrix<f64>, Traffic) {
    let ((m, n), k) = (a.shape(), a.nrows().min(a.ncols()));
    let mut r = a.rows(0, k).into_owned();
    let mut factor = |settings: OutOfCore| settings.products(products).factor(m, n, a.as_mut_slice(), r.as_mut_slice());
    let settings = tightest(device, &mut factor);
    let traffic = factor(settings).unwrap();
    (a.columns(0, k).map(Into::into), r.map(Into::into), traffic)
}

#[test]
fn a_tall_matrix_goes_up_twice_and_down_once_and_matches_the_resident_factors() {
    for device in test_devices() {
        let a = random(30_001, 3, 1).map_with_location(|_, j, x| x * [1e300, 1.0, 1e-300][j]);
        let (q, r, traffic) = factors(&device, a.clone(), Products::Full);
        assert_factors("tall", &a, &q, &r, 1e-13);
        assert!((q - download(Qr::new(&upload(&device, &a)).unwrap().q())).amax() < 1e-15);
        assert_eq!((traffic.uploaded(), traffic.downloaded()), (2 * 8 * 90_003, 8 * (90_003 + 9)));
    }
}

#[test]
fn hard_tall_matrices_are_factored_to_rounding() {
    for device in test_devices() {
        for (name, a) in hard_matrices(3000, 8) {
            let (q, r, _) = factors(&device, a.clone(), Products::Full);
            assert_factors(name, &a, &q, &r, 1e-13);
        }
    }
}

#[test]
fn hard_matrices_of_several_panels_are_factored_to_rounding() {
    for device in test_devices() {
        let picked = ["random", "condition 1e15", "repeated columns", "three rows", "mild Kahan"];
        for (name, a) in hard_matrices(170, 110).into_iter().filter(|(name, _)| picked.contains(name)) {
            let (q, r, _) = factors(&device, a.clone(), Products::Full);
            assert_factors(name, &a, &q, &r, 1e-13);
        }
    }
}

#[test]
fn coefficients_that_do_not_fit_are_tiled() {
    for device in test_devices() {
        for a in [graded(330, 300, 1e9), random(120, 330, 2), random(1, 1, 3), random(0, 4, 4)] {
            let (q, r, _) = factors(&device, a.clone(), Products::Full);
            assert!(
                a.is_empty() || {
                    assert_factors("tiled", &a, &q, &r, 1e-13);
                    (&r - times(&q.transpose(), &a)).amax() < 1e-13 * a.amax()
                }
            );
        }
    }
}

#[test]
fn rounded_products_work_out_of_core() {
    for device in test_devices() {
        for a in [random(900, 90, 1).scale(1e30), graded(500, 90, 1e6)] {
            let a = a.map(|x| x as f32);
            let (q, r, _) = factors(&device, a.clone(), Products::Half);
            assert_factors("half", &a.map(f64::from), &q, &r, 3e-3);
        }
    }
}

#[test]
fn a_projection_matches_its_formula() {
    for device in test_devices() {
        let q = download(Qr::new(&upload(&device, &random(300, 120, 1))).unwrap().q());
        let a = random(300, 100, 2).scale(1e200);
        let (mut rest, mut s) = (a.clone(), DMatrix::zeros(120, 100));
        let mut project = |q: &DMatrix<f64>, settings: OutOfCore| {
            settings.project(300, q.as_slice(), rest.as_mut_slice(), s.as_mut_slice())
        };
        let settings = tightest(&device, |settings| project(&q, settings));
        assert_eq!(project(&q.scale(2.0), settings.clone()).unwrap_err().kind(), ErrorKind::Argument);
        project(&q, settings).unwrap();
        assert!((&s - times(&q.transpose(), &a)).amax() < 1e187 && (rest + times(&q, &s) - a).amax() < 1e187);
    }
}

#[test]
fn bad_input_is_refused_before_anything_changes() {
    for device in test_devices() {
        let (settings, mut a, mut r) = (OutOfCore::new(&device, 1 << 23), vec![2f32; 140_000], [0.0; 4]);
        assert_eq!(settings.factor(70_000, 2, &mut a, &mut r[..3]).unwrap_err().kind(), ErrorKind::Argument);
        a[139_999] = f32::NEG_INFINITY;
        let error = settings.factor(70_000, 2, &mut a, &mut r).unwrap_err();
        assert!(error.to_string().contains("-inf in row 69999, column 1"), "{error}");
        assert!(a[..139_999].iter().all(|&value| value == 2.0));
    }
}

use nalgebra::DMatrix;

use super::*;
use crate::device::{Device, test_devices};
use crate::error::ErrorKind;

/// Seeded entries, uniform in (-1, 1).
pub(super) fn random(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    DMatrix::from_fn(rows, columns, |_, _| 2.0 * rng.f64() - 1.0)
}

pub(super) fn upload(device: &Device, matrix: &DMatrix<f64>) -> Dense {
    Dense::try_from((device, matrix)).unwrap()
}

pub(super) fn download(block: &Dense) -> DMatrix<f64> {
    DMatrix::try_from(block).unwrap()
}

#[test]
fn entries_survive_copies_and_conversions() {
    for device in test_devices() {
        for (rows, columns) in [(0, 3), (3, 0), (1, 1), (5, 3), (2051, 3)] {
            let a = random(rows, columns, 1);
            let block = upload(&device, &a);
            assert_eq!(download(&block.try_clone().unwrap()), a);
            assert_eq!(download(&block.transposed().unwrap()), a.transpose());
            let single = block.to_precision(Precision::F32).unwrap();
            assert_eq!(DMatrix::<f32>::try_from(&single).unwrap(), a.map(|x| x as f32));
            assert_eq!(download(&Dense::identity(&device, rows, columns).unwrap()), DMatrix::identity(rows, columns));
        }
        let block = Dense::from_slice(&device, 3, 3, &[1f32, 2., 3., 4., 5., 6., 7., 8., 9.]).unwrap();
        assert_eq!(block.block(1..3, 2..3).unwrap().to_vec::<f64>().unwrap(), [8.0, 9.0]);
        let swapped = Dense::from_columns(&[&block.column(2).unwrap(), &block.column(0).unwrap()]).unwrap();
        assert_eq!(swapped.to_vec::<f64>().unwrap(), [7.0, 8.0, 9.0, 1.0, 2.0, 3.0]);
    }
}

#[test]
fn a_block_that_is_large_enough_for_pinned_buffers_survives_the_round_trip() {
    let values = random(1021, 1, 1).as_slice().repeat(8300);
    for device in test_devices() {
        let back = Dense::from_slice(&device, 1021, 8300, &values).unwrap().to_vec::<f64>().unwrap();
        assert!(bytemuck::cast_slice::<_, u8>(&back) == bytemuck::cast_slice::<_, u8>(&values));
    }
}

#[test]
fn products_of_rectangles_match_nalgebra() {
    for device in test_devices() {
        for (m, n, k) in [(1, 1, 1), (3, 2, 0), (800, 3, 5), (2, 300, 7), (3, 2, 2049), (4, 3, 11_000)] {
            let (a, b, c) = (random(k + 1, m + 2, 1), random(k, n, 2), random(m + 1, n, 3));
            let mut expected = c.clone();
            expected.rows_mut(1, m).gemm(2.0, &a.view((1, 2), (k, m)).transpose(), &b, -0.5);
            if k == 0 {
                expected.rows_mut(1, m).copy_from(&(c.rows(1, m) * -0.5));
            }
            for (precision, tolerance) in [(Precision::F64, 1e-13), (Precision::F32, 1e-5)] {
                let [a, b, mut c] = [&a, &b, &c].map(|x| upload(&device, x).to_precision(precision).unwrap());
                let a = a.view().block(1..k + 1, 2..m + 2).t();
                gemm(2.0, a, b.view(), -0.5, c.view_mut().row_range(1..m + 1)).unwrap();
                assert!((download(&c) - &expected).norm() <= tolerance * expected.norm(), "{m} x {n} x {k}");
            }
        }
    }
}

#[test]
fn a_long_inner_product_keeps_its_digits_and_its_bits() {
    for device in test_devices() {
        let x = Dense::from_slice(&device, 300_000, 2, &vec![0.1; 600_000]).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| x.inner_products(&x).unwrap().to_vec::<f64>().unwrap())
        });
        assert_eq!(one, three);
        assert!((one[0] / 3000.0 - 1.0).abs() < 1e-13, "{}", one[0]);
    }
}

#[test]
fn bad_blocks_are_errors() {
    for device in test_devices() {
        let mut a = random(2100, 3, 1).scale(1e308);
        assert!(upload(&device, &a).check_finite().is_ok());
        (a[(2060, 1)], a[(0, 2)]) = (f64::INFINITY, f64::NAN);
        let a = upload(&device, &a);
        assert!(a.check_finite().unwrap_err().to_string().contains("inf in row 2060, column 1"));
        let single = a.to_precision(Precision::F32).unwrap();
        let short = Dense::from_slice(&device, 2, 2, &[1.0]);
        for result in [a.multiply(&a), a.inner_products(&single), a.block(0..1, 2..4), short, Dense::from_columns(&[])]
        {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Argument);
        }
        assert_eq!(Dense::zeros(&device, usize::MAX, 7).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}

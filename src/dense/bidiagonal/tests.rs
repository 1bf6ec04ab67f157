use std::f64::consts::PI;

use nalgebra::DMatrix;

use super::*;
use crate::dense::entries::noise;
use crate::dense::svd::tests::assert_triplets;
use crate::dense::tests::download;
use crate::device::test_devices;

const EPSILON: f64 = f64::EPSILON;

/// Row i of a matrix of order n: its diagonal entry, and the entry to the right of that.
type Row = fn(usize, usize) -> (f64, f64);

/// Copies of Wilkinson's matrix of order 7, joined by `glue`.
fn glued(i: usize, glue: f64) -> (f64, f64) {
    ((i % 7).abs_diff(3) as f64 + 1.0, if i % 7 == 6 { glue } else { 1.0 })
}

const KINDS: [(&str, Row); 15] = [
    ("random", |i, _| (noise(5, i, 0), noise(5, i, 1))),
    ("ones", |_, _| (1.0, 1.0)),
    ("identity", |_, _| (-1.0, 0.0)),
    ("nearly the identity", |i, _| (1.0, EPSILON * noise(6, i, 0))),
    ("one large", |i, _| (if i == 0 { 1.0 } else { EPSILON }, EPSILON * EPSILON)),
    ("Wilkinson", |i, n| (i.abs_diff(n / 2) as f64, 1.0)),
    ("glued", |i, _| glued(i, 1e-8)),
    ("barely glued", |i, _| glued(i, 1e-15)),
    ("graded", |i, n| (1e-300f64.powf(i as f64 / n as f64), -1e-300f64.powf(i as f64 / n as f64))),
    ("rising", |i, n| (1e-9f64.powi((n - i) as i32 - 1), 1e-9f64.powi((n - i) as i32 - 1))),
    ("random exponents", |i, _| (1e-40f64.powf(noise(7, i, 0).abs()), 1e-40f64.powf(noise(7, i, 1).abs()))),
    ("scattered zeros", |i, _| (noise(8, i, 0).round(), noise(8, i, 1).round())),
    ("zero diagonal", |_, _| (0.0, 1.0)),
    ("values that underflow", |i, _| (1e-80, if i % 6 == 5 { 1e-90 } else { 1.0 })),
    ("zero", |_, _| (0.0, 0.0)),
];

/// The matrix times `unit`, and a dense copy of it without that factor.
fn build(device: &Device, n: usize, row: Row, unit: f64) -> (Bidiagonal, DMatrix<f64>) {
    let (diagonal, above): (Vec<_>, Vec<_>) = (0..n).map(|i| (row(i, n).0 * unit, row(i, n).1 * unit)).unzip();
    let entry = |i, j| [(i, diagonal[i]), (i + 1, above[i])].iter().find(|at| at.0 == j).map_or(0.0, |at| at.1 / unit);
    (Bidiagonal::new(device, &diagonal, &above[..n - 1]).unwrap(), DMatrix::from_fn(n, n, entry))
}

fn assert_pieces(what: &str, dense: &DMatrix<f64>, unit: f64, pieces: &[Svd]) {
    let join = |side: fn(&Svd) -> &Dense| {
        let entries = pieces.iter().flat_map(|piece| side(piece).to_vec::<f64>().unwrap());
        DMatrix::from_iterator(dense.nrows(), dense.nrows(), entries)
    };
    let mut values = Vec::from_iter(pieces.iter().flat_map(|piece| piece.values()).copied());
    // Separate calls may round equal values differently.
    values.sort_by(|a, b| b.total_cmp(a));
    assert_triplets(what, dense, unit, (join(Svd::u), &values, join(Svd::v)));
}

#[test]
fn hard_spectra_give_orthogonal_paired_vectors() {
    for device in test_devices() {
        for (name, row) in KINDS {
            for n in [1, 2, 3, 10, 43] {
                let (matrix, dense) = build(&device, n, row, 1.0);
                assert_pieces(&format!("{name} of {n} on {device}"), &dense, 1.0, &[matrix.svd(..).unwrap()]);
            }
        }
    }
}

#[test]
fn ranges_that_cut_clusters_are_orthogonal_to_each_other() {
    for device in test_devices() {
        for (name, row) in [2, 3, 7, 11, 13].map(|kind| KINDS[kind]) {
            let (matrix, dense) = build(&device, 21, row, 1.0);
            let cuts = [0, 1, 2, 2, 3, 4, 5, 7, 9, 12, 18, 19, 20, 21];
            let pieces = Vec::from_iter(cuts.windows(2).map(|cut| matrix.svd(cut[0]..cut[1]).unwrap()));
            assert_pieces(&format!("{name} on {device}"), &dense, 1.0, &pieces);
            // A vector does not depend on the range that it came in.
            let difference = download(matrix.svd(..).unwrap().u()).columns(9, 3) - download(pieces[8].u());
            assert!(difference.norm() < 50.0 * EPSILON, "{name} on {device}");
        }
    }
}

#[test]
fn entries_near_overflow_and_underflow_lose_nothing() {
    for device in test_devices() {
        for unit in [3e307, 1e-307] {
            let (matrix, dense) = build(&device, 15, KINDS[6].1, unit);
            assert_pieces(&format!("{unit:e} on {device}"), &dense, unit, &[matrix.svd(..).unwrap()]);
        }
        let extremes = [f64::MAX, 3.0, 1e-300, 5e-324, 0.0];
        assert_eq!(Bidiagonal::new(&device, &extremes, &[0.0; 4]).unwrap().values(..).unwrap(), extremes);
        let matrix = Bidiagonal::new(&device, &[f64::MAX; 2], &[f64::MAX]).unwrap();
        assert_eq!(matrix.values(..).unwrap_err().kind(), ErrorKind::NotFinite);
        assert!((matrix.values(1..).unwrap()[0] / f64::MAX - (1.25f64.sqrt() - 0.5)).abs() < 4.0 * EPSILON);
    }
}

#[test]
fn values_have_high_relative_accuracy() {
    for device in test_devices() {
        // More rows than one tile of the kernel holds.
        let n = 530;
        let ones = Bidiagonal::new(&device, &vec![1.0; n], &vec![1.0; n - 1]).unwrap();
        for indices in [0..20, n - 20..n] {
            for (value, j) in ones.values(indices.clone()).unwrap().iter().zip(indices) {
                let expected = 2.0 * ((2 * (n - j) - 1) as f64 * PI / (4 * n + 2) as f64).sin();
                assert!((value / expected - 1.0).abs() < 50.0 * EPSILON, "value {j} on {device}");
            }
        }
        // The product of the values is that of the diagonal, so an error in even the least one shows.
        let rows: [Row; 4] = [KINDS[8].1, KINDS[9].1, KINDS[10].1, |_, _| (1e-9, 1.0)];
        for row in rows {
            let (matrix, dense) = build(&device, 30, row, 1e140);
            let product = |all: &[f64]| all.iter().fold(Wide::new(1.0), |product, x| product.times(Wide::new(x.abs())));
            let [found, expected] = [&matrix.values(..).unwrap(), &matrix.entries.diagonal].map(|all| product(all));
            let ratio = found.shifted(-expected.power).rounded() / expected.fraction;
            assert!((ratio - 1.0).abs() < dense.nrows() as f64 * EPSILON, "{ratio} on {device}");
        }
    }
}

#[test]
fn intervals_select_their_values() {
    for device in test_devices() {
        let matrix = Bidiagonal::new(&device, &[0.0, -3.0, 1e-200, 3.0, 7.0, 0.1], &[0.0; 5]).unwrap();
        let bounds = [-1.0, 5e-324, 0.1, 3.0, 3.0, 7.0, 1e300, f64::INFINITY];
        let found = Vec::from_iter(bounds.windows(2).map(|pair| matrix.indices_of(pair[0]..pair[1]).unwrap()));
        assert_eq!(found, [5..6, 4..5, 3..4, 3..3, 1..3, 0..1, 0..0]);
        assert_eq!(matrix.values(1..=3).unwrap(), [3.0, 3.0, 0.1]);
    }
}

#[test]
fn batches_cover_the_range_and_a_small_budget_says_what_would_do() {
    for device in test_devices() {
        let (matrix, dense) = build(&device, 30, KINDS[11].1, 1.0);
        let message = matrix.svd_in_batches(.., 100, |_, _| Ok(())).unwrap_err().to_string();
        let least: usize = message.split(' ').nth_back(2).unwrap().parse().unwrap();
        for (budget, counts) in [(least, 30..31), (least + 5000, 3..6), (usize::MAX, 1..2)] {
            let (mut pieces, mut next) = (Vec::new(), 0);
            let take = |indices: Range<usize>, svd: Svd| {
                assert_eq!(indices, next..next + svd.values().len());
                next = indices.end;
                pieces.push(svd);
                Ok(())
            };
            matrix.svd_in_batches(.., budget, take).unwrap();
            assert!(counts.contains(&pieces.len()), "{} batches", pieces.len());
            assert_pieces(&format!("{budget} bytes on {device}"), &dense, 1.0, &pieces);
        }
    }
}

#[test]
fn bad_input_is_refused() {
    for device in test_devices() {
        let error = Bidiagonal::new(&device, &[1.0; 3], &[1.0, f64::INFINITY]).unwrap_err();
        assert!(error.to_string().contains("inf in row 1, column 2"), "{error}");
        assert_eq!(Bidiagonal::new(&device, &[1.0; 3], &[1.0; 3]).unwrap_err().kind(), ErrorKind::Argument);
        let matrix = Bidiagonal::new(&device, &[1.0; 3], &[1.0; 2]).unwrap();
        let errors = [matrix.values(..4).err(), matrix.svd(4..).err(), matrix.values(..=usize::MAX).err()];
        for error in errors.into_iter().chain([2.0..1.0, 0.0..f64::NAN].map(|values| matrix.indices_of(values).err())) {
            assert_eq!(error.unwrap().kind(), ErrorKind::Argument);
        }
        let empty = Bidiagonal::new(&device, &[], &[]).unwrap();
        assert!(empty.svd(..).unwrap().values().is_empty() && empty.indices_of(1.0..2.0).unwrap().is_empty());
    }
}

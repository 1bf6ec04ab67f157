//! Assertions on exact results and on errors.

use gusset::{ErrorKind, Field};

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let scale = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-10 * scale), "{found:?} is not {expected:?}");
}

#[track_caller]
pub fn assert_field(field: &Field, exact: impl FnMut(&[f64], &mut [f64])) {
    let exact = Field::from_fn(field.space(), exact).unwrap();
    assert_close(&field.vector().to_vec().unwrap(), &exact.vector().to_vec().unwrap());
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: gusset::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}

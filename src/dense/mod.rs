//! Dense blocks on one device, and their factorisations.

mod block;
mod entries;
mod product;
mod qr;
#[cfg(test)]
mod tests;
mod triangular;
mod view;

pub use block::{Dense, Precision, Real};
pub(crate) use product::gemm;
pub use qr::{Products, Qr, QrOptions};
pub(crate) use view::View;

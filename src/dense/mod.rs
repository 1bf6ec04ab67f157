//! Dense blocks on one device, and their factorisations.

mod block;
mod entries;
mod product;
#[cfg(test)]
mod tests;
mod view;

pub use block::{Dense, Precision, Real};
pub(crate) use product::gemm;
pub(crate) use view::View;

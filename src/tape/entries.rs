//! The tape of an expression whose shape is not known beforehand.

use super::geometry::Setting;
use super::lower::Lowering;
use super::steps::Tape;
use crate::error::{Result, bail};
use crate::form::Expr;

/// A tape whose outputs are the entries of an expression, row by row.
pub(crate) struct Entries {
    pub(crate) tape: Tape,
    pub(crate) shape: Vec<usize>,
    /// The highest order of an element in it, or 0.
    pub(crate) order: usize,
}

impl Entries {
    pub(crate) fn of(expr: Expr, setting: Setting) -> Result<Self> {
        let mut lowering = Lowering::new(setting, [None, None])?;
        let value = lowering.lower(expr, None)?;
        if value.tensor.entries.iter().any(|&entry| lowering.graph.arguments(entry) != 0) {
            bail!(Form, "{expr:?} holds a test or a trial function, so it has no value; use space.coefficient(..)");
        }
        let entries = value.tensor.entries.iter().map(|&entry| lowering.settle(entry)).collect::<Result<Vec<_>>>()?;
        let tape = Tape::new(&lowering.graph, &entries, setting)?;
        Ok(Self { tape, shape: value.tensor.shape, order: value.order.unwrap_or(0) })
    }
}

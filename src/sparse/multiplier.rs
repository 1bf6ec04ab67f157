//! The products that a multigrid cycle takes.

use super::multiply::{Relax, Task};
use super::{Format, Layout, Matrix, Operator, Rounded};
use crate::device::Buffer;
use crate::error::Result;
use crate::vector::Vector;

/// A matrix and its layout. Its products check nothing that a user could get wrong.
#[derive(Clone, Copy)]
pub(crate) struct Multiplier<'a> {
    pub(crate) matrix: &'a Matrix,
    layout: &'a Layout,
    copy: Option<&'a Rounded>,
}

impl<'a> Multiplier<'a> {
    pub(super) fn new(matrix: &'a Matrix, layout: &'a Layout) -> Self {
        Self { matrix, layout, copy: None }
    }

    pub(crate) fn format(&self) -> Format {
        self.layout.format()
    }

    /// A copy of the values in f32, if the format can use one.
    pub(crate) fn rounded(&self) -> Result<Option<Rounded>> {
        self.layout.rounded(self.matrix)
    }

    /// The same product with such a copy, if there is one.
    pub(crate) fn with(self, copy: &'a Option<Rounded>) -> Self {
        Self { copy: copy.as_ref(), ..self }
    }

    fn task<'b>(&'b self, x: &'b Vector, y: &'b mut Vector) -> Task<'b> {
        Task::new(self.matrix, vec![(x.buffer(), y.buffer_mut())])
    }

    /// y = A x + `keep` y.
    pub(crate) fn apply(&self, x: &Vector, keep: f64, y: &mut Vector) -> Result<()> {
        let mut task = self.task(x, y);
        task.beta = keep;
        self.layout.multiply_rounded(task, self.copy)
    }

    /// y = b − A x. With a weight and the inverses of the diagonal blocks, y = x + weight D⁻¹ (b − A x).
    pub(crate) fn relax(
        &self,
        b: &Vector,
        x: &Vector,
        step: Option<(f64, &Buffer<f64>)>,
        y: &mut Vector,
    ) -> Result<()> {
        self.layout.multiply_rounded(self.task(x, y).relaxed(Relax { b: b.buffer(), step }), self.copy)
    }
}

/// A matrix that is kept together with its layout, in the format that the selector gives it.
pub(crate) struct Converted {
    pub(crate) matrix: Matrix,
    layout: Option<Layout>,
}

impl Converted {
    /// Holds a matrix whose values are still to come.
    pub(crate) fn new(matrix: Matrix) -> Self {
        Self { matrix, layout: None }
    }

    /// Takes in the matrix's present values. The first call settles the format, for so many products, and the precision.
    pub(crate) fn convert(&mut self, products: usize, single: bool) -> Result<()> {
        let operator = match self.layout.take() {
            Some(layout) => Operator::refreshed(&self.matrix, layout)?,
            None if single => Operator::in_own_format(&self.matrix, products)?.rounded_to_f32()?,
            None => Operator::in_own_format(&self.matrix, products)?,
        };
        self.layout = Some(operator.into_layout());
        Ok(())
    }

    pub(crate) fn multiplier(&self) -> Multiplier<'_> {
        Multiplier::new(&self.matrix, self.layout.as_ref().expect("a matrix is converted before its first product"))
    }
}

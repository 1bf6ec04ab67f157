//! An expression at the nodes of a space.

use super::columns::Columns;
use super::part::not_finite;
use super::sampler::Sampler;
use super::{Inputs, cpu, gpu};
use crate::device::Buffer;
use crate::error::Result;
use crate::form::Expr;
use crate::space::{Field, Space};
use crate::tape::{Program, Tape};
use crate::vector::Vector;

/// An expression, lowered for each block of a space.
pub(crate) struct Interpolator {
    space: Space,
    expr: Expr,
    components: usize,
    blocks: Vec<(Sampler, Evaluator)>,
}

/// What runs a sampler's tape.
enum Evaluator {
    Cpu(Program),
    Gpu(gpu::Interpolation),
}

impl Interpolator {
    /// The expression must be a scalar if `components` is 1, and otherwise have the shape of the space's values.
    pub(crate) fn new(space: &Space, expr: Expr, components: usize) -> Result<Self> {
        space.check_plain("a value at nodes")?;
        let (mesh, shape) = (space.mesh(), if components == 1 { Vec::new() } else { space.element().value_shape() });
        let blocks = (0..mesh.blocks().len()).map(|index| {
            let columns = Columns::whole(mesh, index, false)?;
            let tape = Tape::of_expression(expr, columns.setting(), &shape)?;
            let sampler = Sampler::new(&columns, tape, space.basis(index)?.nodes())?;
            let evaluator = match mesh.device().gpu() {
                Some(device) => Evaluator::Gpu(gpu::Interpolation::new(device, &sampler)?),
                None => Evaluator::Cpu(Program::new(&sampler.tape)),
            };
            Ok((sampler, evaluator))
        });
        Ok(Self { space: space.clone(), expr, components, blocks: blocks.collect::<Result<_>>()? })
    }

    /// The components at each of the listed nodes of the space, or at all of them.
    pub(crate) fn at_nodes(&self, nodes: Option<&Buffer<u32>>, inputs: &Inputs) -> Result<Buffer<f64>> {
        let mesh = self.space.mesh();
        let mut values = mesh.device().scratch(nodes.map_or(self.space.node_count(), Buffer::len) * self.components)?;
        for (block, ((sampler, evaluator), transposed)) in self.blocks.iter().zip(self.space.transposed()?).enumerate()
        {
            let bad_cell = match evaluator {
                Evaluator::Gpu(kernel) => kernel.run(sampler, transposed, nodes, inputs, &mut values)?,
                Evaluator::Cpu(program) => cpu::interpolate(sampler, program, transposed, nodes, inputs, &mut values)?,
            };
            if let Some(cell) = bad_cell {
                return Err(not_finite(&format!("{:?}", self.expr), mesh, block, cell));
            }
        }
        Ok(values)
    }
}

impl Field {
    /// The field that equals an expression at each node of the space, computed on the device.
    ///
    /// Where the expression jumps between cells, as a gradient does, a shared node takes the value from one of them.
    /// Project such an expression instead, or use a discontinuous element.
    pub fn interpolate(space: &Space, expr: impl Into<Expr>, inputs: &Inputs) -> Result<Self> {
        let expr = expr.into();
        if space.is_mixed() {
            let part = |index, part: &Space| Self::interpolate(part, expr.part_of(space.element(), index), inputs);
            return Self::part_by_part(space, part);
        }
        let values = Interpolator::new(space, expr, space.element().components())?.at_nodes(None, inputs)?;
        Self::from_vector(space, Vector::from_buffer(values))
    }
}

//! Putting a kernel's source together, and launching it.

use crate::assembly::Inputs;
use crate::assembly::sampler::Sampler;
use crate::device::{Argument, Buffer, Gpu, Grid, Kernel, Source, source};
use crate::error::Result;
use crate::tape::{FactorTape, Printed, Tape};

/// The sizes that every template is compiled for. An argument that the form lacks has one node and one component.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) points: usize,
    pub(super) test_nodes: usize,
    pub(super) trial_nodes: usize,
    pub(super) block: (usize, usize),
}

/// A kernel's whole source.
pub(super) struct Template {
    printed: Printed,
    pub(super) text: String,
}

impl Template {
    /// A template round the tape of an integrand's row. `settings` are the lines that this template alone needs.
    pub(super) fn integral(template: Source, factors: &FactorTape, sizes: Sizes, settings: &str) -> Self {
        let each = factors.slots.iter().enumerate().map(|(output, (test, trial))| {
            format!(" X({output}, {}, {}, {})", test.component, trial.component, trial.derivative)
        });
        let settings = format!("#define EACH_FACTOR(X){}\n{settings}", each.collect::<String>());
        Self::new(template, Printed::new(&factors.tape, true), sizes, &settings)
    }

    /// The template that evaluates an expression at the nodes of a cell.
    ///
    /// It does not fuse products, so that `sqrt(r * r - x * x)` is 0 at x = r, and not NaN.
    pub(super) fn interpolation(tape: &Tape, nodes: usize) -> Self {
        let sizes = Sizes { points: nodes, test_nodes: nodes, trial_nodes: 1, block: (1, 1) };
        Self::new(source!("assembly/interpolate.cuh"), Printed::new(tape, false), sizes, "")
    }

    /// The template that evaluates an expression at any number of points, and does not fuse products either.
    pub(super) fn samples(tape: &Tape) -> Self {
        let sizes = Sizes { points: 1, test_nodes: 1, trial_nodes: 1, block: (1, 1) };
        Self::new(source!("assembly/samples.cuh"), Printed::new(tape, false), sizes, "")
    }

    pub(super) fn new(template: Source, printed: Printed, sizes: Sizes, settings: &str) -> Self {
        let Sizes { points, test_nodes, trial_nodes, block: (test, trial) } = sizes;
        let text = format!(
            "{settings}\n{}constexpr int POINTS = {points}, TEST_NODES = {test_nodes}, TRIAL_NODES = {trial_nodes};\n\
             constexpr int TEST_COMPONENTS = {test}, TRIAL_COMPONENTS = {trial};\n{}{}",
            printed.text,
            source!("assembly/cell.cuh").text,
            template.text
        );
        Self { printed, text }
    }

    pub(super) fn load(self, gpu: &'static Gpu) -> Result<Compiled> {
        Ok(Compiled { kernel: gpu.generated_kernel(&self.text, "assemble")?, printed: self.printed })
    }
}

/// A loaded template.
pub(super) struct Compiled {
    kernel: Kernel,
    printed: Printed,
}

/// A loaded template with the inputs of one call, and the word in which it reports what is not finite.
pub(super) struct Call {
    kernel: Kernel,
    inputs: Vec<u64>,
    _more_uniforms: Buffer<f64>,
    pub(super) flag: Buffer<u32>,
}

impl Compiled {
    pub(super) fn bind(&self, sampler: &Sampler, inputs: &Inputs) -> Result<Call> {
        let (binding, device) = (sampler.bind(inputs)?, sampler.device());
        let sources = binding.sources.iter();
        let sources = Vec::from_iter(
            sources.map(|bound| [bound.nodes.address(0), bound.values.address(0), bound.basis.address(0)]),
        );
        let (inputs, _more_uniforms) = self.printed.inputs(device, &sources, &binding.constants)?;
        let mut flag = device.scratch(1)?;
        flag.fill_bytes(0xff)?;
        Ok(Call { kernel: self.kernel, inputs, _more_uniforms, flag })
    }
}

impl Call {
    /// Launches the kernel with its inputs, and then these arguments.
    ///
    /// # Safety
    /// As for [`Kernel::launch`], and the sampler and the fields that were bound are still alive.
    pub(super) unsafe fn launch(&self, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        // SAFETY: by the contract. Binding checked that each field has its source's mesh and element.
        unsafe { self.kernel.launch(grid, &[&[&self.inputs as &dyn Argument], arguments].concat()) }
    }

    /// Waits for the launches, and returns the least index that they flagged.
    pub(super) fn finish(self) -> Result<Option<usize>> {
        Ok(Some(self.flag.get(0)?).filter(|&index| index != u32::MAX).map(|index| index as usize))
    }
}

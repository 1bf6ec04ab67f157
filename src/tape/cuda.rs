//! Prints a tape as CUDA, for the templates under `kernels/assembly`.
//!
//! The text holds only the tape's structure. Names never reach it, and nor does any number but 0 and ±1: each use of a
//! constant is a launch argument of its own.

use std::fmt::Write;

use super::graph::{Arithmetic, Input, Node, implementation};
use super::steps::{SourceBasis, Tape};
use crate::device::{Buffer, Device};
use crate::error::Result;

/// The constants that travel in a launch's 4 KB of arguments. The rest go through a buffer.
const BY_VALUE: usize = 256;

/// A tape as `struct Cell`, which has three functions:
/// - `each_source(in, f)` calls `f(nodal, source, offset)`, where `offset` counts the components of earlier sources
///   that have more than one node;
/// - `begin(in)` runs the steps for each cell, once the sources are loaded;
/// - `evaluate(in, point, test, out)` runs those for a point, and writes the outputs.
pub(crate) struct Printed {
    pub(crate) text: String,
    /// The constant behind each launch argument.
    uniforms: Vec<usize>,
}

struct Printer<'a> {
    tape: &'a Tape,
    fused: bool,
    uniforms: Vec<usize>,
}

impl Printer<'_> {
    fn operand(&mut self, step: usize) -> String {
        match self.tape.steps[step] {
            _ if step >= self.tape.cell_start => format!("v{}", step - self.tape.cell_start),
            Node::Literal(bits) if [0.0, 1.0, -1.0].contains(&f64::from_bits(bits)) => {
                format!("{:?}", f64::from_bits(bits))
            }
            _ => {
                self.uniforms.push(step);
                match self.uniforms.len() - 1 {
                    index @ ..BY_VALUE => format!("in.uniforms[{index}]"),
                    index => format!("in.more_uniforms[{}]", index - BY_VALUE),
                }
            }
        }
    }

    fn formula(&mut self, node: Node) -> String {
        let operands = node.operands().map(|step| self.operand(step)).collect::<Vec<_>>();
        let call = |name: &str| format!("{name}({})", operands.join(", "));
        match node {
            Node::Input(Input::Sample(symbol, slot)) => {
                format!("x{}[{}].at[{}]", self.tape.source_index(symbol), slot.component, slot.derivative)
            }
            Node::Input(Input::TestBasis(slot)) => format!("test.at[{slot}]"),
            Node::Neg(_) => call("-"),
            Node::Math(math, _) => call(implementation(math).0),
            Node::Binary(Arithmetic::Add, ..) => operands.join(" + "),
            Node::Binary(Arithmetic::Sub, ..) => operands.join(" - "),
            Node::Binary(Arithmetic::Mul, ..) if self.fused => operands.join(" * "),
            Node::Binary(Arithmetic::Mul, ..) => call("__dmul_rn"),
            Node::Binary(Arithmetic::Div, ..) => operands.join(" / "),
            Node::Binary(Arithmetic::Pow, ..) => call("pow"),
            Node::Binary(Arithmetic::Atan2, ..) => call("atan2"),
            Node::Select(_) => call("if_less"),
            other => unreachable!("{other:?} is no step of a cell or a point"),
        }
    }

    fn stage(
        &mut self,
        text: &mut String,
        steps: std::ops::Range<usize>,
        point: &str,
        prefix: &str,
    ) -> std::fmt::Result {
        for (index, source) in self.tape.sources.iter().enumerate() {
            let count = if let SourceBasis::Layered(_, layers) = source.basis { layers } else { source.components };
            writeln!(text, "        Slots x{index}[{count}];")?;
            writeln!(text, "        s{index}.sample(in.sources[{index}], BASIS({index}), {point}, x{index});")?;
        }
        steps.into_iter().try_for_each(|step| {
            writeln!(text, "        {prefix}{} = {};", self.operand(step), self.formula(self.tape.steps[step]))
        })
    }

    fn cell(&mut self, text: &mut String) -> std::fmt::Result {
        let tape = self.tape;
        if tape.sources.iter().any(|source| matches!(source.basis, SourceBasis::Layered(..))) {
            text.push_str(include_str!("../../kernels/tape/layered.cuh"));
        }
        writeln!(text, "struct Cell {{")?;
        for (index, source) in tape.sources.iter().enumerate() {
            let nodes = source.basis.len();
            match source.basis {
                SourceBasis::Nodal(_) => {
                    writeln!(text, "    Nodal<{nodes}, {}, {}> s{index};", source.components, source.linear)?
                }
                SourceBasis::Layered(_, layers) => writeln!(text, "    Layered<{nodes}, {layers}> s{index};")?,
            }
        }
        (tape.cell_start..tape.point_start)
            .try_for_each(|step| writeln!(text, "    double {};", self.operand(step)))?;
        writeln!(text, "    template <typename F> INLINE void each_source(const Inputs &in, F f) {{")?;
        let mut offset = 0;
        for (index, source) in tape.sources.iter().enumerate() {
            writeln!(text, "        f(s{index}, in.sources[{index}], {offset});")?;
            offset += if source.basis.len() > 1 { source.components } else { 0 };
        }
        writeln!(text, "    }}\n    INLINE void begin(const Inputs &in) {{")?;
        self.stage(text, tape.cell_start..tape.point_start, "0", "")?;
        writeln!(
            text,
            "    }}\n    INLINE void evaluate(const Inputs &in, int point, const Slots &test, double *out) const {{"
        )?;
        self.stage(text, tape.point_start..tape.steps.len(), "point", "const double ")?;
        for (index, &step) in tape.outputs.iter().enumerate() {
            writeln!(text, "        out[{index}] = {};", self.operand(step))?;
        }
        writeln!(text, "    }}\n}};")
    }
}

impl Printed {
    /// With `fused` off, each product is rounded by itself, as it is on the host.
    pub(crate) fn new(tape: &Tape, fused: bool) -> Self {
        let (mut printer, mut cell) = (Printer { tape, fused, uniforms: Vec::new() }, String::new());
        printer.cell(&mut cell).expect("a string takes any text");
        let text = format!(
            "constexpr int DIMENSION = {}, SOURCES = {}, UNIFORMS = {}, OUTPUTS = {};\n{}{cell}",
            tape.setting.cell_type.dimension(),
            tape.sources.len().max(1),
            printer.uniforms.len().clamp(1, BY_VALUE),
            tape.outputs.len(),
            include_str!("../../kernels/tape/sampling.cuh"),
        );
        Self { text, uniforms: printer.uniforms }
    }

    /// The kernel's `struct Inputs`, from each source's three addresses, and a buffer that must outlive the launch call.
    pub(crate) fn inputs(
        &self,
        device: &Device,
        sources: &[[u64; 3]],
        constants: &[f64],
    ) -> Result<(Vec<u64>, Buffer<f64>)> {
        let mut values = Vec::from_iter(self.uniforms.iter().map(|&step| constants[step]));
        let more = device.upload(values.split_off(values.len().min(BY_VALUE)))?;
        values.resize(values.len().max(1), 0.0);
        let mut words = if sources.is_empty() { vec![0; 3] } else { sources.concat() };
        words.extend(values.iter().map(|value| value.to_bits()).chain([more.address(0)]));
        Ok((words, more))
    }
}

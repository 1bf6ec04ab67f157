//! Runs a tape on the CPU, over a batch of cells at once.

use pulp::Simd;

use super::batch::{Batch, Batches, WIDEST_BATCH, add_scaled, both, lanes, splat};
use super::graph::{Arithmetic, implementation, select};
use super::program::{Code, Instruction, Program};
use super::steps::{Source, SourceBasis, Tape};
use crate::form::Math;

/// The data behind one of a tape's sources.
pub(crate) struct Samples<'a> {
    /// The nodes of each cell.
    pub(crate) nodes: &'a [u32],
    /// The components at each node.
    pub(crate) values: &'a [f64],
    /// The value and reference derivatives of each basis function, point by point.
    pub(crate) basis: &'a [[f64; 4]],
}

/// One thread's registers.
pub(crate) struct Machine<'a, S: Simd> {
    simd: S,
    tape: &'a Tape,
    program: &'a Program,
    data: &'a [Samples<'a>],
    registers: Batches<S>,
    /// For each source, the batch's values: component by component, then node by node.
    nodal: Vec<Batches<S>>,
}

impl<'a, S: Simd> Machine<'a, S> {
    #[inline(always)]
    pub(crate) fn new(
        simd: S,
        tape: &'a Tape,
        program: &'a Program,
        constants: &[f64],
        data: &'a [Samples<'a>],
    ) -> Self {
        let mut registers = Batches::<S>::zeros(program.registers);
        for (register, &constant) in registers.iter_mut().zip(constants) {
            *register = splat(simd, constant);
        }
        let nodal = tape.sources.iter().map(|source| Batches::zeros(source.basis.len() * source.components)).collect();
        Self { simd, tape, program, data, registers, nodal }
    }

    /// Starts on up to a batch of cells. Spare lanes keep whatever they held.
    #[inline(always)]
    pub(crate) fn load(&mut self, cells: impl Iterator<Item = usize>) {
        let (mut list, mut count) = ([0; WIDEST_BATCH], 0);
        for (place, cell) in list.iter_mut().zip(cells) {
            (*place, count) = (cell, count + 1);
        }
        let cells = &list[..count];
        for ((source, data), nodal) in self.tape.sources.iter().zip(self.data).zip(&mut self.nodal) {
            let (arity, nodal) = (source.basis.len(), bytemuck::cast_slice_mut::<_, f64>(nodal));
            // The compiler unrolls the sizes that it is given as constants, which matters where the tape is short.
            match (arity, source.components) {
                (3, 2) => gather::<3, 2>(data, source, cells, lanes::<S>(), nodal),
                (4, 3) => gather::<4, 3>(data, source, cells, lanes::<S>(), nodal),
                (_, 1) => gather::<0, 1>(data, source, cells, lanes::<S>(), nodal),
                (_, 3) => gather::<0, 3>(data, source, cells, lanes::<S>(), nodal),
                _ => gather::<0, 0>(data, source, cells, lanes::<S>(), nodal),
            }
        }
        self.run(0, 0);
    }

    /// Moves to a point of the loaded cells.
    #[inline(always)]
    pub(crate) fn evaluate(&mut self, point: usize) {
        self.run(1, point);
    }

    #[inline(always)]
    pub(crate) fn output(&self, index: usize) -> Batch<S> {
        self.registers[self.program.outputs[index]]
    }

    #[inline(always)]
    fn run(&mut self, stage: usize, point: usize) {
        let (simd, stage, registers) = (self.simd, &self.program.stages[stage], &mut self.registers[..]);
        for sample in &stage.samples {
            let source = &self.tape.sources[sample.source];
            if let SourceBasis::Layered(_, layers) = source.basis {
                let moments = &self.nodal[sample.source][..];
                let basis = &self.data[sample.source].basis[(point * layers + sample.component) * moments.len()..];
                for (register, slot) in (sample.register..).zip(if sample.gradient { 1..4 } else { 0..1 }) {
                    registers[register] = splat(simd, 0.0);
                    for (&moment, basis) in moments.iter().zip(basis) {
                        registers[register] = add_scaled(simd, registers[register], basis[slot], moment);
                    }
                }
                continue;
            }
            let nodal = &self.nodal[sample.source][sample.component * source.basis.len()..][..source.basis.len()];
            let basis = &self.data[sample.source].basis[point * nodal.len()..][..nodal.len()];
            let mut sums = [splat(simd, 0.0); 3];
            if !sample.gradient {
                for (&value, basis) in nodal.iter().zip(basis) {
                    sums[0] = add_scaled(simd, sums[0], basis[0], value);
                }
                registers[sample.register] = sums[0];
                continue;
            }
            // Differences from the first node keep a far origin from costing digits.
            for node in 1..nodal.len() {
                let difference = both!(simd.sub_f64s(nodal[node], nodal[0]));
                if source.linear {
                    registers[sample.register + node - 1] = difference;
                    continue;
                }
                for axis in 0..3 {
                    sums[axis] = add_scaled(simd, sums[axis], basis[node][axis + 1], difference);
                }
            }
            if !source.linear {
                registers[sample.register..][..3].copy_from_slice(&sums);
            }
        }
        for instruction @ Instruction { code, result, operands } in &stage.instructions {
            // SAFETY: a program names only the registers that it counts, and there are that many.
            let [a, b, c] = unsafe { [0, 1, 2].map(|which| registers.get_unchecked(operands[which] as usize)) };
            let value = match code {
                Code::Add => both!(simd.add_f64s(a, b)),
                Code::Sub => both!(simd.sub_f64s(a, b)),
                Code::Mul => both!(simd.mul_f64s(a, b)),
                Code::MulAdd => both!(simd.mul_add_e_f64s(a, b, c)),
                Code::MulSub => {
                    let minus_c = both!(simd.neg_f64s(c));
                    both!(simd.mul_add_e_f64s(a, b, minus_c))
                }
                Code::SubMul => both!(simd.negate_mul_add_e_f64s(a, b, c)),
                Code::Neg => both!(simd.neg_f64s(a)),
                Code::Binary(Arithmetic::Div) => both!(simd.div_f64s(a, b)),
                Code::Math(Math::Abs) => both!(simd.abs_f64s(a)),
                Code::Math(Math::Sqrt) => both!(simd.sqrt_f64s(a)),
                _ => {
                    lane_by_lane(instruction, lanes::<S>(), bytemuck::cast_slice_mut(registers));
                    continue;
                }
            };
            // SAFETY: as above.
            unsafe { *registers.get_unchecked_mut(*result as usize) = value };
        }
    }
}

/// Copies the cells' nodal values into their lanes. `NODES` and `COMPONENTS` are the source's own sizes, or 0.
#[inline(never)]
fn gather<const NODES: usize, const COMPONENTS: usize>(
    data: &Samples,
    source: &Source,
    cells: &[usize],
    lanes: usize,
    out: &mut [f64],
) {
    let nodes = if NODES == 0 { source.basis.len() } else { NODES };
    let components = if COMPONENTS == 0 { source.components } else { COMPONENTS };
    assert!(cells.len() <= lanes && nodes * components * lanes <= out.len());
    let (table, values) = (data.nodes, data.values);
    for (lane, &cell) in cells.iter().enumerate() {
        for (local, &node) in table[cell * nodes..][..nodes].iter().enumerate() {
            for (component, &value) in values[node as usize * components..][..components].iter().enumerate() {
                // SAFETY: by the assertion.
                unsafe { *out.get_unchecked_mut((component * nodes + local) * lanes + lane) = value };
            }
        }
    }
}

/// The operations that have no SIMD instruction.
#[inline(never)]
fn lane_by_lane(&Instruction { code, result, operands }: &Instruction, lanes: usize, registers: &mut [f64]) {
    for lane in 0..lanes {
        let values = operands.map(|operand| registers[operand as usize * lanes + lane]);
        registers[result as usize * lanes + lane] = match code {
            Code::Binary(op) => op.apply(values[0], values[1]),
            Code::Math(math) => implementation(math).1(values[0]),
            _ => select(values),
        };
    }
}

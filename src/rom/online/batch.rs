//! Many samples at once, on all cores or on a GPU.

use std::fmt;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::answer::place_of;
use super::{Answer, Kind, ReducedModel, Weights};
use crate::dense::{Dense, View, gemm};
use crate::device::{Device, Gpu, Grid, Scalar, Source, source};
use crate::error::{Error, Result, bail};
use crate::rom::orthonormal::{download, upload};
use crate::vector::ranges;

const KERNELS: Source = source!("rom/batch.cu");

/// The samples whose weights or answers the host holds at once. It prepares the next while a GPU works on these.
const CHUNK: usize = 1 << 15;

/// The threads of a system, and the entries of those that are worked on outside shared memory at once.
const THREADS: usize = 256;
const ROOM: usize = 1 << 25;

/// The columns of a triangle that the kernel eliminates together.
const PANEL: usize = 4;

/// The answers for many samples. Their states stay on the device that found them.
pub struct Batch {
    kind: Kind,
    names: Arc<[String]>,
    /// A column for each state of each answer.
    states: Dense,
    per_answer: usize,
    marks: Vec<f64>,
    outputs: Vec<Vec<f64>>,
    extrapolated: Vec<usize>,
}

impl Batch {
    /// An output's value in each state of each answer in turn.
    pub fn output(&self, name: &str) -> Result<&[f64]> {
        Ok(&self.outputs[place_of(&self.names, name)?])
    }

    /// The indices of the samples that lie outside the trained ranges, ascending.
    pub fn extrapolated(&self) -> &[usize] {
        &self.extrapolated
    }

    /// The answer for one sample, counted from 0.
    pub fn answer(&self, index: usize) -> Result<Answer> {
        let count = self.states.columns() / self.per_answer;
        if index >= count {
            bail!(Argument, "there is no sample {index}: there are {count}, from 0");
        }
        let own = index * self.per_answer..(index + 1) * self.per_answer;
        Ok(Answer {
            kind: self.kind,
            names: self.names.clone(),
            states: download(&self.states.block(0..self.states.rows(), own.clone())?)?,
            marks: self.marks.get(own.clone()).unwrap_or_default().to_vec(),
            outputs: DMatrix::from_fn(own.len(), self.names.len(), |state, at| self.outputs[at][own.start + state]),
            is_extrapolated: self.extrapolated.binary_search(&index).is_ok(),
        })
    }
}

/// The result for each sample, or the error of the first that has one.
fn each<S: AsRef<[f64]> + Sync, T: Send>(
    samples: &[S],
    first: usize,
    work: impl Fn(&[f64]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results: Vec<_> = samples.par_iter().map(|sample| work(sample.as_ref())).collect();
    (first..)
        .zip(results)
        .map(|(index, result)| result.map_err(|cause: Error| cause.within(format_args!("sample {index}"))))
        .collect()
}

impl ReducedModel {
    /// The answers for many samples, on all of the CPU's cores or on a GPU. A GPU takes only steady linear models.
    pub fn solve_many(&self, device: &Device, samples: &[impl AsRef<[f64]> + Sync]) -> Result<Batch> {
        if device.is_gpu() && self.kind != Kind::Steady {
            bail!(Unsupported, "a GPU answers batches of steady linear models alone; give Device::cpu() for this one");
        }
        let per_answer = match self.kind {
            Kind::Transient(steps) => steps.count,
            Kind::Modal(count) => count,
            _ => 1,
        };
        let outside = each(samples, 0, |sample| self.parameters.is_outside(sample))?;
        let mut batch = Batch {
            kind: self.kind,
            names: self.names.clone(),
            states: Dense::scratch(device, self.gram.nrows(), per_answer.saturating_mul(samples.len()), Scalar::F64)?,
            per_answer,
            marks: Vec::new(),
            outputs: vec![Vec::new(); self.outputs.len()],
            extrapolated: (0..samples.len()).filter(|&index| outside[index]).collect(),
        };
        if let Some(gpu) = device.gpu() {
            return self.on_gpu(gpu, samples, &mut batch).map(|()| batch);
        }
        for chunk in ranges(samples.len(), (CHUNK / per_answer).max(rayon::current_num_threads())) {
            let (answers, mut states) =
                (each(&samples[chunk.clone()], chunk.start, |sample| self.solve(sample))?, Vec::new());
            for answer in answers {
                states.extend_from_slice(answer.states.as_slice());
                batch.marks.extend(answer.marks);
                batch.outputs.iter_mut().zip(answer.outputs.column_iter()).for_each(|(all, own)| all.extend(&own));
            }
            batch.states.view_mut().column_range(chunk.start * per_answer..chunk.end * per_answer).write(&states)?;
        }
        Ok(batch)
    }

    fn on_gpu(&self, gpu: &'static Gpu, samples: &[impl AsRef<[f64]> + Sync], batch: &mut Batch) -> Result<()> {
        let (device, kernel) = (batch.states.device().clone(), gpu.kernel(KERNELS, "solve_reduced", &[])?);
        let (width, size, sets) =
            (self.gram.nrows(), self.size(), [&self.operators[0].weights, &self.load.weights, &self.lifts[0]]);
        let (matrices, loads) =
            (device.upload(self.operators[0].terms.as_slice())?, device.upload(self.load.terms.as_slice())?);
        let triangles = self.is_symmetric.then(|| device.upload(self.triangles().as_slice())).transpose()?;
        // The entries of a whole system, with an odd distance between columns, and those of a triangle and its panel.
        let (whole, packed) = ((size | 1) * (size + 1), size * (size + 3) / 2 + PANEL * (size + 1));
        let holds = |entries: usize, blocks: usize| blocks * (entries * size_of::<f64>() + 1024) <= gpu.shared_limit();
        let shared = if holds(whole, if self.is_symmetric { 4 } else { 1 }) { whole.max(packed) } else { packed };
        let shared = if holds(shared, 1) { shared } else { 0 };
        let blocks = if shared < whole { ROOM.div_ceil(whole) } else { CHUNK }.min(samples.len());
        let room = (shared < whole).then(|| device.scratch::<f64>(blocks * whole.max(packed))).transpose()?;
        let (mut states, mut failed) =
            (device.scratch::<f64>(width * CHUNK.min(samples.len()))?, device.scratch::<u64>(1)?);
        failed.fill_bytes(u8::MAX)?;
        let sizes = [width, size].into_iter().chain(sets.map(Weights::len)).chain([shared, whole.max(packed)]);
        let sizes = Vec::from_iter(sizes.map(|size| size as u64));
        for chunk in ranges(samples.len(), CHUNK) {
            let all =
                |sample: &[f64]| Ok(sets.map(|set| set.at(sample)).into_iter().collect::<Result<Vec<_>>>()?.concat());
            let weights = device.upload(each(&samples[chunk.clone()], chunk.start, all)?.concat())?;
            let grid = Grid::new(chunk.len().min(blocks), THREADS).shared(shared * size_of::<f64>());
            // SAFETY: the sizes are those of the terms and the weights, and each block has room for a system.
            unsafe {
                kernel.launch(
                    grid,
                    &[
                        &sizes,
                        &chunk.start,
                        &chunk.len(),
                        &matrices,
                        &triangles.as_ref(),
                        &loads,
                        &weights,
                        &room.as_ref(),
                        &states,
                        &failed,
                    ],
                )?
            };
            let found = View::of_mut(&mut states, Scalar::F64, width, chunk.len());
            batch.states.view_mut().column_range(chunk).assign(found)?;
        }
        let index = failed.get(0)?;
        if index != u64::MAX {
            bail!(
                Singular,
                "sample {index}: the reduced system is singular, or its solution is outside the range of f64"
            );
        }
        for (output, all) in self.outputs.iter().zip(&mut batch.outputs) {
            let (terms, count) = (upload(&device, &output.terms)?, output.weights.len());
            let mut shares = Dense::scratch(&device, count, samples.len(), Scalar::F64)?;
            gemm(1.0, terms.view().t(), batch.states.view(), 0.0, shares.view_mut())?;
            let (shares, weights) = (shares.to_vec::<f64>()?, each(samples, 0, |sample| output.weights.at(sample))?);
            let sum = |(index, weights): (usize, Vec<f64>)| {
                weights.iter().zip(&shares[index * count..]).map(|(a, b)| a * b).sum()
            };
            *all = weights.into_par_iter().enumerate().map(sum).collect();
            if let Some(index) = all.iter().position(|value: &f64| !value.is_finite()) {
                bail!(NotFinite, "sample {index}: an output is outside the range of f64; use other units");
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("answers", &(self.states.columns() / self.per_answer)).finish_non_exhaustive()
    }
}

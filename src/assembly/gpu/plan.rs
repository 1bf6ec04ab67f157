//! Chooses a kernel for each integrand of a part, and keeps the symbolic data that those kernels share.

use super::rows::{self, Rows};
use super::stars::{self, Stars};
use super::template::{Compiled, Sizes, Template};
use crate::assembly::Inputs;
use crate::assembly::part::{Part, TEST, TRIAL, Transpose};
use crate::assembly::product::Target;
use crate::assembly::sampler::{Sampler, source_bases};
use crate::device::{Buffer, Gpu, Grid, source};
use crate::element::Rule;
use crate::error::Result;
use crate::sparse::Transposed;
use crate::tape::{Integrand, Tape};

/// The instances of the row-wise product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Vector,
    Stars { staged: usize },
    Rows { warps: usize },
}

/// One integrand's kernel and tables.
struct Pass {
    method: Method,
    compiled: Compiled,
    sampler: Sampler,
    test_basis: Buffer<[f64; 4]>,
    trial_basis: Buffer<[f64; 4]>,
}

pub(in crate::assembly) struct Plan {
    /// Of the test table.
    transpose: Transpose,
    stars: Option<Stars>,
    rows: Option<Rows>,
    passes: Vec<Pass>,
}

/// An integrand's kernel as source, with its tables on the host.
pub(super) struct Draft {
    pub(super) method: Method,
    pub(super) template: Template,
    pub(super) tape: Tape,
    rule: Rule,
    source_bases: Vec<Vec<[f64; 4]>>,
    trial_basis: Vec<[f64; 4]>,
}

impl Draft {
    /// Chooses the method for a GPU whose blocks have this much shared memory.
    pub(super) fn new(part: &Part, integrand: &Integrand, target: &Target, shared: usize) -> Result<Self> {
        let (rule, factors) = (part.rule(integrand), integrand.row_tape()?);
        let source_bases = source_bases(&part.columns, &factors.tape, &rule.points);
        let trial_basis = part.basis(TRIAL, target.trial_space(), integrand, &rule)?;
        let test_nodes = target.test.tables()[part.view(TEST).block].arity;
        let trial_nodes = trial_basis.len() / rule.points.len();
        let sizes = Sizes { points: rule.points.len(), test_nodes, trial_nodes, block: target.block() };
        let (method, template) = match target.pattern() {
            None => (Method::Vector, Template::integral(source!("assembly/vector.cuh"), &factors, sizes, "")),
            Some(pattern) => match stars::staged_scalars(part, target, &rule, &factors.tape, shared) {
                Some(staged) => (Method::Stars { staged }, stars::template(&factors, sizes, staged)),
                None => {
                    let tables = rows::constant_tables(part, &source_bases, &trial_basis);
                    let (warps, template) = rows::template(&factors, sizes, pattern, &trial_basis, tables.as_deref());
                    (Method::Rows { warps }, template)
                }
            },
        };
        Ok(Self { method, template, tape: factors.tape, rule, source_bases, trial_basis })
    }

    fn load(self, gpu: &'static Gpu, part: &Part, integrand: &Integrand, target: &Target) -> Result<Pass> {
        let (mesh, points) = (part.mesh(), self.rule.points.len());
        Ok(Pass {
            method: self.method,
            compiled: self.template.load(gpu)?,
            sampler: Sampler::with_bases(&part.columns, self.tape, points, self.source_bases)?,
            test_basis: mesh.device().upload(part.weighted_basis(Some(&target.test), integrand, &self.rule)?)?,
            trial_basis: mesh.device().upload(self.trial_basis)?,
        })
    }
}

impl Plan {
    pub(in crate::assembly) fn new(gpu: &'static Gpu, part: &Part, target: &Target) -> Result<Self> {
        let test = part.table(TEST, &target.test)?;
        let transpose = part.transpose(&target.test, &test)?;
        let mut plan = Self { transpose, stars: None, rows: None, passes: Vec::new() };
        for integrand in part.integrands.iter() {
            let draft = Draft::new(part, integrand, target, gpu.shared_limit())?;
            match (draft.method, &target.trial) {
                (Method::Stars { .. }, Some((_, pattern))) if plan.stars.is_none() => {
                    plan.stars = Some(Stars::new(gpu, &test, plan.transpose.get()?, pattern)?);
                }
                (Method::Rows { .. }, Some((trial, pattern))) if plan.rows.is_none() => {
                    plan.rows =
                        Some(Rows::new(gpu, &test, plan.transpose.get()?, &part.table(TRIAL, trial)?, pattern)?);
                }
                _ => {}
            }
            plan.passes.push(draft.load(gpu, part, integrand, target)?);
        }
        Ok(plan)
    }

    /// Writes or adds one integrand, and returns a column beside the first row in which it is not finite.
    pub(in crate::assembly) fn run(
        &self,
        integrand: usize,
        part: &Part,
        target: &Target,
        inputs: &Inputs,
        values: &mut Buffer<f64>,
        accumulate: bool,
    ) -> Result<Option<usize>> {
        assert_eq!(values.len(), target.len());
        let (pass, transposed) = (&self.passes[integrand], self.transpose.get()?);
        let call = pass.compiled.bind(&pass.sampler, inputs)?;
        let (cells, rows) = (part.columns.listed().map_or(0, |cells| cells.address(0)), target.test.node_count());
        let Transposed { offsets, positions } = transposed;
        // The matrix kernels' `struct Assembly`.
        let product = |pattern: &crate::sparse::Pattern| {
            let bases = [pass.test_basis.address(0), pass.trial_basis.address(0)];
            let matrix = [pattern.offsets.address(0), rows as u64, values.address(0), call.flag.address(0)];
            [&[cells, offsets.address(0), positions.address(0)][..], &bases, &matrix].concat()
        };
        // SAFETY: the plan was made for this part and target, and `values` has the target's length.
        unsafe {
            match (pass.method, target.pattern(), &self.stars, &self.rows) {
                (Method::Stars { staged }, Some(pattern), Some(stars), _) => {
                    stars.launch(&call, product(pattern), pattern, staged, target.block(), accumulate)?;
                }
                (Method::Rows { warps }, Some(pattern), _, Some(slots)) => {
                    slots.launch(&call, product(pattern), pattern, warps, target.block(), accumulate)?;
                }
                _ => call.launch(
                    Grid::new(rows.div_ceil(128), 128),
                    &[&cells, offsets, positions, &pass.test_basis, &rows, values, &accumulate, &call.flag],
                )?,
            }
        }
        let Some(row) = call.finish()? else { return Ok(None) };
        Ok(Some(
            positions.get(offsets.get(row)? as usize)? as usize / target.test.tables()[part.view(TEST).block].arity,
        ))
    }
}

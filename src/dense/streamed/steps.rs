//! The recursion's steps on columns that are streamed through the device.

use std::ops::Range;

use super::pipeline::{Part, Pipeline, Window};
use super::store::Store;
use crate::dense::qr::recursion::{Columns, Recursion};
use crate::dense::qr::resident::{Resident, add_gram};
use crate::dense::qr::scale;
use crate::dense::triangular::divide;
use crate::dense::{View, gemm};
use crate::device::Buffer;
use crate::error::Result;

/// Pieces of a range, of at most `most` each and as equal as can be.
fn pieces(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let step = range.len().div_ceil(range.len().div_ceil(most).max(1)).max(1);
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}

/// The stored X and R.
pub(super) struct Streamed<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) x: &'a Store<'a>,
    pub(super) r: &'a Store<'a>,
    /// What each stored column has yet to be multiplied by. That happens on the device, and costs no pass of its own.
    pending: Vec<f64>,
    /// The Gram matrix that the last division left.
    next_gram: Option<Vec<f64>>,
}

impl<'a> Streamed<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, x: &'a Store, r: &'a Store, factors: Vec<f64>) -> Self {
        Self { pipeline, x, r, pending: factors, next_gram: None }
    }

    fn factors(&self, columns: &Range<usize>) -> Result<Option<Buffer<f64>>> {
        let factors = &self.pending[columns.clone()];
        factors.iter().any(|&factor| factor != 1.0).then(|| self.pipeline.device.upload(factors)).transpose()
    }

    /// Sweeps over these columns of X, scaled, after those of `beside`. `work` gets a first row and both tiles.
    fn sweep(
        &mut self,
        beside: Option<Part>,
        columns: &Range<usize>,
        written: bool,
        work: &mut dyn FnMut(usize, View, View) -> Result<()>,
    ) -> Result<()> {
        let (factors, first) = (self.factors(columns)?, beside.as_ref().map_or(0, |part| part.columns.len()));
        let parts =
            Vec::from_iter(beside.into_iter().chain([Part { store: self.x, columns: columns.clone(), written }]));
        self.pipeline.sweep(&parts, &mut |row, tile| {
            let x = tile.column_range(first..tile.columns());
            if factors.is_some() {
                x.assign_scaled(x, factors.as_ref(), 1.0)?;
            }
            work(row, tile.column_range(0..first), x)
        })?;
        if written {
            self.pending[columns.clone()].fill(1.0);
        }
        Ok(())
    }

    /// The Gram matrix of these columns, after dividing them by a triangle if one is given.
    fn sweep_gram(&mut self, columns: &Range<usize>, t: Option<View>) -> Result<Vec<f64>> {
        let mut gram = self.pipeline.block(columns.len(), columns.len())?;
        gram.view_mut().fill(0.0)?;
        self.sweep(None, columns, t.is_some(), &mut |_, _, x| {
            t.map_or(Ok(()), |t| divide(x, t))?;
            add_gram(x, 1.0, gram.view_mut())
        })?;
        gram.to_vec()
    }

    /// Projects columns of X against columns of `q`, a block S of coefficients at a time, and enters those in R.
    ///
    /// One sweep sums S on the device, and a second subtracts. Without a recursion to follow it, X is stored unscaled.
    pub(super) fn project_against(
        &mut self,
        q: &Store,
        [left, right]: [Range<usize>; 2],
        reach: Option<usize>,
        mut by: Option<&mut Recursion>,
    ) -> Result<()> {
        let (pipeline, products, spans_all) = (self.pipeline, self.pipeline.products, left.len() >= q.rows);
        let (height, width) = pipeline.coefficients(left.len());
        for (left, right) in
            pieces(right, width).flat_map(|j| pieces(left.clone(), height).map(move |i| (i, j.clone())))
        {
            let mut block = pipeline.block(left.len(), right.len())?;
            let (s, q) = (block.view_mut(), Part { store: q, columns: left.clone(), written: false });
            self.sweep(Some(q.clone()), &right, false, &mut |row, q, x| {
                let (q, x) = (products.factor(q)?, products.factor(x)?);
                products.multiply(1.0, q.view().t(), x.view(), if row == 0 { 0.0 } else { 1.0 }, s)
            })?;
            if by.is_none() || !spans_all {
                let (rounded, factors) = (products.factor(s)?, self.pending[right.clone()].to_vec());
                let undo = Vec::from_iter(factors.iter().map(|factor| factor.recip()));
                let undo = by.is_none().then(|| pipeline.device.upload(undo)).transpose()?;
                self.sweep(Some(q), &right, true, &mut |_, q, x| {
                    products.multiply(-1.0, products.factor(q)?.view(), rounded.view(), 1.0, x)?;
                    if undo.is_some() { x.assign_scaled(x, undo.as_ref(), 1.0) } else { Ok(()) }
                })?;
                if undo.is_some() {
                    self.pending[right.clone()].copy_from_slice(&factors);
                }
            }
            if let Some(by) = &mut by {
                by.follow(left.clone(), right.clone(), s)?;
            }
            self.record(left, right, s, reach)?;
        }
        Ok(())
    }

    /// Enters in R that the columns `from` were written in terms of the columns `to`, with these coefficients.
    fn record(&self, to: Range<usize>, from: Range<usize>, coefficients: View, reach: Option<usize>) -> Result<()> {
        let (pipeline, r) = (self.pipeline, self.r);
        let Some(reach) = reach else { return pipeline.copy(&[], &[Window(r, to.start, from.start, coefficients)]) };
        let width = pipeline.columns_beside_coefficients(to.len() + from.len());
        for columns in pieces(from.start..reach, width) {
            let (mut old, mut new) =
                (pipeline.block(from.len(), columns.len())?, pipeline.block(to.len(), columns.len())?);
            let (old, new) = (old.view_mut(), new.view_mut());
            let windows = [Window(r, from.start, columns.start, old), Window(r, to.start, columns.start, new)];
            pipeline.copy(if to == from { &windows[..1] } else { &windows }, &[])?;
            pipeline.compute(|| gemm(1.0, coefficients, old, if to == from { 0.0 } else { 1.0 }, new))?;
            pipeline.copy(&[], &windows[1..])?;
        }
        Ok(())
    }

    /// Uploads these columns, factors them on the device, and stores them.
    fn factor_panel(&mut self, columns: Range<usize>, reach: Option<usize>, by: &mut Recursion) -> Result<bool> {
        let (pipeline, first, mut magnified) = (self.pipeline, columns.start, false);
        let mut triangle = pipeline.block(columns.len(), columns.len())?;
        let mut panel = pipeline.block(self.x.rows, columns.len())?;
        let (x, r) = (panel.view_mut(), triangle.view_mut());
        pipeline.copy(&[Window(self.x, 0, first, x)], &[])?;
        pipeline.compute(|| {
            scale(x, x, &self.pending[columns.clone()])?;
            r.fill(0.0)?;
            let mut resident = Resident { x, r, first, products: pipeline.products, weight: None };
            by.factor(&mut resident, columns.clone(), None).map(|result| magnified = result)
        })?;
        pipeline.copy(&[], &[Window(self.x, 0, first, x)])?;
        self.pending[columns.clone()].fill(1.0);
        drop(panel);
        self.record(columns.clone(), columns, triangle.view(), reach).map(|()| magnified)
    }
}

impl Columns for Streamed<'_> {
    fn gram(&mut self, columns: Range<usize>) -> Result<Vec<f64>> {
        self.next_gram.take().map_or_else(|| self.sweep_gram(&columns, None), Ok)
    }

    fn divide(&mut self, columns: Range<usize>, t: View, reach: Option<usize>, again: bool) -> Result<()> {
        if again {
            self.next_gram = Some(self.sweep_gram(&columns, Some(t))?);
        } else {
            self.sweep(None, &columns, true, &mut |_, _, x| divide(x, t))?;
        }
        self.record(columns.clone(), columns, t, reach)
    }

    fn perturb(&mut self, columns: Range<usize>, norm: f64, seed: u64) -> Result<()> {
        let height = self.x.rows;
        self.sweep(None, &columns, true, &mut |row, _, x| x.add_noise(norm, height, row, seed))
    }

    fn project(
        &mut self,
        left: Range<usize>,
        right: Range<usize>,
        reach: Option<usize>,
        by: &mut Recursion,
    ) -> Result<()> {
        self.project_against(self.x, [left, right], reach, Some(by))
    }

    fn take_over(&mut self, columns: Range<usize>, reach: Option<usize>, by: &mut Recursion) -> Option<Result<bool>> {
        self.pipeline.holds(self.x.rows, columns.len()).then(|| self.factor_panel(columns, reach, by))
    }
}

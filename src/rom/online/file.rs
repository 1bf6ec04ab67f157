//! A reduced model in a file. The book states the format.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use nalgebra::DMatrix;

use super::{Cubature, Estimator, Expansion, Interpolant, Kind, Patch, Points, ReducedModel, Steps, Sum, Weights};
use crate::dense::Dense;
use crate::error::{Error, Result, bail, error};
use crate::form::functions::parameter;
use crate::problem::Scheme;
use crate::rom::Parameters;
use crate::rom::parameters::Range;
use crate::space::Space;
use crate::storage::Archive;
use crate::tape::Formula;

const KIND: &str = "reduced model";

/// The longest side of a matrix that has no entries. It costs no bytes of the file, but arrays of that length are made.
const LONGEST_EMPTY: usize = 1 << 20;

struct Writer(Archive);

impl Writer {
    fn array(&mut self, name: &str, rows: usize, columns: usize, values: impl IntoIterator<Item = f64>) {
        self.0.state(&format!("{name}.rows"), rows);
        self.0.state(&format!("{name}.columns"), columns);
        self.0.insert(name, values.into_iter());
    }

    fn matrix(&mut self, name: &str, matrix: &DMatrix<f64>) {
        self.array(name, matrix.nrows(), matrix.ncols(), matrix.iter().copied());
    }

    fn vector(&mut self, name: &str, values: &[f64]) {
        self.array(name, values.len(), 1, values.iter().copied());
    }

    /// As code points, since a fact cannot hold every name.
    fn text(&mut self, name: &str, text: &str) {
        self.vector(name, &Vec::from_iter(text.chars().map(|letter| f64::from(u32::from(letter)))));
    }

    fn pairs(&mut self, name: &str, pairs: &[[usize; 2]]) {
        self.array(name, 2, pairs.len(), pairs.as_flattened().iter().map(|&index| index as f64));
    }

    fn formula(&mut self, name: &str, formula: &Formula) {
        let words = formula.words();
        self.array(name, Formula::WORDS, words.len() / Formula::WORDS, words);
    }

    fn list<T>(&mut self, name: &str, items: &[T], write: impl Fn(&mut Self, &str, &T)) {
        self.0.state(name, items.len());
        items.iter().enumerate().for_each(|(index, item)| write(self, &format!("{name}.{index}"), item));
    }

    fn weights(&mut self, name: &str, Weights { formula, interpolant }: &Weights) {
        self.formula(&format!("{name}.formula"), formula);
        self.matrix(&format!("{name}.factors"), &interpolant.factors);
        self.list(&format!("{name}.points"), &interpolant.points, |to, name, points| {
            to.formula(&format!("{name}.formula"), &points.formula);
            to.matrix(&format!("{name}.data"), &points.data);
            to.pairs(&format!("{name}.picks"), &points.picks);
        });
    }

    fn sum(&mut self, name: &str, sum: &Sum) {
        self.weights(name, &sum.weights);
        self.matrix(&format!("{name}.terms"), &sum.terms);
    }
}

struct Reader<'a> {
    archive: &'a mut Archive,
    /// The number of values that weights take.
    inputs: usize,
    /// The number of functions.
    width: usize,
}

fn misfit(name: &str) -> Error {
    error!(Parse, "the file is damaged: {name:?} does not fit the rest of the model; use another copy")
}

fn ensure(holds: bool, name: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(misfit(name)) }
}

impl Reader<'_> {
    fn matrix(&mut self, name: &str, rows: Option<usize>, columns: Option<usize>) -> Result<DMatrix<f64>> {
        let shape: [u32; 2] =
            [self.archive.fact(&format!("{name}.rows"))?, self.archive.fact(&format!("{name}.columns"))?];
        let shape = shape.map(|side| side as usize);
        ensure([rows.unwrap_or(shape[0]), columns.unwrap_or(shape[1])] == shape, name)?;
        ensure(!shape.contains(&0) || shape[0] + shape[1] <= LONGEST_EMPTY, name)?;
        let values = self.archive.take(name, shape[0] * shape[1])?.ok_or_else(|| Archive::lacks(name))?;
        Ok(DMatrix::from_vec(shape[0], shape[1], values))
    }

    fn vector(&mut self, name: &str, len: Option<usize>) -> Result<Vec<f64>> {
        Ok(self.matrix(name, len, Some(1))?.data.into())
    }

    fn text(&mut self, name: &str) -> Result<String> {
        self.vector(name, None)?
            .into_iter()
            .map(|code| char::from_u32(code as u32).ok_or_else(|| misfit(name)))
            .collect()
    }

    fn pairs(&mut self, name: &str, count: usize, limits: [usize; 2]) -> Result<Vec<[usize; 2]>> {
        let matrix = self.matrix(name, Some(2), Some(count))?;
        let pairs = Vec::from_iter(matrix.column_iter().map(|pair| [pair[0] as usize, pair[1] as usize]));
        ensure(pairs.iter().all(|pair| pair[0] < limits[0] && pair[1] < limits[1]), name).map(|()| pairs)
    }

    fn formula(&mut self, name: &str, more_inputs: usize) -> Result<Formula> {
        let words = self.matrix(name, Some(Formula::WORDS), None)?;
        Formula::from_words(words.as_slice(), self.inputs + more_inputs).ok_or_else(|| misfit(name))
    }

    fn list<T>(&mut self, name: &str, read: impl Fn(&mut Self, &str) -> Result<T>) -> Result<Vec<T>> {
        (0..self.archive.fact::<usize>(name)?).map(|index| read(self, &format!("{name}.{index}"))).collect()
    }

    fn weights(&mut self, name: &str) -> Result<Weights> {
        let (formula, factors) =
            (self.formula(&format!("{name}.formula"), 0)?, self.matrix(&format!("{name}.factors"), None, None)?);
        ensure(factors.is_square(), name)?;
        let points = self.list(&format!("{name}.points"), |from, name| {
            let data = from.matrix(&format!("{name}.data"), None, None)?;
            let formula = from.formula(&format!("{name}.formula"), data.ncols())?;
            let picks =
                from.pairs(&format!("{name}.picks"), data.nrows(), [formula.output_count(), factors.nrows()])?;
            Ok(Points { formula, data, picks })
        })?;
        Ok(Weights { formula, interpolant: Interpolant { points, factors } })
    }

    fn sum(&mut self, name: &str, rows: usize) -> Result<Sum> {
        let weights = self.weights(name)?;
        Ok(Sum { terms: self.matrix(&format!("{name}.terms"), Some(rows), Some(weights.len()))?, weights })
    }

    fn patch(&mut self, name: &str) -> Result<Patch> {
        let data = self.matrix(&format!("{name}.data"), None, None)?;
        let (points, states) = (data.nrows(), self.matrix(&format!("{name}.states"), None, Some(self.width))?);
        ensure(points > 0 && states.nrows() > 0 && states.nrows().is_multiple_of(points), name)?;
        let (slots, inputs) = (states.nrows() / points, data.ncols() + states.nrows() / points);
        let (factors, slopes) =
            (self.formula(&format!("{name}.factors"), inputs)?, self.formula(&format!("{name}.slopes"), inputs)?);
        ensure(factors.output_count() > 0, name)?;
        let tests = self.matrix(&format!("{name}.tests"), Some(factors.output_count() * points), Some(self.width))?;
        let pairs = self.pairs(&format!("{name}.pairs"), slopes.output_count(), [factors.output_count(), slots])?;
        Ok(Patch { factors, slopes, pairs, data, tests, states })
    }

    fn kind(&mut self) -> Result<Kind> {
        let problem: String = self.archive.fact("problem")?;
        let scheme = match problem.as_str() {
            "steady" => return Ok(Kind::Steady),
            "nonlinear" => return Ok(Kind::Nonlinear),
            "modal" => return Ok(Kind::Modal(self.archive.fact("count")?)),
            "theta" => Scheme::Theta(self.archive.fact("scheme")?),
            "bdf2" => Scheme::Bdf2,
            "alpha" => Scheme::GeneralisedAlpha(self.archive.fact("scheme")?),
            _ => return Err(misfit("problem")),
        };
        Ok(Kind::Transient(Steps { dt: self.archive.fact("dt")?, count: self.archive.fact("count")?, scheme }))
    }
}

impl ReducedModel {
    /// Writes a safetensors file, which appears whole or not at all. Its size does not depend on the mesh.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = Archive::default();
        archive.state("kind", KIND);
        self.written_to(archive).write(path.as_ref())
    }

    /// As [`save`](Self::save), with the modes, so that answers can become [`field`](Self::field)s again.
    pub fn save_with_fields(&self, path: impl AsRef<Path>) -> Result<()> {
        self.expansion()?.space.ranks().call(|| {
            let Expansion { space, vectors, .. } = self.expansion()?;
            let mut archive = self.written_to(space.new_archive(KIND)?);
            (0..self.gram.nrows())
                .try_for_each(|at| space.store(&mut archive, &format!("function.{at}"), &vectors.column(at)?))?;
            space.ranks().on_first(|| archive.write(path.as_ref()))
        })
    }

    /// Reads a model, which then answers with no mesh and no GPU. A file that is damaged, or comes from a newer version, is
    /// an error.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Archive::read(path.as_ref(), Self::read_from)
    }

    /// Reads a model that was saved [with its fields](Self::save_with_fields). It is an error if they are another space's.
    pub fn load_with_fields(space: &Space, path: impl AsRef<Path>) -> Result<Self> {
        space.ranks().call(|| {
            Archive::read(path.as_ref(), |archive| {
                let model = Self::read_from(archive)?;
                if archive.fact::<String>("mesh").is_err() {
                    bail!(
                        Argument,
                        "the model was saved without its fields; read it with load, or use save_with_fields"
                    );
                }
                space.check_archive(archive)?;
                let mut vectors = Dense::room(&space.extent(), model.gram.nrows())?;
                for (at, name) in (0..model.gram.nrows()).map(|at| (at, format!("function.{at}"))) {
                    vectors.set_column(at, &space.retrieve(archive, &name)?.ok_or_else(|| Archive::lacks(&name))?)?;
                }
                Ok(Self {
                    expansion: Some(Arc::new(Expansion { space: space.clone(), vectors, norm: Weak::new() })),
                    ..model
                })
            })
        })
    }

    fn written_to(&self, mut archive: Archive) -> Archive {
        let (problem, count, number) = match self.kind {
            Kind::Steady => ("steady", 1, None),
            Kind::Nonlinear => ("nonlinear", 1, None),
            Kind::Modal(count) => ("modal", count, None),
            Kind::Transient(Steps { dt, count, scheme }) => {
                archive.state("dt", dt);
                match scheme {
                    Scheme::Theta(theta) => ("theta", count, Some(theta)),
                    Scheme::GeneralisedAlpha(radius) => ("alpha", count, Some(radius)),
                    _ => ("bdf2", count, None),
                }
            }
        };
        archive.state("problem", problem);
        archive.state("count", count);
        number.into_iter().for_each(|number| archive.state("scheme", number));
        archive.state("symmetric", self.is_symmetric);
        archive.state("cells", self.cubature.cells);
        let mut to = Writer(archive);
        let ranges = Vec::from_iter(self.parameters.ranges().zip(&self.parameters.ranges));
        to.list("parameters", &ranges, |to, name, ((text, low, high), range)| {
            to.text(&format!("{name}.name"), text);
            to.vector(&format!("{name}.range"), &[*low, *high, range.is_logarithmic.into()]);
        });
        to.list("names", &self.names, |to, name, text| to.text(name, text));
        to.matrix("gram", &self.gram);
        to.list("lifts", &self.lifts, Writer::weights);
        to.list("operators", &self.operators, Writer::sum);
        to.sum("load", &self.load);
        to.list("outputs", &self.outputs, Writer::sum);
        to.vector("history", &Vec::from_iter(self.history.iter().map(|error| error.min(f64::MAX))));
        to.list("estimators", self.estimator.as_slice(), |to, name, estimator| {
            to.matrix(&format!("{name}.factor"), &estimator.factor);
            to.vector(&format!("{name}.shifts"), &estimator.shifts);
            to.vector(&format!("{name}.centre"), &estimator.centre);
        });
        to.matrix("samples", &self.cubature.samples);
        to.matrix("states", &self.cubature.states);
        to.list("patches", &self.cubature.patches, |to, name, patch| {
            to.formula(&format!("{name}.factors"), &patch.factors);
            to.formula(&format!("{name}.slopes"), &patch.slopes);
            to.pairs(&format!("{name}.pairs"), &patch.pairs);
            to.matrix(&format!("{name}.data"), &patch.data);
            to.matrix(&format!("{name}.tests"), &patch.tests);
            to.matrix(&format!("{name}.states"), &patch.states);
        });
        to.0
    }

    fn read_from(archive: &mut Archive) -> Result<Self> {
        let stored: String = archive.fact("kind")?;
        if stored != KIND {
            bail!(Argument, "the file holds a {stored}, and not a {KIND}");
        }
        let from = &mut Reader { archive, inputs: 0, width: 0 };
        let ranges = from.list("parameters", |from, name| {
            let (symbol, ends) =
                (parameter(from.text(&format!("{name}.name"))?), from.vector(&format!("{name}.range"), Some(3))?);
            Ok(Range { symbol, low: ends[0], high: ends[1], is_logarithmic: ends[2] != 0.0 })
        })?;
        let (kind, gram, count) = (from.kind()?, from.matrix("gram", None, None)?, ranges.len());
        let width = gram.nrows();
        (from.inputs, from.width) = (count + usize::from(matches!(kind, Kind::Transient(_))), width);
        let estimators = from.list("estimators", |from, name| {
            let (shifts, centre) =
                (from.vector(&format!("{name}.shifts"), None)?, from.vector(&format!("{name}.centre"), None)?);
            Ok(Estimator::new(from.matrix(&format!("{name}.factor"), None, None)?, shifts, centre))
        })?;
        let model = Self {
            parameters: Parameters { ranges },
            kind,
            lifts: from.list("lifts", Reader::weights)?,
            operators: from.list("operators", |from, name| from.sum(name, width * width))?,
            is_symmetric: from.archive.fact("symmetric")?,
            load: from.sum("load", width)?,
            names: from.list("names", Reader::text)?.into(),
            outputs: from.list("outputs", |from, name| from.sum(name, width))?,
            gram,
            estimator: estimators.into_iter().next(),
            cubature: Cubature::new(
                from.list("patches", Reader::patch)?,
                from.archive.fact("cells")?,
                from.matrix("samples", None, None)?,
                from.matrix("states", None, None)?,
            ),
            history: from.vector("history", None)?,
            expansion: None,
            triangles: OnceLock::new(),
        };
        model.parameters.check()?;
        model.check_shapes().map(|()| model)
    }

    fn check_shapes(&self) -> Result<()> {
        let (width, Cubature { patches, samples, states, .. }) = (self.gram.nrows(), &self.cubature);
        ensure(self.gram.is_square() && self.lift_count() <= width && self.names.len() == self.outputs.len(), "gram")?;
        let counts = [self.operators.len(), self.lifts.len()];
        let fits = match self.kind {
            Kind::Steady => counts == [1, 1],
            Kind::Modal(count) => counts == [2, 0] && (1..=width).contains(&count),
            Kind::Transient(steps) if counts == [2, 2] => steps.check(1).is_ok(),
            Kind::Transient(steps) => {
                counts == [3, 5] && steps.check(2).is_ok() && self.lifts[0].len() == self.lifts[4].len()
            }
            Kind::Nonlinear => {
                let shapes = [(self.parameters.ranges.len(), states.ncols()), (width, states.ncols().max(1))];
                counts == [0, 1]
                    && !patches.is_empty()
                    && [samples.shape(), states.shape()] == shapes
                    && self.estimator.is_none()
            }
        };
        ensure(fits, "problem")?;
        let columns = self.outputs.iter().map(|sum| sum.weights.len()).sum::<usize>()
            + self.load_terms()
            + width * self.matrix_terms();
        let fits = |it: &Estimator| {
            it.factor.ncols() == columns
                && it.shifts.len() == counts[0]
                && [0, self.matrix_terms()].contains(&it.centre.len())
        };
        ensure(self.estimator.as_ref().is_none_or(fits), "estimators")
    }
}

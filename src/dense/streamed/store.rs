//! A column-major matrix in the host's memory or in a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::slice;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::dense::Real;
use crate::dense::entries::not_finite;
use crate::dense::qr::scaling::Norms;
use crate::device::Scalar;
use crate::error::{Error, Result, bail};
use crate::vector::ranges;

/// The rows of a column that one thread takes at a time.
const RUN: usize = 1 << 16;

pub(crate) struct Store<'a> {
    medium: Medium<'a>,
    pub(super) scalar: Scalar,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

enum Medium<'a> {
    Memory {
        address: usize,
        writable: bool,
        borrow: PhantomData<&'a [u8]>,
    },
    /// The lock keeps each seek with its read or write.
    File {
        file: &'a File,
        turn: Mutex<()>,
        start: u64,
        path: &'a Path,
    },
}

/// Sums in eight lanes, so that the additions overlap.
fn sum_squares<T: Copy + Into<f64>>(values: &[T], scale: f64) -> f64 {
    let ((groups, rest), square) =
        (values.as_chunks::<8>(), |value: T| (scale * value.into()) * (scale * value.into()));
    let mut sums = [0.0; 8];
    for group in groups {
        for lane in 0..8 {
            sums[lane] += square(group[lane]);
        }
    }
    sums.into_iter().chain(rest.iter().map(|&value| square(value))).sum()
}

impl<'a> Store<'a> {
    /// A slice, to be read. An error calls it `name`.
    pub(super) fn of<T: Real>(name: &str, values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        if rows.checked_mul(columns) != Some(values.len()) {
            bail!(Argument, "{name} has {} values, and must have {rows} x {columns}", values.len());
        }
        let medium = Medium::Memory { address: values.as_ptr() as usize, writable: false, borrow: PhantomData };
        Ok(Self { medium, scalar: T::PRECISION.scalar(), rows, columns })
    }

    /// A slice, to be read and written.
    pub(super) fn of_mut<T: Real>(name: &str, values: &'a mut [T], rows: usize, columns: usize) -> Result<Self> {
        let scalar = Store::of(name, values, rows, columns)?.scalar;
        let medium = Medium::Memory { address: values.as_mut_ptr() as usize, writable: true, borrow: PhantomData };
        Ok(Self { medium, scalar, rows, columns })
    }

    /// The bytes of a file from `start` on. An error calls it `path`.
    pub(crate) fn in_file(file: &'a File, path: &'a Path, start: u64, scalar: Scalar, shape: (usize, usize)) -> Self {
        Self {
            medium: Medium::File { file, turn: Mutex::default(), start, path },
            scalar,
            rows: shape.0,
            columns: shape.1,
        }
    }

    /// Where `len` bytes of a column start.
    fn offset(&self, row: usize, column: usize, len: usize) -> usize {
        let size = self.scalar.size();
        assert!(column < self.columns && row * size + len <= self.rows * size);
        (column * self.rows + row) * size
    }

    fn at<T>(&self, verb: &str, offset: usize, access: impl FnOnce(&File) -> std::io::Result<T>) -> Result<T> {
        let Medium::File { file, turn, start, path } = &self.medium else { unreachable!("the matrix is in memory") };
        let (mut file, _turn) = (*file, turn.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
        let done = file.seek(SeekFrom::Start(start + offset as u64)).and_then(|_| access(file));
        done.map_err(|cause| Error::io(verb, path, cause))
    }

    /// Reads part of a column, from `row` on.
    ///
    /// # Safety
    /// No other thread writes those entries meanwhile.
    pub(super) unsafe fn read(&self, row: usize, column: usize, bytes: &mut [u8]) -> Result<()> {
        let offset = self.offset(row, column, bytes.len());
        let Medium::Memory { address, .. } = self.medium else {
            return self.at("read back", offset, |mut file| file.read_exact(bytes));
        };
        // SAFETY: by the contract, and the range lies in the slice.
        bytes.copy_from_slice(unsafe { slice::from_raw_parts((address + offset) as *const u8, bytes.len()) });
        Ok(())
    }

    /// Overwrites part of a column, from `row` on.
    ///
    /// # Safety
    /// No other thread uses those entries meanwhile.
    pub(crate) unsafe fn write(&self, row: usize, column: usize, bytes: &[u8]) -> Result<()> {
        let offset = self.offset(row, column, bytes.len());
        let Medium::Memory { address, writable, .. } = self.medium else {
            return self.at("write", offset, |mut file| file.write_all(bytes));
        };
        assert!(writable);
        // SAFETY: by the contract, and the range lies in a slice that was borrowed mutably.
        unsafe { slice::from_raw_parts_mut((address + offset) as *mut u8, bytes.len()) }.copy_from_slice(bytes);
        Ok(())
    }

    /// Calls `look` on some rows of a column, without copying them if they are in memory.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn look<T>(&self, rows: Range<usize>, column: usize, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let len = rows.len() * self.scalar.size();
        // SAFETY: by the contract, and `offset` checks the range.
        unsafe {
            if let Medium::Memory { address, .. } = self.medium {
                let start = address + self.offset(rows.start, column, len);
                return Ok(look(slice::from_raw_parts(start as *const u8, len)));
            }
            let mut words = vec![0f64; len.div_ceil(8)];
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
            self.read(rows.start, column, bytes).map(|()| look(bytes))
        }
    }

    fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(self.rows, RUN)
    }

    /// The norms of the columns. A NaN or an infinity is an error that calls the matrix `name`.
    pub(super) fn norms(&mut self, name: &str) -> Result<Norms> {
        let (this, runs, double) = (&*self, Vec::from_iter(self.runs()), self.scalar == Scalar::F64);
        let column_squares = |column: usize, scale: f64| {
            let sum = |bytes: &[u8]| match double {
                true => sum_squares::<f64>(bytemuck::cast_slice(bytes), scale),
                false => sum_squares::<f32>(bytemuck::cast_slice(bytes), scale),
            };
            // SAFETY: the store is borrowed mutably, so nothing writes it.
            let sums = runs.par_iter().map(|rows| unsafe { this.look(rows.clone(), column, sum) });
            Ok(sums.collect::<Result<Vec<_>>>()?.iter().sum())
        };
        let check = |column: usize| {
            runs.iter().try_for_each(|rows| {
                // SAFETY: as above.
                let values = unsafe { this.look(rows.clone(), column, |bytes| widened(bytes, this.scalar))? };
                not_finite(name, &values, rows.start, column).map_or(Ok(()), Err)
            })
        };
        let squares = |scale| (0..this.columns).into_par_iter().map(|column| column_squares(column, scale)).collect();
        Norms::measure(this.scalar, squares, check)
    }

    pub(super) fn clear(&mut self) -> Result<()> {
        let (this, zeros) = (&*self, vec![0; RUN.min(self.rows) * self.scalar.size()]);
        (0..this.columns).into_par_iter().try_for_each(|column| {
            // SAFETY: each column has one writer.
            let write = |rows: Range<usize>| unsafe {
                this.write(rows.start, column, &zeros[..rows.len() * this.scalar.size()])
            };
            this.runs().try_for_each(write)
        })
    }

    /// Multiplies each column by its factor, as far down as `height` says that it is filled.
    pub(super) fn scale(&mut self, factors: &[f64], height: fn(usize) -> usize) -> Result<()> {
        let this = &*self;
        factors.par_iter().enumerate().try_for_each(|(column, &factor)| {
            let len = height(column).min(this.rows) * this.scalar.size();
            let mut words = vec![0f64; len.div_ceil(8)];
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
            // SAFETY: each column belongs to one thread.
            unsafe { this.read(0, column, bytes)? };
            if this.scalar == Scalar::F64 {
                bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut f64| *x *= factor);
            } else {
                bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|x: &mut f32| *x = (f64::from(*x) * factor) as f32);
            }
            // SAFETY: as for the read.
            unsafe { this.write(0, column, bytes) }
        })
    }
}

fn widened(bytes: &[u8], scalar: Scalar) -> Vec<f64> {
    match scalar {
        Scalar::F64 => bytemuck::cast_slice(bytes).to_vec(),
        _ => bytemuck::cast_slice::<_, f32>(bytes).iter().map(|&value| value.into()).collect(),
    }
}

//! The header of a `.npy` file, and its entries as a column-major matrix.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::dense::Real;
use crate::device::Scalar;
use crate::error::{Error, Result, bail, error};

/// The longest header that is read. NumPy's own limit is 10,000 bytes.
const LONGEST_HEADER: u64 = 1 << 16;

/// The most opening brackets of a header that is parsed. That of a matrix has two.
const MOST_BRACKETS: usize = 8;

/// The entries that are read at a time.
const CHUNK: usize = 1 << 24;

/// A file whose header has been read and checked against its length.
pub(super) struct Input<'a> {
    file: File,
    path: &'a Path,
    pub(super) scalar: Scalar,
    pub(super) shape: (usize, usize),
    by_rows: bool,
    swapped: bool,
}

/// Takes the entries of a column, from a row on.
pub(super) type Sink<'a, T> = &'a mut dyn FnMut(usize, usize, &[T]) -> Result<()>;

/// Refuses, from the start of a file, the headers that npyz cannot be given. Its parser takes exponential time in the
/// depth of the brackets, and it multiplies the sides without a check.
fn screen(start: &[u8]) -> Result<()> {
    let (len, rest) = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Ok(()),
    };
    let text = String::from_utf8_lossy(&rest[..rest.len().min(len as usize)]);
    if text.matches(['(', '[', '{']).count() > MOST_BRACKETS {
        bail!(Unsupported, "its header describes records or nested shapes; save a matrix of float64 or float32");
    }
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|word| word.parse::<u64>().ok());
    if numbers.try_fold(1u64, |product, number| product.checked_mul(number.max(1))).is_none() {
        bail!(Parse, "its header declares more entries than a file can hold; write it again");
    }
    Ok(())
}

impl<'a> Input<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let unreadable = |cause| Error::io("read", path, cause);
        let mut file = File::open(path).map_err(unreadable)?;
        let mut start = io::Cursor::new(Vec::new());
        (&file).take(LONGEST_HEADER).read_to_end(start.get_mut()).map_err(unreadable)?;
        screen(start.get_ref()).map_err(|cause| cause.within(path.display()))?;
        let header = NpyHeader::from_reader(&mut start).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                // The parser goes on to quote the whole header.
                let cause = cause.to_string().lines().next().unwrap_or_default().to_owned();
                error!(Parse, "{} has no .npy header ({cause}); write it with numpy.save", path.display())
            }
            _ => unreadable(cause),
        })?;
        file.seek(SeekFrom::Start(start.position())).map_err(unreadable)?;
        let held = file.metadata().map_err(unreadable)?.len().saturating_sub(start.position());
        Self::new(file, path, &header, held).map_err(|cause| cause.within(path.display()))
    }

    fn new(file: File, path: &'a Path, header: &NpyHeader, held: u64) -> Result<Self> {
        let (scalar, endianness) = match header.dtype() {
            DType::Plain(kind) if kind.type_char() == TypeChar::Float && [4, 8].contains(&kind.size_field()) => {
                (if kind.size_field() == 8 { Scalar::F64 } else { Scalar::F32 }, kind.endianness())
            }
            other => bail!(Unsupported, "its entries are {}; convert them to float64 or float32", other.descr()),
        };
        let (rows, columns) = match *header.shape() {
            [rows] => (rows, 1),
            [rows, columns] => (rows, columns),
            ref shape => bail!(Unsupported, "its shape is {shape:?}; reshape it to a matrix"),
        };
        if rows == 0 || columns == 0 {
            bail!(Unsupported, "its matrix of {rows} x {columns} is empty");
        }
        if rows.checked_mul(columns).and_then(|entries| entries.checked_mul(scalar.size() as u64)) != Some(held) {
            bail!(
                Parse,
                "it holds {held} bytes of data, which are not {rows} x {columns} entries of {} bytes; it was cut short, \
                 added to or changed as text, so write it again",
                scalar.size()
            );
        }
        let (by_rows, swapped) = (header.order() == Order::C && columns > 1, endianness != Endianness::of_machine());
        Ok(Self { file, path, scalar, shape: (rows as usize, columns as usize), by_rows, swapped })
    }

    /// Reads all entries, a chunk at a time. The file holds `S`s, and the sink is given `T`s.
    pub(super) fn read<S: Real, T: From<S>>(&mut self, sink: Sink<T>) -> Result<()> {
        let (rows, columns) = self.shape;
        let (lines, length) = if self.by_rows { (rows, columns) } else { (columns, rows) };
        let (mut chunk, lines_at_once) = (Vec::<S>::new(), (CHUNK / length).max(1));
        for line in (0..lines).step_by(lines_at_once) {
            for start in (0..length).step_by(CHUNK) {
                let (count, len) = (lines_at_once.min(lines - line), CHUNK.min(length - start));
                chunk.resize(count * len, S::zeroed());
                let bytes = bytemuck::cast_slice_mut(&mut chunk);
                self.file.read_exact(bytes).map_err(|cause| Error::io("read", self.path, cause))?;
                if self.swapped {
                    bytes.chunks_mut(size_of::<S>()).for_each(<[u8]>::reverse);
                }
                let (row, column, height, width, down, across) =
                    if self.by_rows { (line, start, count, len, len, 1) } else { (start, line, len, count, 1, len) };
                for j in 0..width {
                    let values = Vec::from_iter((0..height).map(|i| T::from(chunk[i * down + j * across])));
                    sink(row, column + j, &values)?;
                }
            }
        }
        Ok(())
    }
}

/// Writes the header of a column-major matrix.
pub(super) fn write(to: &mut dyn Write, scalar: Scalar, (rows, columns): (usize, usize)) -> io::Result<()> {
    let kind = format!("{}f{}", Endianness::of_machine().to_str(), scalar.size());
    let options = WriteOptions::new_header_only()
        .order(Order::Fortran)
        .dtype(DType::Plain(kind.parse().map_err(io::Error::other)?));
    options.shape(&[rows as u64, columns as u64]).writer(to).write_header_only().map(drop)
}

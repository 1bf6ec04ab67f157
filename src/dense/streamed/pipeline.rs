//! Moving tiles of a stored matrix through the device, within a budget.

use std::cell::Cell;
use std::ops::Range;
use std::time::Instant;

use super::Traffic;
use super::store::Store;
use crate::dense::product::PARTIAL_BYTES;
use crate::dense::{Dense, Products, View};
use crate::device::{Device, Flow, Scalar, Transfer, WORKSPACE};
use crate::error::{Result, bail};

/// The least room for tiles. Less would make them a few numbers each.
const LEAST_ROOM: usize = 256 << 10;

/// The most columns of a leaf. It is wider than on the device, since each level of the recursion costs two more sweeps.
const LEAF: usize = 256;

/// The most bytes of a tile. Nothing overlaps the first upload and the last download, so they should be short.
const TILE_BYTES: usize = 512 << 20;

/// A rectangle of a store that starts at a row and a column, and a whole block of its shape on the device.
#[derive(Clone, Copy)]
pub(super) struct Window<'a>(pub(super) &'a Store<'a>, pub(super) usize, pub(super) usize, pub(super) View<'a>);

/// Columns that take part in a sweep.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub(super) store: &'a Store<'a>,
    pub(super) columns: Range<usize>,
    pub(super) written: bool,
}

/// Splits `len` bytes from `offset` on, of a block with columns of `height` bytes, into runs within one column each.
/// A run is its first byte in the column, the column, and its place among the `len` bytes.
fn runs(offset: usize, len: usize, height: usize) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    (offset / height..(offset + len).div_ceil(height)).map(move |column| {
        let (start, end) = (offset.max(column * height), (offset + len).min((column + 1) * height));
        (start - column * height, column, start - offset..end - offset)
    })
}

/// The device, what it may hold, and what has passed through it.
///
/// Half of the room is for the tiles of a sweep and what their products need. A third is for one block of coefficients,
/// and a sixth for that block's rounded copy.
pub(super) struct Pipeline {
    pub(super) device: Device,
    pub(super) scalar: Scalar,
    pub(super) products: Products,
    room: usize,
    traffic: Cell<Traffic>,
}

impl Pipeline {
    /// `reserved` bytes of the budget are held elsewhere.
    pub(super) fn new(device: &Device, budget: usize, reserved: usize, scalar: Scalar, kind: Products) -> Result<Self> {
        let products = kind.on(device, scalar)?;
        let reserved = reserved + if device.is_gpu() { WORKSPACE } else { 0 };
        let least = reserved + LEAST_ROOM;
        if budget < least {
            bail!(Argument, "a budget of {budget} bytes is too small for this matrix on {device}; {least} would do");
        }
        Ok(Self { device: device.clone(), scalar, products, room: budget - reserved, traffic: Cell::default() })
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.traffic.get()
    }

    fn count(&self, change: impl FnOnce(&mut Traffic)) {
        let mut traffic = self.traffic.get();
        change(&mut traffic);
        self.traffic.set(traffic);
    }

    pub(super) fn block(&self, rows: usize, columns: usize) -> Result<Dense> {
        Dense::scratch(&self.device, rows, columns, self.scalar)
    }

    /// The most entries of a block of coefficients.
    fn area(&self) -> usize {
        self.room / 3 / self.scalar.size()
    }

    /// The most columns of a leaf, whose Gram matrix and triangle then fit where a block of coefficients does.
    pub(super) fn leaf(&self) -> usize {
        (self.area().isqrt() / 2).min(LEAF)
    }

    /// The most rows and columns of a block of coefficients, for a projection against this many columns.
    pub(super) fn coefficients(&self, left: usize) -> (usize, usize) {
        let rows = left.clamp(1, self.area().isqrt());
        (rows, (self.area() / rows).min(self.room / 2 / 64 / self.bytes_of_entry()))
    }

    /// The most columns of this height that fit beside a block of coefficients, with room for a product's sums.
    pub(super) fn columns_beside_coefficients(&self, rows: usize) -> usize {
        (self.area() / 2 / rows).max(1)
    }

    fn rounded_size(&self) -> usize {
        if self.products == Products::Half { Scalar::F16.size() } else { 0 }
    }

    /// What an entry of a tile costs: three slots, a rounded copy, and its share of a product's partial sums.
    fn bytes_of_entry(&self) -> usize {
        3 * self.scalar.size() + self.rounded_size() + self.scalar.size() / 2
    }

    /// Whether whole columns fit, with all that factoring them on the device needs.
    pub(super) fn holds(&self, rows: usize, columns: usize) -> bool {
        let (entries, size) = (rows * columns, self.scalar.size());
        let small = columns * (3 * 8 * columns + 1024);
        entries * (size + self.rounded_size()) + PARTIAL_BYTES.min(entries * size / 2) + small <= self.room
    }

    /// Work on the host alone.
    pub(super) fn on_host<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let result = work();
        self.count(|traffic| traffic.host += start.elapsed());
        result
    }

    /// Uploads and downloads while the device does `work`, which uses none of their blocks. The device is idle before.
    fn overlapped(&self, up: &[Window], down: &[Window], work: impl FnOnce() -> Result<()>) -> Result<()> {
        up.iter().for_each(|window| window.3.assert_target(&[]));
        let size = self.scalar.size();
        let fills = Vec::from_iter(up.iter().map(|&Window(store, row, column, block)| {
            let height = block.rows() * size;
            move |offset: usize, bytes: &mut [u8]| {
                // SAFETY: no window is downloaded while it is uploaded.
                runs(offset, bytes.len(), height)
                    .try_for_each(|(i, j, run)| unsafe { store.read(row + i / size, column + j, &mut bytes[run]) })
            }
        }));
        let drains = Vec::from_iter(down.iter().map(|&Window(store, row, column, block)| {
            let height = block.rows() * size;
            move |offset: usize, bytes: &[u8]| {
                // SAFETY: the windows are apart, and so are the pieces of one.
                runs(offset, bytes.len(), height)
                    .try_for_each(|(i, j, run)| unsafe { store.write(row + i / size, column + j, &bytes[run]) })
            }
        }));
        let flows = fills.iter().map(|fill| Flow::Up(fill)).chain(drains.iter().map(|drain| Flow::Down(drain)));
        let transfers = Vec::from_iter(up.iter().chain(down).zip(flows).map(|(&Window(.., block), flow)| {
            assert!(block.raw.leading == block.rows() && !block.raw.transposed && block.scalar() == self.scalar);
            Transfer { address: block.raw.address, bytes: block.rows() * block.columns() * size, flow }
        }));
        let mut copying = 0.0;
        let computing = self.device.timed(work, || {
            let start = Instant::now();
            // SAFETY: the blocks are contiguous and apart, and no kernel that is queued uses them.
            unsafe { self.device.transfer(&transfers)? };
            copying = start.elapsed().as_secs_f64();
            Ok(())
        })?;
        let bytes = |transfers: &[Transfer]| transfers.iter().map(|transfer| transfer.bytes as u64).sum::<u64>();
        self.count(|traffic| {
            traffic.uploaded += bytes(&transfers[..up.len()]);
            traffic.downloaded += bytes(&transfers[up.len()..]);
            traffic.computing += computing;
            traffic.hidden += if self.device.is_gpu() { computing.min(copying) } else { 0.0 };
        });
        Ok(())
    }

    /// Uploads and downloads, once all queued work is done.
    pub(super) fn copy(&self, up: &[Window], down: &[Window]) -> Result<()> {
        self.device.synchronize()?;
        self.overlapped(up, down, || Ok(()))
    }

    /// Work on the device that no copy overlaps.
    pub(super) fn compute(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.overlapped(&[], &[], work)
    }

    /// Calls `work` with the first row of each tile of rows, and the tile, in which the parts stand side by side.
    ///
    /// While the device works on one tile, the next goes up and the written parts of the last come down.
    pub(super) fn sweep(&self, parts: &[Part], work: &mut dyn FnMut(usize, View) -> Result<()>) -> Result<()> {
        let (rows, width) = (parts[0].store.rows, parts.iter().map(|part| part.columns.len()).sum::<usize>());
        // One row's worth is left for the columns' factors.
        let most = (self.room / 2 / (width * self.bytes_of_entry()) - 1).min(TILE_BYTES / self.scalar.size() / width);
        // Products are fastest on round numbers.
        let height = (most - most % (most.next_power_of_two() / 16).max(1)).clamp(1, rows);
        let tiles = rows.div_ceil(height);
        let mut slots = (0..tiles.min(3)).map(|_| self.block(height, width)).collect::<Result<Vec<_>>>()?;
        let slots = Vec::from_iter(slots.iter_mut().map(Dense::view_mut));
        let tile = |index: usize| slots[index % 3].reshaped(height.min(rows - index * height), width);
        let windows = |index: Option<usize>, all: bool| {
            let (mut windows, mut first) = (Vec::new(), 0);
            for (index, part) in parts.iter().filter_map(|part| Some((index.filter(|&index| index < tiles)?, part))) {
                let block = tile(index).column_range(first..first + part.columns.len());
                windows.extend((all || part.written).then_some(Window(
                    part.store,
                    index * height,
                    part.columns.start,
                    block,
                )));
                first += part.columns.len();
            }
            windows
        };
        self.copy(&windows(Some(0), true), &[])?;
        for index in 0..tiles {
            let (up, down) = (windows(Some(index + 1), true), windows(index.checked_sub(1), false));
            self.overlapped(&up, &down, || work(index * height, tile(index)))?;
        }
        self.copy(&[], &windows(Some(tiles - 1), false))
    }
}

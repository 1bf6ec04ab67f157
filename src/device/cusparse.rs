//! cuSPARSE's product of a CSR matrix and a vector, where that library is installed.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::cusparse::sys::cudaDataType_t::CUDA_R_64F as DOUBLE;
use cudarc::cusparse::sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO as FROM_ZERO;
use cudarc::cusparse::sys::cusparseIndexType_t::CUSPARSE_INDEX_32I as INDEX;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as PLAIN;
use cudarc::cusparse::sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2 as REPEATABLE;
use cudarc::cusparse::sys::{self, cusparseStatus_t as Status};

use super::handles::Handles;
use super::{Buffer, Gpu};
use crate::error::{Result, bail, error};

/// The functions that are called. A call to one that the library lacks would panic.
const NEEDED: [&str; 8] = [
    "cusparseCreate",
    "cusparseSetStream",
    "cusparseCreateCsr",
    "cusparseDestroySpMat",
    "cusparseCreateDnVec",
    "cusparseDestroyDnVec",
    "cusparseSpMV_bufferSize",
    "cusparseSpMV",
];

fn check(status: Status) -> Result<()> {
    match status {
        Status::CUSPARSE_STATUS_SUCCESS => Ok(()),
        Status::CUSPARSE_STATUS_ALLOC_FAILED => Err(error!(OutOfMemory, "the GPU is too full for cuSPARSE")),
        _ => Err(error!(Device, "cuSPARSE failed with {status:?}; use another format")),
    }
}

/// # Safety
/// The library is present.
unsafe fn has(function: &str) -> bool {
    // SAFETY: by the contract, and the symbol is not used.
    unsafe { sys::culib().get::<*const c_void>(function.as_bytes()).is_ok() }
}

/// Makes calls with the GPU's one handle, which no other thread uses meanwhile.
fn with_handle<T>(gpu: &Gpu, calls: impl FnOnce(sys::cusparseHandle_t) -> Result<T>) -> Result<T> {
    static INSTALLED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    static HANDLES: Handles = Handles::new();
    // SAFETY: no symbol is looked for unless the library is present.
    if !INSTALLED.get_or_init(|| unsafe { sys::is_culib_present() && NEEDED.iter().all(|function| has(function)) }) {
        bail!(Unsupported, "cuSPARSE (libcusparse) was not found: put it on the library path, or use another format");
    }
    let create = || {
        let mut handle = null_mut();
        // SAFETY: the library is present. The handle and the stream live as long as the process.
        unsafe {
            check(sys::cusparseCreate(&mut handle))?;
            check(sys::cusparseSetStream(handle, gpu.stream.cast()))?;
        }
        Ok(handle)
    };
    HANDLES.with(gpu, create, calls)
}

/// A descriptor, with the function that destroys it.
struct Owned<T>(*mut T, unsafe fn(*mut T) -> Status);

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the descriptor is live, and this is its only owner.
            let _ = unsafe { self.1(self.0) };
        }
    }
}

/// # Safety
/// The library is present, and the buffer outlives the descriptor.
unsafe fn describe(vector: &Buffer<f64>) -> Result<Owned<sys::cusparseDnVecDescr>> {
    // SAFETY: by the contract.
    unsafe {
        let mut owned = Owned(null_mut(), |vector| sys::cusparseDestroyDnVec(vector));
        check(sys::cusparseCreateDnVec(&mut owned.0, vector.len() as i64, vector.address(0) as _, DOUBLE))?;
        Ok(owned)
    }
}

/// Calls one of the steps of y = A x, which all take the same arguments but the last.
macro_rules! step {
    ($function:ident, $handle:expr, $matrix:expr, $x:expr, $y:expr, $last:expr) => {{
        let [one, zero] = [&1.0f64, &0.0].map(|scalar| std::ptr::from_ref(scalar).cast());
        check(sys::$function($handle, PLAIN, one, $matrix.0, $x.0, zero, $y.0, DOUBLE, REPEATABLE, $last))
    }};
}

/// A matrix that cuSPARSE has prepared for the algorithm that gives the same bits on every run.
pub(crate) struct Cusparse {
    gpu: &'static Gpu,
    shape: (usize, usize),
    matrix: Owned<sys::cusparseSpMatDescr>,
    workspace: Buffer<u8>,
}

// SAFETY: a descriptor is plain host memory that belongs to no thread.
unsafe impl Send for Cusparse {}
// SAFETY: the descriptor is used only under the lock of `with_handle`, and the workspace in the order of one stream.
unsafe impl Sync for Cusparse {}

impl Cusparse {
    pub(crate) fn check_installed(gpu: &Gpu) -> Result<()> {
        with_handle(gpu, |_| Ok(()))
    }

    /// # Safety
    /// The arrays are a CSR matrix with this many columns, at least one entry and all counts below 2³¹. They outlive
    /// the result, and the offsets and indices do not change.
    pub(crate) unsafe fn new(
        gpu: &'static Gpu,
        columns: usize,
        offsets: &Buffer<u32>,
        indices: &Buffer<u32>,
        values: &Buffer<f64>,
    ) -> Result<Self> {
        let (device, rows) = (values.device(), offsets.len() - 1);
        let (x, y) = (device.zeros(columns)?, device.zeros(rows)?);
        let [m, n, entries] = [rows, columns, values.len()].map(|count| count as i64);
        let [offsets, indices, values] = [offsets.address(0), indices.address(0), values.address(0)].map(|at| at as _);
        // SAFETY: by the contract. The vectors have the matrix's sizes, and the workspace that which was asked for.
        with_handle(gpu, |handle| unsafe {
            let mut matrix = Owned(null_mut(), |matrix| sys::cusparseDestroySpMat(matrix));
            let to = &mut matrix.0;
            check(sys::cusparseCreateCsr(
                to, m, n, entries, offsets, indices, values, INDEX, INDEX, FROM_ZERO, DOUBLE,
            ))?;
            let (x, y, mut bytes) = (describe(&x)?, describe(&y)?, 0);
            step!(cusparseSpMV_bufferSize, handle, matrix, x, y, &mut bytes)?;
            let workspace = device.scratch(bytes.max(1))?;
            // This call came with CUDA 12.4.
            if has("cusparseSpMV_preprocess") {
                step!(cusparseSpMV_preprocess, handle, matrix, x, y, workspace.address(0) as _)?;
            }
            Ok(Self { gpu, shape: (rows, columns), matrix, workspace })
        })
    }

    /// The size of the workspace.
    pub(crate) fn bytes(&self) -> usize {
        self.workspace.len()
    }

    /// Queues y = A x.
    pub(crate) fn multiply(&self, x: &Buffer<f64>, y: &mut Buffer<f64>) -> Result<()> {
        assert!((y.len(), x.len()) == self.shape);
        // SAFETY: the vectors have the matrix's sizes, and all memory is freed in the order of the stream.
        with_handle(self.gpu, |handle| unsafe {
            let (x, y) = (describe(x)?, describe(y)?);
            step!(cusparseSpMV, handle, self.matrix, x, y, self.workspace.address(0) as _)
        })
    }
}

//! The handles of NVIDIA's libraries.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use cudarc::driver::sys::CUresult;

use super::Gpu;
use crate::error::Result;

/// One library's handle on each GPU. A handle lives as long as the process.
pub(super) struct Handles(Mutex<BTreeMap<usize, usize>>);

impl Handles {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Makes calls with the GPU's handle, which `create` makes at first, and which no other thread uses meanwhile.
    pub(super) fn with<H, T>(
        &self,
        gpu: &Gpu,
        create: impl FnOnce() -> Result<*mut H>,
        calls: impl FnOnce(*mut H) -> Result<T>,
    ) -> Result<T> {
        assert!(!gpu.is_recording(), "a graph cannot hold a library's work");
        let mut handles = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        gpu.call("enter the context", || CUresult::CUDA_SUCCESS)?;
        let handle = match handles.entry(gpu.index()) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(create()? as usize),
        };
        calls(handle as _)
    }
}

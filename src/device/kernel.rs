//! Loading kernels and launching them.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use bytemuck::Pod;
use cudarc::driver::sys;
use rustc_hash::FxHashMap;

use super::graph::Node;
use super::{Buffer, Gpu, cache, nvrtc};
use crate::error::{Result, bail};

/// A file under `kernels/`.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
}

/// Embeds a file under `kernels/` as a [`Source`].
macro_rules! source {
    ($path:literal) => {
        $crate::device::Source {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path)),
        }
    };
}
pub(crate) use source;

/// A file's path, and the values of its macros.
type Variant = (&'static str, Vec<(&'static str, usize)>);

/// What one GPU has loaded so far.
#[derive(Default)]
pub(super) struct Loaded {
    modules: FxHashMap<String, sys::CUmodule>,
    /// A short cut past hashing a file's whole text at each launch.
    kernels: FxHashMap<(Variant, &'static str), Kernel>,
}

/// A loaded kernel.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    gpu: &'static Gpu,
    function: sys::CUfunction,
    name: &'static str,
}

// SAFETY: a function handle is valid on any thread, and its module is never unloaded.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Gpu {
    fn loaded(&self) -> std::sync::MutexGuard<'_, Loaded> {
        self.loaded.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// The kernel `name` of a file, compiled with these macros defined. Asking again is cheap.
    pub(crate) fn kernel(
        &'static self,
        source: Source,
        name: &'static str,
        defines: &[(&'static str, usize)],
    ) -> Result<Kernel> {
        let key = ((source.path, defines.to_vec()), name);
        if let Some(&kernel) = self.loaded().kernels.get(&key) {
            return Ok(kernel);
        }
        let defines: String = defines.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let kernel = self.generated_kernel(&(defines + source.text), name)?;
        self.loaded().kernels.insert(key, kernel);
        Ok(kernel)
    }

    /// The kernel `name` of a source that was put together at run time.
    pub(crate) fn generated_kernel(&'static self, text: &str, name: &'static str) -> Result<Kernel> {
        let known = self.loaded().modules.get(text).copied();
        let module = match known {
            Some(module) => module,
            None => {
                let recipe = nvrtc::recipe(text, self.target)?;
                let image = cache::fetch(cache::folder().as_deref(), &recipe, || nvrtc::compile(text, self.target))?;
                let mut module = null_mut();
                // SAFETY: the image is NVRTC's whole output, as its checksum shows.
                self.call("load a kernel", || unsafe { sys::cuModuleLoadData(&mut module, image.as_ptr().cast()) })?;
                *self.loaded().modules.entry(text.to_owned()).or_insert(module)
            }
        };
        let symbol = CString::new(name).expect("a kernel's name is an identifier");
        let (mut function, mut fixed) = (null_mut(), 0);
        // SAFETY: the module is never unloaded, and the pointers are to live locals.
        unsafe {
            use sys::CUfunction_attribute::*;
            self.call(name, || sys::cuModuleGetFunction(&mut function, module, symbol.as_ptr()))?;
            self.call(name, || sys::cuFuncGetAttribute(&mut fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))?;
            let rest = self.shared_limit() as i32 - fixed;
            self.call(name, || {
                sys::cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, rest)
            })?;
        }
        Ok(Kernel { gpu: self, function, name })
    }
}

/// The one-dimensional shape of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    blocks: usize,
    threads: usize,
    shared: usize,
}

impl Grid {
    pub(crate) fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, threads, shared: 0 }
    }

    /// A thread for each of `count` items, in blocks of 256.
    pub(crate) fn over(count: usize) -> Self {
        Self::new(count.div_ceil(256), 256)
    }

    /// Gives each block this many bytes of dynamic shared memory.
    pub(crate) fn shared(self, bytes: usize) -> Self {
        Self { shared: bytes, ..self }
    }
}

/// A kernel's argument. A buffer is its pointer, `None` a null pointer, and a `usize` a `u64`.
pub(crate) trait Argument {
    /// The value in little-endian words. The driver reads as many bytes as the kernel's parameter has.
    fn words(&self) -> Cow<'_, [u64]>;
}

macro_rules! scalar_arguments {
    ($($type:ty: $bits:expr),+) => {$(
        impl Argument for $type {
            fn words(&self) -> Cow<'_, [u64]> {
                Cow::Owned(vec![$bits(*self)])
            }
        }
    )+};
}
scalar_arguments!(u32: u64::from, u64: u64::from, bool: u64::from, f64: f64::to_bits);
scalar_arguments!(usize: |value| value as u64, i64: |value| value as u64);

/// A struct of eight-byte members, passed by value.
impl Argument for Vec<u64> {
    fn words(&self) -> Cow<'_, [u64]> {
        Cow::Borrowed(self)
    }
}

impl<T: Pod> Argument for Buffer<T> {
    fn words(&self) -> Cow<'_, [u64]> {
        Cow::Owned(vec![self.address(0)])
    }
}

impl<T: Pod> Argument for Option<&Buffer<T>> {
    fn words(&self) -> Cow<'_, [u64]> {
        Cow::Owned(vec![self.map_or(0, |buffer| buffer.address(0))])
    }
}

impl Kernel {
    /// Queues the kernel. An empty grid does nothing.
    ///
    /// # Safety
    /// The arguments match the kernel's parameters, every index that it forms lies in its buffer, and nothing else uses
    /// a buffer that it writes.
    pub(crate) unsafe fn launch(&self, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        if grid.blocks == 0 {
            return Ok(());
        }
        let Ok(blocks) = i32::try_from(grid.blocks) else {
            bail!(Unsupported, "{} needs {} blocks of threads, more than a GPU can launch", self.name, grid.blocks);
        };
        let words: Vec<_> = arguments.iter().map(|argument| argument.words()).collect();
        let mut pointers: Vec<*mut c_void> = words.iter().map(|words| words.as_ptr().cast_mut().cast()).collect();
        let (blocks, threads, shared, stream) =
            (blocks as u32, grid.threads as u32, grid.shared as u32, self.gpu.stream);
        let node = Node::Launch { function: self.function, blocks, threads, shared, arguments: &mut pointers };
        // SAFETY: by the contract.
        if let Some(recorded) = unsafe { self.gpu.add_to_graph(node) } {
            return recorded;
        }
        // SAFETY: by the contract. The driver copies the arguments before it returns.
        self.gpu.call(self.name, || unsafe {
            sys::cuLaunchKernel(
                self.function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared,
                stream,
                pointers.as_mut_ptr(),
                null_mut(),
            )
        })
    }
}

//! One GPU through CUDA's driver. All its work goes to one stream, and so runs in order.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::nvrtc;
use crate::error::Error;

/// The first version whose kernels take more than 4 KiB of arguments.
const OLDEST_DRIVER: i32 = 12010;
/// Bytes around each allocation, where a vector that has a cell in it may end. See invariant 13.
const MARGIN: usize = 256;
/// Freed memory is kept for the next temporaries, up to one part in so many of all.
const KEPT_SHARE: u64 = 4;

pub(crate) struct Gpu {
    pub name: String,
    pub multiprocessors: usize,
    /// The most blocks of one launch, along x, y and z.
    pub most_blocks: [usize; 3],
    ordinal: usize,
    architecture: i32,
    bytes: usize,
    has_pool: bool,
    context: sys::CUcontext,
    stream: sys::CUstream,
    /// By their source. They are never unloaded.
    modules: Mutex<HashMap<String, Arc<Compiled>>>,
}

/// Threads that need the same source wait for the first.
type Compiled = OnceLock<Result<Module, Error>>;

#[derive(Clone, Copy)]
struct Module(sys::CUmodule);

/// A compiled `__global__` function.
#[derive(Clone, Copy)]
pub(crate) struct Entry(sys::CUfunction);

macro_rules! thread_safe {
    ($($handle:ty),*) => {$(
        // SAFETY: the driver's handles may be used by any thread that has made their context current.
        unsafe impl Send for $handle {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $handle {}
    )*};
}
thread_safe!(Gpu, Module, Entry);

/// Along x, y and z: how many blocks a launch has, and how many threads each of them.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    pub counts: [usize; 3],
    pub threads: [usize; 3],
}

fn failure(ordinal: usize, doing: &str, error: DriverError) -> Error {
    let text = error.error_string().map_or("".into(), |text| text.to_string_lossy());
    Error::Device { problem: format!("cuda:{ordinal}: cannot {doing}: {text} ({:?})", error.0) }
}

impl Gpu {
    /// Once opened, it lasts as long as the process.
    pub fn open(ordinal: usize) -> Result<&'static Self, Error> {
        static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu);
        }
        let device = Self::find(ordinal)?;
        let gpu = Self::new(ordinal, device).map_err(|error| failure(ordinal, "open it", error))?;
        open.push(Box::leak(Box::new(gpu)));
        Ok(open[open.len() - 1])
    }

    fn find(ordinal: usize) -> Result<sys::CUdevice, Error> {
        let refused =
            |problem: &str| Err(Error::Device { problem: format!("cuda:{ordinal}: {problem}") });
        let failed = |error| failure(ordinal, "start CUDA", error);
        // SAFETY: loading NVIDIA's library does nothing but set it up.
        if !unsafe { sys::is_culib_present() } {
            return refused("there is no NVIDIA driver: the library `cuda` cannot be loaded");
        }
        result::init().map_err(failed)?;
        let (count, mut version) = (result::device::get_count().map_err(failed)?, 0);
        // SAFETY: it writes one number.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failed)?;
        if version < OLDEST_DRIVER {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return refused(&format!(
                "the driver has CUDA {major}.{minor}, but 12.1 or later is needed"
            ));
        }
        if ordinal >= count as usize {
            return refused(&format!(
                "there is no such device; this machine has {count}, counted from 0"
            ));
        }
        if !nvrtc::is_present() {
            return refused(
                "the library `nvrtc` cannot be loaded; install CUDA's toolkit or the Python package \
                 `nvidia-cuda-nvrtc`, and put its folder of libraries on the search path",
            );
        }
        result::device::get(ordinal as i32).map_err(failed)
    }

    fn new(ordinal: usize, device: sys::CUdevice) -> Result<Self, DriverError> {
        use Attribute::*;
        // SAFETY: the driver gave the device, its context is never released, and the pool's threshold
        // is a 64-bit number.
        unsafe {
            let attribute = |name| result::device::get_attribute(device, name);
            let context = result::primary_ctx::retain(device)?;
            result::ctx::set_current(context)?;
            let has_pool = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
            let bytes = result::device::total_mem(device)?;
            if has_pool {
                let mut kept = bytes as u64 / KEPT_SHARE;
                let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                result::mem_pool::set_attribute(
                    result::device::get_mem_pool(device)?,
                    threshold,
                    (&raw mut kept).cast(),
                )?;
            }
            Ok(Self {
                name: result::device::get_name(device)?,
                multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                most_blocks: [
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)? as usize,
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)? as usize,
                    attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)? as usize,
                ],
                ordinal,
                architecture: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                    + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
                bytes,
                has_pool,
                context,
                stream: result::stream::create(result::stream::StreamKind::NonBlocking)?,
                modules: Mutex::default(),
            })
        }
    }

    /// Makes some calls of the driver, from any thread.
    fn call<R>(
        &self,
        doing: &str,
        calls: impl FnOnce() -> Result<R, DriverError>,
    ) -> Result<R, Error> {
        // SAFETY: the context is never released.
        let outcome = unsafe { result::ctx::set_current(self.context) }.and_then(|()| calls());
        outcome.map_err(|error| failure(self.ordinal, doing, error))
    }

    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: the stream is never destroyed.
        self.call("finish its work", || unsafe { result::stream::synchronize(self.stream) })
    }

    /// Its bytes hold anything.
    pub fn allocate(&'static self, bytes: usize) -> Result<Memory, Error> {
        let size = bytes.saturating_add(2 * MARGIN);
        // SAFETY: it is used only on this stream.
        let ask = || unsafe {
            match self.has_pool {
                _ if size > self.bytes => Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)),
                true => result::malloc_async(self.stream, size),
                false => result::malloc_sync(size),
            }
        };
        let allocate = || match ask() {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => result::mem_get_info().map(Err),
            other => other.map(Ok),
        };
        match self.call("allocate memory", allocate)? {
            Ok(first) => Ok(Memory { gpu: self, start: first + MARGIN as u64, bytes }),
            Err((free, all)) => Err(Error::Device {
                problem: format!(
                    "cuda:{}: cannot allocate {bytes} bytes; {free} of its {all} are free",
                    self.ordinal
                ),
            }),
        }
    }

    pub fn zeros(&'static self, words: usize) -> Result<Memory, Error> {
        let memory = self.allocate(words.saturating_mul(size_of::<u64>()))?;
        memory.clear(0..memory.bytes).map(|()| memory)
    }

    /// The functions with these `names` in `source`, which is compiled after `prelude` only once.
    pub fn compile(
        &self,
        prelude: &str,
        source: String,
        names: &[String],
    ) -> Result<Vec<Entry>, Error> {
        let whole = format!("{prelude}{source}");
        let slot = self
            .modules
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(source)
            .or_default()
            .clone();
        let module = slot.get_or_init(|| {
            let code = nvrtc::compile(&whole, self.architecture)
                .map_err(|problem| Error::Device { problem })?;
            // SAFETY: it is a whole cubin.
            self.call("load a kernel", || unsafe {
                result::module::load_data(code.as_ptr().cast())
            })
            .map(Module)
        });
        let Module(module) = module.clone()?;
        let entry = |name: &String| {
            let name = CString::new(name.as_str()).unwrap_or_default();
            // SAFETY: the module is never unloaded.
            self.call("find a kernel", || unsafe { result::module::get_function(module, name) })
                .map(Entry)
        };
        names.iter().map(entry).collect()
    }

    /// Queues a function whose first parameter is a struct of `words`, and whose others are `addresses`.
    ///
    /// # Safety
    /// The function has such parameters, and invariant 13 holds for them.
    pub unsafe fn launch(
        &self,
        Entry(function): Entry,
        blocks: Blocks,
        words: &[u64],
        addresses: &[u64],
    ) -> Result<(), Error> {
        let all = [words.as_ptr()].into_iter().chain(addresses.iter().map(ptr::from_ref));
        let mut parameters = Vec::from_iter(all.map(|own| own.cast_mut().cast::<c_void>()));
        let [counts, threads] =
            [blocks.counts, blocks.threads].map(|own| own.map(|len| len as u32).into());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        self.call("launch a kernel", || unsafe {
            result::launch_kernel(function, counts, threads, 0, self.stream, &mut parameters)
        })
    }
}

/// Bytes on a GPU, from a multiple of 256. Work that is queued before it is dropped may still use them.
pub(crate) struct Memory {
    gpu: &'static Gpu,
    pub start: u64,
    pub bytes: usize,
}

impl Memory {
    pub fn of(gpu: &'static Gpu, bytes: &[u8]) -> Result<Self, Error> {
        let memory = gpu.allocate(bytes.len())?;
        memory.upload(0, bytes).map(|()| memory)
    }

    /// # Safety
    /// Invariant 13 holds for `bytes` from `start` on.
    pub unsafe fn copy_of(gpu: &'static Gpu, start: u64, bytes: usize) -> Result<Self, Error> {
        let memory = gpu.allocate(bytes)?;
        // SAFETY: the caller's promise.
        gpu.call("copy memory", || unsafe {
            result::memcpy_dtod_async(memory.start, start, bytes, gpu.stream)
        })?;
        Ok(memory)
    }

    /// # Safety
    /// Invariant 13 holds for as many bytes from `start` on.
    pub unsafe fn copy_to(&self, start: u64) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        self.gpu.call("copy memory", || unsafe {
            result::memcpy_dtod_async(start, self.start, self.bytes, self.gpu.stream)
        })
    }

    pub fn clear(&self, bytes: Range<usize>) -> Result<(), Error> {
        assert!(bytes.end <= self.bytes);
        // SAFETY: those bytes are its own.
        self.gpu.call("clear memory", || unsafe {
            result::memset_d8_async(
                self.start + bytes.start as u64,
                0,
                bytes.len(),
                self.gpu.stream,
            )
        })
    }

    /// Sets its bytes from `offset` on. It waits, since the driver may read them later than it is asked to.
    pub fn upload(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        assert!(offset + bytes.len() <= self.bytes);
        // SAFETY: they fit, and are borrowed until the copy is done.
        self.gpu.call("copy to it", || unsafe {
            result::memcpy_htod_async(self.start + offset as u64, bytes, self.gpu.stream)
        })?;
        self.gpu.wait()
    }

    /// Its bytes from `offset` on, once all that is queued has run.
    pub fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        assert!(offset + bytes.len() <= self.bytes);
        // SAFETY: they fit, and are borrowed until the copy is done.
        self.gpu.call("copy from it", || unsafe {
            result::memcpy_dtoh_async(bytes, self.start + offset as u64, self.gpu.stream)
        })?;
        self.gpu.wait()
    }

    pub fn words(&self, count: usize) -> Result<Vec<u64>, Error> {
        let mut words = vec![0; count];
        self.download(0, bytemuck::cast_slice_mut(&mut words)).map(|()| words)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let (gpu, first) = (self.gpu, self.start - MARGIN as u64);
        // A GPU that has failed frees nothing, and reports that to whoever uses it next.
        // SAFETY: it was allocated in the same way, and is freed after the work that is queued.
        let _ = gpu.call("free memory", || unsafe {
            match gpu.has_pool {
                true => result::free_async(first, gpu.stream),
                false => {
                    result::stream::synchronize(gpu.stream).and_then(|()| result::free_sync(first))
                }
            }
        });
    }
}

//! What this machine has.

use std::sync::LazyLock;

use crate::device::Device;
use crate::error::Error;
use crate::kernel::Source;
use crate::plan::Costs;
use crate::simd::InstructionSet;

/// For a CPU that does not tell its caches.
const USUAL: Costs = Costs { l1: 32 << 10, l2: 1 << 20, shared: 16 << 20, wake: 12_000 };

/// What tiles are planned for. Tests pass made-up ones, so that small grids cross every seam.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The best instruction set to use, if the CPU has it.
    pub instruction_set: InstructionSet,
    /// The caches and threads to plan for.
    pub costs: Costs,
    /// Where calls run whose grids are on no GPU.
    pub device: Device,
}

impl Machine {
    /// With the device that `STENCIL_DEVICE` names.
    ///
    /// # Panics
    /// If that is none.
    pub fn new(instruction_set: InstructionSet, costs: Costs) -> Self {
        Self { instruction_set, costs, device: Device::usual().unwrap() }
    }

    /// The same, whatever `STENCIL_DEVICE` says.
    #[must_use]
    pub const fn on_cpu(self) -> Self {
        Self { device: Device::Cpu, ..self }
    }

    /// This machine, or what is wrong with the environment.
    pub(crate) fn detect() -> Result<Self, String> {
        static COSTS: LazyLock<Costs> = LazyLock::new(|| caches().unwrap_or(USUAL));
        match InstructionSet::cap() {
            Ok(instruction_set) => {
                Ok(Self { instruction_set, costs: *COSTS, device: Device::usual()? })
            }
            Err(text) => {
                Err(format!("STENCIL_SIMD is {text:?}, but must be portable, avx2 or avx512"))
            }
        }
    }

    /// The same, on the GPU that some of the arguments are on.
    #[inline]
    pub(crate) fn with_device_of(self, sources: &[Source<'_>]) -> Result<Self, Error> {
        let mut devices = sources
            .iter()
            .filter_map(Source::grid)
            .map(|grid| grid.device)
            .filter(|&own| own != Device::Cpu);
        let device = devices.next().unwrap_or(self.device);
        if let Some(other) = devices.find(|&own| own != device) {
            let problem = format!(
                "a call or a program runs on one GPU, but has grids on {device} and on {other}"
            );
            return Err(Error::Device { problem });
        }
        device.check().map(|()| Self { device, ..self })
    }
}

#[cfg(target_arch = "x86_64")]
fn caches() -> Option<Costs> {
    let cpu = raw_cpuid::CpuId::new();
    let bytes = |level: u8| {
        let cache = cpu.get_cache_parameters()?.find(|cache| {
            cache.level() == level && cache.cache_type() != raw_cpuid::CacheType::Instruction
        })?;
        let line = cache.physical_line_partitions() * cache.coherency_line_size();
        Some(cache.associativity() * line * cache.sets())
    };
    let (l1, mut l2, shared) = (bytes(1)?, bytes(2)?, bytes(3).unwrap_or(USUAL.shared));
    // AMD's third level is nearly as fast as its second, and up to 16 threads share it. Larger blocks
    // gain more than that costs.
    if cpu.get_vendor_info().is_some_and(|vendor| vendor.as_str() == "AuthenticAMD") {
        l2 = (shared / 16).clamp(l2, 4 * l2);
    }
    Some(Costs { l1, l2, shared, ..USUAL })
}

#[cfg(not(target_arch = "x86_64"))]
fn caches() -> Option<Costs> {
    None
}

//! What this machine has.

use std::sync::LazyLock;

use crate::plan::Costs;
use crate::simd::InstructionSet;

/// What tiles are planned for. Tests pass made-up ones, so that small grids cross every seam.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The best instruction set to use, if the CPU has it.
    pub instruction_set: InstructionSet,
    /// The caches and threads to plan for.
    pub costs: Costs,
}

impl Machine {
    /// This machine, or what is wrong with `STENCIL_SIMD`.
    pub(crate) fn detect() -> Result<Self, String> {
        static COSTS: LazyLock<Costs> = LazyLock::new(|| Costs {
            l1: cache(1).unwrap_or(32 << 10),
            l2: cache(2).unwrap_or(1 << 20),
            shared: cache(3).unwrap_or(16 << 20),
            wake: 12_000,
        });
        match InstructionSet::cap() {
            Ok(instruction_set) => Ok(Self { instruction_set, costs: *COSTS }),
            Err(text) => {
                Err(format!("STENCIL_SIMD is {text:?}, but must be portable, avx2 or avx512"))
            }
        }
    }
}

/// Bytes in the data cache of one level.
#[cfg(target_arch = "x86_64")]
fn cache(level: u8) -> Option<usize> {
    let mut caches = raw_cpuid::CpuId::new().get_cache_parameters()?;
    let cache = caches.find(|cache| {
        cache.level() == level && cache.cache_type() != raw_cpuid::CacheType::Instruction
    })?;
    Some(
        cache.associativity()
            * cache.physical_line_partitions()
            * cache.coherency_line_size()
            * cache.sets(),
    )
}

#[cfg(not(target_arch = "x86_64"))]
fn cache(_level: u8) -> Option<usize> {
    None
}

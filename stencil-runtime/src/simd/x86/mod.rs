//! The x86 instruction sets that are chosen at run time. `pulp` detects and enables them.

mod avx2;
mod avx512;

//! What only a library crate can test: the samples in the manual, and helpers that cross crates.

pub mod lattice;

#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    mod readme {}

    #[doc = include_str!("../../docs/language.md")]
    mod language {}

    #[doc = include_str!("../../docs/fields.md")]
    mod fields {}

    #[doc = include_str!("../../docs/programs.md")]
    mod programs {}

    #[doc = include_str!("../../docs/gpu.md")]
    mod gpu {}

    #[doc = include_str!("../../docs/tutorial.md")]
    mod tutorial {}

    #[doc = include_str!("../../docs/files.md")]
    mod files {}

    #[doc = include_str!("../../docs/mpi.md")]
    mod mpi {}

    #[doc = include_str!("../../docs/coming-from.md")]
    mod coming_from {}

    #[doc = include_str!("../../docs/performance.md")]
    mod performance {}
}

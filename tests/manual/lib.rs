//! Compiles and runs every sample in the README and the manual.

#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/language.md")]
mod language {}

#[doc = include_str!("../../docs/fields.md")]
mod fields {}

#[doc = include_str!("../../docs/performance.md")]
mod performance {}

#[doc = include_str!("../../docs/architecture.md")]
mod architecture {}

//! Behaviour, checked from outside the library against plain loops.

mod boundaries;
mod components;
mod coverage;
mod description;
mod errors;
mod fields;
mod helpers;
mod known_faults;
mod language;
mod lookups;
mod loops;
mod numbers;
mod plain;
mod ranks;
mod reductions;
mod settings;
mod strict;
mod threads;
mod time;
mod uniforms;

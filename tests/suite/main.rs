//! Behaviour, checked from outside the library against plain loops.

mod boundaries;
mod components;
mod coverage;
mod description;
mod errors;
mod fields;
mod fusion;
mod helpers;
mod known_faults;
mod language;
mod lookups;
mod loops;
mod model;
mod numbers;
mod passes;
mod plain;
mod ranks;
mod reductions;
mod regions;
mod settings;
mod strict;
mod sweeps;
mod threads;
mod time;
mod uniforms;

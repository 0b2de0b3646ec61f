//! Behaviour, checked from outside the library against plain loops.

mod boundaries;
mod coverage;
mod description;
mod errors;
mod fields;
mod fusion;
mod helpers;
mod known_faults;
mod language;
mod model;
mod numbers;
mod passes;
mod regions;
mod settings;
mod strict;
mod sweeps;
mod threads;
mod time;
mod uniforms;

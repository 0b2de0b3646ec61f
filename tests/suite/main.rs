//! Behaviour, checked from outside the library against plain loops.

mod boundaries;
mod coverage;
mod description;
mod errors;
mod fields;
mod helpers;
mod known_faults;
mod language;
mod numbers;
mod settings;
mod strict;
mod threads;
mod time;
mod uniforms;

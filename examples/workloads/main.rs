//! Times the standard workloads, and prints the time and a checksum as JSON.
//!
//! ```text
//! cargo run --release --example workloads -- heat3d --shape 384,384,384 --steps 48 --threads 2
//! ```
//!
//! `benches/peers/WORKLOADS.md` describes the workloads and the method.

mod data;
mod kernels;
mod runs;

use anyhow::Result;
use clap::Parser;
use stencil_runtime::{Device, InstructionSet, Ranks};

use runs::Arguments;

fn main() -> Result<()> {
    let (arguments, ranks) = (Arguments::parse(), Ranks::world()?);
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    let pin = move |thread: usize| {
        if let Some(&core) = cores.get(thread) {
            core_affinity::set_for_current(core);
        }
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads)
        .start_handler(pin)
        .build()?;
    let (seconds, checksum) = pool.install(|| arguments.run())?;
    let hardware = match arguments.device {
        Device::Cpu => InstructionSet::current().to_string(),
        gpu => gpu.name()?,
    };
    let settings = serde_json::json!({ "hardware": hardware, "fast_math": arguments.fast_math });
    if ranks.rank() == 0 {
        println!(
            "{}",
            serde_json::json!({ "seconds": seconds, "checksum": checksum, "settings": settings })
        );
    }
    Ok(())
}

//! Printing from a program that runs on several ranks.

use std::fmt::Display;

use anyhow::Result;
use stencil_runtime::Ranks;

/// Prints a line once, and not on each rank.
pub fn say(line: impl Display) -> Result<()> {
    if Ranks::world()?.rank() == 0 {
        println!("{line}");
    }
    Ok(())
}

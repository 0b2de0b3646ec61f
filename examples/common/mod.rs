//! What the examples that check themselves have in common.
//!
//! The other files in this folder are modules that an example declares one by one, so that it
//! compiles only what it uses.

use std::fmt::Debug;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use ndarray::{ArrayRef, Dimension};

/// Runs `work`, and returns its result and the seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let clock = Instant::now();
    (work(), clock.elapsed().as_secs_f64())
}

/// Fails unless the kernel and the plain loops, each given with its time, agree exactly.
pub fn compare<T: PartialEq + Debug, D: Dimension>(
    (kernel, kernel_seconds): (&ArrayRef<T, D>, f64),
    (plain, plain_seconds): (&ArrayRef<T, D>, f64),
) -> Result<()> {
    ensure!(kernel.shape() == plain.shape(), "{:?} is not {:?}", kernel.shape(), plain.shape());
    if let Some(((index, found), expected)) =
        kernel.indexed_iter().zip(plain).find(|((_, found), expected)| found != expected)
    {
        bail!("at {index:?} the kernel has {found:?}, but the plain loops have {expected:?}");
    }
    println!(
        "all {} values equal those of plain loops: {:.2} ms against {:.2} ms",
        kernel.len(),
        1e3 * kernel_seconds,
        1e3 * plain_seconds
    );
    Ok(())
}

//! The workloads' input and checksum, which are the same in any language.

/// A value in `[0, 1)` for an index that counts from the first halo cell.
pub fn pattern<const N: usize>(index: [usize; N], seed: usize) -> f64 {
    let weighted = |weights: [usize; 3]| -> usize {
        index.iter().rev().zip(weights).map(|(i, weight)| i * weight).sum()
    };
    let t = ((weighted([1, 2, 3]) + 11 * seed) % 101) as f64 / 101.0;
    ((weighted([3, 5, 7]) + seed) % 17) as f64 / 34.0 + 2.0 * t * (1.0 - t)
}

/// A sum with pseudo-random weights, and the L2 norm, of values in row-major order.
pub fn checksum(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let (mut weighted, mut squares) = (0.0, 0.0);
    for (n, value) in values.enumerate() {
        let x = (n as u32).wrapping_mul(2_654_435_761);
        let x = (x ^ (x >> 15)).wrapping_mul(2_246_822_519);
        weighted += (f64::from(x) / 2_147_483_648.0 - 1.0) * value;
        squares += value * value;
    }
    vec![weighted, f64::sqrt(squares)]
}

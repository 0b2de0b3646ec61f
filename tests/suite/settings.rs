//! The ways to run a call, none of which may change its result.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use ndarray::{Array, ArrayRef, Dimension};
use proptest::test_runner::{Config, RngSeed};
use rayon::{ThreadPool, ThreadPoolBuilder};
use stencil_runtime::__private::{Costs, Machine};
use stencil_runtime::InstructionSet::{Avx2, Avx512, Portable};
use stencil_runtime::{Device, Grid};

/// Caches so small, and threads so cheap, that a grid of a few hundred points crosses every seam.
const TINY: Costs = Costs { l1: 512, l2: 4096, shared: 0, wake: 1 };
const SMALL: Costs = Costs { l1: 4096, l2: 16 << 10, shared: 1 << 30, wake: 200 };
const USUAL: Costs = Costs { l1: 32 << 10, l2: 1 << 20, shared: 1 << 30, wake: 12_000 };

/// It gives even the smallest call to all threads.
pub const EAGER: Machine = Machine { instruction_set: Avx512, costs: TINY, device: Device::Cpu };

/// For what only a CPU has: its plans, and `plain` functions.
pub const CPU: Machine = Machine { costs: USUAL, ..EAGER };

pub fn pool(threads: usize) -> &'static ThreadPool {
    static POOLS: LazyLock<Vec<ThreadPool>> = LazyLock::new(|| {
        (1..=8)
            .map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
            .collect()
    });
    &POOLS[threads - 1]
}

/// What calls run on unless they say otherwise: the CPU, or what `STENCIL_DEVICE` names.
pub fn device() -> Device {
    Machine::new(Avx512, USUAL).device
}

pub fn is_on_gpu() -> bool {
    device() != Device::Cpu
}

/// Whether every grid is split over several ranks, as `tests/mpi/run.sh` has it.
pub fn is_split() -> bool {
    Grid::new([1]).ranks().size() > 1
}

/// Runs `check` in several ways on the [`device`].
pub fn everywhere(check: impl Fn(Machine) + Sync) {
    match device() {
        Device::Cpu => on_each_cpu(check),
        // With one point for each thread, and with several.
        _ => [USUAL, TINY].into_iter().for_each(|costs| check(Machine::new(Avx512, costs))),
    }
}

/// Runs `check` on each instruction set that this CPU has, with several tilings and thread counts.
pub fn on_each_cpu(check: impl Fn(Machine) + Sync) {
    let all = [
        (Avx512, USUAL, 1),
        (Avx512, TINY, 3),
        (Avx512, SMALL, 1),
        (Avx2, SMALL, 8),
        (Avx2, TINY, 1),
        (Portable, TINY, 2),
    ];
    // Instruction sets are nothing to ranks, which are slow when they share cores.
    for (instruction_set, costs, threads) in
        all.into_iter().take(if is_split() { 2 } else { all.len() })
    {
        pool(threads).install(|| check(Machine::new(instruction_set, costs).on_cpu()));
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn panics<R>(code: impl FnOnce() -> R) -> bool {
    catch_unwind(AssertUnwindSafe(code)).is_err()
}

/// The message of the panic that it must end in.
pub fn panic_of<R>(code: impl FnOnce() -> R) -> String {
    let panic = catch_unwind(AssertUnwindSafe(code)).err().expect("a panic");
    let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or(panic.downcast_ref().cloned()).expect("a message")
}

/// An irregular value in `[-1, 1)` for any index.
pub fn noise(index: &[isize], seed: u64) -> f64 {
    let mix =
        |hash: u64, &i: &isize| (hash ^ hash >> 29 ^ i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (index.iter().chain(&[1]).fold(seed + 1, mix) >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}

pub fn signed<const N: usize>(index: [usize; N]) -> [isize; N] {
    index.map(|i| i as isize)
}

pub fn noisy<D: Dimension>(
    shape: impl ndarray::IntoDimension<Dim = D>,
    seed: u64,
) -> Array<f64, D> {
    let mut position = 0;
    Array::from_shape_simple_fn(shape.into_dimension(), || {
        position += 1;
        noise(&[position], seed)
    })
}

/// Equal to the bit, which `Debug` shows, except that all NaNs are alike.
#[track_caller]
pub fn assert_same<T: Debug + PartialEq, D: Dimension>(
    found: &ArrayRef<T, D>,
    expected: &ArrayRef<T, D>,
    context: impl Debug,
) {
    assert_eq!(found.shape(), expected.shape(), "{context:?}");
    for ((index, found), expected) in found.indexed_iter().zip(expected) {
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "at {index:?} with {context:?}");
    }
}

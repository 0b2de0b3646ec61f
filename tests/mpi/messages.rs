//! Only what is stale and will be read is sent.

use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::{heat, noise, world};

/// The messages and the cells that this rank is sent during `work`.
fn traffic(work: impl FnOnce() -> Result<(), Error>) -> [u64; 2] {
    let before = world().traffic();
    work().unwrap();
    let after = world().traffic();
    [after.messages - before.messages, (after.bytes - before.bytes) / 8]
}

#[test]
fn only_the_side_and_the_width_that_are_read_and_only_once() -> Result<(), Error> {
    #[stencil(axes(y, x))]
    fn upwind(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        out = if y < 2 { 0.0 } else { u[y - 2] };
    }

    let grid = Grid::new([40, 50]).halo(4).split_into(world(), [0, 1])?;
    let (mut u, mut out) = (Field::from_fn(&grid, noise)?, Field::zeros(&grid)?);
    let expected = if world().rank() == 0 { [0, 0] } else { [1, 2 * 50] };
    assert_eq!(traffic(|| upwind(&u, &mut out)), expected);
    assert_eq!(traffic(|| upwind(&u, &mut out)), [0, 0]);
    u.part_mut().fill(3.0);
    assert_eq!(traffic(|| upwind(&u, &mut out)), expected);
    assert!(out.view().slice(s![2.., ..]).iter().all(|&value| value == 3.0));
    Ok(())
}

#[test]
fn corners_only_if_they_are_read() -> Result<(), Error> {
    #[stencil]
    fn diagonal(u: &mut TimeField<f64, 2>) {
        u[t + 1] = u[[1, 1]] + u[[1, -1]] + u[[-1, 1]] + u[[-1, -1]];
    }

    let Ok(grid) = Grid::new([20, 20]).halo(1).periodic([true; 2]).split_into(world(), [2, 2])
    else {
        assert_ne!(world().size(), 4);
        return Ok(());
    };
    let mut u = TimeField::from_fn(&grid, 1, noise)?;
    assert_eq!(traffic(|| heat(&mut u)), [2, 40]);
    assert_eq!(traffic(|| diagonal(&mut u)), [3, 44]);
    Ok(())
}

#[test]
fn one_exchange_serves_several_steps_and_overlaps_with_them() -> Result<(), Error> {
    let grid = Grid::new([1600, 24]).halo(1).split(world());
    let mut u = TimeField::from_fn(&grid, 1, noise)?;
    let plan = heat::call(&mut u).steps(40).explain()?;
    let [messages, _] = traffic(|| heat::call(&mut u).steps(40).run());
    let is_on_cpu = std::env::var_os("STENCIL_DEVICE").is_none();
    assert!(messages <= if is_on_cpu { 2 * 2 } else { 2 * 40 }, "{messages}");
    let overlaps = plan.contains("while it computes the middle of its part");
    assert_eq!(overlaps, world().size() > 1 && is_on_cpu, "{plan}");
    Ok(())
}

//! What each rank has: cells, memory and threads.

use ndarray::{Array2, Array3};
use stencil_runtime::Error;
use stencil_runtime::mpi::topology::{Color, SimpleCommunicator};
use stencil_runtime::mpi::traits::Communicator;
use stencil_runtime::prelude::*;

use crate::{heat, noise, splits, world};

#[stencil]
fn total(u: &Field<i64, 2>) -> i64 {
    sum(u)
}

#[test]
fn each_cell_is_set_once_by_the_rank_that_has_it() -> Result<(), Error> {
    for grid in splits(Grid::new([7, 3]).staggered(0)) {
        let mut seen = Vec::new();
        let mut u = Field::from_fn(&grid, |at| (seen.push(at), 0).1)?;
        let [rows, columns] = grid.part();
        assert_eq!(
            seen,
            Vec::from_iter(rows.clone().flat_map(|y| columns.clone().map(move |x| [y, x])))
        );
        for ((y, x), value) in u.part_mut().indexed_iter_mut() {
            *value += 10 * (rows.start + y) + columns.start + x;
        }
        assert_eq!(u.view(), Array2::from_shape_fn([8, 3], |(y, x)| 10 * y + x));
    }
    Ok(())
}

#[test]
fn one_rank_gathers_the_whole() -> Result<(), Error> {
    let root = world().size() - 1;
    for grid in splits(Grid::new([5, 9]).halo(1)) {
        let u = Field::from_fn(&grid, |[y, x]| [y as u8, x as u8])?;
        let whole = Array3::from_shape_fn([5, 9, 2], |(y, x, q)| [y, x][q] as u8);
        assert_eq!(u.gather(root)?, (world().rank() == root).then_some(whole));
        assert!(u.gather(root + 1).unwrap_err().to_string().starts_with("cannot gather on rank"));
    }
    Ok(())
}

#[test]
fn the_runtime_cuts_outer_axes_and_refuses_parts_that_do_not_add_up() {
    let part = Grid::new([1, 600, 600]).split(world()).part();
    assert_eq!(part.map(|range| range.len()), [1, 600 / world().size(), 600]);
    let error = Grid::new([9, 9]).split_into(world(), [5, 0]).unwrap_err().to_string();
    assert!(
        error.starts_with("[5, 0] parts along the axes cannot make one for each of"),
        "{error}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_rank_has_memory_only_for_its_part() -> Result<(), Error> {
    let resident = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        4096.0 * pages.split(' ').nth(1).unwrap().parse::<f64>().unwrap()
    };
    let before = resident();
    let grid = Grid::new([4096, 2048]).halo(1).periodic([true, true]).split(world());
    let mut u = TimeField::<f64, 2>::zeros(&grid, 1)?;
    u.now_mut().part_mut().fill(1.0);
    heat(&mut u)?;
    let share = (resident() - before) / (2.0 * 8.0 * 4096.0 * 2048.0);
    assert!(share < 1.0 / world().size() as f64 + 0.12, "{share}");
    Ok(())
}

#[test]
fn a_grid_may_be_larger_than_the_machine() -> Result<(), Error> {
    if world().size() > 1 {
        let grid = Grid::new([1 << 22, 1 << 16]).halo(1).split(world());
        let (mut u, middle) = (Field::<f64, 2>::zeros(&grid)?, (1 << 21) as f64 - 0.5);
        Sources::new(&grid, &[[middle, 7.0]], Interpolation::Linear, &ndarray::arr2(&[[8.0]]))?
            .inject(&mut u)
            .run()?;
        let mut receiver = Receivers::new(&grid, &[[middle, 7.5]], Interpolation::Linear)?;
        receiver.record(&u).run()?;
        assert_eq!(receiver.traces()[[0, 0]], 2.0);
    }
    Ok(())
}

#[test]
fn ranks_share_the_cores() {
    let (ranks, cores) = (
        world().size(),
        std::fs::read_to_string("/proc/cpuinfo").unwrap().matches("processor\t").count(),
    );
    assert!(ranks * rayon::current_num_threads() <= cores.max(ranks));
}

#[test]
fn any_communicator_will_do() -> Result<(), Error> {
    let (rank, size) = (world().rank(), world().size());
    let half =
        SimpleCommunicator::world().split_by_color(Color::with_value(rank as i32 / 2)).unwrap();
    let ranks = Ranks::of(&half)?;
    assert_eq!((ranks.rank(), ranks.size()), (rank % 2, (size - rank / 2 * 2).min(2)));
    let u = Field::from_fn(&Grid::new([6, 6]).split(ranks), |_| (rank / 2) as i64 + 1)?;
    assert_eq!(total(&u)?, 36 * (rank as i64 / 2 + 1));

    #[stencil]
    fn copy(from: &Field<f64, 1>, to: &mut Field<f64, 1>) {
        to = from;
    }
    let [from, mut to] =
        [ranks, world()].map(|own| Field::from_fn(&Grid::new([4]).split(own), noise).unwrap());
    if ranks.size() > 1 {
        assert!(copy(&from, &mut to).unwrap_err().to_string().ends_with("split over two"));
    }
    Ok(())
}

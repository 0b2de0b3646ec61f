//! One file for the whole grid, whatever the ranks.

use std::path::PathBuf;
use std::{env, fs};

use stencil_runtime::mpi::topology::SimpleCommunicator;
use stencil_runtime::mpi::traits::CommunicatorCollectives;
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, VtkSeries};

use crate::{heat, noise, splits, world};

/// All ranks have the same folder.
fn shared(name: &str) -> PathBuf {
    let folder = env::var_os("STENCIL_TEST_FOLDER").expect("run.sh makes a folder");
    PathBuf::from(folder).join(format!("{}-{name}", world().size()))
}

fn own(name: &str) -> PathBuf {
    shared(&format!("{}-{name}", world().rank()))
}

#[test]
fn files_have_the_bytes_that_one_rank_writes() -> Result<(), Error> {
    let (grid, value) = (Grid::new([5, 6, 7]).halo(1), |at| [noise(at) as f32, -1.0]);
    let (whole, mask) =
        (Field::from_fn(&grid, value)?, Field::from_fn(&grid, |at| noise(at) < 0.5)?);
    whole.save_npy(own("u.npy"))?;
    VtkSeries::new(own("u.pvd")).write(0.0, &[("u", &whole), ("mask", &mask)])?;
    for split in splits(grid) {
        let u = Field::from_fn(&split, value)?;
        u.save_npy(shared("u.npy"))?;
        VtkSeries::new(shared("u.pvd")).write(0.0, &[("u", &u), ("mask", &mask)])?;
        for name in ["u.npy", "u_000000.vti"] {
            assert!(
                fs::read(shared(name)).unwrap() == fs::read(own(name)).unwrap(),
                "{name} {split:?}"
            );
        }
        let before = world().traffic();
        let again = Field::<[f32; 2], 3>::load_npy(shared("u.npy"), |_| split)?;
        assert_eq!((again.part(), world().traffic()), (u.part(), before));
    }
    Ok(())
}

#[test]
fn a_file_that_cannot_be_written_is_an_error_on_all() {
    let u = Field::from_fn(&Grid::new([9]).split(world()), noise).unwrap();
    assert!(u.save_npy(shared("absent/u.npy")).unwrap_err().to_string().contains("cannot write"));
}

#[test]
fn a_run_goes_on_with_other_ranks() -> Result<(), Error> {
    let run = |grid: &Grid<2>, [from, to]: [Option<PathBuf>; 2], steps| -> Result<_, Error> {
        let mut u =
            TimeField::from_fn(grid, 2, noise)?.with_boundary_at(0, Side::Low, Boundary::Mirror);
        let mut receivers = Receivers::new(grid, &[[5.5, 6.5]], Interpolation::Sinc)?;
        let mut program = Program::new();
        let field = program.field(&mut u);
        program.add(heat::call(field));
        program.add(receivers.record(field));
        from.iter().for_each(|path| program.resume(path));
        to.iter().for_each(|path| program.checkpoint(path, 4));
        program.run(steps)?;
        Ok((u.level(1).view_with_halo().to_owned(), u.time(), receivers.traces().to_owned()))
    };
    let grid = Grid::new([12, 13]).halo(1).periodic([false, true]);
    let expected = run(&grid, [None, None], 20)?;
    for split in splits(grid) {
        run(&split, [None, Some(shared("a"))], 7)?;
        run(&grid, [Some(shared("a")), Some(own("b"))], 13)?;
        if world().rank() == 0 {
            fs::copy(own("b"), shared("b")).unwrap();
        }
        SimpleCommunicator::world().barrier();
        assert!(run(&split, [Some(shared("b")), None], 20)? == expected, "{split:?}");
    }
    Ok(())
}

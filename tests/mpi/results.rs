//! Each split gives the bits of one rank, on grids large enough for deep bands and for overlap.

use std::fmt::Debug;

use ndarray::{Array2, arr1, arr2};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::{heat, noise, splits, world};

fn assert_alike<R: PartialEq + Debug, const N: usize>(
    grid: Grid<N>,
    run: impl Fn(&Grid<N>) -> Result<R, Error>,
) {
    let expected = run(&grid).unwrap();
    for split in splits(grid) {
        assert!(run(&split).unwrap() == expected, "{split:?}");
    }
}

#[test]
fn a_rank_may_be_narrower_than_the_halo() -> Result<(), Error> {
    #[stencil(axes(x))]
    fn wide(a: &Field<i32, 1>, o: &mut Field<i32, 1>) {
        o = a[x + 3] - a[x - 3];
    }

    let grid = Grid::new([8]).halo(3).periodic([true]).split(world());
    let (a, mut o) = (Field::from_fn(&grid, |[x]| x as i32)?, Field::zeros(&grid)?);
    wide(&a, &mut o)?;
    assert_eq!(o.view(), arr1(&[-2, -2, -2, 6, 6, -2, -2, -2]));
    Ok(())
}

#[test]
fn sources_are_neither_lost_nor_doubled() -> Result<(), Error> {
    let grid = Grid::new([8]).split(world());
    let mut u = Field::<f64, 1>::zeros(&grid)?;
    let signals = arr2(&[[4.0, 4.0, 1.0]]);
    Sources::new(&grid, &[[3.25], [3.25], [4.0]], Interpolation::Linear, &signals)?
        .inject(&mut u)
        .run()?;
    Sources::new(&grid, &[], Interpolation::Linear, &Array2::zeros([1, 0]))?
        .inject(&mut u)
        .run()?;
    let mut receiver = Receivers::new(&grid, &[[3.5]], Interpolation::Linear)?;
    receiver.record(&u).run()?;
    assert_eq!(u.view(), arr1(&[0.0, 0.0, 0.0, 6.0, 3.0, 0.0, 0.0, 0.0]));
    assert_eq!(receiver.traces(), arr2(&[[4.5]]));
    Ok(())
}

#[test]
fn deep_bands_with_each_kind_of_edge() {
    for periodic in [[false, false], [true, false], [true, true]] {
        assert_alike(Grid::new([151, 140]).halo(1).periodic(periodic), |grid| {
            let mut u = TimeField::from_fn(grid, 1, noise)?.with_boundary(Boundary::Mirror);
            heat::call(&mut u).steps(3).run()?;
            heat::call(&mut u).steps(41).run()?;
            Ok(u.now().view_with_halo().to_owned())
        });
    }
}

#[test]
fn a_shot_with_a_residual_and_a_wall() {
    #[stencil(axes(y, x))]
    fn wave(
        u: &mut TimeField<f64, 2>,
        speed: &Field<f64, 2>,
        damping: &Field<f64, 1>,
    ) -> (f64, f64) {
        let new = 2.0 * u - u[t - 1] + speed * laplace::<4>(&u) * damping[y];
        u[t + 1] = new;
        (sum(new * new), min(new))
    }

    #[stencil]
    fn wall(p: &Points<f64, 2>, u: &mut Field<f64, 2>) {
        u[[1, -1]] += p * u[[-1, 0]];
    }

    for (steps, periodic) in [(2, true), (25, true), (25, false)] {
        assert_alike(Grid::new([190, 171]).halo(2).periodic([periodic; 2]), |grid| {
            let (mut u, speed) =
                (TimeField::from_fn(grid, 2, noise)?, Field::from_fn(grid, |at| 0.2 * noise(at))?);
            let damping = Field::from_fn(&Grid::new([190]), noise)?;
            let walls = Points::new(grid, (0..171).map(|i| ([i * 189 / 170, i], 0.01)))?;
            let positions = [[94.6, 85.5], [0.5, 169.2], [47.5, 42.4]];
            let signals = Array2::from_shape_fn([steps, 3], |(step, own)| noise([step, own]));
            let mut sources = Sources::new(grid, &positions, Interpolation::Sinc, &signals)?;
            let mut receivers = Receivers::new(grid, &positions, Interpolation::Sinc)?;

            let mut program = Program::new();
            let field = program.field(&mut u);
            let totals = program.add(wave::call(field, &speed, &damping));
            program.add(sources.inject(field));
            program.add(wall::call(&walls, field));
            program.add(receivers.record(field));
            let history = program.history(totals);
            let history = program.run(steps)?[history].clone();
            Ok((history, receivers.traces().to_owned(), u.now().view_with_halo().to_owned()))
        });
    }
}

#[test]
fn passes_and_colours_on_staggered_grids() {
    #[stencil(axes(y, x))]
    fn flow(p: &mut Field<f64, 2>, flux: &mut Field<f64, 2>) {
        flux = 0.1 * (p[y - 1] - p);
        p += flux - flux[y + 1];
    }

    #[stencil(axes(y, x))]
    fn relax(p: &mut Field<f64, 2>) {
        for colour in 0..2 {
            if (x + y) % 2 == colour {
                p = 0.25 * (p[x - 1] + p[x + 1] + p[y - 1] + p[y + 1]);
            }
        }
        p = 0.5 * (p[[1, 1]] + p[[-1, -1]]);
    }

    for (steps, periodic) in [(1, false), (1, true), (9, false), (9, true)] {
        assert_alike(Grid::new([200, 180]).halo(2).periodic([periodic; 2]), |grid| {
            let mut p = Field::from_fn(grid, noise)?.with_boundary(Boundary::Reflect);
            let mut flux = Field::zeros(&grid.staggered(0))?;
            let mut program = Program::new();
            let field = program.field(&mut p);
            program.add(flow::call(field, &mut flux));
            program.add(relax::call(field));
            program.run(steps)?;
            Ok((p.view().to_owned(), flux.view().to_owned()))
        });
    }
}

#[test]
fn a_sweep_gets_whole_columns_however_the_grid_is_split() {
    #[stencil(axes(z, y, x))]
    fn integrate(u: &mut Field<f64, 3>, top: &mut Field<f64, 2>) {
        for z in 1.. {
            u += 0.5 * u[z - 1];
        }
        top[[y, x]] += 1.0;
    }

    assert_alike(Grid::new([9, 14, 11]), |grid| {
        let (mut u, mut top) = (Field::from_fn(grid, noise)?, Array2::zeros([14, 11]));
        integrate::call(&mut u, &mut top).steps(2).run()?;
        Ok((u.view().to_owned(), top))
    });
}

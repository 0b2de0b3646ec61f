//! What goes wrong on one rank goes wrong on all, and they can go on afterwards.

use std::panic::{AssertUnwindSafe, catch_unwind};

use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::{heat, noise, splits, world};

fn is_last() -> bool {
    world().rank() + 1 == world().size()
}

/// The message of its error or its panic.
fn complaint(work: impl FnOnce() -> Result<(), Error>) -> String {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.unwrap_err().to_string(),
        Err(panic) => panic.downcast_ref::<String>().unwrap().clone(),
    }
}

fn assert_they_go_on() {
    let run = |grid: Grid<2>| {
        let mut u = TimeField::from_fn(&grid, 1, noise).unwrap();
        heat::call(&mut u).steps(3).run().unwrap();
        u.now().view().to_owned()
    };
    let grid = Grid::new([9, 9]).halo(1);
    assert_eq!(run(grid.split(world())), run(grid));
}

#[test]
fn all_report_the_first_fault() {
    #[stencil]
    fn count_down(u: &mut TimeField<i32, 2>) {
        assert!(u > 0, "it has run out");
        u[t + 1] = u - 1 + u[[1, 1]] * 0;
    }

    for grid in splits(Grid::new([40, 40]).halo(1)) {
        let start = |at: [usize; 2]| match at {
            [31, 2] | [30, 37] => 17,
            [0, 0] => 18,
            _ => 99,
        };
        let mut u = TimeField::from_fn(&grid, 1, start).unwrap();
        let (fault, point) = (Fault::Assertion("it has run out"), vec![30, 37]);
        let expected = Error::Fault { kernel: "count_down", fault, point, step: 17 };
        assert_eq!(count_down::call(&mut u).steps(60).run(), Err(expected));
    }
    assert_they_go_on();
}

#[test]
fn a_panic_in_a_kernel_or_a_uniform() {
    fn picky(index: isize) -> f64 {
        assert!(index != 199, "no {index}");
        1.0
    }

    #[stencil(axes(y, x), plain(picky))]
    fn in_kernel(u: &mut TimeField<f64, 2>) {
        u[t + 1] = u[y - 1] * picky(y);
    }

    #[stencil]
    fn in_uniform(u: &mut TimeField<f64, 2>, index: isize) {
        u[t + 1] = u[[-1, 0]] * picky(index);
    }

    let mut u = TimeField::from_fn(&Grid::new([200, 5]).halo(1).split(world()), 1, noise).unwrap();
    let blame = |kernel: &str| match is_last() {
        true => "no 199".into(),
        false => format!("{kernel}: rank {} has panicked: no 199", world().size() - 1),
    };
    if std::env::var_os("STENCIL_DEVICE").is_none() {
        assert_eq!(complaint(|| in_kernel::call(&mut u).steps(5).run()), blame("in_kernel"));
    }
    let before = u.now().view().to_owned();
    assert_eq!(
        complaint(|| in_uniform(&mut u, if is_last() { 199 } else { 0 })),
        blame("in_uniform")
    );
    assert_eq!(u.now().view(), before);
    assert_they_go_on();
}

#[test]
fn a_callback_that_fails_on_one_rank() {
    for looks in [false, true] {
        let mut u =
            TimeField::from_fn(&Grid::new([9, 9]).halo(1).split(world()), 1, noise).unwrap();
        let mut program = Program::new();
        let field = program.field(&mut u);
        program.add(heat::call(field));
        program.every(2, |now| {
            assert!(!is_last(), "no {}", now.steps());
            if looks {
                now[field].now().view();
            }
        });
        assert!(complaint(|| program.run(2).map(drop)).ends_with("no 2"));
        assert_they_go_on();
    }
}

#[test]
fn an_argument_that_is_wrong_on_one_rank() {
    let grid = Grid::new([9, 9]).halo(usize::from(!is_last())).split(world());
    let mut u = TimeField::from_fn(&grid, 1, noise).unwrap();
    let before = u.now().part().to_owned();
    assert!(complaint(|| heat(&mut u)).contains("`u` needs a halo of 1"));
    assert_eq!(u.now().part(), before);
    assert_they_go_on();
}

#[test]
fn ranks_that_do_different_things() {
    if world().size() > 1 {
        let mut u =
            TimeField::from_fn(&Grid::new([9, 9]).halo(1).split(world()), 1, noise).unwrap();
        let other = "another rank is doing something else";
        assert!(
            complaint(|| heat::call(&mut u).steps(1 + usize::from(is_last())).run())
                .contains(other)
        );
        assert!(
            complaint(|| if is_last() { Ok(_ = u.now().view()) } else { heat(&mut u) })
                .contains(other)
        );
        assert!(
            complaint(|| if is_last() { Ok(_ = u.now_mut().part_mut()) } else { heat(&mut u) })
                .contains(other)
        );
    }
    assert_they_go_on();
}

#[test]
fn what_cannot_be_split_is_refused_by_name() {
    #[stencil(axes(x))]
    fn running_sum(u: &mut Field<f64, 1>) {
        for x in 1.. {
            u += u[x - 1];
        }
    }

    #[stencil(axes(x))]
    fn shuffle(from: &Field<f64, 1>, place: &Field<i32, 1>, to: &mut Field<f64, 1>) {
        to = from.at(x, place);
    }

    let (whole, grid) = (Grid::new([8]), Grid::new([8]).split(world()));
    let (mut u, mut out) = (Field::from_fn(&grid, noise).unwrap(), Field::zeros(&grid).unwrap());
    let place = Field::from_fn(&grid, |[x]| 7 - x as i32).unwrap();
    if world().size() > 1 {
        assert!(
            complaint(|| running_sum(&mut u))
                .starts_with("running_sum: it sweeps along axis 0, which leaves no axis")
        );
        assert!(
            complaint(|| shuffle(&u, &place, &mut out))
                .starts_with("shuffle: it reads `from` at a run-time index along axis 0")
        );
    }
    shuffle(&Field::from_fn(&whole, noise).unwrap(), &place, &mut out).unwrap();
    assert_eq!(out.view(), u.view().slice(s![..;-1]));
}

#[test]
#[ignore = "it must be the last test of its processes"]
fn a_rank_that_ends_early() {
    let mut u = TimeField::from_fn(&Grid::new([9, 9]).halo(1).split(world()), 1, noise).unwrap();
    for _ in 0..if is_last() { 0 } else { 2 } {
        assert!(complaint(|| heat(&mut u)).ends_with("has ended, and so cannot take part"));
    }
}

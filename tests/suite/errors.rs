//! What the arguments decide is an `Err` with the numbers, before anything is written.

use ndarray::{Array1, Array2, arr1};
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::settings::everywhere;

#[stencil]
fn pair(u: &Field<f64, 2>, first: &mut Field<f64, 2>, second: &mut Field<f64, 2>) {
    first = 1.0;
    second = u[[0, 2]];
}

/// The message of a call on outputs of these shapes, which must leave them alone.
fn refusal(
    second: [usize; 2],
    call: impl FnOnce(&mut Array2<f64>, &mut Array2<f64>) -> Result<(), Error>,
) -> String {
    let (mut first, mut second) = (Array2::zeros([3, 4]), Array2::zeros(second));
    let error = call(&mut first, &mut second).unwrap_err();
    assert!(first.iter().chain(&second).all(|&value| value == 0.0));
    assert_eq!(format!("{error:?}"), error.to_string());
    error.to_string()
}

fn ones(halo: usize) -> Field<f64, 2> {
    Field::from_fn(&Grid::new([3, 4]).halo(halo), |_| 1.0).unwrap()
}

#[test]
fn a_narrow_halo() {
    let message = refusal([3, 4], |a, b| pair(&ones(1), a, b));
    assert!(
        message.starts_with("pair: `u` needs a halo of 2 on the high side of axis 1, but has 1;"),
        "{message}"
    );
    let message = refusal([3, 4], |a, b| {
        pair::call(&ones(0).view(), a, b)
            .boundary_at(1, Side::Low, Boundary::Nearest)
            .steps(0)
            .run()
    });
    assert!(message.contains("2 on the high side of axis 1, but has 0"), "{message}");
}

#[test]
fn unequal_shapes() {
    assert_eq!(
        refusal([4, 3], |a, b| pair(&ones(2), a, b)),
        "pair: `second` has shape [4, 3], but `first` has shape [3, 4]"
    );
}

#[test]
fn a_range_outside() {
    let over = |range| refusal([3, 4], |a, b| pair::call(&ones(2), a, b).over(range).run());
    assert_eq!(over(s![.., 2..5]), "pair: `2..5` is outside `first`, whose axis 1 has length 4");
    assert_eq!(over(s![-4.., ..]), "pair: `-4..` is outside `first`, whose axis 0 has length 3");
    let message = refusal([2, 4], |a, b| pair::call(&ones(2), a, b).over([0..3, 0..4]).run());
    assert_eq!(message, "pair: `0..3` is outside `second`, whose axis 0 has length 2");
    assert!(
        refusal([3, 4], |a, b| pair::call(&ones(2), a, b).over([0..usize::MAX, 0..4]).run())
            .contains("is outside")
    );
}

#[test]
fn boundaries_that_make_no_sense() {
    assert!(
        refusal([3, 4], |a, b| pair(&ones(2).with_boundary(Boundary::Periodic), a, b))
            .contains("`Grid::periodic`")
    );
    assert!(
        refusal([3, 4], |a, b| pair::call(&ones(2), a, b)
            .boundary_at(2, Side::Low, Boundary::Mirror)
            .run())
        .contains("axis 2")
    );
    let error = pair::call(&ones(2), &mut ones(0), &mut ones(0))
        .boundary(Boundary::Mirror)
        .run()
        .unwrap_err();
    assert!(error.to_string().contains("`.boundary` is for plain arrays"));
}

#[test]
fn an_impossible_allocation() {
    let refused = |grid: Grid<2>| Field::<f64, 2>::zeros(&grid).unwrap_err().to_string();
    let message = refused(Grid::new([1 << 28, 1 << 28]));
    assert!(
        message.starts_with("cannot allocate a field of shape [268435456, 268435456]"),
        "{message}"
    );
    for grid in [
        Grid::new([usize::MAX, 2]),
        Grid::new([0, usize::MAX]),
        Grid::new([2, 2]).halo(usize::MAX / 2),
    ] {
        assert!(refused(grid.periodic([true; 2])).ends_with("more than 9223372036854775807 bytes"));
    }
    for levels in [0, usize::MAX] {
        assert_eq!(
            TimeField::<u8, 1>::zeros(&Grid::new([1]), levels).unwrap_err(),
            Error::LevelCount { levels, most: 1024 }
        );
    }
    let error = Field::from_array(&Grid::new([3]), &arr1(&[1, 2])).unwrap_err();
    assert_eq!(error.to_string(), "an array of shape [2] cannot fill a grid of shape [3]");
}

#[stencil]
fn countdown(u: &mut TimeField<i32, 2>, out: &mut Field<i32, 2>) {
    u[t + 1] = u[t - 1] - 2;
    out = 100 / u;
}

#[test]
fn unusable_time_levels() {
    let (grid, mut out) = (Grid::new([1, 1]), Array2::zeros([1, 1]));
    let error = countdown(&mut TimeField::zeros(&grid, 1).unwrap(), &mut out).unwrap_err();
    assert_eq!(error.to_string(), "countdown: `u` needs 2 time levels, but has 1");
    let mut u = TimeField::zeros(&grid, 2).unwrap();
    *u.level_mut(1) = Field::zeros(&Grid::new([0, 9])).unwrap();
    assert!(countdown(&mut u, &mut out).unwrap_err().to_string().contains("another grid"));
}

#[test]
fn a_fault_names_the_first_point_of_the_first_step() {
    everywhere(|machine| {
        let start = |index: [usize; 2]| match index {
            [20, 33] | [20, 41] | [31, 2] => 6,
            [1, 1] => 8,
            _ => 1001,
        };
        let mut u = TimeField::from_fn(&Grid::new([40, 50]), 2, start).unwrap();
        let error = countdown::call(&mut u, &mut Array2::zeros([40, 50]))
            .steps(20)
            .machine(machine)
            .run()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "countdown: integer division by zero at point [20, 33] in step 5"
        );
    });
}

#[stencil]
fn limited(u: &mut Field<f32, 1>, most: &Field<f32, 1>, n: &mut Field<i32, 1>) {
    u = u.clamp(0.0, most);
    n = n.isqrt();
}

#[test]
fn methods_that_would_panic_are_faults() {
    let fault =
        |most, n| match limited(&mut Array1::zeros(2), &arr1(&[1.0, most]), &mut arr1(&[4, n])) {
            Err(Error::Fault { fault, point, .. }) => Some((fault, point)),
            _ => None,
        };
    assert_eq!(fault(1.0, 9), None);
    assert_eq!(fault(f32::NAN, 9), Some((Fault::ClampBounds, vec![1])));
    assert_eq!(fault(1.0, -9), Some((Fault::Domain, vec![1])));
}

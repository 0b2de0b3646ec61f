//! `.over` and `.inner`, and arrays of any layout.

use ndarray::{ArcArray2, Array1, Array2, Array3, Axis, Slice};
use proptest::prelude::*;
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, everywhere, noisy, seeded};

#[stencil(axes(z, y, x))]
fn stamp(u: &Field<f64, 3>, out: &mut Field<f64, 3>) {
    out += u + (z * 10_000 + y * 100 + x + 1_000_000 * (len(z) + len(y) * len(x))) as f64;
}

fn slice() -> impl Strategy<Value = (f64, f64, isize)> {
    (0.0..0.5, 0.4..1.05, proptest::sample::select(vec![1, 1, 1, 2, 3, -1, -2]))
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn over_selects_what_ndarray_selects(
        shape in [0..7_usize, 0..9_usize, 0..40_usize],
        slices in [slice(), slice(), slice()],
        order in Just([0, 1, 2]).prop_shuffle(),
    ) {
        let [a, b, c] = [0, 1, 2].map(|axis| {
            let (len, (from, to, step)) = (shape[axis] as f64, slices[axis]);
            Slice::new((from * len) as isize, Some((to * len).min(len) as isize), step)
        });
        let [nz, ny, nx] = shape;
        let u = noisy(shape, 1);
        let everything = Array3::from_shape_fn(shape, |(z, y, x)| 1.0 + (u[[z, y, x]] + (z * 10_000 + y * 100 + x + 1_000_000 * (nz + ny * nx)) as f64));
        let mut expected = Array3::ones(shape);
        expected.slice_mut(s![a, b, c]).assign(&everything.slice(s![a, b, c]));
        everywhere(|machine| {
            let inverse = [0, 1, 2].map(|axis| order.iter().position(|&other| other == axis).unwrap());
            let mut out = Array3::ones(order.map(|axis| shape[axis])).permuted_axes(inverse);
            stamp::call(&u, &mut out).over(s![a, b, c]).machine(machine).run().unwrap();
            assert_same(&out, &expected, machine);

            let mut field = Field::from_fn(&Grid::new(shape), |_| 1.0).unwrap();
            stamp::call(&u, &mut field).over(s![a, b, c]).machine(machine).run().unwrap();
            assert_same(&field.view(), &expected, machine);
        });
    }
}

#[stencil]
fn reach(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    out = u[[-2, 0]] + u[[1, 3]];
}

#[test]
fn inner_leaves_what_the_halo_needs_on_each_side() {
    for shape in [[9, 40], [4, 4], [3, 9], [1, 1]] {
        let u = noisy(shape, 2);
        let (mut inner, mut both) = (Array2::zeros(shape), Array2::zeros(shape));
        reach::call(&u, &mut inner).inner().run().unwrap();
        reach::call(&u, &mut both).over(s![..;3, ..]).inner().run().unwrap();
        let inside = |y: usize, x: usize| y >= 2 && y + 1 < shape[0] && x + 3 < shape[1];
        let expected = |(y, x)| if inside(y, x) { u[[y - 2, x]] + u[[y + 1, x + 3]] } else { 0.0 };
        assert_eq!(inner, Array2::from_shape_fn(shape, expected));
        assert_eq!(
            both,
            Array2::from_shape_fn(shape, |(y, x)| if y % 3 == 0 { expected((y, x)) } else { 0.0 })
        );
    }
}

#[test]
fn under_over_it_is_enough_that_every_access_fits() {
    let (u, mut out) = (noisy([6, 9], 3), Array2::zeros([5, 4]));
    reach::call(&u, &mut out).over(s![-1, 1..]).run().unwrap();
    assert_eq!(out[[4, 3]], u[[2, 3]] + u[[5, 6]]);
    assert_eq!(out.iter().filter(|&&value| value != 0.0).count(), 3);
    reach::call(&u, &mut out).over([2..3, 0..1]).run().unwrap();
    assert_eq!(out[[2, 0]], u[[0, 0]] + u[[3, 3]]);
}

#[stencil]
fn copy(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    out = u;
}

#[test]
fn broadcast_reversed_and_shared_arrays_bind() {
    let row = Array1::from_iter((0..50).map(f64::from));
    for input in
        [row.broadcast((50, 50)).unwrap(), row.broadcast((50, 50)).unwrap().reversed_axes()]
    {
        let shared = ArcArray2::zeros((50, 50));
        let mut out = shared.clone();
        out.invert_axis(Axis(1));
        copy(&input, &mut out).unwrap();
        assert_eq!(out, input);
        assert!(shared.iter().all(|&value| value == 0.0));
    }
}

#[test]
fn references_are_reborrowed() {
    fn twice(
        u: &ndarray::ArrayRef2<f64>,
        out: &mut Field<f64, 2>,
    ) -> Result<(), stencil_runtime::Error> {
        copy(u, out)?;
        copy(&u, out)
    }
    let (u, mut out) = (noisy([3, 3], 4), Field::zeros(&Grid::new([3, 3])).unwrap());
    twice(&u, &mut out).unwrap();
    assert_eq!(out.view(), u);
}

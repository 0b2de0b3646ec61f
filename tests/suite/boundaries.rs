//! Every boundary mode, on fields and on plain arrays.

use ndarray::{Array1, Array2, ShapeBuilder, arr1};
use proptest::prelude::*;
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, everywhere, noise, seeded, signed};

pub type Modes<const N: usize> = [[Boundary; 2]; N];

/// The value at any index, by the definitions: the last axis is resolved first, so it applies last.
/// `cell` gives the interior and `Fixed` cells.
pub fn extended<const N: usize>(
    index: [isize; N],
    shape: [usize; N],
    modes: &Modes<N>,
    cell: &impl Fn([isize; N]) -> f64,
) -> f64 {
    for axis in (0..N).rev() {
        let (i, n) = (index[axis], shape[axis] as isize);
        if (0..n).contains(&i) {
            continue;
        }
        let at = |i: isize| {
            let mut moved = index;
            moved[axis] = i;
            extended(moved, shape, modes, cell)
        };
        let (edge, reflected) = if i < 0 { (0, -1 - i) } else { (n - 1, 2 * n - 1 - i) };
        let mirrored = if n == 1 { 0 } else { 2 * edge - i };
        return match modes[axis][usize::from(i >= 0)] {
            Boundary::Fixed => continue,
            Boundary::Constant(value) => value,
            Boundary::Nearest => at(edge),
            Boundary::Reflect => at(reflected),
            Boundary::Mirror => at(mirrored),
            Boundary::ReflectOdd => -at(reflected),
            Boundary::MirrorOdd => -at(mirrored),
            Boundary::Dirichlet(value) => 2.0 * value - at(reflected),
            Boundary::Neumann(slope) => at(reflected) + slope * (i - reflected).abs() as f64,
            Boundary::Periodic => at(i.rem_euclid(n)),
            other => panic!("{other:?} has no definition here"),
        };
    }
    cell(index)
}

pub fn sides(with_fixed: bool) -> impl Strategy<Value = [Boundary; 2]> {
    use Boundary::*;
    let modes = [
        Fixed,
        Constant(3.0),
        Nearest,
        Reflect,
        Mirror,
        ReflectOdd,
        MirrorOdd,
        Dirichlet(2.0),
        Neumann(5.0),
    ];
    let mode = proptest::sample::select(modes[usize::from(!with_fixed)..].to_vec());
    prop_oneof![4 => [mode.clone(), mode], 1 => Just([Periodic; 2]), 1 => Just([if with_fixed { Fixed } else { Nearest }; 2])]
}

pub fn field_with<const N: usize>(
    shape: [usize; N],
    halo: [[usize; 2]; N],
    modes: &Modes<N>,
    cell: impl Fn([isize; N]) -> f64,
) -> Field<f64, N> {
    let grid =
        Grid::new(shape).halo(halo).periodic(modes.map(|sides| sides[0] == Boundary::Periodic));
    let mut field = Field::from_fn(&grid, |index| cell(signed(index))).unwrap();
    field.set_halo(cell);
    for (axis, [low, high]) in modes.iter().enumerate() {
        field =
            field.with_boundary_at(axis, Side::Low, *low).with_boundary_at(axis, Side::High, *high);
    }
    field
}

/// Whole numbers, so that repeated reflections are exact in any order.
fn whole<const N: usize>(index: [isize; N]) -> f64 {
    (noise(&index, 1) * 1000.0).round() + 0.5
}

#[stencil]
fn lopsided(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
    out = u[[-3, -2]] + 2.0 * u[[1, 3]] + 4.0 * u[[2, -1]] + 8.0 * u[[-1, 1]] + 16.0 * u;
}

fn lopsided_at([y, x]: [isize; 2], u: impl Fn([isize; 2]) -> f64) -> f64 {
    u([y - 3, x - 2])
        + 2.0 * u([y + 1, x + 3])
        + 4.0 * u([y + 2, x - 1])
        + 8.0 * u([y - 1, x + 1])
        + 16.0 * u([y, x])
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn halos_follow_their_modes(shape in [1..5_usize, 1..5_usize, 1..5_usize], halo in [0..6_usize, 0..6_usize, 0..6_usize], modes in [sides(true), sides(true), sides(true)]) {
        let field = field_with(shape, halo.map(|width| [width; 2]), &modes, whole);
        for ((z, y, x), &found) in field.view_with_halo().indexed_iter() {
            let index = [z as isize - halo[0] as isize, y as isize - halo[1] as isize, x as isize - halo[2] as isize];
            prop_assert_eq!(found, extended(index, shape, &modes, &whole), "at {:?}", index);
        }
    }

    #[test]
    fn arrays_of_any_strides_take_a_boundary(
        shape in [1..12_usize, 1..90_usize],
        modes in [sides(false), sides(false)],
        fortran in any::<[bool; 2]>(),
        strides in [-2..3_isize, -2..3_isize],
        steps in [1..3_isize, 1..4_isize],
    ) {
        let strides = strides.map(|stride| if stride == 0 { 1 } else { stride });
        let padded = [0, 1].map(|axis| shape[axis] * strides[axis].unsigned_abs());
        let mut storage = Array2::from_elem(padded.set_f(fortran[0]), f64::NAN);
        let mut input = storage.slice_mut(s![..;strides[0], ..;strides[1]]);
        input.assign(&Array2::from_shape_fn(shape, |(y, x)| whole(signed([y, x]))));
        let expected = Array2::from_shape_fn(shape, |(y, x)| match y as isize % steps[0] == 0 && x as isize % steps[1] == 0 {
            true => lopsided_at(signed([y, x]), |index| extended(index, shape, &modes, &whole)),
            false => -7.0,
        });
        everywhere(|machine| {
            let mut out = Array2::from_elem(shape.set_f(fortran[1]), -7.0);
            let mut call = lopsided::call(&input, &mut out).over(s![..;steps[0], ..;steps[1]]);
            for (axis, [low, high]) in modes.into_iter().enumerate() {
                call = call.boundary_at(axis, Side::Low, low).boundary_at(axis, Side::High, high);
            }
            call.machine(machine).run().unwrap();
            assert_same(&out, &expected, machine);
        });
    }
}

/// The rows of the table in scipy.ndimage's documentation.
#[test]
fn modes_mean_what_they_mean_in_scipy() {
    let padded = |boundary| {
        let field = Field::from_fn(&Grid::new([4]).halo(4), |[x]| b'a' + x as u8)
            .unwrap()
            .with_boundary(boundary);
        String::from_utf8(field.view_with_halo().to_vec()).unwrap()
    };
    assert_eq!(padded(Boundary::Reflect), "dcbaabcddcba");
    assert_eq!(padded(Boundary::Constant(b'k')), "kkkkabcdkkkk");
    assert_eq!(padded(Boundary::Nearest), "aaaaabcddddd");
    assert_eq!(padded(Boundary::Mirror), "cdcbabcdcbab");
}

#[stencil]
fn from_the_left(u: &Field<i32, 1>, out: &mut Field<i32, 1>) {
    out = u[[-1]];
}

#[test]
fn no_kernel_sees_a_stale_halo() {
    let grid = Grid::new([3]).halo(1).periodic([true]);
    let (mut a, mut b) =
        (Field::from_array(&grid, &arr1(&[1, 2, 3])).unwrap(), Field::zeros(&grid).unwrap());
    from_the_left(&a, &mut b).unwrap();
    from_the_left(&b, &mut a).unwrap();
    assert_eq!(a.view_with_halo().to_vec(), [1, 2, 3, 1, 2]);
    a.view_mut()[2] = 9;
    from_the_left(&a, &mut b).unwrap();
    assert_eq!(b.view().to_vec(), [9, 2, 3]);
    a.view_with_halo_mut()[0] = 77;
    assert_eq!(a.clone().view_with_halo()[0], 9);
}

#[stencil]
fn masked_sum(u: &Field<f32, 1>, mask: &Field<u8, 1>, out: &mut Field<f32, 1>) {
    out = u[[1]] + mask[[-1]] as f32;
}

#[test]
fn one_boundary_value_serves_arrays_of_several_types() {
    let (u, mask, mut out) = (arr1(&[1.0, 2.0]), arr1(&[10, 20]), Array1::zeros(2));
    masked_sum::call(&u, &mask, &mut out).boundary(Boundary::Constant(100.0)).run().unwrap();
    assert_eq!(out.to_vec(), [102.0, 110.0]);
    let error =
        masked_sum::call(&u, &mask, &mut out).boundary(Boundary::Constant(0.5)).run().unwrap_err();
    assert_eq!(
        error.to_string(),
        "masked_sum: `mask` holds `u8`, which cannot hold the boundary value 0.5"
    );
}

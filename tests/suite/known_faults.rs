//! Kinds of wrong result that users of other stencil tools have met.

use std::fmt::Debug;

use ndarray::{Array1, Array2, Array3, Axis, arr1};
use stencil_runtime::prelude::*;
use stencil_runtime::{Element, Error};

use crate::settings::{assert_same, everywhere};

/// A field with one halo cell on each side, given with them.
fn with_halo<T: Element>(cells: &[T]) -> Field<T, 1> {
    let mut field = Field::zeros(&Grid::new([cells.len() - 2]).halo(1)).unwrap();
    field.view_with_halo_mut().assign(&arr1(cells));
    field
}

/// Checks a pointwise kernel on `inputs`, repeated until they cross vector and tile borders.
macro_rules! check {
    ($kernel:ident($($input:expr),*) == $expected:expr) => {
        everywhere(|machine| {
            let mut out = repeated(&$expected).mapv(|_| Default::default());
            $kernel::call($(&repeated(&$input),)* &mut out).machine(machine).run().unwrap();
            assert_same(&out, &repeated(&$expected), machine);
        })
    };
}

fn repeated<T: Copy + Debug>(values: &[T]) -> Array1<T> {
    values.iter().copied().cycle().take(211).collect()
}

#[test]
fn an_offset_inside_a_condition_counts_for_the_halo() {
    #[stencil(axes(x))]
    fn near(a: &Field<i32, 1>, o: &mut Field<i32, 1>) {
        let m = a > 0;
        o = if m[x - 1] || m { 1 } else { 0 };
    }
    let (a, mut o) = (with_halo(&[1, -1, -1, 1, -1, 0]), Array1::zeros(4));
    near(&a, &mut o).unwrap();
    assert_eq!(o.to_vec(), [1, 0, 1, 1]);
    assert!(matches!(near(&a.view(), &mut o), Err(Error::HaloTooNarrow { side: Side::Low, .. })));
}

#[test]
fn a_nested_operator_needs_both_halos() {
    macro_rules! along {
        ($name:ident, $axis:literal) => {{
            #[stencil(axes(z, y, x))]
            fn twice(p: &Field<f64, 3>, o: &mut Field<f64, 3>) {
                o = 4.0 * d1::<2>(&d1::<2>(&p, $name), $name);
            }
            let squares = |halo| {
                let mut p =
                    Field::from_fn(&Grid::new([19; 3]).halo(halo), |at| at[$axis].pow(2) as f64)
                        .unwrap();
                p.set_halo(|at| at[$axis].pow(2) as f64);
                p
            };
            everywhere(|machine| {
                let mut o = Array3::zeros([19; 3]);
                twice::call(&squares(2), &mut o).machine(machine).run().unwrap();
                assert!(o.iter().all(|&value| value == 8.0));
            });
            let expected = Error::HaloTooNarrow {
                kernel: "twice",
                argument: "p",
                axis: $axis,
                side: Side::Low,
                needed: 2,
                available: 1,
            };
            assert_eq!(twice(&squares(1), &mut Array3::zeros([19; 3])), Err(expected));
        }};
    }
    along!(z, 0);
    along!(y, 1);
    along!(x, 2);
}

#[test]
fn short_columns_do_not_wrap_their_length() {
    #[stencil(axes(k))]
    fn bands(o: &mut Field<u8, 1>) {
        if k < 2 {
            o = 1;
        } else if k < len(k) - 2 {
            o = 5;
        } else {
            o = 9;
        }
    }
    for expected in [&[1, 1, 5, 9, 9][..], &[1, 1, 9], &[1]] {
        let mut o = Array1::zeros(expected.len());
        bands(&mut o).unwrap();
        assert_eq!(o.to_vec(), expected);
    }
}

#[test]
fn a_guarded_division_is_not_done() {
    #[stencil]
    fn guarded(d: &Field<i32, 1>, o: &mut Field<i32, 1>) {
        o = if d != 0 { 6 / d } else { 0 };
        if d == 0 || 6 % d != 0 {
            o -= i32::from(d != 0 && 6 / d > 0);
        }
    }
    check!(guarded([2, 0, 3]) == [3, 0, 2]);
}

#[test]
fn remainders_have_rusts_signs() {
    #[stencil]
    fn divide(a: &Field<i32, 1>, b: &Field<i32, 1>, pick: &Field<u8, 1>, o: &mut Field<i32, 1>) {
        o = match pick {
            0 => a / b,
            1 => a % b,
            _ => a.rem_euclid(b),
        };
    }
    check!(divide([-7, 7, -7], [3, -3, -3], [0]) == [-2, -2, 2]);
    check!(divide([-7, 7, -7], [3, -3, -3], [1]) == [-1, 1, -1]);
    check!(divide([-7, 7, -7], [3, -3, -3], [2]) == [2, 1, 2]);
}

#[test]
fn floats_are_neither_promoted_nor_reordered() {
    #[stencil]
    fn absorb<T: Real>(a: &Field<T, 1>, o: &mut Field<T, 1>) {
        o = (a + 1.0) - a;
    }
    check!(absorb([16_777_216_f32]) == [0.0_f32]);
    check!(absorb([16_777_216_f64]) == [1.0_f64]);

    #[stencil]
    fn tenth<T: Real>(a: &Field<T, 1>, o: &mut Field<T, 1>) {
        o = a * (1.0 - 0.9);
    }
    check!(tenth([1.0_f32]) == [1.0_f32 - 0.9]);
    check!(tenth([1.0_f64]) == [1.0_f64 - 0.9]);
}

#[test]
fn nan_and_infinity_survive() {
    #[stencil]
    fn flag(a: &Field<f64, 1>, o: &mut Field<f64, 1>) {
        o = if a < 0.0 { f64::NAN } else { 1.0 };
    }
    #[stencil]
    fn by_zero(a: &Field<f64, 1>, o: &mut Field<f64, 1>) {
        o = a / 0.0;
    }
    check!(flag([-2.0, 0.0, 3.0]) == [f64::NAN, 1.0, 1.0]);
    check!(by_zero([-2.0, 0.0, 3.0]) == [f64::NEG_INFINITY, f64::NAN, f64::INFINITY]);
}

#[test]
fn body_and_tail_fuse_alike() {
    #[stencil]
    fn fused(a: &Field<f64, 1>, b: &Field<f64, 1>, c: &Field<f64, 1>, o: &mut Field<f64, 1>) {
        o = a.mul_add(b, c);
    }
    #[stencil]
    fn apart(a: &Field<f64, 1>, b: &Field<f64, 1>, c: &Field<f64, 1>, o: &mut Field<f64, 1>) {
        o = a * b + c;
    }
    let small = 2_f64.powi(-30);
    check!(fused([1.0 + small], [1.0 - small], [-1.0]) == [-small * small]);
    check!(apart([1.0 + small], [1.0 - small], [-1.0]) == [0.0]);
}

#[test]
fn casts_saturate() {
    #[stencil]
    fn narrow(a: &Field<f32, 1>, o: &mut Field<i32, 1>) {
        o = a as i32;
    }
    check!(narrow([3e9, f32::NAN]) == [2_147_483_647, 0]);
}

#[test]
fn subnormals_are_kept() {
    #[stencil(axes(x))]
    fn mean(a: &Field<f32, 1>, o: &mut Field<f32, 1>) {
        o = 0.5 * (a[x - 1] + a[x + 1]);
    }
    let tiny = f32::from_bits(1 << 19);
    everywhere(|machine| {
        let mut o = Array1::zeros(100);
        mean::call(&with_halo(&[tiny; 102]), &mut o).machine(machine).run().unwrap();
        assert!(o.iter().all(|value| value.to_bits() == 1 << 19));
        assert_eq!((std::hint::black_box(tiny) * 0.5).to_bits(), 1 << 18);
    });
}

#[test]
fn the_last_vector_does_not_overlap() {
    macro_rules! for_types {
        ($($ty:ty),*) => {$({
            #[stencil]
            fn increment(a: &mut Field<$ty, 1>) {
                a += 1 as $ty;
            }
            everywhere(|machine| {
                for len in (0..=36).chain([63, 64, 65, 330]) {
                    for (halo, start) in (0..=3).flat_map(|halo| [0, 1, len / 2, len].map(|start| (halo, start.min(len)))) {
                        let mut a = Field::<$ty, 1>::zeros(&Grid::new([len]).halo(halo)).unwrap();
                        increment::call(&mut a).over(s![start..]).machine(machine).run().unwrap();
                        let expected = (0..len + 2 * halo).map(|at| u8::from((halo + start..halo + len).contains(&at)) as $ty);
                        assert!(a.view_with_halo().iter().copied().eq(expected), "{len} {halo} {start} {machine:?}");
                    }
                }
            });
        })*};
    }
    for_types!(u8, i16, f32, f64);
}

#[test]
fn indices_have_64_bits() {
    #[stencil]
    fn increment(a: &mut Field<u8, 3>) {
        a += 1;
    }
    let mut a = Array3::<u8>::zeros([5, 32768, 32768]);
    increment::call(&mut a).over(s![-1, -1, ..]).run().unwrap();
    assert_eq!((a[[4, 32767, 32767]], a.as_slice().unwrap()[1_073_741_823]), (1, 0));
}

#[test]
fn steps_wait_for_each_other() {
    #[stencil(axes(y, x))]
    fn pascal(u: &mut TimeField<i32, 2>, across: bool) {
        u[t + 1] = if across { u[x - 1] + u[x + 1] } else { u[y - 1] + u[y + 1] };
    }
    let expected = arr1(&[0, 0, 0, 0, 1, 0, 4, 0, 6, 0, 4, 0, 1, 0, 0, 0]);
    for (axis, parts) in [(0, [4, 0]), (0, [1, 3]), (1, [4, 0]), (1, [1, 3])] {
        everywhere(|machine| {
            let grid = Grid::new([16, 16]).halo(1).periodic([true; 2]);
            let mut u = TimeField::from_fn(&grid, 1, |at| i32::from(at[axis] == 8)).unwrap();
            for steps in parts {
                pascal::call(&mut u, axis == 1).steps(steps).machine(machine).run().unwrap();
            }
            assert!(u.now().view().lanes(Axis(axis)).into_iter().all(|lane| lane == expected));
        });
    }
}

#[test]
fn low_and_high_are_not_swapped() {
    #[stencil(axes(y, x))]
    fn uneven(a: &Field<f32, 2>, o: &mut Field<f32, 2>) {
        o = a[x - 2] + a[x + 1] + a[y + 3];
    }
    assert_eq!(uneven::HALO, [[0, 3], [2, 1]]);
    let run = |halo: [[usize; 2]; 2]| {
        uneven(&Field::zeros(&Grid::new([4, 4]).halo(halo)).unwrap(), &mut Array2::zeros([4, 4]))
    };
    assert_eq!(run(uneven::HALO), Ok(()));
    assert!(matches!(
        run([[0, 3], [1, 2]]),
        Err(Error::HaloTooNarrow { axis: 1, side: Side::Low, needed: 2, available: 1, .. })
    ));
    assert!(matches!(
        run([[3, 0], [2, 1]]),
        Err(Error::HaloTooNarrow { axis: 0, side: Side::High, needed: 3, available: 0, .. })
    ));
}

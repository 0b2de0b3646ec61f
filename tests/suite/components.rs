//! Fields with several numbers at each point.

use std::array::from_fn;

use ndarray::{Array2, Array3};
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, everywhere, noisy};

#[stencil(helper)]
const Q: usize = 5;

#[stencil(helper, uses(Q))]
const E: [[isize; 2]; Q] = [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]];

#[stencil(helper, uses(Q, E))]
fn pull(f: &Field<[f64; Q], 2>) -> [f64; Q] {
    let mut pulled = [0.0; Q];
    for q in 0..Q {
        pulled[q] = f[-E[q]][q];
    }
    pulled
}

#[test]
fn a_lattice_streams_and_collides_for_many_steps() {
    #[stencil(uses(Q, E, pull))]
    fn kernel(f: &mut TimeField<[f64; Q], 2>, density: &mut Field<f64, 2>, omega: f64) {
        let g = pull(&f);
        density = g.iter().sum();
        for q in 0..Q {
            f[t + 1][q] = g[q] + omega * (0.2 * density - g[q]);
        }
    }
    let start = noisy([11, 29, Q], 1);
    let (mut f, mut density) = (start.clone(), Array2::zeros([11, 29]));
    for _ in 0..7 {
        let g = Array3::from_shape_fn([11, 29, Q], |(y, x, q)| {
            let back = |at: usize, by: isize, len| (at as isize - by).rem_euclid(len) as usize;
            f[[back(y, E[q][0], 11), back(x, E[q][1], 29), q]]
        });
        density = g.map_axis(Axis(2), |g| g.iter().sum::<f64>());
        f = Array3::from_shape_fn(g.dim(), |(y, x, q)| {
            g[[y, x, q]] + 1.2 * (0.2 * density[[y, x]] - g[[y, x, q]])
        });
    }
    everywhere(|machine| {
        let grid = Grid::new([11, 29]).halo(kernel::HALO).periodic([true; 2]);
        let mut own = TimeField::from_array(&grid, 1, &start).unwrap();
        let mut rho = Field::zeros(&grid).unwrap();
        kernel::call(&mut own, &mut rho, 1.2).steps(7).machine(machine).run().unwrap();
        assert_same(&own.now().view(), &f, machine);
        assert_same(&rho.view(), &density, machine);
    });
}

/// The components are overwritten one by one, and those of the plain array are staged unequally.
#[test]
fn many_outputs_leave_what_is_yet_to_be_read() {
    #[stencil(axes(y, x))]
    fn kernel(v: &mut Field<[f64; 6], 2>, w: &Field<[f64; 3], 2>) {
        let [a, b, c, d, e, f] = v;
        let drift = w[y - 1][0] - w[x + 2][1];
        v = [f, a + b, b * drift + c, w[2] - a, if d > 0.0 { e } else { c * c }, c * c - e];
    }
    let (start, w) = (noisy([7, 21, 6], 1), noisy([7, 21, 3], 2));
    let expected = Array3::from_shape_fn(start.dim(), |(y, x, q)| {
        let [a, b, c, d, e, f] = from_fn(|q| start[[y, x, q]]);
        let drift = w[[y.max(1) - 1, x, 0]] - w[[y, (x + 2).min(20), 1]];
        [f, a + b, b * drift + c, w[[y, x, 2]] - a, if d > 0.0 { e } else { c * c }, c * c - e][q]
    });
    everywhere(|machine| {
        let mut v = Field::from_array(&Grid::new([7, 21]), &start).unwrap();
        kernel::call(&mut v, &w).boundary(Boundary::Nearest).machine(machine).run().unwrap();
        assert_same(&v.view(), &expected, machine);
    });
}

#[test]
fn an_image_is_changed_in_place_and_in_part() {
    #[stencil(axes(y, x))]
    fn kernel(image: &mut Field<[u8; 3], 2>, gains: &Field<[u8; 2], 1>) {
        let [red, _, blue] = image[x + 1];
        image[0] = red / 2 + image[y - 1][0] / 2;
        if blue > 100 {
            image[2] = image[x - 1][0].wrapping_mul(gains[y][x % 2]) ^ image[red % 3];
        }
    }
    let bytes = |value: f64| (128.0 * value + 128.0) as u8;
    let (start, gains) = (noisy([6, 70, 3], 1).mapv(bytes), noisy([6, 2], 2).mapv(bytes));
    let mut expected = start.clone();
    for (y, x) in ndarray::indices([6, 70]) {
        let [red, _, blue] = from_fn(|q| start[[y, (x + 1).min(69), q]]);
        expected[[y, x, 0]] = red / 2 + start[[y.max(1) - 1, x, 0]] / 2;
        if blue > 100 {
            expected[[y, x, 2]] = expected[[y, x.max(1) - 1, 0]].wrapping_mul(gains[[y, x % 2]])
                ^ expected[[y, x, usize::from(red % 3)]];
        }
    }
    everywhere(|machine| {
        let mut image = start.clone();
        let call = kernel::call(&mut image, &gains).boundary(Boundary::Nearest);
        call.machine(machine).run().unwrap();
        assert_same(&image, &expected, machine);

        let field = Field::from_array(&Grid::new([6, 70]).halo(1), &start).unwrap();
        let mut field = field.with_boundary(Boundary::Nearest);
        kernel::call(&mut field, &gains).machine(machine).run().unwrap();
        assert_same(&field.view(), &expected, machine);
    });
    let error = kernel::call(&mut Array3::zeros([6, 70, 4]), &gains).inner().run().unwrap_err();
    assert!(error.to_string().contains("`image`"), "{error}");
}

#[test]
fn components_that_a_step_leaves_alone_are_kept() {
    #[stencil(helper)]
    fn nudge<const N: usize>(v: &mut TimeField<[f32; N], 1>, along: Axis) {
        v[t + 1][N - 1] += v[along - 1][0] - v[t - 1][N - 1];
    }
    #[stencil(axes(x), uses(nudge), N in [1, 3])]
    fn kernel<const N: usize>(v: &mut TimeField<[f32; N], 1>) {
        nudge::<N>(&mut v, x);
    }
    fn check<const N: usize>() {
        let start = noisy([45, N], 1).mapv(|value| value as f32);
        let (mut now, mut before) = (start.clone(), start.clone());
        for _ in 0..4 {
            let mut next = now.clone();
            for x in 0..45 {
                next[[x, N - 1]] += now[[(x + 44) % 45, 0]] - before[[x, N - 1]];
            }
            before = std::mem::replace(&mut now, next);
        }
        everywhere(|machine| {
            let grid = Grid::new([45]).halo(1).periodic([true]);
            let mut v =
                TimeField::<[f32; N], 1>::from_fn(&grid, 2, |[x]| from_fn(|q| start[[x, q]]));
            let v = v.as_mut().unwrap();
            kernel::<N>::call(&mut *v).steps(4).machine(machine).run().unwrap();
            assert_same(&v.now().view(), &now, machine);
            assert_same(&v.level(1).view(), &before, machine);
        });
    }
    check::<1>();
    check::<3>();
}

#[test]
fn whole_points_are_swept_looked_up_and_looped_over() {
    #[stencil(axes(y, x))]
    fn kernel<T: Real>(a: &Field<[T; 2], 2>, b: &mut Field<[T; 2], 2>) {
        b = a.at(x, len(x) - 1 - x);
        for y in 1.. {
            b = [b[y - 1][1], b[0] + b[y - 1][0]];
        }
        while b[0] < b[1] {
            if x % 2 == 0 { b[0] += 0.5 } else { b[1] -= 0.25 }
        }
    }
    let a = noisy([6, 19, 2], 1);
    let mut expected = a.slice(s![.., ..;-1, ..]).to_owned();
    for (y, x) in (1..6).flat_map(|y| (0..19).map(move |x| (y, x))) {
        expected[[y, x, 1]] = expected[[y, x, 0]] + expected[[y - 1, x, 0]];
        expected[[y, x, 0]] = expected[[y - 1, x, 1]];
    }
    for (y, x) in ndarray::indices([6, 19]) {
        while expected[[y, x, 0]] < expected[[y, x, 1]] {
            expected[[y, x, x % 2]] += [0.5, -0.25][x % 2];
        }
    }
    everywhere(|machine| {
        let mut b = Array3::<f64>::zeros([6, 19, 2]);
        kernel::call::<f64>(&a, &mut b).machine(machine).run().unwrap();
        assert_same(&b, &expected, machine);
    });
}

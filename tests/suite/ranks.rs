//! Fields with fewer axes than their kernel.

use ndarray::{Array1, Array2, Array3, ShapeBuilder};
use stencil_runtime::Error;
use stencil_runtime::prelude::*;

use crate::settings::{assert_same, everywhere, noisy};

const SHAPE: [usize; 3] = [5, 6, 21];

#[stencil(axes(z, y, x))]
fn weigh(dz: &Field<f64, 1>, wall: &Field<f64, 2>, dx: &Field<f32, 1>, u: &mut Field<f64, 3>) {
    let slope = (wall[[z + 1, x]] - wall[[z, x - 1]]) / dz[z - 1];
    u += slope[[y + 1, x + 1]] * f64::from(dx[x + 1]) + dz.at(z, y % 5);
}

#[test]
fn they_are_read_at_offsets_in_any_layout() {
    let (dz, wall, dx) = (noisy(5, 1), noisy([5, 21], 2), noisy(21, 3).mapv(|dx| dx as f32));
    let start = noisy(SHAPE, 4);
    let whole = Array3::from_shape_fn(SHAPE, |(z, y, x)| {
        let right = (x + 1).min(20);
        let slope = (wall[[(z + 1).min(4), right]] - wall[[z, x]]) / dz[z.max(1) - 1];
        start[[z, y, x]] + (slope * f64::from(dx[right]) + dz[y % 5])
    });
    let part = s![1..4, ..;2, 2..19;3];
    let mut partly = start.clone();
    partly.slice_mut(part).assign(&whole.slice(part));
    let wall_field = Field::from_array(&Grid::new([5, 21]).halo(1), &wall).unwrap();
    let wall_field = wall_field.with_boundary(Boundary::Nearest);
    everywhere(|machine| {
        for is_fortran in [false, true] {
            let mut u = Array3::zeros(SHAPE.set_f(is_fortran));
            u.assign(&start);
            let call = weigh::call(&dz, &wall_field, &dx, &mut u).boundary(Boundary::Nearest);
            call.machine(machine).run().unwrap();
            assert_same(&u, &whole, (machine, is_fortran));

            let mut own = Array2::zeros([5, 21].set_f(!is_fortran));
            own.assign(&wall);
            u.assign(&start);
            weigh::call(&dz, &own, &dx, &mut u).over(part).machine(machine).run().unwrap();
            assert_same(&u, &partly, (machine, is_fortran));
        }
    });
}

#[test]
fn their_shapes_and_halos_are_checked() {
    let (wall, dx, mut u) = (noisy([5, 21], 2), Array1::zeros(21), noisy(SHAPE, 4));
    let short = weigh::call(&noisy(4, 1), &wall, &dx, &mut u).boundary(Boundary::Nearest).run();
    assert!(matches!(short, Err(Error::ShapeMismatch { .. })), "{short:?}");
    let bare = weigh(&noisy(5, 1), &wall, &dx, &mut u);
    assert!(matches!(bare, Err(Error::HaloTooNarrow { argument: "dz", axis: 0, .. })), "{bare:?}");
    assert_same(&u, &noisy(SHAPE, 4), "nothing is written");
}

#[test]
fn they_are_written_once_for_each_of_their_points() {
    #[stencil(axes(z, y, x))]
    fn kernel(u: &mut Field<f64, 3>, top: &mut Field<f64, 2>, visits: &mut Field<i32, 1>) {
        let old = top[[y, x]];
        let mut column = 0.0;
        for z in 0.. {
            column += u;
        }
        top[[y, x]] += column + u.at(z, 0);
        if y > 0 {
            visits[y] += 1;
        }
        u = old - top[[y, x]] * f64::from(visits[y]);
    }
    let (u, top) = (noisy(SHAPE, 1), noisy([6, 21], 2));
    for (rows, step) in [(0..6, 1), (1..5, 3)] {
        let (mut new_u, mut new_top, mut new_visits) = (u.clone(), top.clone(), Array1::ones(6));
        for y in rows.clone().step_by(step) {
            new_visits[y] += i32::from(y > 0);
            for x in 0..21 {
                new_top[[y, x]] += (0..5).fold(0.0, |sum, z| sum + u[[z, y, x]]) + u[[0, y, x]];
                let value = top[[y, x]] - new_top[[y, x]] * f64::from(new_visits[y]);
                new_u.slice_mut(s![.., y, x]).fill(value);
            }
        }
        everywhere(|machine| {
            for is_fortran in [false, true] {
                let mut own = Array3::zeros(SHAPE.set_f(is_fortran));
                own.assign(&u);
                let (mut top, mut visits) = (top.clone(), Array1::ones(6));
                let call = kernel::call(&mut own, &mut top, &mut visits).machine(machine);
                call.over(s![.., rows.clone();step, ..]).run().unwrap();
                assert_same(&top, &new_top, machine);
                assert_same(&visits, &new_visits, machine);
                assert_same(&own, &new_u, machine);
            }
        });
    }
}

#[test]
fn they_take_steps_and_their_halos_follow() {
    #[stencil(axes(y, x))]
    fn kernel(level: &mut TimeField<f64, 1>, drift: &mut Field<f64, 1>, u: &mut TimeField<f64, 2>) {
        level[[t + 1, x]] = 0.5 * (level[x - 1] + level[x + 1]);
        drift[y] = drift[y] - 0.25 * drift[y + 1];
        u[t + 1] = 0.5 * u[y - 1] + level[[t + 1, x + 1]] * drift[y - 1];
    }
    let start = (noisy(40, 1), noisy(9, 2), noisy([9, 40], 3));
    let (mut level, mut drift, mut u) = start.clone();
    for _ in 0..5 {
        level = Array1::from_shape_fn(40, |x| 0.5 * (level[(x + 39) % 40] + level[(x + 1) % 40]));
        drift = Array1::from_shape_fn(9, |y| drift[y] - 0.25 * drift[(y + 1) % 9]);
        u = Array2::from_shape_fn([9, 40], |(y, x)| {
            0.5 * u[[(y + 8) % 9, x]] + level[(x + 1) % 40] * drift[(y + 8) % 9]
        });
    }
    everywhere(|machine| {
        let ring = |len| Grid::new([len]).halo(1).periodic([true]);
        let torus = Grid::new([9, 40]).halo(1).periodic([true; 2]);
        let mut a = TimeField::from_array(&ring(40), 1, &start.0).unwrap();
        let mut b = Field::from_array(&ring(9), &start.1).unwrap();
        let mut c = TimeField::from_array(&torus, 1, &start.2).unwrap();
        kernel::call(&mut a, &mut b, &mut c).steps(5).machine(machine).run().unwrap();
        assert_same(&a.now().view(), &level, machine);
        assert_same(&b.view(), &drift, machine);
        assert_same(&c.now().view(), &u, machine);
    });
}

#[test]
fn one_can_be_the_only_output() {
    #[stencil(axes(y, x))]
    fn kernel(peak: &mut Field<f64, 1>, u: &Field<f64, 2>) {
        let mut most = f64::MIN;
        for x in 0.. {
            most = most.max(u - u[y - 1]);
        }
        peak[y] = most;
    }
    let u = noisy([19, 11], 1);
    let expected = Array1::from_shape_fn(19, |y| match y {
        0 => 0.0,
        _ => (0..11).map(|x| u[[y, x]] - u[[y - 1, x]]).fold(f64::MIN, f64::max),
    });
    everywhere(|machine| {
        let mut peak = Array1::zeros(19);
        kernel::call(&mut peak, &u).inner().machine(machine).run().unwrap();
        assert_same(&peak, &expected, machine);
        peak.fill(0.0);
        kernel::call(&mut peak, &u).over(s![1.., ..]).machine(machine).run().unwrap();
        assert_same(&peak, &expected, machine);
    });
}

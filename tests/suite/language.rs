//! Variables, control flow, uniforms and the built-in operators.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array1, Array2, arr1};
use stencil_runtime::prelude::*;

use crate::plain::check;
use crate::settings::{assert_same, everywhere};

#[test]
fn loops_are_unrolled_over_ranges_and_arrays() {
    const OUTSIDE: [f64; 3] = [0.3, 0.5, 0.7];
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, weights: &[f64]) {
        const E: [[isize; 2]; LAST + 1] = [[0, 1], [-1, 2], [3, 0]];
        const LAST: usize = 2;
        let mut sum = 0.0;
        for q in (0..E.len()).rev() {
            sum += OUTSIDE[q] * u[E[q]] - weights[q] * u[-E[q]];
        }
        let mut ring = [0.0; 8];
        let mut n = 0;
        for dy in -1..=1 {
            for dx in -1..=1 {
                if dy == 0 && dx == 0 {
                    continue;
                }
                ring[n] = u[[y + dy, x + dx]];
                n += 1;
            }
        }
        for (at, &[dy, _]) in E.iter().enumerate() {
            if at == LAST {
                break;
            }
            sum *= ring[at] + u[[dy, 0]];
        }
        for (w, value) in [(2.0, u[x + 4]), (weights[0], ring[7])] {
            sum -= w * value;
        }
        out = sum + ring.iter().sum::<f64>() / ring.len() as f64;
    }
    let weights = [1.1, 1.2, 1.3];
    check!(kernel(&weights), |u, _, _| {
        let mut sum = 0.0;
        for (q, [dy, dx]) in [[0, 1], [-1, 2], [3, 0]].into_iter().enumerate().rev() {
            sum += OUTSIDE[q] * u(dy, dx) - weights[q] * u(-dy, -dx);
        }
        let ring = [u(-1, -1), u(-1, 0), u(-1, 1), u(0, -1), u(0, 1), u(1, -1), u(1, 0), u(1, 1)];
        sum * (ring[0] + u(0, 0)) * (ring[1] + u(-1, 0)) - 2.0 * u(0, 4) - 1.1 * ring[7]
            + ring.iter().sum::<f64>() / 8.0
    });
}

#[test]
fn each_branch_starts_from_the_state_before_it() {
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, flip: bool) {
        let (mut a, mut b) = (u[x + 1], 2.0);
        let late: f64;
        if u > 0.0 {
            (a, b) = (b, a);
            late = 3.0;
            out = a;
        } else if (y + x) % 2 == 0 {
            let b = 5.0;
            late = b;
        } else {
            b += 1.0;
            late = a;
        }
        let mut scale = 1.0;
        if flip {
            scale = -1.0;
            a = 0.5;
        }
        if y != 3 {
            out += scale * a + 10.0 * b + 100.0 * late;
        }
    }
    for flip in [false, true] {
        check!(kernel(flip), |u, y, x| {
            let (out, a, b, late) = match (u(0, 0) > 0.0, (y + x) % 2) {
                (true, _) => (2.0, 2.0, u(0, 1), 3.0),
                (_, 0) => (9.0, u(0, 1), 2.0, 5.0),
                _ => (9.0, u(0, 1), 3.0, u(0, 1)),
            };
            if y == 3 { out } else { out + (if flip { -0.5 } else { a } + 10.0 * b + 100.0 * late) }
        });
    }
}

#[derive(Clone, Copy)]
enum Scheme {
    Upwind,
    Blend(f64),
}

#[test]
fn match_works_on_uniforms_and_on_points() {
    const WALL: isize = 11;
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, scheme: Scheme, extra: Option<f64>) {
        let slope = match scheme {
            Scheme::Upwind => u - u[x - 1],
            Scheme::Blend(w) if w > 1.0 => 0.0,
            Scheme::Blend(w) => w * u[x + 1],
        };
        out = match (x, u > 0.0) {
            (0 | 5, _) => 1.0,
            (WALL, true) => 2.0,
            (n @ 20..25, false) if n != y + 20 => n as f64,
            (30.., _) => -slope,
            _ => slope,
        };
        if let Some(extra) = extra {
            out += extra;
        }
    }
    for (scheme, extra) in
        [(Scheme::Upwind, None), (Scheme::Blend(0.3), Some(4.0)), (Scheme::Blend(2.0), None)]
    {
        check!(kernel(scheme, extra), |u, y, x| {
            let slope = match scheme {
                Scheme::Upwind => u(0, 0) - u(0, -1),
                Scheme::Blend(w) => {
                    if w > 1.0 {
                        0.0
                    } else {
                        w * u(0, 1)
                    }
                }
            };
            let value = match (x, u(0, 0) > 0.0) {
                (0 | 5, _) => 1.0,
                (WALL, true) => 2.0,
                (20..25, false) if x != y + 20 => x as f64,
                (30.., _) => -slope,
                _ => slope,
            };
            extra.map_or(value, |extra| value + extra)
        });
    }
}

struct Physics<T> {
    dt: T,
    widths: Vec<T>,
}

impl<T: Real> Physics<T> {
    fn dx(&self) -> T {
        self.widths[0]
    }
}

#[test]
fn uniform_expressions_are_ordinary_rust() {
    type Scalar = f64;
    #[stencil(axes(y, x))]
    fn kernel<T>(u: &Field<T, 2>, out: &mut Field<Scalar, 2>, p: &Physics<T>, mut name: String)
    where
        T: Real,
    {
        name.push('!');
        let total: T = p.widths.iter().map(|x| x * 2.0).sum();
        let mut halvings = len(x);
        while halvings > 4 {
            halvings /= 2;
        }
        assert!(matches!(name.as_str(), "ab!"), "{name}");
        out = (p.dt / p.dx() * u + total) as Scalar + (halvings as usize * name.len()) as Scalar;
    }
    let physics = Physics { dt: 0.1, widths: vec![0.3, 0.4] };
    check!(kernel(&physics, "ab".into()), |u, _, _| (0.1 / 0.3 * u(0, 0) + (0.6 + 0.8)) + 12.0);
}

#[test]
fn a_branch_that_no_point_takes_cannot_fail() {
    #[stencil]
    fn kernel(u: &mut Field<i32, 1>, table: &[i32], n: i32) {
        if n != 0 {
            u += 6 / n;
        }
        if u > 100 {
            let row = table[0] + 6 / n;
            u = row;
            if u < 0 {
                u = table[99];
            }
        }
    }
    everywhere(|machine| {
        let mut u = Array1::from_iter(0..100);
        kernel::call(&mut u, &[], 0).machine(machine).run().unwrap();
        assert!(u.iter().copied().eq(0..100));
        kernel::call(&mut u, &[40], 2).machine(machine).run().unwrap();
        assert!(u.iter().copied().eq((3..103).map(|value| if value > 100 { 43 } else { value })));
    });
}

#[test]
fn a_uniform_statement_in_a_branch_runs_if_a_point_takes_it() {
    #[stencil]
    fn kernel(u: &mut Field<i32, 1>, seen: &AtomicUsize) {
        if u < 0 {
            seen.store(1, Ordering::Relaxed);
        }
        u -= 1;
    }
    let (seen, mut u) = (AtomicUsize::new(0), arr1(&[5, 0]));
    for expected in [0, 1] {
        kernel(&mut u, &seen).unwrap();
        assert_eq!(seen.load(Ordering::Relaxed), expected);
    }
}

#[test]
fn names_that_uniform_code_binds_shadow_others() {
    #[stencil]
    fn kernel(u: &mut Field<i32, 1>, extra: Option<i32>) {
        let a = 10 * u;
        if let Some(a) = extra
            && a > 0
        {
            u += a;
        }
        u += a + [1, 2].iter().map(|u| u * 100).sum::<i32>();
    }
    let mut u = arr1(&[1]);
    kernel(&mut u, Some(3)).unwrap();
    assert_eq!(u[0], 314);
}

#[test]
fn a_let_can_be_read_at_an_offset() {
    #[stencil(axes(j, i))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, weights: &[f64]) {
        let lap = 4.0 * u - (u[i + 1] + u[i - 1] + u[j + 1] + u[j - 1]);
        let flux = lap[i + 1] - lap;
        let flux = if flux * (u[i + 1] - u) > 0.0 { 0.0 } else { flux };
        let (place, level) = (i as f64, 2.0);
        out = flux - flux[i - 1] + place[i - 1] * level[j + 1];
        if i == 1 {
            let scaled = weights[0] * u;
            out = scaled[j - 1];
        }
    }
    check!(kernel(&[3.0]), |u, _, x| {
        let lap = |dx| 4.0 * u(0, dx) - (u(0, dx + 1) + u(0, dx - 1) + u(1, dx) + u(-1, dx));
        let flux = |dx| {
            Some(lap(dx + 1) - lap(dx))
                .filter(|flux| flux * (u(0, dx + 1) - u(0, dx)) <= 0.0)
                .unwrap_or(0.0)
        };
        if x == 1 { 3.0 * u(-1, 0) } else { flux(0) - flux(-1) + (x - 1) as f64 * 2.0 }
    });
}

#[test]
fn indices_wrap_on_a_periodic_axis() {
    #[stencil(axes(x))]
    fn kernel(out: &mut Field<i64, 1>) {
        let place = x as i64;
        out = 10 * place[x - 1] + place[x + 4];
    }
    for (periodic, expected) in [(false, [-6, 5, 16]), (true, [21, 2, 10])] {
        let mut out = Field::zeros(&Grid::new([3]).periodic([periodic])).unwrap();
        kernel(&mut out).unwrap();
        assert_eq!(out.view(), arr1(&expected));
    }
    let mut out = Array1::zeros(3);
    kernel::call(&mut out).boundary(Boundary::Periodic).over(s![1..]).run().unwrap();
    assert_eq!(out, arr1(&[0, 2, 10]));
}

#[test]
fn a_condition_on_values_is_no_region_for_having_come_from_one() {
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        let k = if x < 5 { u } else { -u };
        out = if k > 0.0 { u[x + 1] } else { 0.0 };
    }
    check!(kernel(), |u, _, x| if (x < 5) == (u(0, 0) > 0.0) { u(0, 1) } else { 0.0 });
}

#[test]
fn derivatives_have_their_documented_order_of_operations() {
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        const ORDER: usize = 4;
        out = d1::<ORDER>(&u, y) * d2::<4>(&u, x) + laplace::<8>(&u);
    }
    check!(kernel(), |u, _, _| {
        let d1 = 2.0 / 3.0 * (u(1, 0) - u(-1, 0)) + -1.0 / 12.0 * (u(2, 0) - u(-2, 0));
        let d2 =
            -2.5 * u(0, 0) + 4.0 / 3.0 * (u(0, -1) + u(0, 1)) + -1.0 / 12.0 * (u(0, -2) + u(0, 2));
        let weights = [8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];
        let term =
            |sum, (k, w): (isize, f64)| sum + w * ((u(-k, 0) + u(k, 0)) + (u(0, -k) + u(0, k)));
        d1 * d2 + (1..).zip(weights).fold(-205.0 / 36.0 * u(0, 0), term)
    });
}

#[test]
fn derivatives_of_high_order_are_accurate() {
    #[stencil(axes(x))]
    fn kernel<T: Real>(u: &Field<T, 1>, first: &mut Field<T, 1>, second: &mut Field<T, 1>) {
        first = d1::<64>(&u, x);
        second = d2::<22>(&u, x);
    }
    let phase = |x: usize| x as f64 * std::f64::consts::TAU / 40.0;
    let u =
        Field::from_fn(&Grid::new([40]).halo(kernel::HALO).periodic([true]), |[x]| phase(x).sin())
            .unwrap();
    let (mut first, mut second) = (Array1::zeros(40), Array1::zeros(40));
    kernel(&u, &mut first, &mut second).unwrap();
    for x in 0..40 {
        assert!((first[x] - phase(1) * phase(x).cos()).abs() < 1e-14);
        assert!((second[x] + phase(1).powi(2) * phase(x).sin()).abs() < 1e-14);
    }
}

/// Neighbours along a row come from shifted registers, in a way that depends on size and reach.
#[test]
fn every_offset_along_a_row_reads_the_right_cell() {
    macro_rules! reaches {
        ($($ty:ty: $low:literal $high:literal),*) => {$({
            #[stencil]
            fn kernel(u: &Field<$ty, 2>, out: &mut Field<$ty, 2>) {
                out = u[[1, 0]];
                for dx in -$low..=$high {
                    out = out * (3 as $ty) + u[[0, dx]];
                }
            }
            let u = Array2::from_shape_fn([7, 150], |(y, x)| ((x * x + 7 * y) % 23) as $ty);
            let expected = Array2::from_shape_fn([7, 150], |(y, x)| match y < 6 && (($low)..150 - $high).contains(&x) {
                true => (x - $low..=x + $high).fold(u[[y + 1, x]], |sum, at| sum * (3 as $ty) + u[[y, at]]),
                false => 0 as $ty,
            });
            everywhere(|machine| {
                let mut out = Array2::zeros([7, 150]);
                kernel::call(&u, &mut out).inner().machine(machine).run().unwrap();
                assert_same(&out, &expected, machine);
            });
        })*};
    }
    reaches!(f32: 1 2, f32: 3 4, f32: 17 9, i32: 8 1, f64: 1 2, f64: 3 4, i64: 9 5, u16: 2 2);
}

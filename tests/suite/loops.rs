//! Loops that each point runs on its own, and `break` and `continue` at some points.

use stencil_runtime::Fault;
use stencil_runtime::prelude::*;

use crate::plain::{check, check_fault};

/// Checks statements that mean the same in a kernel and in plain Rust, given `u`, `y` and `x`.
macro_rules! as_in_rust {
    (|$u:ident, $out:ident, $y:ident, $x:ident $(, $name:ident: $ty:ty)*| $body:block
        for $(($($value:expr),*)),+) => {{
        #[stencil(axes($y, $x))]
        fn kernel($u: &Field<f64, 2>, $out: &mut Field<f64, 2> $(, $name: $ty)*) $body
        fn plain($u: f64, $y: isize, $x: isize $(, $name: $ty)*) -> f64 {
            let (mut $out, _) = (9.0_f64, ($y, $x));
            $body
            $out
        }
        $(check!(kernel($($value),*), |u, y, x| plain(u(0, 0), y, x $(, $value)*));)+
    }};
}

#[test]
fn while_and_loop_run_as_long_as_each_point_needs() {
    as_in_rust!(|u, out, y, x, most: u32| {
        let (mut z, mut rounds) = ([0.0_f64, 0.0], 0);
        while rounds < most && z[0] * z[0] + z[1] * z[1] < 4.0 {
            z = [z[0] * z[0] - z[1] * z[1] + u, 2.0 * z[0] * z[1] + 0.1 * y as f64];
            rounds += 1;
        }
        let mut n = x + 1;
        loop {
            if n == 1 {
                break;
            }
            out += 1.0;
            if n % 2 == 0 {
                n /= 2;
                continue;
            }
            n = 3 * n + 1;
            out *= 1.01;
        }
        let mut halvings = 0;
        while out > 2.0 {
            out *= 0.5;
            halvings += 1;
        }
        out += z[1] + rounds as f64 + halvings as f64;
    } for (0), (300));
}

#[test]
fn ranges_of_any_integer_type_nest_and_reach_the_ends_of_their_types() {
    as_in_rust!(|u, out, y, x, top: u8, low: i16, step: usize| {
        for i in top - (x % 5) as u8..=top {
            for j in (low..low + y as i16).rev() {
                if (j as i32 + i as i32) % 3 == 0 {
                    continue;
                }
                out = 0.9 * out + u * j as f64;
                if out > 10.0 {
                    break;
                }
            }
            out -= i as f64;
        }
        for (count, i) in (-y..x).step_by(step).skip(y as usize).take(4).enumerate() {
            out += (count as isize * i) as f64;
        }
        for i in x as u64.. {
            if i * i > 200 {
                break;
            }
            out *= 0.5;
        }
    } for (255, i16::MIN, 1), (4, -3, 3), (9, 0, usize::MAX));
}

#[test]
fn slices_are_gone_through_with_the_usual_adapters() {
    as_in_rust!(|u, out, y, x, a: &[f64], b: &[i32]| {
        for w in a {
            out = out * u + w;
        }
        for (at, (&w, n)) in a.iter().zip(b.iter().rev()).enumerate().skip(1) {
            if u * w > 0.3 {
                break;
            }
            out += w * (*n + at as i32) as f64;
        }
        for n in b[b.len() / 2..].iter().copied().take(x as usize) {
            for q in 0..2 {
                out -= (n * q) as f64 * u;
            }
        }
    } for (&[0.5, -0.25, 0.75, 2.0], &[3, -1, 4, 1, 5]), (&[], &[]));
}

#[test]
fn some_points_leave_an_unrolled_loop() {
    as_in_rust!(|u, out, y, x, stop: usize| {
        let (terms, mut taken) = ([u, -2.0 * u, u * u, 0.5], 0);
        for q in 0..4 {
            if terms[q] < -0.5 {
                continue;
            }
            for r in 0..3 {
                match (x + r) % 4 {
                    0 => break,
                    1 if y > 2 => continue,
                    _ => taken += 1,
                }
                out += 0.125;
            }
            if terms[q] > 0.8 || q == stop {
                break;
            }
            if q == 3 {
                break;
            }
            out = 0.5 * out + terms[q + 1];
        }
        out += f64::from(taken);
    } for (1), (7));
}

#[test]
fn a_point_neither_hangs_nor_fails_in_a_loop_that_it_does_not_run() {
    as_in_rust!(|u, out, y, x, rounds: i32, table: &[i32]| {
        let mut v = u;
        if u > 0.0 {
            while v < 1.0 {
                v *= 2.0;
            }
        }
        let mut n = x;
        if x > 0 && y != 3 {
            while n != 1 {
                out += (100 / n) as f64;
                n -= 1;
            }
        }
        for _ in 0..rounds {
            out += (table[0] / rounds) as f64;
        }
        if u > 2.0 {
            while out > 0.0 {
                out += 1.0;
            }
        }
        for q in 0..3 {
            if q >= table.len() {
                break;
            }
            v += table[q] as f64;
        }
        out += v;
    } for (0, &[]), (2, &[7, 5]));
}

#[test]
fn loops_read_neighbours_and_their_results_are_read_at_offsets() {
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, n: isize) {
        let mut v = u.abs();
        while v < 3.0 {
            v += 0.5 + u[x + 1].abs();
        }
        out = v[x - 1] - v[y + 1];
        if x > 0 {
            for _ in 0..n {
                out += v[x - 1] * u[y - 1];
            }
        }
        let before = if x < len(x) - 1 { out[x + 1] } else { 0.0 };
        while out < before {
            out += 0.25;
        }
    }
    check!(kernel(2), |u, _, x| {
        let v = |dy, dx| {
            let mut v = u(dy, dx).abs();
            while v < 3.0 {
                v += 0.5 + u(dy, dx + 1).abs();
            }
            v
        };
        let first = |dx| {
            let rounds = if x + dx > 0 { 0..2 } else { 0..0 };
            rounds.fold(v(0, dx - 1) - v(1, dx), |out, _| out + v(0, dx - 1) * u(-1, dx))
        };
        let (mut out, before) = (first(0), if x < 36 { first(1) } else { 0.0 });
        while out < before {
            out += 0.25;
        }
        out
    });
}

#[test]
fn loops_run_inside_sweeps() {
    #[stencil(axes(y, x))]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        let mut water = 0.0;
        for x in 0.. {
            water += u.abs();
            out = if x > 0 { out[x - 1] } else { 0.0 };
            if u < -0.5 {
                continue;
            }
            while water > 0.3 {
                water -= 0.3;
                out += water;
            }
        }
    }
    check!(kernel(), |u, _, x| {
        let (mut water, mut out) = (0.0, 0.0);
        for rain in (-x..=0).map(|dx| u(0, dx)) {
            water += rain.abs();
            while rain >= -0.5 && water > 0.3 {
                water -= 0.3;
                out += water;
            }
        }
        out
    });
}

#[test]
fn an_assertion_ends_an_endless_loop_and_no_other_before_it() {
    #[stencil]
    fn kernel(u: &Field<f64, 2>, out: &mut Field<f64, 2>, least: f64) {
        let mut v = u - least;
        while v < 1.0 {
            assert!(v > 0.0, "no convergence");
            v *= 1.01;
        }
        assert!(v >= 1.0, "cut short");
        out = u;
    }
    check!(kernel(-1.0), |u, _, _| u(0, 0));
    check_fault!(kernel(-0.97), Fault::Assertion("no convergence"), |u, _, _| u(0, 0) <= -0.97);
}

//! Reading at another resolution: `(a * x + b) / c`.

use ndarray::{Array1, Array2, Array3, arr1};
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::settings::{everywhere, signed};
use crate::staggering::{Pick, agrees, filled, first_value};

fn half(index: isize) -> isize {
    index.div_euclid(2)
}

/// A fine input and coarse outputs.
fn down<const N: usize>(fine: Grid<N>, _: bool, _: Pick) -> [Grid<N>; 3] {
    [fine, fine.coarsened(), fine.coarsened()]
}

/// A coarse input and fine outputs, which may be staggered.
fn up<const N: usize>(fine: Grid<N>, has_arrays: bool, pick: Pick) -> [Grid<N>; 3] {
    let faces = if has_arrays || pick(2) == 0 { fine } else { fine.staggered(pick(N)) };
    [fine.coarsened(), fine, faces]
}

/// A fine and a coarse output. An array belongs to no family, so beside arrays all are fine.
fn both<const N: usize>(fine: Grid<N>, has_arrays: bool, _: Pick) -> [Grid<N>; 3] {
    [fine, fine, if has_arrays { fine } else { fine.coarsened() }]
}

#[test]
fn an_index_is_rounded_down_and_its_factor_may_be_negative() {
    #[stencil(axes(x))]
    fn indices(a: &Field<f64, 1>, u: &mut Field<f64, 1>, v: &mut Field<f64, 1>) {
        u = a[(x - 3) / 2] + 2.0 * a[(3 * x - 4) / 5] + 4.0 * a[(x + 1) / 2 / 2 - 1] + a[x - 1];
        v = a[3 - x] + 2.0 * a[(5 - 2 * x) / 3] + 4.0 * a[-(x + 1) * 2] + a[x + 2][x / 3];
    }
    agrees!(indices, |grid, _, _| [grid; 3], |_, a, u, v| {
        let at = |index: isize, over: isize| a.at([index.div_euclid(over)]);
        u.set(|[x]| at(x - 3, 2) + 2.0 * at(3 * x - 4, 5) + 4.0 * at(x - 3, 4) + at(x - 1, 1));
        v.set(|[x]| at(3 - x, 1) + 2.0 * at(5 - 2 * x, 3) + 4.0 * at(-2 * x - 2, 1) + at(x + 6, 3));
    });
}

#[test]
fn restriction_reads_fields_and_lets_also_in_helpers() {
    #[stencil(helper)]
    fn weighted(fine: &Field<f64, 2>, along: Axis) -> f64 {
        fine[2 * along - 1] + 2.0 * fine[2 * along] + fine[2 * along + 1]
    }
    #[stencil(axes(y, x), uses(weighted))]
    fn restrict(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        let slope = a[x + 1] * a - a[y - 1];
        u += slope[[2 * y, 2 * x + 1]] + a[[2 * y + 1, 2 * x - 2]];
        v = weighted(&slope, x);
    }
    agrees!(restrict, down, |_, a, u, v| {
        let slope = |y, x| a.at([y, x + 1]) * a.at([y, x]) - a.at([y - 1, x]);
        u.set(|p @ [y, x]| u.at(p) + slope(2 * y, 2 * x + 1) + a.at([2 * y + 1, 2 * x - 2]));
        v.set(|[y, x]| slope(y, 2 * x - 1) + 2.0 * slope(y, 2 * x) + slope(y, 2 * x + 1));
    });
}

#[test]
fn prolongation_works_in_three_dimensions_and_through_a_let() {
    #[stencil(axes(z, y, x))]
    fn prolong(a: &Field<f64, 3>, u: &mut Field<f64, 3>, v: &mut Field<f64, 3>) {
        let near = a[[z / 2, y / 2, x / 2]];
        u += near + 2.0 * a[[(z - 1) / 2, (y + 1) / 2, (x - 1) / 2]];
        v = near[z + 1] - near[[y - 1, x + 1]];
    }
    agrees!(prolong, up, |_, a, u, v| {
        let near = |point: [isize; 3]| a.at(point.map(half));
        u.set(|p @ [z, y, x]| u.at(p) + near(p) + 2.0 * near([z - 1, y + 1, x - 1]));
        v.set(|[z, y, x]| near([z + 1, y, x]) - near([z, y - 1, x + 1]));
    });
}

#[test]
fn a_region_needs_a_halo_only_where_it_runs() {
    #[stencil(axes(y, x))]
    fn guarded(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        if x > 0 && y < len(y) - 1 {
            u = a[[(y + 1) / 2, (x - 1) / 2]];
        }
        let near = a[[y / 2, x / 2]];
        v = if v > 0.0 { near } else { a[[y / 2, x / 2]] * v };
    }
    agrees!(guarded, up, |case, a, u, v| {
        u.set(|p @ [y, x]| match x > 0 && y < case.len(0) - 1 {
            true => a.at([half(y + 1), half(x - 1)]),
            false => u.at(p),
        });
        v.set(|p| a.at(p.map(half)) * if v.at(p) > 0.0 { 1.0 } else { v.at(p) });
    });
}

#[test]
fn one_kernel_writes_a_fine_field_and_restricts_it() {
    #[stencil(axes(y, x))]
    fn residual(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u += a[x - 1] - a[y + 1];
        v = u[[2 * y, 2 * x - 1]] + u[[2 * y + 1, 2 * x + 2]] + v[x + 1];
        u += v[[y / 2, (x + 1) / 2]];
    }
    agrees!(residual, both, |_, a, u, v| {
        u.set(|p @ [y, x]| u.at(p) + a.at([y, x - 1]) - a.at([y + 1, x]));
        v.set(|[y, x]| u.at([2 * y, 2 * x - 1]) + u.at([2 * y + 1, 2 * x + 2]) + v.at([y, x + 1]));
        u.set(|p @ [y, x]| u.at(p) + v.at([half(y), half(x + 1)]));
    });
}

#[test]
fn a_statement_reads_the_old_values_of_its_own_field() {
    #[stencil(axes(y, x))]
    fn spread(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        v = u[[2 * y + 1, 2 * x]];
        u = u[[y / 2, x + 1]] + a;
    }
    agrees!(spread, both, |_, a, u, v| {
        v.set(|[y, x]| u.at([2 * y + 1, 2 * x]));
        u.set(|p @ [y, x]| u.at([half(y), x + 1]) + a.at(p));
    });
}

#[test]
fn each_sweep_covers_its_own_resolution() {
    #[stencil(axes(y, x))]
    fn swept(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        for y in .. {
            u = u[y - 1] + a;
        }
        for x in (..).rev() {
            v = v[x + 1] + u[[2 * y + 1, 2 * x - 1]];
        }
    }
    agrees!(swept, both, |_, a, u, v| {
        u.sweep(false, |p @ [y, x]| Some(u.at([y - 1, x]) + a.at(p)));
        v.sweep(true, |[y, x]| Some(v.at([y, x + 1]) + u.at([2 * y + 1, 2 * x - 1])));
    });
}

#[test]
fn components_small_types_and_lower_ranks_can_be_scaled() {
    #[stencil(axes(y, x))]
    fn shrink(
        rgb: &Field<[u8; 3], 2>,
        mask: &Field<bool, 2>,
        gain: &Field<u8, 1>,
        out: &mut Field<[u8; 3], 2>,
    ) {
        out = rgb[[2 * y, 2 * x + 1]];
        if mask[[y / 2, x]] {
            out[1] = rgb[[2 * y + 1, 2 * x]][2] ^ gain[x / 3];
        }
    }
    let byte = |index: [usize; 3], seed| first_value(signed(index), seed) as i8 as u8;
    let rgb = Array3::from_shape_fn([11, 150, 3], |(y, x, q)| byte([y, x, q], 1));
    let mask = Array2::from_shape_fn([3, 75], |(y, x)| byte([y, x, 0], 2) % 2 == 0);
    let gain = Array1::from_shape_fn(25, |x| byte([0, x, 0], 3));
    let expected =
        Array3::from_shape_fn([5, 75, 3], |(y, x, q)| match q == 1 && mask[[y / 2, x]] {
            true => rgb[[2 * y + 1, 2 * x, 2]] ^ gain[x / 3],
            false => rgb[[2 * y, 2 * x + 1, q]],
        });
    let field = Field::<[u8; 3], 2>::from_array(&Grid::new([11, 150]), &rgb).unwrap();
    everywhere(|machine| {
        let mut out = Array3::zeros([5, 75, 3]);
        shrink::call(&rgb, &mask, &gain, &mut out).machine(machine).run().unwrap();
        assert_eq!(out, expected);
        let mut out = Field::<[u8; 3], 2>::zeros(&field.grid().coarsened()).unwrap();
        shrink::call(&field, &mask, &gain, &mut out).machine(machine).run().unwrap();
        assert_eq!(out.view(), expected);
    });
}

#[stencil(axes(x))]
fn smooth(f: &Field<f64, 1>, u: &mut TimeField<f64, 1>) {
    u[t + 1] = 0.5 * u + 0.25 * (u[x - 1] + u[x + 1] + f);
}

#[stencil(axes(x))]
fn descend(f: &Field<f64, 1>, u: &Field<f64, 1>, coarse: &mut Field<f64, 1>) {
    let residual = f + u[x - 1] + u[x + 1] - 2.0 * u;
    coarse = residual[2 * x] + residual[2 * x + 1];
}

#[stencil(axes(x))]
fn ascend(coarse: &Field<f64, 1>, u: &mut Field<f64, 1>) {
    u += 0.5 * (coarse[(x - 1) / 2] + coarse[(x + 1) / 2]);
}

#[test]
fn the_halo_is_in_cells_of_what_is_read_and_fits_odd_lengths_too() {
    assert_eq!((descend::HALO, ascend::HALO), ([[1, 1]], [[1, 1]]));
    for len in 1..8 {
        let fine = Grid::new([len]);
        let coarse = fine.coarsened();
        ascend(&filled(coarse.halo(ascend::HALO), 1), &mut filled(fine, 2)).unwrap();
        let wide = filled(fine.halo(descend::HALO), 1);
        let result = descend(&wide, &wide, &mut filled(coarse, 2));
        // A single cell is not halved, so its second half lies in the halo.
        assert_eq!(result.is_ok(), len > 1, "{result:?}");
    }
}

#[test]
fn an_array_must_fit_the_scale_and_the_reads() {
    let mut u = Array1::from_elem(7, 1.0);
    let message = ascend(&Array1::zeros(5), &mut u).unwrap_err().to_string();
    assert_eq!(message, "ascend: `coarse` has shape [5], but `u` has shape [7]");
    let message = ascend(&Array1::zeros(4), &mut u).unwrap_err().to_string();
    assert!(message.starts_with("ascend: `coarse` needs a halo of 1 on the low side"), "{message}");
    assert_eq!(u, Array1::from_elem(7, 1.0));

    ascend::call(&arr1(&[2.0, 4.0, 8.0]), &mut u).boundary(Boundary::Nearest).run().unwrap();
    assert_eq!(u, arr1(&[3.0, 4.0, 4.0, 7.0, 7.0, 9.0, 9.0]));
}

#[test]
fn a_v_cycle_in_a_program_is_the_loop_of_its_calls() {
    const CYCLES: usize = 3;
    for (len, is_periodic) in [(300, true), (301, false), (602, false)] {
        let fine = Grid::new([len]).halo(1).periodic([is_periodic]);
        let grids = [fine, fine.coarsened(), fine.coarsened().coarsened()];
        let start = || {
            let unknown = |grid| filled(grid, 2).with_boundary(Boundary::ReflectOdd);
            let unknowns = grids.map(|grid| TimeField::from_field(unknown(grid), 1).unwrap());
            (grids.map(|grid| filled(grid, 1)), unknowns)
        };

        let (f, u) = start();
        let mut f = f.map(|field| field.view().to_vec());
        let mut expected = u.map(|field| field.now().view().to_vec());
        let at = |u: &[f64], x: isize| match u.get(x as usize) {
            Some(&inside) => inside,
            None if is_periodic => u[x.rem_euclid(u.len() as isize) as usize],
            None => -u[x.clamp(0, u.len() as isize - 1) as usize],
        };
        let each =
            |len: usize, value: &dyn Fn(isize) -> f64| (0..len as isize).map(value).collect();
        let smoothed = |f: &[f64], u: &[f64]| -> Vec<f64> {
            each(u.len(), &|x| 0.5 * at(u, x) + 0.25 * (at(u, x - 1) + at(u, x + 1) + at(f, x)))
        };
        for _ in 0..CYCLES {
            let u = &mut expected;
            for level in 0..2 {
                u[level] = smoothed(&f[level], &u[level]);
                let (own, u) = (&f[level], &u[level]);
                let residual = |x| at(own, x) + at(u, x - 1) + at(u, x + 1) - 2.0 * at(u, x);
                f[level + 1] = each(u.len() / 2, &|x| residual(2 * x) + residual(2 * x + 1));
            }
            for level in [1, 0] {
                u[level + 1] = smoothed(&f[level + 1], &u[level + 1]);
                let (own, coarse) = (&u[level], &u[level + 1]);
                let change = |x| 0.5 * (at(coarse, half(x - 1)) + at(coarse, half(x + 1)));
                u[level] = each(own.len(), &|x| at(own, x) + change(x));
            }
        }

        everywhere(|machine| {
            let (mut rights, mut unknowns) = start();
            let mut program = Program::new();
            let f = rights.each_mut().map(|field| program.field(field));
            let u = unknowns.each_mut().map(|field| program.field(field));
            for level in 0..2 {
                program.add(smooth::call(f[level], u[level]));
                program.add(descend::call(f[level], u[level], f[level + 1]));
            }
            for level in [1, 0] {
                program.add(smooth::call(f[level + 1], u[level + 1]));
                program.add(ascend::call(u[level + 1], u[level]));
            }
            program.machine(machine);
            program.run(CYCLES).unwrap();
            assert_eq!(unknowns.map(|field| field.now().view().to_vec()), expected, "{machine:?}");
        });
    }
}

#[test]
fn a_time_field_may_read_its_own_past_at_a_scaled_index() {
    #[stencil(axes(x))]
    fn stretch(u: &mut TimeField<f64, 1>) {
        u[t + 1] = u[x + 1] + u[[t - 1, x / 2]];
    }
    let grid = Grid::new([700]).halo(1).periodic([true]);
    let mut levels = [(); 2].map(|()| filled(grid, 1).view().to_vec());
    for _ in 0..5 {
        let [now, before] = levels;
        levels = [(0..700).map(|x| now[(x + 1) % 700] + before[x / 2]).collect(), now];
    }
    everywhere(|machine| {
        let mut u = TimeField::from_field(filled(grid, 1), 2).unwrap();
        stretch::call(&mut u).steps(5).machine(machine).run().unwrap();
        assert_eq!(u.now().view().to_vec(), levels[0], "{machine:?}");
    });
}

#[test]
fn a_point_may_pick_a_whole_offset() {
    #[stencil(helper)]
    const E: [[isize; 2]; 3] = [[0, 1], [-1, 0], [2, -1]];
    #[stencil(axes(y, x), uses(E))]
    fn follow(q: &Field<u8, 2>, u: &Field<f64, 2>, out: &mut Field<f64, 2>) {
        let step = E[q];
        out = u[E[q]] + 2.0 * u[-E[q]] + 4.0 * u[step];
    }
    let u = filled(Grid::new([6, 37]).halo([2, 1]), 1);
    let q = Array2::from_shape_fn([6, 37], |at| first_value(signed(at.into()), 2).abs() as u8 % 3);
    let expected = Array2::from_shape_fn([6, 37], |(y, x)| {
        let ([dy, dx], [y, x]) = (E[usize::from(q[[y, x]])], signed([y, x]));
        5.0 * first_value([y + dy, x + dx], 1) + 2.0 * first_value([y - dy, x - dx], 1)
    });
    everywhere(|machine| {
        let (mut q, mut out) = (q.clone(), Array2::zeros([6, 37]));
        follow::call(&q, &u, &mut out).machine(machine).run().unwrap();
        assert_eq!(out, expected);

        q[[4, 20]] = 3;
        let (fault, point) = (Fault::Index("E"), vec![4, 20]);
        let found = follow::call(&q, &u, &mut out).machine(machine).run();
        assert_eq!(found, Err(Error::Fault { kernel: "follow", fault, point, step: 0 }));
    });
}

#[test]
fn a_fine_output_finds_the_oldest_level_in_the_margin_of_a_coarse_one() {
    #[stencil(axes(x))]
    fn both(coarse: &mut TimeField<f64, 1>, fine: &mut Field<f64, 1>) {
        fine = coarse[t - 1];
        coarse[t + 1] = coarse[x + 1];
    }
    let grid = Grid::new([8]);
    let mut coarse = TimeField::from_fn(&grid.coarsened().halo(4), 2, |_| 1.0).unwrap();
    coarse.level_mut(1).view_mut().fill(2.0);
    let mut fine = Field::zeros(&grid).unwrap();
    both::call(&mut coarse, &mut fine).inner().run().unwrap();
    assert_eq!(fine.view(), arr1(&[2.0, 2.0, 2.0, 2.0, 0.0, 0.0, 0.0, 0.0]));
}

//! Fields on the cells and faces of one grid, in one call.

use std::array;
use std::ops::Range;
use std::sync::RwLock;

use ndarray::{Array, Array1, Array2, ArrayD, Dim, Dimension, IxDyn, ShapeBuilder};
use ndarray::{SliceInfo, SliceInfoElem};
use stencil_runtime::__private::Machine;
use stencil_runtime::prelude::*;
use stencil_runtime::{Error, Fault};

use crate::boundaries::{Modes, extended};
use crate::settings::{assert_same, everywhere, is_on_gpu, is_split, noise, signed};

const CASES: u64 = 30;

/// Whole numbers, so that sums are exact in any order.
pub fn first_value<const N: usize>(index: [isize; N], seed: u64) -> f64 {
    (noise(&index, seed) * 100.0).round()
}

pub fn filled<const N: usize>(grid: Grid<N>, seed: u64) -> Field<f64, N> {
    let mut field = Field::from_fn(&grid, |at| first_value(signed(at), seed)).unwrap();
    field.set_halo(|at| first_value(at, seed));
    field
}

/// Three grids of one family, and how a call holds and covers their fields.
#[derive(Debug)]
pub struct Case<const N: usize> {
    pub grids: [Grid<N>; 3],
    pub modes: Modes<N>,
    pub over: Option<[(Range<usize>, usize); N]>,
    /// The margins of `.inner()`.
    pub inner: Option<[[usize; 2]; N]>,
    pub steps: usize,
    /// If the first two are plain arrays, whether each is in Fortran order.
    pub arrays: Option<[bool; 2]>,
}

/// Gives a seeded number below its argument.
pub type Pick<'a> = &'a mut dyn FnMut(usize) -> usize;

/// Makes the grids from their parent, for a case with or without plain arrays.
pub type Family<'a, const N: usize> = &'a dyn Fn(Grid<N>, bool, Pick) -> [Grid<N>; 3];

/// Any staggering. An array has the shape of the cells, or of the field beside it.
fn staggered<const N: usize>(cells: Grid<N>, has_arrays: bool, pick: Pick) -> [Grid<N>; 3] {
    let mut any = || (0..N).filter(|_| pick(2) == 0).fold(cells, Grid::staggered);
    let [a, u, v] = [any(), any(), any()];
    if has_arrays { [[cells, v][pick(2)], [cells, v][pick(2)], v] } else { [a, u, v] }
}

impl<const N: usize> Case<N>
where
    Dim<[usize; N]>: Dimension,
{
    fn new(seed: u64, halo: [[usize; 2]; N], family: Family<N>) -> Self {
        use Boundary::*;
        let mut count = 0;
        let pick = &mut |below: usize| {
            count += 1;
            ((noise(&[count], seed) + 1.0) / 2.0 * below as f64) as usize
        };
        let arrays = (seed % 3 == 2).then(|| [pick(2) == 0, pick(2) == 0]);
        let all = [Nearest, Reflect, Mirror, ReflectOdd, MirrorOdd, Constant(7.0)];
        let all = [&all[..], &[Dirichlet(3.0), Neumann(2.0), Fixed, Fixed]].concat();
        let count = all.len() - if arrays.is_some() { 2 } else { 0 };
        let modes = array::from_fn(|_| match pick(4) {
            0 => [Periodic; 2],
            _ => [all[pick(count)], all[pick(count)]],
        });
        let shape = array::from_fn(|axis| {
            let longest = if axis == N - 1 { 40 } else { 40 / (N * N) + 1 };
            if pick(6) == 0 { 1 + pick(3) } else { 3 + pick(longest) }
        });
        let parent = Grid::new(shape).periodic(modes.map(|[low, _]| low == Periodic));
        let grids = family(parent, arrays.is_some(), pick);
        let cover = pick(7);
        let over = (cover < 2).then(|| {
            array::from_fn(|axis| {
                let len = grids[1].shape()[axis].min(grids[2].shape()[axis]);
                let start = pick(2).min(len - 1);
                (start..(len - pick(2)).max(start + 1), 1 + cover * pick(3))
            })
        });
        let inner = (cover == 2).then_some(halo);
        Self { grids, modes, over, inner, steps: 1 + pick(2), arrays }
    }

    pub fn selection(&self) -> Option<SliceInfo<[SliceInfoElem; N], Dim<[usize; N]>, IxDyn>> {
        let slice = |(range, step): (Range<usize>, usize)| {
            ndarray::Slice::from(range).step_by(step as isize).into()
        };
        // SAFETY: there is an entry for each axis, and the output may have any number.
        self.over.clone().map(|over| unsafe { SliceInfo::new(over.map(slice)).unwrap() })
    }

    fn cells(&self, field: usize, axis: usize) -> usize {
        self.grids[field].periodic([true; N]).shape()[axis]
    }

    /// Whether `v` has points beyond those of `u`, along one of these axes.
    pub fn outgrows(&self, axes: &[usize]) -> bool {
        let end = |field, axis| self.levels(field, axis).last().copied();
        axes.iter().any(|&axis| end(2, axis) > end(1, axis))
    }

    /// What `len` gives.
    pub fn len(&self, axis: usize) -> isize {
        self.cells(1, axis).max(self.cells(2, axis)) as isize
    }

    /// The indices that an assignment to a field covers.
    fn levels(&self, field: usize, axis: usize) -> Vec<isize> {
        let (len, cells) = (self.grids[field].shape()[axis], self.cells(field, axis));
        let (range, step) = match (&self.over, self.inner) {
            (Some(over), _) => over[axis].clone(),
            (_, Some(margins)) => {
                let is_lacking = self.grids.iter().any(|grid| grid.shape()[axis] == cells);
                let len = if is_lacking { cells } else { len };
                (margins[axis][0]..len.saturating_sub(margins[axis][1]), 1)
            }
            _ => (0..len, 1),
        };
        range.step_by(step).map(|index| index as isize).collect()
    }

    fn plain(&self, field: usize) -> Plain<N> {
        let (grid, seed) = (self.grids[field], field as u64);
        let cells = filled(grid, seed).view().to_owned().into_dyn();
        let points = (0..N).fold(vec![[0; N]], |points, axis| {
            let along = |point: [isize; N]| {
                let levels = self.levels(field, axis).into_iter();
                levels.map(move |i| array::from_fn(|a| if a == axis { i } else { point[a] }))
            };
            points.into_iter().flat_map(along).collect()
        });
        let (settled, cells) = (RwLock::new(cells.clone()), RwLock::new(cells));
        let [read, used] = [[[0; 2]; N]; 2].map(RwLock::new);
        Plain { grid, modes: self.modes, seed, points, cells, settled, read, used }
    }
}

/// A field in plain loops, which notes how far into its halo it is read.
pub struct Plain<const N: usize> {
    grid: Grid<N>,
    modes: Modes<N>,
    seed: u64,
    pub points: Vec<[isize; N]>,
    cells: RwLock<ArrayD<f64>>,
    /// The cells that the halo follows.
    settled: RwLock<ArrayD<f64>>,
    read: RwLock<[[usize; 2]; N]>,
    /// Also the `Fixed` cells that reflections lead to.
    used: RwLock<[[usize; 2]; N]>,
}

impl<const N: usize> Plain<N>
where
    Dim<[usize; N]>: Dimension,
{
    pub fn at(&self, point: [isize; N]) -> f64 {
        let cell = |cells: &RwLock<ArrayD<f64>>, point: [isize; N]| {
            cells.read().unwrap().get(&point.map(|index| index as usize)[..]).copied()
        };
        let shape = self.grid.shape();
        let note = |halo: &RwLock<[[usize; 2]; N]>, point: [isize; N]| {
            for (axis, [low, high]) in halo.write().unwrap().iter_mut().enumerate() {
                *low = (-point[axis]).max(*low as isize) as usize;
                *high = (point[axis] + 1 - shape[axis] as isize).max(*high as isize) as usize;
            }
        };
        cell(&self.cells, point).unwrap_or_else(|| {
            note(&self.read, point);
            note(&self.used, point);
            extended(point, shape, &self.modes, &|source| {
                note(&self.used, source);
                cell(&self.settled, source).unwrap_or_else(|| first_value(source, self.seed))
            })
        })
    }

    fn put(&self, point: [isize; N], value: f64) {
        self.cells.write().unwrap()[&point.map(|index| index as usize)[..]] = value;
    }

    fn settle(&self) {
        self.settled.write().unwrap().assign(&self.cells.read().unwrap());
    }

    /// A statement on whole arrays.
    pub fn set(&self, value: impl Fn([isize; N]) -> f64) {
        let values = Vec::from_iter(self.points.iter().map(|&at| (at, value(at))));
        values.into_iter().for_each(|(point, value)| self.put(point, value));
        self.settle();
    }

    /// A sweep that writes only this field, at the points that get a value.
    pub fn sweep(&self, backward: bool, mut value: impl FnMut([isize; N]) -> Option<f64>) {
        let mut points = self.points.clone();
        if backward {
            points.reverse();
        }
        points.into_iter().for_each(|at| value(at).into_iter().for_each(|new| self.put(at, new)));
        self.settle();
    }

    fn field(&self, halo: [[usize; 2]; N]) -> Field<f64, N> {
        let mut field = filled(self.grid.halo(halo), self.seed);
        for (axis, [low, high]) in self.modes.into_iter().enumerate() {
            if low != Boundary::Periodic {
                field = field.with_boundary_at(axis, Side::Low, low);
                field = field.with_boundary_at(axis, Side::High, high);
            }
        }
        field
    }

    fn with_halo(&self, halo: [[usize; 2]; N]) -> ArrayD<f64> {
        let shape: [_; N] = array::from_fn(|a| self.grid.shape()[a] + halo[a][0] + halo[a][1]);
        ArrayD::from_shape_fn(&shape[..], |index| {
            self.at(array::from_fn(|axis| index[axis] as isize - halo[axis][0] as isize))
        })
    }
}

type Plains<const N: usize> = [Array<f64, Dim<[usize; N]>>; 2];

/// A call on three fields, or on two arrays and the last field.
pub type Run<'a, const N: usize> = &'a (
        dyn Fn(
    &mut [Field<f64, N>; 3],
    Option<&mut Plains<N>>,
    &Case<N>,
    Machine,
) -> Result<(), Error>
            + Sync
    );

/// Each field gets just the halo that the plain loops read, and any less must be an error.
pub fn compare<const N: usize>(
    (halo, family): ([[usize; 2]; N], Family<N>),
    may_refuse: &(dyn Fn(&Case<N>) -> bool + Sync),
    run: Run<N>,
    step: &dyn Fn(&Case<N>, &[Plain<N>; 3]),
) where
    Dim<[usize; N]>: Dimension,
{
    for seed in 0..CASES {
        let case = Case::new(seed, halo, family);
        let plains = [0, 1, 2].map(|field| case.plain(field));
        (0..case.steps).for_each(|_| step(&case, &plains));
        let read = plains.each_ref().map(|plain| *plain.read.read().unwrap());
        let halos = plains.each_ref().map(|plain| *plain.used.read().unwrap());
        let expected: [_; 3] = array::from_fn(|own| plains[own].with_halo(halos[own]));
        let fields = |halos: [_; 3]| array::from_fn(|own| plains[own].field(halos[own]));
        let assert_untouched = |fields: &[Field<f64, N>; 3]| {
            for (field, plain) in fields.iter().zip(&plains) {
                assert_eq!(field.view(), filled(plain.grid, plain.seed).view());
            }
        };
        everywhere(|machine| {
            let mut fields: [_; 3] = fields(halos);
            let mut arrays = case.arrays.map(|orders| {
                array::from_fn(|own| {
                    let mut array = Array::zeros(fields[own].view().raw_dim().set_f(orders[own]));
                    array.assign(&fields[own].view());
                    array
                })
            });
            let result = run(&mut fields, arrays.as_mut(), &case, machine);
            if matches!(result, Err(Error::Argument { .. })) && may_refuse(&case) {
                return assert_untouched(&fields);
            }
            result.unwrap_or_else(|error| panic!("{error} with {case:?}"));
            if let Some([_, u]) = arrays {
                fields[1].view_mut().assign(&u);
            }
            for own in [1, 2] {
                let found = fields[own].view_with_halo().into_dyn();
                if found != expected[own] {
                    assert_same(&found, &expected[own], (own, &case, machine));
                }
            }
            let mut narrow = read;
            let widths = narrow.as_flattened_mut().as_flattened_mut().iter_mut();
            let mut widths = Vec::from_iter(widths.filter(|width| **width > 0));
            if let Some(place) = (seed as usize).checked_rem(widths.len()) {
                *widths[place] -= 1;
                let mut fields = array::from_fn(|own| plains[own].field(narrow[own]));
                let result = run(&mut fields, None, &case, machine);
                let is_refused =
                    matches!(result, Err(Error::HaloTooNarrow { .. } | Error::RangeOutside { .. }));
                assert!(is_refused, "{result:?} with {narrow:?} and {case:?}");
                assert_untouched(&fields);
            }
        });
    }
}

/// Checks a kernel of `(a: &Field, u: &mut Field, v: &mut Field)` against one step in plain loops.
macro_rules! agrees {
    (@run $call:expr, $case:ident, $machine:ident) => {{
        let mut call = $call;
        if let Some(over) = $case.selection() {
            call = call.over(over);
        }
        if $case.inner.is_some() {
            call = call.inner();
        }
        call.steps($case.steps).machine($machine).run()
    }};
    ($kernel:ident, $family:expr, $(unless $refuses:expr,)? |$case:pat_param, $a:pat_param, $u:pat_param, $v:pat_param| $step:expr) => {
        $crate::staggering::compare(
            ($kernel::HALO, &$family),
            &|_case| false $(|| $refuses(_case))?,
            &|[a, u, v], arrays, case, machine| match arrays {
                None => agrees!(@run $kernel::call(&*a, u, v), case, machine),
                Some([a, u]) => {
                    let mut call = $kernel::call(&*a, u, v);
                    for (axis, [low, high]) in case.modes.into_iter().enumerate() {
                        call = call.boundary_at(axis, Side::Low, low).boundary_at(axis, Side::High, high);
                    }
                    agrees!(@run call, case, machine)
                }
            },
            &|$case, [$a, $u, $v]| $step,
        )
    };
}
pub(crate) use agrees;

#[test]
fn a_grid_has_one_more_face_than_cells_unless_it_is_periodic() {
    let cells = Grid::new([5, 8]).halo(1);
    assert_eq!(cells.staggered(0).shape(), [6, 8]);
    assert_eq!(cells.staggered(0).staggered(1).shape(), [6, 9]);
    assert_eq!(cells.staggered(1).staggered(1), cells.staggered(1));
    let wrapped = cells.staggered(0).staggered(1).periodic([true, false]);
    assert_eq!(wrapped, cells.periodic([true, false]).staggered(1).staggered(0));
    assert_eq!((wrapped.shape(), wrapped.periodic([false; 2]).shape()), ([5, 9], [6, 9]));

    assert_eq!(cells.coarsened().shape(), [2, 4]);
    assert_eq!(cells.staggered(0).coarsened(), cells.coarsened().staggered(0));
    assert_eq!(wrapped.coarsened().shape(), [2, 5]);
    assert_eq!(wrapped.coarsened().halo_widths(), [[1; 2]; 2]);

    let least = Grid::new([0, 1]);
    assert_eq!(least.coarsened().shape(), [0, 1]);
    assert_eq!(least.staggered(0).staggered(1).coarsened().shape(), [1, 2]);
}

#[stencil(axes(y, x))]
fn slopes(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
    let square = a * a;
    u += square - square[x - 1];
    v += a[y + 1] - a[y - 1] + square;
}

#[test]
fn each_assignment_covers_its_own_field_and_needs_only_its_own_halo() {
    agrees!(slopes, staggered, |_, a, u, v| {
        let square = |p| a.at(p) * a.at(p);
        u.set(|p @ [y, x]| u.at(p) + square(p) - square([y, x - 1]));
        v.set(|p @ [y, x]| v.at(p) + a.at([y + 1, x]) - a.at([y - 1, x]) + square(p));
    });
}

#[test]
fn a_later_statement_sees_the_new_values_and_their_halo() {
    #[stencil(axes(y, x))]
    fn leapfrog(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u += a * (v[x + 1] - v);
        v += u - u[x - 1];
    }
    agrees!(leapfrog, staggered, |_, a, u, v| {
        u.set(|p @ [y, x]| u.at(p) + a.at(p) * (v.at([y, x + 1]) - v.at(p)));
        v.set(|p @ [y, x]| v.at(p) + u.at(p) - u.at([y, x - 1]));
    });
}

#[test]
fn a_statement_sees_the_old_values_of_its_own_field() {
    #[stencil(axes(y, x))]
    fn jacobi(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u = u[x - 1] + u[y + 1] + a;
        v = v[x + 1] - u[y - 1];
    }
    agrees!(jacobi, staggered, |_, a, u, v| {
        u.set(|p @ [y, x]| u.at([y, x - 1]) + u.at([y + 1, x]) + a.at(p));
        v.set(|[y, x]| v.at([y, x + 1]) - u.at([y - 1, x]));
    });
}

#[test]
fn a_buffered_let_is_computed_only_where_some_assignment_reads_it() {
    #[stencil(axes(y, x))]
    fn buffered(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        let wave = (a + a[x + 1]).abs().sqrt().sqrt();
        u = (9.0 * (wave[y - 1] - wave[x - 1])).round();
        v = (9.0 * (wave[y + 1] - wave)).round() + a[x + 3];
    }
    agrees!(buffered, staggered, |_, a, u, v| {
        let wave = |y, x| (a.at([y, x]) + a.at([y, x + 1])).abs().sqrt().sqrt();
        u.set(|[y, x]| (9.0 * (wave(y - 1, x) - wave(y, x - 1))).round());
        v.set(|[y, x]| (9.0 * (wave(y + 1, x) - wave(y, x))).round() + a.at([y, x + 3]));
    });
}

#[test]
fn regions_and_len_go_by_the_cells() {
    #[stencil(axes(y, x))]
    fn walls(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u = if x == 0 || x == len(x) { len(y) as f64 } else { a - a[x - 1] };
        if y < len(y) - 1 {
            v = a[y + 1] + (100 * y + x) as f64;
        }
    }
    agrees!(walls, staggered, |case, a, u, v| {
        let [height, width] = [case.len(0), case.len(1)];
        u.set(|p @ [y, x]| match x == 0 || x == width {
            true => height as f64,
            false => a.at(p) - a.at([y, x - 1]),
        });
        v.set(|p @ [y, x]| match y < height - 1 {
            true => a.at([y + 1, x]) + (100 * y + x) as f64,
            false => v.at(p),
        });
    });
}

#[test]
fn a_sweep_covers_the_levels_of_the_field_that_it_writes() {
    #[stencil(axes(y, x))]
    fn columns(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        for y in 1.. {
            u = u[y - 1] + a[y - 1];
        }
        let mut total = 1.0;
        for y in (..).rev() {
            total += a;
            v = total + u[y + 1];
        }
    }
    agrees!(columns, staggered, unless |case: &Case<2>| case.outgrows(&[1]), |_, a, u, v| {
        u.sweep(false, |[y, x]| (y > 0).then(|| u.at([y - 1, x]) + a.at([y - 1, x])));
        let mut totals = [1.0; 64];
        v.sweep(true, |p @ [y, x]| {
            totals[x as usize] += a.at(p);
            Some(totals[x as usize] + u.at([y + 1, x]))
        });
    });
}

#[test]
fn one_sweep_may_write_faces_and_cells() {
    #[stencil(axes(y, x))]
    fn rows(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u = a;
        for x in (..).rev() {
            u += u[x + 1];
            v = v[x + 1] - a[x - 1];
        }
    }
    agrees!(rows, staggered, |_, a, u, v| {
        u.set(|p| a.at(p));
        u.sweep(true, |p @ [y, x]| Some(u.at(p) + u.at([y, x + 1])));
        v.sweep(true, |[y, x]| Some(v.at([y, x + 1]) - a.at([y, x - 1])));
    });
}

#[test]
fn a_later_statement_sees_the_new_halo_or_the_call_is_refused() {
    #[stencil(axes(y, x))]
    fn after(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        u = a + 1.0;
        v = 2.0 * u;
    }
    agrees!(after, staggered, unless |case: &Case<2>| case.outgrows(&[0, 1]), |_, a, u, v| {
        u.set(|p| a.at(p) + 1.0);
        v.set(|p| 2.0 * u.at(p));
    });
}

#[test]
fn an_earlier_statement_sees_the_old_halo_or_the_call_is_refused() {
    #[stencil(axes(y, x))]
    fn before(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        v = 2.0 * u;
        u = a + 1.0;
    }
    agrees!(before, staggered, unless |case: &Case<2>| case.outgrows(&[0, 1]), |_, a, u, v| {
        v.set(|p| 2.0 * u.at(p));
        u.set(|p| a.at(p) + 1.0);
    });
}

#[test]
fn faults_and_reductions_are_only_at_the_points_that_they_have() {
    #[stencil(axes(y, x))]
    fn divide(
        d: &Field<i32, 2>,
        cell: &mut Field<i32, 2>,
        face: &mut Field<i32, 2>,
    ) -> (i64, i64, i64) {
        assert!(d >= 0);
        cell = 60 / d;
        face = d + 1;
        (count(true), sum(face), sum(60 / d))
    }
    let cells = Grid::new([5, 21]);
    everywhere(|machine| {
        let last = |[y, x]: [usize; 2]| if x == 21 { -(y as i32) } else { 2 };
        let mut d = Field::from_fn(&cells.staggered(1), last).unwrap();
        let [mut cell, mut face] = [cells, d.grid()].map(|grid| Field::zeros(&grid).unwrap());
        let found = divide::call(&d, &mut cell, &mut face).machine(machine).run();
        assert_eq!(found, Ok((105, 3 * 105, 30 * 105)));
        assert_eq!((cell.view().sum(), face.view()), (30 * 105, (&d.view() + 1).view()));

        d.view_mut()[[3, 20]] = 0;
        let (fault, point) = (Fault::DivisionByZero, vec![3, 20]);
        let found = divide::call(&d, &mut cell, &mut face).machine(machine).run();
        assert_eq!(found, Err(Error::Fault { kernel: "divide", fault, point, step: 0 }));
    });
}

#[test]
fn fields_of_lower_rank_may_be_staggered() {
    #[stencil(axes(y, x))]
    fn integrate(
        a: &Field<f64, 2>,
        depth: &Field<f64, 1>,
        above: &mut Field<f64, 2>,
        whole: &mut Field<f64, 1>,
    ) {
        for y in 1.. {
            above = above[y - 1] + a[y - 1] * (depth[y] - depth[y - 1]);
        }
        let mut total = 0.0;
        for y in .. {
            total += a;
        }
        whole[x] = total;
    }
    let cells = Grid::new([6, 19]);
    let (a, depth) = (filled(cells, 1), filled(Grid::new([6]).staggered(0), 2));
    let expected = Array2::from_shape_fn([7, 19], |(y, x)| {
        let layer = |k: usize| a.view()[[k, x]] * (depth.view()[k + 1] - depth.view()[k]);
        (0..y).map(layer).sum::<f64>()
    });
    everywhere(|machine| {
        let (mut above, mut whole) =
            (Field::zeros(&cells.staggered(0)).unwrap(), Array1::zeros(19));
        integrate::call(&a, &depth, &mut above, &mut whole).machine(machine).run().unwrap();
        assert_eq!(above.view(), expected);
        assert_eq!(whole, a.view().sum_axis(ndarray::Axis(0)));
    });
}

#[test]
fn a_buffered_let_cannot_fail_in_the_corner_that_no_face_reads() {
    #[stencil(axes(y, x))]
    fn corner(d: &Field<i32, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
        let costly = f64::from(60 / d).sqrt().sqrt();
        u = costly[x - 1] + costly;
        v = costly[y - 1] + costly;
    }
    let cells = Grid::new([5, 21]);
    everywhere(|machine| {
        let mut d = Field::from_fn(&cells.halo(1), |_| 1).unwrap();
        d.set_halo(|[y, x]| i32::from((0..5).contains(&y) || (0..21).contains(&x)));
        let [mut u, mut v] = [1, 0].map(|axis| filled(cells.staggered(axis), 1));
        corner::call(&d, &mut u, &mut v).machine(machine).run().unwrap();
        assert!(u.view().iter().chain(v.view()).all(|&sum| sum == 2.0 * 60_f64.sqrt().sqrt()));

        d.view_with_halo_mut()[[3, 22]] = 0;
        let (fault, point) = (Fault::DivisionByZero, vec![2, 21]);
        let found = corner::call(&d, &mut u, &mut v).machine(machine).run();
        assert_eq!(found, Err(Error::Fault { kernel: "corner", fault, point, step: 0 }));
    });
}

#[test]
fn a_sweep_of_a_variable_reaches_the_last_face_that_reads_it() {
    #[stencil(axes(y, x))]
    fn running(a: &Field<f64, 2>, cell: &mut Field<f64, 2>, face: &mut Field<f64, 2>) {
        let mut above = 0.0;
        let mut below = 0.0;
        for y in 1.. {
            above[y] = above[y - 1] + a[y - 1];
        }
        for y in (..).rev() {
            below[y] = below[y + 1] + a;
        }
        face = above + above[x + 1];
        cell = below;
    }
    let cells = Grid::new([6, 19]);
    let a = filled(cells.halo([0, 1]), 1);
    let sum = |rows: Range<usize>, x| rows.map(|y| first_value(signed([y, x]), 1)).sum::<f64>();
    let faces = Array2::from_shape_fn([7, 19], |(y, x)| sum(0..y, x) + sum(0..y, x + 1));
    everywhere(|machine| {
        let (mut cell, mut face) = (filled(cells, 2), filled(cells.staggered(0), 3));
        running::call(&a, &mut cell, &mut face).machine(machine).run().unwrap();
        assert_eq!(face.view(), faces);
        assert_eq!(cell.view(), Array2::from_shape_fn([6, 19], |(y, x)| sum(y..6, x)));
    });
}

#[test]
fn a_grid_with_no_cells_still_has_a_face() {
    let cells = Grid::new([2, 0]).halo(1);
    let (a, mut u, mut v) = (filled(cells, 1), filled(cells.staggered(1), 2), filled(cells, 3));
    slopes(&a, &mut u, &mut v).unwrap();
    let expected = |y| {
        first_value([y, 0], 2) + first_value([y, 0], 1).powi(2) - first_value([y, -1], 1).powi(2)
    };
    assert_eq!(u.view(), ndarray::arr2(&[[expected(0)], [expected(1)]]));

    let field = slopes(&a.with_boundary(Boundary::Nearest), &mut u, &mut v);
    let array =
        slopes::call(&Array2::zeros([2, 0]), &mut u, &mut v).boundary(Boundary::Nearest).run();
    for result in [field, array] {
        assert!(result.unwrap_err().to_string().starts_with("slopes: `a` has no points"));
    }
}

#[test]
fn a_level_that_is_overwritten_is_not_read_in_its_halo() {
    #[stencil(axes(y, x))]
    fn hand_on(cell: &mut TimeField<f64, 2>, face: &mut Field<f64, 2>) {
        face = cell;
        cell[t + 1] = cell + 1.0;
    }
    for (rows, levels) in (1..20).flat_map(|rows| [(rows, 1), (rows, 2)]) {
        let cells = Grid::new([rows, 40]).halo(1);
        everywhere(|machine| {
            let first = filled(cells, 1).with_boundary(Boundary::Nearest);
            let expected = first.view_with_halo().slice(s![1.., 1..41]).to_owned();
            let mut cell = TimeField::from_field(first, levels).unwrap();
            let mut face = filled(cells.staggered(0), 2);
            match hand_on::call(&mut cell, &mut face).machine(machine).run() {
                Ok(()) => assert_same(&face.view(), &expected, (rows, machine)),
                // With one level, the new one takes its place.
                Err(error) => {
                    let said = "hand_on: `cell` is written here, and also read for an assignment";
                    assert!(levels == 1 && error.to_string().starts_with(said), "{error}");
                }
            }
        });
    }
}

#[test]
fn a_shape_from_another_family_is_an_error_that_names_both() {
    let cells = Grid::new([4, 6]).halo(2);
    let (a, mut u) = (filled(cells, 1), filled(cells.staggered(1), 2));
    for other in [Grid::new([5, 6]), Grid::new([4, 5]).staggered(0), Grid::new([2, 3])] {
        let mut v = filled(other, 3);
        let message = slopes(&a, &mut u, &mut v).unwrap_err().to_string();
        let shapes = [format!("{:?}", other.shape()), "[4, 7]".into(), "[4, 6]".into()];
        assert_eq!(shapes.iter().filter(|own| message.contains(*own)).count(), 2, "{message}");
        assert!(message.contains("`v` has shape"), "{message}");
        assert_eq!((u.view(), v.view()), (filled(u.grid(), 2).view(), filled(other, 3).view()));
    }
}

#[stencil(axes(y, x))]
fn push(p: &Field<f64, 2>, u: &mut TimeField<f64, 2>, v: &mut TimeField<f64, 2>) {
    u[t + 1] = u - 0.25 * (p - p[x - 1]);
    v[t + 1] = v - 0.25 * (p - p[y - 1]);
}

#[stencil(axes(y, x))]
fn squeeze(u: &Field<f64, 2>, v: &Field<f64, 2>, p: &mut TimeField<f64, 2>) {
    p[t + 1] = p - 0.25 * (u[x + 1] - u + v[y + 1] - v);
}

#[stencil(axes(y, x))]
fn sound(p: &mut TimeField<f64, 2>, u: &mut TimeField<f64, 2>, v: &mut TimeField<f64, 2>) {
    u[t + 1] = u - 0.25 * (p - p[x - 1]);
    v[t + 1] = v - 0.25 * (p - p[y - 1]);
    p[t + 1] = p - 0.25 * (u[[t + 1, x + 1]] - u[t + 1] + v[[t + 1, y + 1]] - v[t + 1]);
}

#[test]
fn a_leapfrog_in_deep_tiles_is_the_loop_of_its_calls() {
    const STEPS: usize = 7;
    let is_deep = |text: &str, last: &str| {
        let is_fused = text.lines().any(|line| line.contains("same tiles") && line.contains(last));
        is_fused && !text.contains("barrier") && !text.contains("tiles: 1 step")
    };
    let deep = RwLock::new([0; 2]);
    for (periodic, mode, levels) in [
        ([false, false], Boundary::Reflect, 1),
        ([true, false], Boundary::Fixed, 2),
        ([false, true], Boundary::Neumann(0.5), 2),
    ] {
        let cells = Grid::new([32, 16]).halo(1).periodic(periodic);
        let grids = [cells, cells.staggered(1), cells.staggered(0)];
        let start = || {
            [0, 1, 2].map(|own| {
                let field = filled(grids[own], own as u64).with_boundary(mode);
                TimeField::from_field(field, levels).unwrap()
            })
        };
        let modes = periodic.map(|wraps| [if wraps { Boundary::Periodic } else { mode }; 2]);
        let case = Case { grids, modes, over: None, inner: None, steps: STEPS, arrays: None };
        let plains @ [p, u, v] = &[0, 1, 2].map(|field| case.plain(field));
        for _ in 0..STEPS {
            u.set(|at @ [y, x]| u.at(at) - 0.25 * (p.at(at) - p.at([y, x - 1])));
            v.set(|at @ [y, x]| v.at(at) - 0.25 * (p.at(at) - p.at([y - 1, x])));
            p.set(|at @ [y, x]| {
                p.at(at) - 0.25 * (u.at([y, x + 1]) - u.at(at) + v.at([y + 1, x]) - v.at(at))
            });
        }
        let expected = plains.each_ref().map(|plain| plain.with_halo([[1; 2]; 2]));
        let check = |fields: [TimeField<f64, 2>; 3], context: &str| {
            for (field, expected) in fields.iter().zip(&expected) {
                assert_eq!(field.now().view_with_halo().into_dyn(), expected, "{context}");
            }
        };
        let [mut p, mut u, mut v] = start();
        for _ in 0..STEPS {
            push(&p, &mut u, &mut v).unwrap();
            squeeze(&u, &v, &mut p).unwrap();
        }
        check([p, u, v], "direct calls");
        everywhere(|machine| {
            let [mut p, mut u, mut v] = start();
            let text = sound::call(&mut p, &mut u, &mut v).steps(STEPS).machine(machine).explain();
            let text = text.unwrap();
            sound::call(&mut p, &mut u, &mut v).steps(STEPS).machine(machine).run().unwrap();
            deep.write().unwrap()[0] += usize::from(is_deep(&text, "pass 2"));
            check([p, u, v], &text);

            let mut fields = start();
            let mut program = Program::new();
            let [p, u, v] = fields.each_mut().map(|field| program.field(field));
            program.add(push::call(p, u, v));
            program.add(squeeze::call(u, v, p));
            program.machine(machine);
            let text = program.explain(STEPS).unwrap();
            program.run(STEPS).unwrap();
            deep.write().unwrap()[1] += usize::from(is_deep(&text, "`push`, `squeeze`"));
            check(fields, &text);
        });
    }
    let deep = deep.into_inner().unwrap();
    assert!(
        deep.iter().all(|&count| count > if is_split() { 0 } else { 3 }) || is_on_gpu(),
        "{deep:?}"
    );
}

//! A few kernels in random launches: any shape, halo, layout, cover, machine and number of steps.
//!
//! Plain loops give the answer, and note which cells they read. Each other cell starts as a NaN of
//! its own, so a stray read spoils a result, and a stray write changes that NaN.
//!
//! `PROPTEST_CASES` sets the number of launches of each kernel, and `PROPTEST_RNG_SEED` picks others.

use std::array;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array, ArrayD, ArrayView, Dim, Dimension, Slice};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{TestRunner, contextualize_config};
use stencil_runtime::__private::{Costs, Machine};
use stencil_runtime::InstructionSet::{Avx2, Avx512, Portable};
use stencil_runtime::prelude::*;
use stencil_runtime::{Call, Input, Kernel, Output, Value};

use crate::boundaries::{extended, sides};
use crate::model::Case;
use crate::settings::{is_on_gpu, is_split, noise, pool, seeded, signed};

type Halo<const N: usize> = [[usize; 2]; N];

#[derive(Clone, Debug)]
struct Launch<const N: usize> {
    case: Case<N>,
    holders: [Holder<N>; 3],
    machine: Machine,
    threads: usize,
}

/// How one argument lies in memory.
#[derive(Clone, Debug)]
struct Holder<const N: usize> {
    /// The cells beyond a field's `HALO`, or around a plain array.
    margins: Halo<N>,
    /// For a plain array: the order of the axes in its allocation, and its steps through that.
    array: Option<(Vec<usize>, [isize; N])>,
}

fn cases<const N: usize>(longest: [usize; N], with_fixed: bool) -> impl Strategy<Value = Case<N>> {
    let axes = longest.map(|longest| {
        let len = prop_oneof![1 => Just(0), 4 => 1..4_usize, 20 => 4..=longest];
        (len, sides(with_fixed), 0..5_usize, 0..5_usize, 1..4_usize)
    });
    let steps = prop_oneof![1 => 0..3_usize, 3 => 3..20_usize];
    (axes, 0..5, steps).prop_map(|(axes, cover, steps)| Case {
        shape: axes.map(|(len, ..)| len),
        modes: axes.map(|(_, sides, ..)| sides),
        over: axes.map(|(len, _, low, high, step)| {
            let part = low.min(len / 2)..len - high.min(len / 2);
            match cover {
                0 => (part, step),
                1 => (part, 1),
                _ => (0..len, 1),
            }
        }),
        steps,
        arrays: None,
    })
}

fn holders<const N: usize>(may_be_array: bool) -> impl Strategy<Value = Holder<N>> {
    let margins = array::from_fn(|_| [(); 2].map(|()| select(&[0, 0, 1, 2, 5])));
    let in_order = Just(Vec::from_iter(0..N));
    let order = prop_oneof![in_order.clone(), in_order.prop_shuffle()];
    let steps = array::from_fn(|_| select(&[1, 1, 1, 1, -1, 2, -3]));
    (margins, prop::bool::weighted(0.6), order, steps).prop_map(
        move |(margins, is_array, order, steps)| Holder {
            margins,
            array: (may_be_array && is_array).then_some((order, steps)),
        },
    )
}

fn machines() -> impl Strategy<Value = Machine> {
    let bytes = |most: u32| (6..most).prop_flat_map(|bits| 1_usize << bits..2 << bits);
    let costs =
        (bytes(13), bytes(17), select(&[0, 8 << 10, 64 << 10, 1 << 30]), select(&[1, 1, 30, 1000]));
    (select(&[Portable, Avx2, Avx512]), costs).prop_map(
        |(instruction_set, (l1, l2, shared, wake))| {
            Machine::new(instruction_set, Costs { l1, l2, shared, wake })
        },
    )
}

impl<const N: usize> Launch<N>
where
    Dim<[usize; N]>: Dimension,
{
    /// The first `timed` arguments are never plain arrays.
    fn each(longest: [usize; N], timed: usize, check: impl Fn(&Self) + Sync) {
        // A plain array has no `Fixed` halo.
        let launches = any::<bool>().prop_flat_map(move |has_arrays| {
            let holders = array::from_fn(|argument| holders(has_arrays && argument >= timed));
            (cases(longest, !has_arrays), holders, machines(), 1..=8_usize)
        });
        let config = contextualize_config(ProptestConfig { max_shrink_iters: 200, ..seeded(150) });
        let result = TestRunner::new(config).run(&launches, |(case, holders, machine, threads)| {
            let launch = Self { case, holders, machine, threads };
            pool(launch.threads).install(|| check(&launch));
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{failure}"));
    }

    /// The call with this launch's options, for a kernel of so many field `arguments`.
    fn of<K: Kernel>(&self, arguments: usize, call: Call<f64, N, K>) -> Call<f64, N, K> {
        let mut call = call.steps(self.case.steps).machine(self.machine);
        if self.case.over != self.case.shape.map(|len| (0..len, 1)) {
            call = call.over(self.case.over());
        }
        if self.holders[..arguments].iter().any(|holder| holder.array.is_some()) {
            for (axis, [low, high]) in self.case.modes.into_iter().enumerate() {
                call = call.boundary_at(axis, Side::Low, low).boundary_at(axis, Side::High, high);
            }
        }
        call
    }

    /// The first values of an argument, or of one of its components.
    fn sheet(&self, argument: usize, component: usize, needed: Halo<N>) -> Sheet<'_, N> {
        let (case, holder) = (&self.case, &self.holders[argument]);
        let halo = array::from_fn(|axis| {
            let own = [0, 1].map(|side| needed[axis][side] + holder.margins[axis][side]);
            // On a short axis, the other side's reflections reach into a `Fixed` halo.
            [0, 1].map(|side| match case.modes[axis][side] {
                _ if holder.array.is_some() => 0,
                Boundary::Fixed => {
                    own[side].max((own[1 - side] + 1).saturating_sub(case.shape[axis]))
                }
                _ => own[side],
            })
        });
        let all = array::from_fn(|axis| case.shape[axis] + halo[axis][0] + halo[axis][1]);
        let seed = (8 * argument + component) as u64;
        let cells = (0..all.iter().product()).map(|place| Entry::new(place, seed)).collect();
        Sheet { case, holder, halo, all, cells }
    }
}

/// One cell. Its copies share the note that it has been read.
#[derive(Clone)]
struct Entry {
    value: f64,
    poison: f64,
    is_read: Rc<Cell<bool>>,
}

impl Entry {
    /// A whole number, so that repeated reflections are exact in any order.
    fn new(place: usize, seed: u64) -> Self {
        let value = (noise(&[place as isize], seed) * 100.0).round();
        let poison = f64::from_bits(f64::NAN.to_bits() | seed << 32 | (place as u64 + 1));
        Self { value, poison, is_read: Rc::default() }
    }

    fn shown(&self) -> f64 {
        if self.is_read.get() { self.value } else { self.poison }
    }
}

/// A level of a field, with its halo, as the plain loops have it.
#[derive(Clone)]
struct Sheet<'a, const N: usize> {
    case: &'a Case<N>,
    holder: &'a Holder<N>,
    halo: Halo<N>,
    all: [usize; N],
    cells: Vec<Entry>,
}

impl<const N: usize> Sheet<'_, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn place(&self, point: [isize; N]) -> usize {
        (0..N).fold(0, |place, axis| {
            place * self.all[axis] + self.halo[axis][0].strict_add_signed(point[axis])
        })
    }

    fn at(&self, point: [isize; N]) -> f64 {
        extended(point, self.case.shape, &self.case.modes, &|source| {
            let entry = &self.cells[self.place(source)];
            entry.is_read.set(true);
            entry.value
        })
    }

    fn put(&mut self, point: [isize; N], value: f64) {
        let place = self.place(point);
        self.cells[place] = Entry { value, poison: 0.0, is_read: Rc::new(Cell::new(true)) };
    }

    /// The sheet after a statement on whole arrays, which gives some points a value.
    fn with<V: Into<Option<f64>>>(&self, value: impl Fn([isize; N]) -> V) -> Self {
        let mut next = self.clone();
        for point in self.case.points() {
            value(point).into().into_iter().for_each(|value| next.put(point, value));
        }
        next
    }

    /// Another level, with the same halo.
    fn older(&self) -> Self {
        let mut older = self.clone();
        for index in ndarray::indices(&self.case.shape[..]) {
            let place = self.place(array::from_fn(|axis| index[axis] as isize));
            older.cells[place] = Entry::new(place, 99);
        }
        older
    }

    /// What a cell is to start as, once the plain loops have run.
    fn shown(&self, point: [isize; N]) -> f64 {
        self.cells[self.place(point)].shown()
    }

    fn field<T: Value<Scalar = f64>>(&self, value: impl Fn([isize; N]) -> T) -> Field<T, N> {
        let Case { shape, modes, .. } = *self.case;
        let periodic = modes.map(|sides| sides[0] == Boundary::Periodic);
        let grid = Grid::new(shape).halo(self.halo).periodic(periodic);
        let mut field = Field::from_fn(&grid, |index| value(signed(index))).unwrap();
        field.set_halo(value);
        (0..N).fold(field, |field, axis| {
            let [low, high] = modes[axis];
            field.with_boundary_at(axis, Side::Low, low).with_boundary_at(axis, Side::High, high)
        })
    }

    fn hold(&self) -> Held<N> {
        let Some((order, steps)) = &self.holder.array else {
            return Held::Field(Box::new(self.field(|point| self.shown(point))));
        };
        let (shape, margins) = (self.case.shape, self.holder.margins);
        let span = |axis: usize| margins[axis][0] + shape[axis] * steps[axis].unsigned_abs();
        let allocation = Vec::from_iter(order.iter().map(|&axis| span(axis) + margins[axis][1]));
        let places =
            Vec::from_iter((0..N).map(|axis| order.iter().take_while(|&&own| own != axis).count()));
        let mut array = ArrayD::from_elem(allocation, f64::NAN).permuted_axes(places);
        for (axis, &step) in steps.iter().enumerate() {
            array.slice_axis_inplace(
                Axis(axis),
                Slice::from(margins[axis][0]..span(axis)).step_by(step),
            );
        }
        for (index, cell) in array.indexed_iter_mut() {
            *cell = self.shown(array::from_fn(|axis| index[axis] as isize));
        }
        Held::Array(array.into_dimensionality().unwrap())
    }

    /// Compares with all cells, those of the halo too.
    #[track_caller]
    fn assert_is<D: Dimension>(&self, found: ArrayView<f64, D>, name: &str) {
        assert_eq!(found.shape(), self.all);
        let Case { shape, modes, .. } = self.case;
        for (index, &found) in found.into_dyn().indexed_iter() {
            let point = array::from_fn(|axis| index[axis] as isize - self.halo[axis][0] as isize);
            let is_image = |axis: usize| {
                !(0..self.case.len(axis)).contains(&point[axis])
                    && modes[axis][usize::from(point[axis] >= 0)] != Boundary::Fixed
            };
            let (expected, is_same) = if !shape.contains(&0) && (0..N).any(is_image) {
                let expected = extended(point, *shape, modes, &|source| self.shown(source));
                (expected, found.is_nan() && expected.is_nan())
            } else {
                (self.shown(point), found.to_bits() == self.shown(point).to_bits())
            };
            assert!(found == expected || is_same, "{name}{point:?} is {found}, not {expected}");
        }
    }
}

/// An argument as the kernel gets it. An array is a part of its allocation, and the rest is NaN.
enum Held<const N: usize> {
    Field(Box<Field<f64, N>>),
    Array(Array<f64, Dim<[usize; N]>>),
}

impl<const N: usize> Held<N>
where
    Dim<[usize; N]>: Dimension,
{
    fn input(&self) -> &dyn Input<f64, N> {
        match self {
            Self::Field(field) => field,
            Self::Array(array) => array,
        }
    }

    fn output(&mut self) -> &mut dyn Output<f64, N> {
        match self {
            Self::Field(field) => field,
            Self::Array(array) => array,
        }
    }

    #[track_caller]
    fn assert_is(self, expected: &Sheet<N>, name: &str) {
        match self {
            Self::Field(field) => expected.assert_is(field.view_with_halo(), name),
            Self::Array(mut array) => {
                expected.assert_is(array.view(), name);
                array.fill(f64::NAN);
                let (all, _) = array.into_raw_vec_and_offset();
                let is_whole = all.iter().all(|cell| cell.to_bits() == f64::NAN.to_bits());
                assert!(is_whole, "a write beside {name}");
            }
        }
    }
}

// Each kernel takes a remainder, which keeps whole numbers small and a NaN a NaN.

#[stencil]
fn slant(a: &Field<f64, 3>, u: &mut Field<f64, 3>) {
    u = (u + a[[-1, 0, 2]] - 2.0 * a[[0, 1, -1]] + 3.0 * a[[0, 1, 1]]) % 101.0;
}

#[test]
fn one_stage_on_three_axes() {
    Launch::each([6, 9, 30], 0, |launch| {
        let [a, first] = [0, 1].map(|argument| launch.sheet(argument, 0, slant::HALO));
        let last = (0..launch.case.steps).fold(first.clone(), |u, _| {
            u.with(|[z, y, x]| {
                let (far, left, right) = ([z - 1, y, x + 2], [z, y + 1, x - 1], [z, y + 1, x + 1]);
                (u.at([z, y, x]) + a.at(far) - 2.0 * a.at(left) + 3.0 * a.at(right)) % 101.0
            })
        });
        let (input, mut u) = (a.hold(), first.hold());
        launch.of(2, slant::call(input.input(), u.output())).run().unwrap();
        input.assert_is(&a, "a");
        u.assert_is(&last, "u");
    });
}

#[stencil(axes(y, x))]
fn staged(a: &Field<f64, 2>, u: &mut Field<f64, 2>, v: &mut Field<f64, 2>) {
    let flux = (u[x + 1] * a - u[y - 1]) % 101.0;
    v = if x == 0 || y >= len(y) - 2 { a } else { flux[x - 1] - flux[y + 1] + flux };
    u = (v[x + 2] - u) % 101.0;
    if (y + x) % 2 == 0 {
        u = u[x - 1] + u[y + 1];
    }
}

#[test]
fn stages_with_regions_and_a_pass_in_place() {
    Launch::each([24, 50], 0, |launch| {
        let (case, [a, first_u, first_v]) =
            (&launch.case, [0, 1, 2].map(|argument| launch.sheet(argument, 0, staged::HALO)));
        let (mut u, mut v) = (first_u.clone(), first_v.clone());
        for _ in 0..case.steps {
            let flux = |y, x| (u.at([y, x + 1]) * a.at([y, x]) - u.at([y - 1, x])) % 101.0;
            v = v.with(|[y, x]| match x == 0 || y >= case.len(0) - 2 {
                true => a.at([y, x]),
                false => flux(y, x - 1) - flux(y + 1, x) + flux(y, x),
            });
            u = u.with(|[y, x]| (v.at([y, x + 2]) - u.at([y, x])) % 101.0);
            u = u.with(|[y, x]| ((y + x) % 2 == 0).then(|| u.at([y, x - 1]) + u.at([y + 1, x])));
        }
        let [input, mut held_u, mut held_v] = [&a, &first_u, &first_v].map(Sheet::hold);
        launch.of(3, staged::call(input.input(), held_u.output(), held_v.output())).run().unwrap();
        held_v.assert_is(&v, "v");
        held_u.assert_is(&u, "u");
    });
}

#[stencil(axes(y, x))]
fn columns(a: &Field<f64, 2>, u: &mut Field<f64, 2>) {
    for y in 1.. {
        u = (a[x - 1] + 2.0 * u[y - 1]) % 101.0;
    }
    for x in (..len(x)).rev() {
        u = (u - u[x + 2]) % 101.0;
    }
}

#[test]
fn a_sweep_along_each_axis() {
    Launch::each([24, 50], 0, |launch| {
        let (case, [a, first]) =
            (&launch.case, [0, 1].map(|argument| launch.sheet(argument, 0, columns::HALO)));
        let mut last = first.clone();
        for _ in 0..case.steps {
            for [y, x] in case.points().into_iter().filter(|&[y, _]| y >= 1) {
                last.put([y, x], (a.at([y, x - 1]) + 2.0 * last.at([y - 1, x])) % 101.0);
            }
            // The halo keeps its values until the sweep ends.
            let before = last.clone();
            for [y, x] in case.points().into_iter().rev() {
                let beyond = if x + 2 < case.len(1) { &last } else { &before }.at([y, x + 2]);
                last.put([y, x], (last.at([y, x]) - beyond) % 101.0);
            }
        }
        let (input, mut u) = (a.hold(), first.hold());
        launch.of(2, columns::call(input.input(), u.output())).run().unwrap();
        u.assert_is(&last, "u");
    });
}

#[stencil(axes(y, x))]
fn wave(u: &mut TimeField<f64, 2>, a: &Field<f64, 2>) {
    u[t + 1] = (u[[y - 2, x + 1]] + 2.0 * u[[y + 1, x - 1]] - u[t - 1] + a[x + 1]) % 101.0;
}

#[test]
fn time_levels() {
    Launch::each([40, 50], 1, |launch| {
        let [now, a] = [0, 1].map(|argument| launch.sheet(argument, 0, wave::HALO));
        let first = [now.clone(), now.older()];
        let last = (0..launch.case.steps).fold(first.clone(), |[u, old], _| {
            let next = u.with(|[y, x]| {
                let around = u.at([y - 2, x + 1]) + 2.0 * u.at([y + 1, x - 1]);
                (around - old.at([y, x]) + a.at([y, x + 1])) % 101.0
            });
            [next, u]
        });
        let mut u = TimeField::from_field(now.field(|point| now.shown(point)), 2).unwrap();
        u.level_mut(1).set_interior(|index| first[1].shown(signed(index)));
        launch.of(2, wave::call(&mut u, a.hold().input())).run().unwrap();
        last[0].assert_is(u.now().view_with_halo(), "u");
        last[1].assert_is(u.level(1).view_with_halo(), "u[t - 1]");
    });
}

#[stencil(helper)]
const E: [[isize; 2]; 5] = [[0, 0], [1, -1], [-1, 1], [2, 3], [-2, -3]];

#[stencil(uses(E))]
fn lattice(f: &mut TimeField<[f64; 5], 2>, a: &Field<f64, 2>) {
    for q in 0..5 {
        f[t + 1][q] = (f[-E[q]][q] + a * f[-E[(q + 1) % 5]][(q + 1) % 5]) % 101.0;
    }
}

#[test]
fn populations_that_stream_in_one_buffer() {
    let in_one_buffer = AtomicUsize::new(0);
    Launch::each([30, 40], 1, |launch| {
        let first: [_; 5] = array::from_fn(|q| launch.sheet(0, q, lattice::HALO));
        let a = launch.sheet(1, 0, [[0; 2]; 2]);
        let last = (0..launch.case.steps).fold(first.clone(), |f, _| {
            let arrived = |q: usize, [y, x]: [isize; 2]| f[q].at([y - E[q][0], x - E[q][1]]);
            let collided = |q, at| (arrived(q, at) + a.at(at) * arrived((q + 1) % 5, at)) % 101.0;
            array::from_fn(|q| f[q].with(|at| collided(q, at)))
        });
        let start = first[0].field(|point| first.each_ref().map(|own| own.shown(point)));
        let (mut f, input) = (TimeField::from_field(start, 1).unwrap(), a.hold());
        let mut call = launch.of(2, lattice::call(&mut f, input.input()));
        let is_swapped = call.explain().unwrap().contains("takes its steps in one buffer");
        in_one_buffer.fetch_add(usize::from(is_swapped), Ordering::Relaxed);
        call.run().unwrap();
        for (q, found) in f.now().view_with_halo().axis_iter(Axis(2)).enumerate() {
            last[q].assert_is(found, &format!("f[{q}]"));
        }
    });
    assert!(in_one_buffer.into_inner() >= 5 || is_on_gpu() || is_split());
}

//! Halo cells as images of other cells.

use std::array;
use std::ops::Range;

use super::boundary::{Boundary, Rules};
use super::view::{Map, View};
use crate::bounds::{Bounds, RANK};
use crate::element::{Kind, Number, times, with_kind};

/// Along one axis, `cell` holds `map` of `source`, which is an interior or a `Fixed` cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Image {
    pub cell: isize,
    pub source: isize,
    pub map: Map,
}

/// All halo cells that are not `Fixed`. In a corner, later axes are applied last, as in `numpy.pad`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Images {
    pub(super) each: [Vec<Image>; RANK],
    /// The same, for copying.
    runs: [Vec<Run>; RANK],
}

/// Images in cells that follow each other, whose sources are `step` apart.
#[derive(Clone, Copy, Debug)]
struct Run {
    first: Image,
    step: isize,
    len: isize,
}

impl Images {
    pub fn new(shape: [usize; RANK], halo: [[usize; 2]; RANK], rules: &Rules, kind: Kind) -> Self {
        if shape.contains(&0) {
            return Self::default();
        }
        let each: [_; RANK] =
            array::from_fn(|axis| along(shape[axis] as isize, halo[axis], rules[axis], kind));
        Self { runs: each.each_ref().map(|images| Run::all(images)), each }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.each.iter().all(Vec::is_empty)
    }

    /// The middle of `interior`, up to the first cells that have images.
    pub fn inland(&self, mut interior: Bounds) -> Bounds {
        for (axis, images) in self.each.iter().enumerate() {
            let middle = interior.end[axis] / 2;
            for &Image { source, .. } in images {
                match source < middle {
                    true => interior.start[axis] = interior.start[axis].max(source + 1),
                    false => interior.end[axis] = interior.end[axis].min(source),
                }
            }
        }
        interior
    }

    /// Boxes with the sources of all images in `cells`, and with those of `cells` that are `fixed`.
    pub fn sources(&self, cells: &Bounds, fixed: &Bounds) -> Vec<Bounds> {
        (0..RANK).fold(vec![*cells], |boxes, axis| {
            let of_side = |is_low: bool| {
                let images = self.each[axis].iter();
                let sources = images
                    .filter(|own| (own.cell < 0) == is_low && cells.range(axis).contains(&own.cell))
                    .map(|own| own.source);
                Some(sources.clone().min()?..sources.max()? + 1)
            };
            let ranges =
                [Some(cells.intersection(fixed).range(axis)), of_side(true), of_side(false)];
            let ranges = ranges.into_iter().flatten().filter(|range| !range.is_empty());
            ranges
                .flat_map(|range| boxes.iter().map(move |own| own.with(axis, range.clone())))
                .collect()
        })
    }

    /// `cells`, and boxes with all their images.
    #[cfg(feature = "cuda")]
    pub fn with_images(&self, cells: &Bounds) -> Vec<Bounds> {
        (0..RANK).fold(vec![*cells], |boxes, axis| {
            let of_run = |run: &Run| {
                let Range { start, end } = run.between(cells.range(axis), isize::MIN..isize::MAX);
                (start < end).then(|| run.first.cell + start..run.first.cell + end)
            };
            let ranges = self.runs[axis].iter().filter_map(of_run).chain([cells.range(axis)]);
            ranges
                .flat_map(|range| boxes.iter().map(move |own| own.with(axis, range.clone())))
                .collect()
        })
    }

    pub fn of_cell(&self, axis: usize, cell: isize) -> Option<&Image> {
        self.each[axis].iter().find(|image| image.cell == cell)
    }

    /// Writes every image, corners included, of the cells in `bounds`, in all components.
    ///
    /// # Safety
    /// The cells in `bounds` may be read, and their images written.
    #[inline]
    pub unsafe fn spread(&self, view: &View, bounds: &Bounds) {
        let everywhere = Bounds { start: [isize::MIN; RANK], end: [isize::MAX; RANK] };
        // SAFETY: the caller's promise.
        unsafe { self.spread_within(view, bounds, &everywhere) }
    }

    /// The same for the images that lie in `cells`.
    ///
    /// # Safety
    /// As for [`Self::spread`].
    #[inline]
    pub unsafe fn spread_within(&self, view: &View, bounds: &Bounds, cells: &Bounds) {
        // SAFETY: the caller's promise.
        unsafe { self.spread_from(0, view, bounds, cells) }
    }

    /// # Safety
    /// As for [`Self::spread`].
    unsafe fn spread_from(&self, first_axis: usize, view: &View, bounds: &Bounds, cells: &Bounds) {
        for axis in first_axis..RANK {
            for run in &self.runs[axis] {
                let Range { start, end } = run.between(bounds.range(axis), cells.range(axis));
                if start >= end {
                    continue;
                }
                let Run { first: Image { cell, source, map }, step, .. } = *run;
                let target = bounds.with(axis, cell + start..cell + end);
                let mut source =
                    view.starting_at(bounds.with(axis, source + step * start..0).start);
                source.strides =
                    array::from_fn(|own| source.strides[own] * if own == axis { step } else { 1 });
                // SAFETY: the caller's promise; images of images are images too.
                unsafe {
                    view.starting_at(target.start).fill_from(&source, target.shape(), map);
                    self.spread_from(axis + 1, view, &target, cells);
                }
            }
        }
    }
}

impl Run {
    /// As few as hold all `images`.
    fn all(images: &[Image]) -> Vec<Self> {
        let (mut images, mut runs) = (images.to_vec(), Vec::<Self>::new());
        images.sort_by_key(|image| image.cell);
        for image in images {
            if let Some(Self { first, step, len }) = runs.last_mut()
                && (image.cell, image.map) == (first.cell + *len, first.map)
                && let own @ -1..=1 = image.source - (first.source + *step * (*len - 1))
                && (*len == 1 || own == *step)
            {
                (*step, *len) = (own, *len + 1);
            } else {
                runs.push(Self { first: image, step: 0, len: 1 });
            }
        }
        runs
    }

    /// The numbers of its images that go from `sources` to `cells`.
    #[inline]
    fn between(&self, sources: Range<isize>, cells: Range<isize>) -> Range<isize> {
        let Image { cell, source, .. } = self.first;
        let from = match self.step {
            1 => sources.start - source..sources.end - source,
            -1 => source + 1 - sources.end..source + 1 - sources.start,
            _ => 0..if sources.contains(&source) { self.len } else { 0 },
        };
        from.start.max(cells.start.saturating_sub(cell)).max(0)
            ..from.end.min(cells.end.saturating_sub(cell)).min(self.len)
    }
}

/// Works outwards from both ends, because on a short axis a cell reflects the opposite halo.
fn along(len: isize, halo: [usize; 2], rules: [Boundary<Number>; 2], kind: Kind) -> Vec<Image> {
    if rules == [Boundary::Fixed; 2] {
        return Vec::new();
    }
    let mut sides: [Vec<Image>; 2] = Default::default();
    for depth in 0..halo[0].max(halo[1]) {
        for side in 0..2 {
            // Indices counted from this side's edge, inwards.
            let index = |inward: isize| if side == 0 { inward } else { len - 1 - inward };
            let cell = index(-1 - depth as isize);
            let image = match reflection(rules[side], depth as isize, len, kind) {
                Some((inward, map)) if inward < len => Image { cell, source: index(inward), map },
                Some((inward, map)) => {
                    let opposite = sides[1 - side][(inward - len) as usize];
                    Image { cell, source: opposite.source, map: opposite.map.then(map, kind) }
                }
                None if depth < halo[side] => Image { cell, source: cell, map: Map::SAME },
                None => Image { cell, source: index(0), map: Map::Constant(Number::Integer(0)) },
            };
            sides[side].push(image);
        }
    }
    let own = |(side, images): (usize, Vec<Image>)| images.into_iter().take(halo[side]);
    sides.into_iter().enumerate().flat_map(own).filter(|image| image.cell != image.source).collect()
}

/// For the cell `depth` cells beyond the first halo cell: how far inwards from the edge its source
/// lies, and how it follows from that.
fn reflection(
    rule: Boundary<Number>,
    depth: isize,
    len: isize,
    kind: Kind,
) -> Option<(isize, Map)> {
    let scaled = |value: Number, factor: isize| {
        Some(with_kind!(kind, T => Number::new(times(value.get::<T>(), factor as i64))))
    };
    let odd = Map::Linear { negate: true, shift: None };
    let mirrored = if len == 1 { 0 } else { depth + 1 };
    Some(match rule {
        Boundary::Fixed => return None,
        Boundary::Constant(value) => (0, Map::Constant(value)),
        Boundary::Nearest => (0, Map::SAME),
        Boundary::Reflect => (depth, Map::SAME),
        Boundary::Mirror => (mirrored, Map::SAME),
        Boundary::ReflectOdd => (depth, odd),
        Boundary::MirrorOdd => (mirrored, odd),
        Boundary::Dirichlet(value) => {
            (depth, Map::Linear { negate: true, shift: scaled(value, 2) })
        }
        Boundary::Neumann(slope) => {
            (depth, Map::Linear { negate: false, shift: scaled(slope, 2 * depth + 1) })
        }
        Boundary::Periodic => ((-1 - depth).rem_euclid(len), Map::SAME),
    })
}

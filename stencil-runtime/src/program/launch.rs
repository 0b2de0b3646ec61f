//! A call whose arguments have been checked, and the buffers that each of its steps uses.

use smallvec::SmallVec;

use super::coverage::{Cover, Coverage};
use crate::bounds::{Bounds, RANK, padded};
use crate::element::Number;
use crate::error::{Error, Side};
use crate::field::{Boundary, Images, RawField, RawTimeField, Rules, View, unsuitable};
use crate::kernel::{Access, FieldInfo, KernelInfo, Operand, Source};

/// A call as the user built it.
pub(crate) struct Request<'r, 'a> {
    pub info: &'static KernelInfo,
    pub operands: &'r mut [Operand<'a>],
    pub cover: &'r Cover,
    /// The boundaries of plain arrays.
    pub boundary: Option<&'r Rules>,
    pub steps: usize,
}

/// A checked call: proof of invariant 6.
pub(crate) struct Launch<'a> {
    pub info: &'static KernelInfo,
    pub coverage: Coverage,
    /// The shape of the first output, which `.over` and `len` go by.
    pub shape: [usize; RANK],
    pub periodic: [bool; RANK],
    /// The value of `t` in the next step.
    pub time: usize,
    /// For each field that reads beyond a plain array, what it finds there.
    pub supplied: Vec<(usize, Images)>,
    sources: Vec<Source<'a>>,
    /// For each argument, the number of buffers that its levels rotate through, or 0.
    rings: SmallVec<[usize; 8]>,
    steps_done: usize,
}

// SAFETY: shared access only reads fields, which are `Sync`, and the addresses of arrays.
unsafe impl Sync for Launch<'_> {}

/// The cells behind one of a kernel's fields in one step.
#[derive(Clone, Copy)]
pub(crate) struct Buffer<'a> {
    pub view: &'a View,
    pub shape: &'a [usize; RANK],
    /// `None` for a plain array.
    pub field: Option<&'a RawField>,
}

impl<'a> Launch<'a> {
    /// Checks everything that the arguments decide, and allocates what the steps will need.
    pub fn new(request: Request<'a, '_>) -> Result<Self, Error> {
        let Request { info, operands, cover, boundary, steps } = request;
        let output =
            info.fields.iter().find(|field| field.access.writes()).expect("a kernel writes");
        let shape = *newest(&operands[output.argument].0).shape;
        let mut launch = Self {
            info,
            coverage: cover.resolve(info, output.name, shape)?,
            shape,
            periodic: boundary.map_or([false; RANK], |rules| {
                rules.map(|sides| sides.contains(&Boundary::Periodic))
            }),
            time: operands
                .iter()
                .find_map(|operand| levels(&operand.0))
                .map_or(0, |field| field.time),
            supplied: Vec::new(),
            rings: SmallVec::from_elem(0, operands.len()),
            sources: operands.iter_mut().map(Operand::reborrow).collect(),
            steps_done: 0,
        };
        if boundary.is_some() && launch.sources.iter().all(|source| newest(source).field.is_some())
        {
            let problem =
                "`.boundary` is for plain arrays, and there is none; a field has `with_boundary`";
            return Err(Error::Option { kernel: info.name, problem: problem.into() });
        }
        for field in info.fields {
            launch.check_argument(field, output, cover.over.is_some())?;
        }
        for (index, field) in info.fields.iter().enumerate() {
            let may_overhang = field.needs_halo() || cover.over.is_some();
            if may_overhang && field.access != Access::Unused && !launch.coverage.is_empty() {
                launch.check_reach(index, boundary)?;
            }
        }
        for field in info.fields.iter().filter(|field| field.level == Some(1) && steps > 0) {
            launch.make_ring(field.argument)?;
        }
        Ok(launch)
    }

    fn check_argument(
        &mut self,
        field: &FieldInfo,
        output: &FieldInfo,
        any_shape: bool,
    ) -> Result<(), Error> {
        let (kernel, argument) = (self.info.name, field.name);
        let source = &self.sources[field.argument];
        if let Some(levels) = levels(source) {
            let (needed, available) = ((1 - field.time_offset()) as usize, levels.known().len());
            if needed > available {
                return Err(Error::TooFewLevels { kernel, argument, needed, available });
            }
            if !levels.is_consistent() {
                let problem =
                    "has a level that was replaced by a field of another grid or boundary".into();
                return Err(Error::Argument { kernel, argument, problem });
            }
        }
        let buffer = newest(source);
        if !any_shape && *buffer.shape != self.shape {
            let own = |shape: &[usize; RANK]| shape[RANK - self.info.rank..].to_vec();
            let (shape, other_shape) = (own(buffer.shape), own(&self.shape));
            return Err(Error::ShapeMismatch {
                kernel,
                argument,
                shape,
                other: output.name,
                other_shape,
            });
        }
        if let Some(raw) = buffer.field {
            if let Some(problem) = &raw.problem {
                return Err(Error::Argument { kernel, argument, problem: problem.clone() });
            }
            for (any, own) in self.periodic.iter_mut().zip(raw.grid.periodic) {
                *any |= own;
            }
        }
        Ok(())
    }

    /// Checks that every access to one field fits, and notes what the call's boundary must supply.
    fn check_reach(&mut self, index: usize, boundary: Option<&Rules>) -> Result<(), Error> {
        let field = &self.info.fields[index];
        let (kernel, argument) = (self.info.name, field.name);
        let buffer = newest(&self.sources[field.argument]);
        let hull = self.coverage.hull();
        let mut supplied = [[0; 2]; RANK];
        for (own, [least, most]) in field.extent.iter().enumerate() {
            let axis = RANK - self.info.rank + own;
            let len = buffer.shape[axis];
            let overhang = [-(hull.start[axis] + least), hull.end[axis] + most - len as isize];
            for side in Side::BOTH {
                let needed = overhang[side as usize].max(0) as usize;
                let halo = buffer.field.filter(|_| !field.access.writes());
                let available = halo.map_or(0, |raw| raw.grid.halo[axis][side as usize]);
                if needed <= available {
                    continue;
                }
                if hull.end[axis] > len as isize {
                    let range = format!("{:?}", hull.range(axis));
                    return Err(Error::RangeOutside { kernel, argument, axis: own, range, len });
                }
                let rules = boundary.filter(|_| buffer.field.is_none());
                let rule =
                    rules.map_or(Boundary::<Number>::Fixed, |rules| rules[axis][side as usize]);
                if rule == Boundary::Fixed {
                    return Err(Error::HaloTooNarrow {
                        kernel,
                        argument,
                        axis: own,
                        side,
                        needed,
                        available,
                    });
                }
                supplied[axis][side as usize] = needed;
            }
        }
        if let Some(rules) = boundary.filter(|_| supplied != [[0; 2]; RANK]) {
            let kind = buffer.view.kind;
            if let Some(problem) =
                rules.as_flattened().iter().find_map(|&rule| unsuitable(rule, kind))
            {
                return Err(Error::Argument { kernel, argument, problem });
            }
            self.supplied.push((index, Images::new(*buffer.shape, supplied, rules, kind)));
        }
        Ok(())
    }

    /// The new level overwrites the oldest if each point needs that only for itself.
    fn make_ring(&mut self, argument: usize) -> Result<(), Error> {
        let Source::LevelsMut(levels) = &mut self.sources[argument] else {
            unreachable!("only a `&mut TimeField` has its next level written");
        };
        let known = levels.known().len();
        let is_oldest = |field: &&FieldInfo| {
            field.argument == argument && field.level == Some(1 - known as isize)
        };
        let oldest = self.info.fields.iter().find(is_oldest);
        let in_place = self.coverage.is_dense()
            && !oldest.is_some_and(|old| old.needs_halo() || old.access.writes());
        if !in_place {
            levels.reserve_spare()?;
        }
        self.rings[argument] = known + usize::from(!in_place);
        Ok(())
    }

    /// What `field` is, `step` steps from now.
    #[inline]
    pub fn buffer(&self, field: &FieldInfo, step: usize) -> Buffer<'_> {
        let source = &self.sources[field.argument];
        let Some(levels) = levels(source) else { return newest(source) };
        let age = match self.rings[field.argument] as isize {
            0 => -field.time_offset(),
            ring => (-field.time_offset() - step as isize).rem_euclid(ring),
        };
        Buffer::of(&levels.buffers()[age as usize])
    }

    /// Along each axis, how far away a point may depend on what the step before it wrote.
    pub fn dependence(&self) -> [usize; RANK] {
        self.radius(|field| self.rings[field.argument] > 0)
    }

    pub fn radius(&self, counted: impl Fn(&FieldInfo) -> bool) -> [usize; RANK] {
        let mut radius = [0; RANK];
        for field in self.info.fields.iter().filter(|field| counted(field)) {
            for (radius, [low, high]) in radius.iter_mut().zip(padded(field.halo, [0; 2])) {
                *radius = low.max(high).max(*radius);
            }
        }
        radius
    }

    /// Why a tile cannot take several steps at once, if it cannot.
    pub fn obstacle_to_tiling(&self) -> Option<&'static str> {
        let dependence = self.dependence();
        let is_open_ring = |axis: usize| {
            self.periodic[axis]
                && dependence[axis] > 0
                && self.coverage.counts[axis] != self.shape[axis]
        };
        if !self.coverage.is_dense() {
            Some("`.over` has a step")
        } else if (0..RANK).any(is_open_ring) {
            Some("the call covers only part of a periodic axis")
        } else if self.sources.iter().any(|source| *newest(source).shape != self.shape) {
            Some("the arguments differ in shape")
        } else {
            None
        }
    }

    /// The bytes that each point has in all the buffers that the steps use.
    pub fn bytes_per_point(&self) -> usize {
        let bytes = |field: &FieldInfo| {
            let buffers = match self.rings[field.argument] {
                0 => usize::from(field.access != Access::Unused),
                ring => ring * usize::from(field.level == Some(1)),
            };
            buffers * newest(&self.sources[field.argument]).view.kind.size()
        };
        self.info.fields.iter().map(bytes).sum()
    }

    /// Gets the buffers ready, and says how many of `wanted` steps can now run without a pause.
    pub fn begin(&mut self, wanted: usize) -> usize {
        let mut steps = wanted;
        let covered = if self.coverage.is_dense() {
            self.coverage.hull()
        } else {
            Bounds::of_shape([0; RANK])
        };
        for (source, &ring) in self.sources.iter_mut().zip(&self.rings) {
            // A new level starts as the one before it, which matters where the call does not write.
            // Once each buffer has had its turn, they all agree there.
            if let Source::LevelsMut(levels) = source
                && let [newest, .., next] = &mut levels.buffers_mut()[..ring]
                && self.steps_done + 1 < ring
                && covered != newest.interior()
            {
                next.assign_outside(&covered, newest);
                steps = 1;
            }
            match source {
                Source::Array(..) => {}
                Source::Field(field) => field.refresh(),
                Source::Levels(levels) => levels.known().iter().for_each(RawField::refresh),
                Source::LevelsMut(levels) => levels.buffers().iter().for_each(RawField::refresh),
            }
        }
        steps
    }

    /// Records that `steps` steps have run.
    pub fn finish(&mut self, steps: usize) {
        for (source, &ring) in self.sources.iter_mut().zip(&self.rings) {
            if let Source::LevelsMut(levels) = source
                && ring > 0
            {
                levels.advance(ring, steps);
            }
        }
        self.time += steps * self.pace();
        self.steps_done += steps;
    }

    /// How much `t` grows in a step: it stands still unless the first time field advances.
    pub fn pace(&self) -> usize {
        let first = self.info.fields.iter().find(|field| field.level.is_some());
        usize::from(first.is_some_and(|field| self.rings[field.argument] > 0))
    }
}

impl<'a> Buffer<'a> {
    #[inline]
    fn of(field: &'a RawField) -> Self {
        Self { view: &field.view, shape: &field.grid.shape, field: Some(field) }
    }
}

#[inline]
fn newest<'a>(source: &'a Source<'_>) -> Buffer<'a> {
    match source {
        Source::Array(view, shape) => Buffer { view, shape, field: None },
        Source::Field(field) => Buffer::of(field),
        Source::Levels(levels) => Buffer::of(&levels.known()[0]),
        Source::LevelsMut(levels) => Buffer::of(&levels.known()[0]),
    }
}

#[inline]
fn levels<'a>(source: &'a Source<'_>) -> Option<&'a RawTimeField> {
    match source {
        Source::Levels(levels) => Some(levels),
        Source::LevelsMut(levels) => Some(levels),
        Source::Array(..) | Source::Field(_) => None,
    }
}

//! What a program must remember to go on as if it had not stopped.

use std::any::Any;
use std::path::{Path, PathBuf};

use super::stretch::Stretch;
use crate::bounds::{Bounds, RANK};
use crate::element::{Element, Kind};
use crate::error::Error;
use crate::field::{RawField, Rows, View, resized};
use crate::files::checkpoint::{Contents, Saved};
use crate::files::{Block, Problem, check_writable, remove_drafts, with_file};
use crate::kernel::Source;
use crate::split::ranks_of;

const STEPS: &str = "steps";

/// The files that a program starts from, and saves itself to after so many steps.
#[derive(Default)]
pub(super) struct Restart {
    pub from: Option<PathBuf>,
    pub to: Option<(PathBuf, usize)>,
}

/// A variable or a history of numbers.
trait Numbers {
    fn kind(&self) -> Kind;
    /// Its first number, and how many it has.
    fn numbers(&mut self) -> (*mut u8, usize);
    fn can_have(&self, len: usize) -> bool;
    /// `None` if there is not enough memory.
    fn resize(&mut self, len: usize) -> Option<()>;
}

impl<T: Element> Numbers for T {
    fn kind(&self) -> Kind {
        T::KIND
    }

    fn numbers(&mut self) -> (*mut u8, usize) {
        (std::ptr::from_mut(self).cast(), 1)
    }

    fn can_have(&self, len: usize) -> bool {
        len == 1
    }

    fn resize(&mut self, _: usize) -> Option<()> {
        Some(())
    }
}

impl<T: Element> Numbers for Vec<T> {
    fn kind(&self) -> Kind {
        T::KIND
    }

    fn numbers(&mut self) -> (*mut u8, usize) {
        (self.as_mut_ptr().cast(), self.len())
    }

    fn can_have(&self, _: usize) -> bool {
        true
    }

    fn resize(&mut self, len: usize) -> Option<()> {
        resized(self, 0, len).map(drop)
    }
}

fn numbers(value: &mut dyn Any) -> Option<&mut dyn Numbers> {
    macro_rules! any_of {
        ($($ty:ty),*) => {$(
            if value.is::<$ty>() {
                return Some(value.downcast_mut::<$ty>()?);
            } else if value.is::<Vec<$ty>>() {
                return Some(value.downcast_mut::<Vec<$ty>>()?);
            }
        )*};
    }
    any_of!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
    None
}

/// One thing that is saved.
enum Item<'a> {
    Field(&'a RawField),
    Array(View, [usize; RANK]),
    Time(&'a mut usize),
    /// With the entries of its list.
    Rows(&'a mut dyn Rows, Kind, usize),
    Variable(&'a mut dyn Numbers),
}

impl Stretch<'_> {
    /// Visits all that calls or callbacks can change, under names that stay the same from run to run.
    fn for_each_item(
        &mut self,
        is_changed: bool,
        mut visit: impl FnMut(String, Item<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        for (place, name) in self.changing_sources() {
            let entries = self.entries_beside(place);
            match &mut self.sources.0[place] {
                Source::Array(view, shape) => visit(name, Item::Array(*view, *shape))?,
                Source::Field(field) => visit(name, Item::Field(field))?,
                Source::LevelsMut(levels) => {
                    for (age, level) in levels.known().iter().enumerate() {
                        visit(format!("{name}, level {age}"), Item::Field(level))?;
                    }
                    visit(format!("{name}, time"), Item::Time(&mut levels.time))?;
                    if is_changed {
                        levels.lend(0);
                    }
                }
                Source::Rows(rows, view, _) => visit(name, Item::Rows(*rows, view.kind, entries))?,
                Source::Levels(_) | Source::Points(_) | Source::Handle(_) => {}
            }
        }
        for index in self.lasting_variables() {
            let value = self.state.variables[index].as_deref_mut().and_then(|own| numbers(own));
            let problem = || {
                format!(
                    "variable {index} of the program is not a number or the history of one; use one variable for each number"
                )
            };
            visit(format!("variable {index}"), Item::Variable(value.ok_or_else(problem)?))?;
        }
        Ok(())
    }

    /// Gives the steps that have been taken, of so many. What would keep the first checkpoint from being
    /// saved is found now.
    pub fn start(&mut self, Restart { from, to }: &Restart, steps: usize) -> Result<usize, Error> {
        if let Some((path, _)) = to {
            with_file("write", path, || self.for_each_item(false, |_, _| Ok(())))?;
            ranks_of(&self.sources.0)?
                .together("saving a program", path, |_| check_writable(path))?;
        }
        from.as_ref().map_or(Ok(0), |path| self.restore(path, steps))
    }

    pub fn save(&mut self, path: &Path, steps: usize) -> Result<(), Error> {
        let (ranks, mut contents) = (ranks_of(&self.sources.0)?, Contents::default());
        contents.counts.insert(STEPS.into(), steps);
        let add = |name: String, item: Item<'_>| {
            if let Item::Time(time) = &item {
                contents.counts.insert(name.clone(), **time);
            }
            contents.arrays.extend(block(item, Some(ranks.rank())).map(|block| (name, block)));
            Ok(())
        };
        with_file("write", path, || self.for_each_item(false, add))?;
        // SAFETY: invariant 4; nothing has changed since the blocks were made.
        unsafe { contents.save(ranks, path) }
    }

    /// Gives the steps that had been taken. If the file does not fit, nothing changes.
    fn restore(&mut self, path: &Path, most: usize) -> Result<usize, Error> {
        let ranks = ranks_of(&self.sources.0)?;
        ranks.together("resuming a program", path, |session| {
            with_file("resume from", path, || {
                let mut saved = Saved::open(path)?;
                let (steps, mut unused) = (saved.count(STEPS)?, saved.names());
                (steps <= most).ok_or_else(|| {
                    format!("it is at step {steps}, but the run is to end at step {most}")
                })?;
                self.for_each_item(false, |name, item| {
                    unused.retain(|own| *own != name);
                    check(&saved, &name, item)
                })?;
                unused.is_empty().ok_or_else(|| {
                    format!("it has {}, but the program does not", unused.join("; "))
                })?;
                session.meet(steps)?;
                self.for_each_item(true, |name, item| restore(&mut saved, &name, item))?;
                if ranks.rank() == 0 {
                    remove_drafts(path);
                }
                Ok(steps)
            })
        })
    }
}

/// Its numbers: those that the rank `saver` is to write, or else all that this rank has.
fn block(item: Item<'_>, saver: Option<usize>) -> Option<Block> {
    let whole = |view: View, rank: usize, shape: [usize; RANK]| {
        let cells = Bounds::of_shape(shape);
        Block::new(
            &view,
            rank,
            &cells,
            if saver.unwrap_or(0) == 0 { &cells } else { &Bounds::EMPTY },
        )
    };
    let table = |origin: *mut u8, kind: Kind, [rows, width]: [usize; 2], rank: usize| {
        let strides = [0, 0, width * kind.size(), kind.size()].map(usize::cast_signed);
        whole(View { origin, strides, kind, components: 1, plane: 0 }, rank, [1, 1, rows, width])
    };
    Some(match item {
        Item::Field(field) => Block::to_save(field, &field.with_fixed_halo(), saver.unwrap_or(0)),
        Item::Array(view, shape) => {
            whole(view, RANK - shape[..RANK - 1].iter().take_while(|&&len| len == 1).count(), shape)
        }
        Item::Time(_) => return None,
        Item::Rows(rows, kind, _) => {
            let kept = rows.kept();
            table(kept.first, kind, [kept.calls, kept.width], 2)
        }
        Item::Variable(value) => {
            let (first, len) = value.numbers();
            table(first, value.kind(), [1, len], 1)
        }
    })
}

fn check(saved: &Saved, name: &str, item: Item<'_>) -> Result<(), Problem> {
    let fits = match item {
        Item::Time(_) => return saved.count(name).map(drop),
        Item::Rows(rows, kind, entries) => {
            matches!(saved.shape(name, kind)?, &[calls, width] if calls <= isize::MAX as usize / 2 && rows.can_keep(width, entries))
        }
        Item::Variable(value) => {
            matches!(saved.shape(name, value.kind())?, &[len] if value.can_have(len))
        }
        _ => return block(item, None).map_or(Ok(()), |block| saved.check(name, &block)),
    };
    Ok(fits
        .ok_or_else(|| format!("{name} has another number of entries in it than in the program"))?)
}

fn restore(saved: &mut Saved, name: &str, mut item: Item<'_>) -> Result<(), Problem> {
    let full = || format!("there is no memory for {name}");
    let field = if let Item::Field(field) = item { Some(field) } else { None };
    match &mut item {
        Item::Time(time) => **time = saved.count(name)?,
        Item::Rows(rows, kind, _) => {
            let shape = saved.shape(name, *kind)?;
            rows.keep(shape[0], shape[1]).ok_or_else(full)?
        }
        Item::Variable(value) => {
            value.resize(saved.shape(name, value.kind())?[0]).ok_or_else(full)?
        }
        Item::Field(field) => {
            field.to_host(true);
            field.keep(&[], true);
        }
        Item::Array(..) => {}
    }
    // SAFETY: invariant 4: what can change is borrowed exclusively.
    unsafe {
        let outcome = block(item, None).map_or(Ok(()), |block| saved.read(name, &block));
        field.iter().for_each(|field| field.write_images());
        outcome
    }
}

//! The processes that share a grid, and what they do together.

mod letter;
#[cfg(feature = "mpi")]
mod mpi;
mod partition;
mod team;

use std::{fmt, ptr};

pub use self::team::Traffic;

pub(crate) use self::letter::Letter;
pub(crate) use self::partition::Partition;
pub(crate) use self::team::{Fold, Session};

use self::team::Team;
use crate::error::Error;

/// The processes that a [`Grid`](crate::Grid) can be [split](crate::Grid::split) over. All of them
/// run the same program, and so make the same calls in the same order.
///
/// ```
/// # use stencil_runtime::prelude::*;
/// #[stencil]
/// fn total(u: &Field<i64, 1>) -> i64 {
///     sum(u)
/// }
///
/// let ranks = Ranks::world()?;
/// let u = Field::from_fn(&Grid::new([100]).split(ranks), |[x]| x as i64)?;
/// assert_eq!(total(&u)?, 4950); // on each rank
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Ranks(Option<&'static Team>);

impl Ranks {
    /// This process alone.
    pub const ONE: Self = Self(None);

    /// All that `mpirun` has started. Without the cargo feature `mpi`, that is [`ONE`](Self::ONE).
    ///
    /// Unless the program has started MPI, this does, and ends it when the process exits. It also gives
    /// rayon's global pool this rank's share of the cores, unless that pool is running or
    /// `RAYON_NUM_THREADS` is set.
    ///
    /// # Errors
    /// [`Error::Ranks`] if MPI has ended, or does not allow calls from several threads in turn. Also if
    /// `mpirun` has started several copies of a program that lacks the feature.
    pub fn world() -> Result<Self, Error> {
        #[cfg(feature = "mpi")]
        return self::mpi::world();
        // Each copy would do all the work, and write the same files.
        #[cfg(not(feature = "mpi"))]
        match ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].iter().find_map(|name| std::env::var(name).ok())
        {
            Some(count) if count != "1" => Err(Error::Ranks {
                problem: format!(
                    "{count} ranks were started, but the cargo feature `mpi` of stencil-runtime is off"
                ),
            }),
            _ => Ok(Self::ONE),
        }
    }

    /// The ranks of a communicator, which all call this. It keeps a duplicate until MPI ends, and
    /// shares out the cores among these ranks as [`world`](Self::world) does.
    ///
    /// # Errors
    /// [`Error::Ranks`] for an intercommunicator, or unless MPI was started with at least
    /// `Threading::Serialized`.
    #[cfg(feature = "mpi")]
    pub fn of(communicator: &impl ::mpi::traits::Communicator) -> Result<Self, Error> {
        self::mpi::of(communicator)
    }

    /// This process's number, from 0.
    pub fn rank(self) -> usize {
        self.0.map_or(0, |team| team.rank)
    }

    /// How many there are.
    pub fn size(self) -> usize {
        self.0.map_or(1, |team| team.size)
    }

    /// The cells that this rank has been sent so far.
    pub fn traffic(self) -> Traffic {
        self.0.map_or_else(Traffic::default, Team::traffic)
    }

    /// What every grid is split over from the start. `STENCIL_TEST_SPLIT` makes that the world, so that
    /// tests need not say so.
    #[inline]
    pub(crate) fn usual() -> Self {
        static USUAL: std::sync::LazyLock<Ranks> = std::sync::LazyLock::new(|| {
            match cfg!(feature = "mpi") && std::env::var_os("STENCIL_TEST_SPLIT").is_some() {
                true => Ranks::world().unwrap(),
                false => Ranks::ONE,
            }
        });
        *USUAL
    }
}

impl PartialEq for Ranks {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.map(ptr::from_ref) == other.0.map(ptr::from_ref)
    }
}

impl Eq for Ranks {}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.size())
    }
}

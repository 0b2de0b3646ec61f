//! Ranks over MPI: its start and its end, the threads of a rank, and the messages.

use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{array, mem, thread};

use mpi::attribute::CommAttribute;
use mpi::collective::SystemOperation;
use mpi::environment::{self, Threading, Universe};
use mpi::request::{self, Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{
    AnyCommunicator, Communicator, CommunicatorCollectives, Destination, Root, Source,
};

use super::team::{Fold, IS_BUSY, Link, Team, Word};
use super::{Letter, Ranks};
use crate::error::Error;

/// MPI counts in `int`s.
const MOST_WORDS: usize = 1 << 27;
const WORD: usize = size_of::<Word>() / size_of::<u64>();
/// The tags of messages.
const POSTED: i32 = 1;
const SWAPPED: i32 = 2;

static TEAMS: Mutex<Vec<(&'static Team, &'static Channel)>> = Mutex::new(Vec::new());
/// If it was started here.
static UNIVERSE: Mutex<Option<Universe>> = Mutex::new(None);

pub(super) fn world() -> Result<Ranks, Error> {
    extern "C" fn finalise() {
        drop(UNIVERSE.lock().unwrap_or_else(PoisonError::into_inner).take());
    }

    static WORLD: LazyLock<Result<Ranks, Error>> = LazyLock::new(|| {
        if environment::is_finalized() {
            return Err(Error::Ranks { problem: "MPI has ended, and cannot start again".into() });
        }
        if let Some((universe, _)) = mpi::initialize_with_threading(Threading::Serialized) {
            *UNIVERSE.lock().unwrap_or_else(PoisonError::into_inner) = Some(universe);
            // SAFETY: the function lasts as long as the process.
            unsafe { libc::atexit(finalise) };
        }
        of(&SimpleCommunicator::world())
    });
    WORLD.clone()
}

pub(super) fn of(communicator: &impl Communicator) -> Result<Ranks, Error> {
    let threading = environment::threading_support();
    if threading < Threading::Serialized {
        let problem = format!(
            "MPI runs with `Threading::{threading:?}`, but calls may come from any thread; start it \
             with `mpi::initialize_with_threading(Threading::Serialized)`, or leave that to `Ranks::world`"
        );
        return Err(Error::Ranks { problem });
    }
    if communicator.test_inter() {
        return Err(Error::Ranks {
            problem: "a grid cannot be split over an intercommunicator".into(),
        });
    }
    let (rank, size) = (communicator.rank() as usize, communicator.size() as usize);
    if size == 1 {
        return Ok(Ranks::ONE);
    }
    share_cores(communicator);
    let channel: &Channel = Box::leak(Box::new(Channel(communicator.duplicate())));
    let team: &Team = Box::leak(Box::new(Team::new(Box::new(channel), rank, size)));
    let mut teams = TEAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if teams.is_empty() {
        SimpleCommunicator::self_comm().set_attr(Farewell);
    }
    teams.push((team, channel));
    Ok(Ranks(Some(team)))
}

/// Ranks are bound to cores of their own, to a socket that some of them share, or not at all.
fn share_cores(communicator: &impl Communicator) {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    let (first, machine) = (cores.first().map_or(0, |core| core.id), communicator.split_shared(0));
    let mut firsts = vec![0; machine.size() as usize];
    machine.all_gather_into(&first, &mut firsts[..]);
    let sharers = firsts.iter().filter(|&&own| own == first).count();
    let threads = thread::available_parallelism().map_or(1, usize::from) / sharers;
    if std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // If the pool is running, the user has chosen.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).build_global();
    }
}

/// `MPI_Finalize` drops the attributes of `MPI_COMM_SELF` first, while all else still works.
#[derive(Clone)]
struct Farewell;

impl CommAttribute for Farewell {}

impl Drop for Farewell {
    /// Goes to the meetings of all its teams at once, until all their ranks have ended.
    fn drop(&mut self) {
        let attend = |(team, channel): (&'static Team, &'static Channel)| {
            let own: &[u64; WORD] = Box::leak(Box::new(bytemuck::must_cast(team.farewell())));
            let heard = &mut Box::leak(Box::new([0_u64; WORD]))[..];
            let greatest = SystemOperation::max();
            (
                team,
                channel,
                channel.0.immediate_all_reduce_into(StaticScope, &own[..], heard, greatest),
            )
        };
        let teams = mem::take(&mut *TEAMS.lock().unwrap_or_else(PoisonError::into_inner));
        IS_BUSY.store(true, Ordering::SeqCst);
        let mut meetings = Vec::from_iter(teams.into_iter().map(attend));
        while !meetings.is_empty() {
            for (team, channel, meeting) in mem::take(&mut meetings) {
                match meeting.test_with_data() {
                    Ok((_, heard)) if team.take_leave(bytemuck::cast_slice(heard)[0]) => {}
                    Ok(_) => meetings.push(attend((team, channel))),
                    Err(meeting) => meetings.push((team, channel, meeting)),
                }
            }
            thread::yield_now();
        }
    }
}

struct Channel(SimpleCommunicator);

// SAFETY: MPI allows calls from any thread in turn, and `IS_BUSY` keeps them apart.
unsafe impl Sync for Channel {}

impl Link for &'static Channel {
    /// It is immediate, since only that matches the one of a [`Farewell`].
    fn meet(&self, own: Word) -> Word {
        let (own, mut heard): ([u64; WORD], [u64; WORD]) =
            (bytemuck::must_cast(own), array::repeat(0));
        request::scope(|scope| {
            let greatest = SystemOperation::max();
            self.0.immediate_all_reduce_into(scope, &own[..], &mut heard[..], greatest).wait();
        });
        bytemuck::must_cast(heard)
    }

    fn fold(&self, words: &mut [u64], how: Fold) {
        let operation = match how {
            Fold::Sum => SystemOperation::sum(),
            Fold::Greatest => SystemOperation::max(),
            Fold::Or => SystemOperation::bitwise_or(),
        };
        for part in words.chunks_mut(MOST_WORDS) {
            self.0.all_reduce_into(&part.to_vec(), part, operation);
        }
    }

    fn broadcast(&self, root: usize, bytes: &mut Vec<u8>) {
        let (root, mut len) = (self.0.process_at_rank(root as i32), bytes.len());
        root.broadcast_into(&mut len);
        bytes.resize(len, 0);
        bytes.chunks_mut(MOST_WORDS).for_each(|part| root.broadcast_into(part));
    }

    fn post<'a>(&self, outgoing: &'a [Letter]) -> Vec<Letter> {
        let (mut counts, mut expected) = (vec![0_u32; self.0.size() as usize], 0_u32);
        outgoing.iter().for_each(|own| counts[own.rank] += 1);
        self.0.reduce_scatter_block_into(&counts, &mut expected, SystemOperation::sum());
        request::scope(|scope| {
            let send = |Letter { rank, words }: &'a Letter| {
                self.0.process_at_rank(*rank as i32).immediate_send_with_tag(
                    scope,
                    &words[..],
                    POSTED,
                )
            };
            let requests = Vec::from_iter(outgoing.iter().map(send));
            let receive = |_| {
                let (words, status) = self.0.any_process().receive_vec_with_tag(POSTED);
                Letter { rank: status.source_rank() as usize, words }
            };
            let incoming = (0..expected).map(receive).collect();
            requests.into_iter().for_each(Request::wait_without_status);
            incoming
        })
    }

    fn swap(
        &self,
        outgoing: &[Letter],
        incoming: &mut [Letter],
        meanwhile: &mut dyn FnMut(&mut dyn FnMut()),
    ) {
        request::scope(|scope| {
            let mut requests = Vec::new();
            for Letter { rank, words } in incoming {
                let sender = self.0.process_at_rank(*rank as i32);
                requests.extend(
                    words
                        .chunks_mut(MOST_WORDS)
                        .map(|part| sender.immediate_receive_into_with_tag(scope, part, SWAPPED)),
                );
            }
            for Letter { rank, words } in outgoing {
                let receiver = self.0.process_at_rank(*rank as i32);
                requests.extend(
                    words
                        .chunks(MOST_WORDS)
                        .map(|part| receiver.immediate_send_with_tag(scope, part, SWAPPED)),
                );
            }
            // Most libraries move large messages only while they are being called.
            meanwhile(&mut || {
                requests = mem::take(&mut requests)
                    .into_iter()
                    .filter_map(|own| own.test().err())
                    .collect()
            });
            requests.into_iter().for_each(Request::wait_without_status);
        });
    }
}

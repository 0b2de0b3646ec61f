//! Zeroed, aligned memory.

use std::alloc::{self, Layout};
use std::mem;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapOptions, MmapRaw};

use super::layout::LINE;
use crate::threads;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, storage gets huge pages of its own: they fill the caches' sets evenly, which
/// scattered small pages do not.
const MAPPED: usize = HUGE_PAGE / 4;

pub(crate) struct Storage {
    start: *mut u8,
    pub size: usize,
    owner: Owner,
    /// Whether it has yet to be given memory.
    is_untouched: bool,
}

// SAFETY: invariant 1: it owns its bytes.
unsafe impl Send for Storage {}

// SAFETY: it only hands out its address.
unsafe impl Sync for Storage {}

enum Owner {
    Heap(NonNull<u8>, Layout),
    Mapping(#[expect(dead_code, reason = "unmapped when dropped")] MmapRaw),
}

impl Storage {
    /// `size` bytes that start on a cache line, or `None` if the system refuses. Large storage is
    /// backed by memory only where it is touched.
    pub fn zeroed(size: usize) -> Option<Self> {
        if size < MAPPED {
            Self::on_heap(size)
        } else {
            Self::mapped(size, &MmapOptions::new(), Some(0..size))
        }
    }

    /// The same, of which only a share will be touched, so that it may be larger than the machine's
    /// memory. In each of `parts` equal parts, most of the `dense` bytes will be.
    pub fn sparse(size: usize, parts: usize, dense: Range<usize>) -> Option<Self> {
        if size < MAPPED {
            return Self::on_heap(size);
        }
        let dense = (0..parts)
            .map(|part| size / parts * part)
            .map(|first| first + dense.start..first + dense.end);
        let mut storage = Self::mapped(size, MmapOptions::new().no_reserve_swap(), dense)?;
        storage.is_untouched = false;
        Some(storage)
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Before one thread fills it: has each thread touch its share of each of `parts` equal parts. The
    /// system puts a page near the core that touches it first, and tiles are shared out alike.
    pub fn distribute(&mut self, parts: usize) {
        let part = self.size / parts;
        if !mem::take(&mut self.is_untouched) || part < 2 * HUGE_PAGE {
            return;
        }
        let (storage, shares) = (&*self, rayon::current_num_threads());
        let touch = |_, share: usize| {
            let [start, end] = [share, share + 1].map(|cut| part / shares * cut);
            for first in (0..parts).map(|number| number * part) {
                for offset in (first + start..first + end).step_by(PAGE) {
                    let byte = storage.start().wrapping_add(offset);
                    // SAFETY: invariant 1; the borrow is exclusive, and shares do not overlap.
                    unsafe { byte.write_volatile(byte.read()) }
                }
            }
        };
        threads::run(shares, 1, &|_| shares, &touch, &|| false, &mut |_| ());
    }

    fn on_heap(size: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.max(1), LINE).ok()?;
        // SAFETY: the layout is not empty. This sets up invariant 1.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self {
            start: start.as_ptr(),
            size,
            owner: Owner::Heap(start, layout),
            is_untouched: false,
        })
    }

    /// The `dense` bytes get huge pages, and the others do not.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn mapped(
        size: usize,
        options: &MmapOptions,
        dense: impl IntoIterator<Item = Range<usize>>,
    ) -> Option<Self> {
        // Equal points of different fields should not compete for one cache set.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let stagger = MADE.fetch_add(1, Ordering::Relaxed) % 16 * 9 * LINE;

        let pages = size.checked_add(stagger)?.checked_next_multiple_of(HUGE_PAGE)?;
        let mapping =
            MmapRaw::from(options.clone().len(pages.checked_add(HUGE_PAGE)?).map_anon().ok()?);
        let lead = mapping.as_mut_ptr().addr().wrapping_neg() % HUGE_PAGE;
        // Only hints: without huge pages, fields are merely slower.
        #[cfg(target_os = "linux")]
        {
            let _ = mapping.advise(memmap2::Advice::NoHugePage);
            for Range { start, end } in dense.into_iter().filter(|own| !own.is_empty()) {
                let (start, end) =
                    (start / HUGE_PAGE * HUGE_PAGE, (end + stagger).next_multiple_of(HUGE_PAGE));
                let _ = mapping.advise_range(memmap2::Advice::HugePage, lead + start, end - start);
            }
        }
        let start = mapping.as_mut_ptr().wrapping_add(lead + stagger);
        Some(Self { start, size, owner: Owner::Mapping(mapping), is_untouched: true })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Owner::Heap(start, layout) = self.owner {
            // SAFETY: invariant 1; `on_heap` allocated it with this layout.
            unsafe { alloc::dealloc(start.as_ptr(), layout) }
        }
    }
}

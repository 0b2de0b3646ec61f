//! A box that may outlive what its content borrows, as long as it is only dropped.

use std::alloc::{self, Layout};
use std::mem;
use std::ptr::NonNull;

/// Dropping it frees the memory and forgets the content, so the borrow checker sees no use of that.
pub(super) struct Kept<T: ?Sized> {
    content: NonNull<T>,
    memory: Memory,
}

struct Memory(*mut u8, Layout);

impl<T: ?Sized> Kept<T> {
    pub fn new(content: Box<T>) -> Self {
        let (layout, content) = (Layout::for_value(&*content), NonNull::from(Box::leak(content)));
        Self { content, memory: Memory(content.as_ptr().cast(), layout) }
    }

    pub fn get_mut(&mut self) -> &mut T {
        // SAFETY: it owns the content, which is whole as long as `T`'s lifetimes last.
        unsafe { self.content.as_mut() }
    }

    pub fn into_box(self) -> Box<T> {
        mem::forget(self.memory);
        // SAFETY: `new` took it from a box, and nothing else owns it now.
        unsafe { Box::from_raw(self.content.as_ptr()) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.1.size() > 0 {
            // SAFETY: a box allocated it with this layout.
            unsafe { alloc::dealloc(self.0, self.1) }
        }
    }
}

//! The invariants that `unsafe` code in this project rests on. Each block names those it needs.
//!
//! 1. **Storage.** A `Storage` owns its bytes, which start as zeros, and a `RawField`'s view
//!    addresses a distinct, aligned element inside them for each component of each cell of its
//!    interior and halo.
//! 2. **Types.** A `Field<T, N>` wraps a `RawField` of `T`'s kind and components, and a view of some
//!    kind only ever has values of that kind written to it. So a `bool` is always 0 or 1.
//! 3. **Halos behind `&`.** Through a shared reference only halo cells are written, only while the
//!    halo is marked as out of date, and under the lock that marks it. Whoever reads a halo first
//!    brings it up to date, and only `&mut` can put it out of date again.
//! 4. **Borrows.** An `Operand` comes from a borrow that lasts as long as it does, and that is
//!    exclusive if the kernel may write to it. So no output overlaps another argument.
//! 5. **Description.** Generated code loads only within the extents and regions that its stage in
//!    the `Schedule` lists, stores only at the current point of the buffers that the stage writes,
//!    and uses the element types of its signature. Within a pass, one point needs what another
//!    writes only along the pass's uncut axes, or through a temporary that each box has to itself.
//!    A pass that is `in_place` is the exception: its neighbouring tiles take turns.
//! 6. **Checked reach.** Before anything runs, all that the stages read of a field is checked to
//!    lie in it or its halo, and a box never needs more than the whole call does. What a call's
//!    boundary supplies is staged or copied. A temporary has memory wherever it is used. No
//!    argument has so many points that an index or a size overflows.
//! 7. **Tiles.** Tiles that may run at the same time never write what the other reads or writes,
//!    and a phase starts only after all of the one before it has finished.
//! 8. **Instruction sets.** A value of an `Isa` type exists only on a CPU that has that set.
//! 9. **Uniforms.** A kernel's uniform code runs on other threads only to compute a deferred
//!    uniform, and generated code that defers one requires its uniform parameters to be `Sync`.
//! 10. **Tables.** A table's address and length in a step's slots are those of a parameter, or of a
//!     copy that lasts as long as the slots do. A deferred slot is read only if the uniform code
//!     has set it, on the branches that it took at first.
//! 11. **Handles.** A handle has the type of the borrow that its program keeps the address of, and
//!     a key that no other has. The program borrows from that address once at a time, and refuses a
//!     call in which a written argument shares a handle with another.
//! 12. **Jobs.** A helper counts itself inside a crew before it looks for the job's address, and until
//!     it is done with it. The job's owner clears that address, and goes on only when none is inside.
//! 13. **GPUs.** Each address that a GPU is given lies in memory that is freed only behind the work that
//!     uses it, on the one stream. Invariants 5 and 6 hold there too, but a vector may reach up to 32 bytes
//!     beyond a checked cell, where the margin of the memory is; what it finds there is not used.
//! 14. **Mirrors.** A GPU's copy of a field gets ahead of the host's only under an exclusive borrow, and
//!     whatever uses the host's cells first brings them up to date, under the mirror's lock.
//! 15. **Ghosts.** A rank reads and lends out only cells of a split field that are up to date there. Through a
//!     shared reference it writes only others, and their images, and only while it is in a session with the
//!     other ranks, of which it has one at a time. Only `&mut` puts a cell out of date.

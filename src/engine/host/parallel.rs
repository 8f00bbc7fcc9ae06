//! How work is spread over threads and SIMD lanes.

use faer::Par;

/// Threads for one matrix. They pay only for a large one, in a batch too small to occupy them.
pub(super) fn parallelism(count: usize, order: usize) -> Par {
    const SMALLEST_PARALLEL_ORDER: usize = 256;
    match count < rayon::current_num_threads() && order >= SMALLEST_PARALLEL_ORDER {
        #[cfg(not(target_family = "wasm"))]
        true => Par::rayon(0),
        _ => Par::Seq,
    }
}

/// The fewest matrices of `entries` entries that are worth giving to another thread.
pub(super) fn least_share(entries: usize) -> usize {
    const ENTRIES_PER_SHARE: usize = 1024;
    ENTRIES_PER_SHARE.div_ceil(entries)
}

/// Runs `work` compiled for the widest vectors that this CPU has. Only what is inlined into it gains, and no
/// result changes.
#[inline(always)]
pub(super) fn with_simd<R>(work: impl FnOnce() -> R) -> R {
    faer::traits::pulp::Arch::new().dispatch(work)
}

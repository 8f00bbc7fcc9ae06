//! Buffers of one word throughout.

use cubecl::prelude::*;

use super::buffer::Buffer;
use super::gpu::Gpu;
use super::launch::flat_pos;

/// By a launch, which a graph can capture on every runtime, unlike an upload.
pub(crate) fn filled_words(gpu: &Gpu, len: usize, word: u32) -> Buffer {
    let words = gpu.alloc::<u32>(len);
    // SAFETY: the kernel stops at `len`.
    unsafe {
        fill_words::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(len),
            gpu.flat_dim(),
            words.arg::<u32>(),
            len,
            word,
        );
    }
    words
}

#[cube(launch_unchecked)]
fn fill_words(words: &mut [u32], len: usize, word: u32) {
    if flat_pos() < len {
        words[flat_pos()] = word;
    }
}

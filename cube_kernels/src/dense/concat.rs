//! Joins buffers, and takes parts of them.

use std::ops::Range;

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, flat_pos};

/// Of buffers that each hold the results of so many matrices. Panics unless all have the same words per matrix.
pub fn concat(gpu: &Gpu, pieces: &[(usize, Buffer)]) -> Buffer {
    let words = pieces[0].1.len::<u32>() / pieces[0].0;
    let whole = gpu.alloc::<u32>(pieces.iter().map(|piece| piece.0 * words).sum());
    let mut start = 0;
    for (count, piece) in pieces {
        assert_eq!(piece.len::<u32>(), count * words, "a result has padding");
        copy(gpu, piece, 0..count * words, &whole, start);
        start += count * words;
    }
    whole
}

/// These words, for reading. They are copied unless they are the whole buffer.
pub fn slice(gpu: &Gpu, words: &Buffer, range: Range<usize>) -> Buffer {
    if range == (0..words.len::<u32>()) {
        return words.clone();
    }
    let piece = gpu.alloc::<u32>(range.len());
    copy(gpu, words, range, &piece, 0);
    piece
}

fn copy(gpu: &Gpu, from: &Buffer, range: Range<usize>, to: &Buffer, start: usize) {
    assert!(
        range.end <= from.len::<u32>()
            && start + range.len() <= to.len::<u32>().min(u32::MAX as usize)
    );
    // SAFETY: both ranges were just checked.
    unsafe {
        copy_words::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(range.len()),
            gpu.flat_dim(),
            from.arg::<u32>(),
            to.arg::<u32>(),
            SpanLaunch::new(range.start, start, range.len()),
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct Span {
    from: usize,
    to: usize,
    len: usize,
}

#[cube(launch_unchecked)]
fn copy_words(from: &[u32], to: &mut [u32], span: Span) {
    if flat_pos() < span.len {
        to[span.to + flat_pos()] = from[span.from + flat_pos()];
    }
}

//! The [interchanges and scales](eigencube_base::lu) of an LU factorisation.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::lu::{ROWS, indices_len, origins_start};

use crate::device::{Buffer, Gpu};

#[derive(CubeType, CubeLaunch)]
pub struct Indices {
    words: Box<[i32]>,
    /// Zero if nothing is interchanged or scaled.
    side: usize,
    len: usize,
    rows_start: usize,
    cols_start: usize,
}

impl Indices {
    /// Uninitialised.
    pub fn alloc(gpu: &Gpu, shape: Shape) -> Buffer {
        gpu.alloc::<i32>(shape.count * indices_len(shape.rows.max(shape.cols)))
    }

    /// Those of matrices of this `shape`, or of their `adjoint`s. Panics unless the buffer holds them.
    pub fn of(words: &Buffer, shape: Shape, adjoint: bool) -> IndicesLaunch {
        let side = shape.rows.max(shape.cols);
        assert!(
            (shape.count * indices_len(side)..=u32::MAX as usize).contains(&words.len::<i32>())
        );
        let [rows, cols] = [adjoint, !adjoint].map(|axis| origins_start(side, axis.into()));
        IndicesLaunch::new(words.arg::<i32>(), side, indices_len(side), rows, cols)
    }

    /// Those of factors that have none. The buffer is not read.
    pub fn none(any: &Buffer) -> IndicesLaunch {
        IndicesLaunch::new(any.arg::<i32>(), 0, 0, 0, 0)
    }
}

#[cube]
impl Indices {
    pub fn are_present(&self) -> bool {
        self.side != 0
    }

    fn start(&self, matrix: usize, axis: usize) -> usize {
        matrix * self.len + select(axis == ROWS, self.rows_start, self.cols_start)
    }

    /// The row or column of `A` that the `i`-th of the factors comes from.
    pub fn origin(&self, matrix: usize, axis: usize, i: usize) -> usize {
        if self.are_present() { self.words[self.start(matrix, axis) + i] as usize } else { i }
    }

    /// Of a row or column of `A`.
    pub fn exponent(&self, matrix: usize, axis: usize, origin: usize) -> i32 {
        let mut exponent = 0i32;
        if self.are_present() {
            exponent = self.words[self.start(matrix, axis) + self.side + origin];
        }
        exponent
    }

    pub fn is_odd(&self, matrix: usize) -> bool {
        let mut parity = 0i32;
        if self.are_present() {
            parity = self.words[(matrix + 1) * self.len - 1];
        }
        parity != 0
    }

    pub fn set_origin(&mut self, matrix: usize, axis: usize, i: usize, origin: usize) {
        let at = self.start(matrix, axis) + i;
        self.words[at] = origin as i32;
    }

    pub fn set_exponent(&mut self, matrix: usize, axis: usize, origin: usize, exponent: i32) {
        let at = self.start(matrix, axis) + self.side + origin;
        self.words[at] = exponent;
    }

    pub fn set_parity(&mut self, matrix: usize, interchanges: usize) {
        let at = (matrix + 1) * self.len - 1;
        self.words[at] = (interchanges % 2) as i32;
    }
}

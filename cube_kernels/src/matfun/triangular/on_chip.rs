//! A root, logarithm or power in one launch, on packed triangles in shared memory.

use cubecl::prelude::*;

use super::power::*;
use super::rotation::Line;
use crate::decomp::schur::blocks::Rotation;
use crate::device::gpu::cube_dim;
use crate::group::units::{Crew, Staffing};
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Limits, Matrices};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    OnChip(Staffing),
    /// Tiles and products in global memory. It fits every batch.
    MultiBlock,
}

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        /// Products have work for more units than substitution has.
        const UNITS_PER_LINE: usize = 4;
        let bytes = |staffing: Staffing| {
            points(staffing.capacity, Kind::Power) * 2 * batch.dtype.scalar_bytes()
        };
        Staffing::choose(limits, batch, UNITS_PER_LINE, bytes)
            .map_or(Self::MultiBlock, Self::OnChip)
    }
}

// The triangles. The eigenvalues and the rotations come before them.
/// `X`, and then `R`.
const BASE: usize = 0;
const FRACTION: usize = 1;
const SCRATCH: usize = 2;

fn points(capacity: usize, kind: Kind) -> usize {
    2 * capacity + capacity * (capacity + 1) / 2 * if kind == Kind::Root { 1 } else { 3 }
}

pub(super) fn function<F: Real>(
    gpu: &Gpu,
    staffing: Staffing,
    batch: Batch,
    t: &Matrices,
    recipe: Recipe,
) -> Buffer {
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: the caller checked `t` against `batch`, and that `staffing` holds its order. The output was
    // just allocated for it.
    unsafe {
        function_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(staffing.crews())),
            cube_dim(staffing.units()),
            batch.dtype.parts(),
            t.buffer.arg::<F>(),
            t.view(),
            output.arg::<F>(),
            batch.count,
            batch.order,
            recipe.argument::<F>(),
            staffing,
            recipe.kind,
        );
    }
    output
}

#[derive(CubeType)]
struct Triangles<F: Real> {
    cells: Shared<[Point<F>]>,
    n: usize,
    crew: Crew,
    #[cube(comptime)]
    staffing: Staffing,
}

#[cube]
impl<F: Real> Triangles<F> {
    fn spread(&self, position: usize) -> usize {
        position * comptime![self.staffing.crews()] + self.crew.index
    }

    /// For `i` ≤ `j`.
    fn at(&self, triangle: usize, i: usize, j: usize) -> usize {
        let capacity = comptime![self.staffing.capacity];
        self.spread(
            triangle * comptime![capacity * (capacity + 1) / 2]
                + j * (j + 1) / 2
                + i
                + 2 * capacity,
        )
    }

    fn get(&self, triangle: usize, i: usize, j: usize) -> Point<F> {
        self.cells[self.at(triangle, i, j)]
    }

    fn get_or_zero(&self, triangle: usize, i: usize, j: usize) -> Point<F> {
        select(i <= j, self.get(triangle, min(i, j), j), origin::<F>())
    }

    fn set(&mut self, triangle: usize, i: usize, j: usize, x: Point<F>) {
        let at = self.at(triangle, i, j);
        self.cells[at] = x;
    }

    fn eigenvalue(&self, line: usize) -> Point<F> {
        self.cells[self.spread(line)]
    }

    fn remember(&mut self, line: &Line<F>) {
        let (value, rotation) =
            (self.spread(line.own), self.spread(line.own + comptime![self.staffing.capacity]));
        self.cells[value] = line.value;
        self.cells[rotation] = point::<F>(line.rotation.p, line.rotation.q);
    }

    fn line(&self, own: usize) -> Line<F> {
        let (value, saved) = (
            self.eigenvalue(own),
            self.cells[self.spread(own + comptime![self.staffing.capacity])],
        );
        let other = select(
            im(saved) > F::new(0.0),
            select(im(value) > F::new(0.0), own + 1, max(own, 1usize) - 1),
            own,
        );
        Line::<F> { own, other, value, rotation: Rotation::<F> { p: re(saved), q: im(saved) } }
    }

    fn entries(&self) -> usize {
        self.n * (self.n + 1) / 2
    }

    /// The row and column of one of those. Short and long columns are folded into a rectangle.
    fn place(&self, position: usize) -> (usize, usize) {
        let height = self.n | 1;
        let (i, j) = (position % height, position / height + self.n / 2);
        (select(i <= j, i, i - j - 1), select(i <= j, j, height - 2 - j))
    }

    fn dot(
        &self,
        left: usize,
        right: usize,
        i: usize,
        j: usize,
        first: usize,
        end: usize,
    ) -> Point<F> {
        let mut sum = origin::<F>();
        for k in first..end {
            sum = mul_add(self.get(left, i, k), self.get(right, k, j), sum);
        }
        sum
    }

    /// Replaces `X` by its root, a superdiagonal at a time.
    fn take_root(&mut self, lifts: bool) {
        let (unit, width) = (self.crew.unit, self.crew.width);
        for i in range_stepped(unit, self.n, width) {
            let root =
                diagonal_root::<F>(self.get(BASE, i, i), lifts && is_zero(self.eigenvalue(i)));
            self.set(BASE, i, i, root);
        }
        for distance in 1..self.n {
            self.crew.sync();
            for i in range_stepped(unit, self.n - distance, width) {
                let j = i + distance;
                let rest = self.get(BASE, i, j) - self.dot(BASE, BASE, i, j, i + 1, j);
                let is_null = is_zero(self.eigenvalue(i)) && is_zero(self.eigenvalue(j));
                let x = root_entry::<F>(rest, self.get(BASE, i, i), self.get(BASE, j, j), is_null);
                self.set(BASE, i, j, x);
            }
        }
        self.crew.sync();
    }

    fn needs_root(&mut self, steps: &Steps<F>) -> bool {
        let mut votes = 0u32;
        for j in range_stepped(self.crew.unit, self.n, self.crew.width) {
            let mut norm = F::new(0.0);
            for i in steps.first_row(j)..j + 1 {
                norm += l1_size(self.get(BASE, i, j) - kronecker::<F, Two>(i, j));
            }
            votes |= u32::cast_from(is_far::<F>(norm));
        }
        self.crew.greatest(votes) != 0
    }

    /// From `X` to `W₁`.
    fn approximate(&mut self, steps: &Steps<F>) {
        let (unit, width, terms) = (self.crew.unit, self.crew.width, comptime![degree::<F>()]);
        for i in range_stepped(unit, self.n, width) {
            let r = self.get(BASE, i, i) - kronecker::<F, Two>(i, i);
            self.set(BASE, i, i, r);
        }
        for done in 0..terms {
            self.crew.sync();
            for position in range_stepped(unit, self.entries(), width) {
                let (i, j) = self.place(position);
                let product = self.dot(BASE, FRACTION, i, j, i, select(done == 0, i, j + 1));
                let y = steps.denominator(terms - done, self.get(BASE, i, j), product, i, j);
                // The diagonal is near 1, and is kept inverted.
                self.set(
                    SCRATCH,
                    i,
                    j,
                    select(i == j, scaled(conj(y), reciprocal::<F>(norm_sqr(y))), y),
                );
            }
            self.crew.sync();
            for j in range_stepped(unit, self.n, width) {
                for distance in 0..j + 1 {
                    let i = j - distance;
                    let rest =
                        self.get(BASE, i, j) - self.dot(SCRATCH, FRACTION, i, j, i + 1, j + 1);
                    let w = mul(rest, self.get(SCRATCH, i, i));
                    self.set(FRACTION, i, j, w);
                }
            }
        }
        self.crew.sync();
    }

    fn refresh_diagonal(
        &mut self,
        triangle: usize,
        steps: &Steps<F>,
        squarings: u32,
        #[comptime] kind: Kind,
    ) {
        self.crew.sync();
        for i in range_stepped(self.crew.unit, self.n, self.crew.width) {
            let x = steps.diagonal(self.eigenvalue(i), squarings, kind);
            self.set(triangle, i, i, x);
        }
        self.crew.sync();
    }

    /// From `X` to its logarithm or power. Returns the triangle that holds it.
    fn log_or_power(&mut self, steps: &Steps<F>, #[comptime] kind: Kind) -> usize {
        let (unit, width) = (self.crew.unit, self.crew.width);
        let mut roots = 0u32;
        let mut is_far = self.needs_root(steps);
        while is_far && roots < comptime![most_roots::<F>()] {
            self.take_root(roots == steps.lifting_round);
            is_far = self.needs_root(steps);
            roots += 1;
        }
        self.approximate(steps);
        for position in range_stepped(unit, self.entries(), width) {
            let (i, j) = self.place(position);
            let x = steps.first_entry(self.get(FRACTION, i, j), roots, kind);
            self.set(FRACTION, i, j, x);
        }
        let squarings =
            if comptime![kind == Kind::Power] { roots + steps.doublings } else { 0u32.runtime() };
        let mut result = FRACTION.runtime();
        for done in 0..squarings + 1 {
            self.refresh_diagonal(result, steps, squarings - done, kind);
            if done < squarings {
                let square = FRACTION + SCRATCH - result;
                for position in range_stepped(unit, self.entries(), width) {
                    let (i, j) = self.place(position);
                    let x = self.dot(result, result, i, j, i, j + 1);
                    self.set(square, i, j, x);
                }
                result = square;
            }
        }
        result
    }
}

#[cube(launch_unchecked)]
fn function_on_chip<F: Real, N: Size>(
    t: &[Entry<F, N>],
    view: View,
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    steps: Steps<F>,
    #[comptime] staffing: Staffing,
    #[comptime] kind: Kind,
) {
    let cells = Shared::<[Point<F>]>::new_slice(comptime![
        points(staffing.capacity, kind) * staffing.crews()
    ]);
    let mut triangles = Triangles::<F> { cells, n, crew: Crew::new(staffing), staffing };
    let (matrix, unit, width) =
        (triangles.crew.matrix(), triangles.crew.unit, triangles.crew.width);
    if matrix < count {
        let view = view.matrix(matrix);
        for own in range_stepped(unit, n, width) {
            triangles.remember(&Line::<F>::of::<N>(t, &view, own, n));
        }
        triangles.crew.sync();
        for position in range_stepped(unit, triangles.entries(), width) {
            let (i, j) = triangles.place(position);
            let x = triangles.line(i).triangular::<N>(&triangles.line(j), t, &view);
            triangles.set(BASE, i, j, x);
        }
        triangles.crew.sync();
        let mut result = BASE.runtime();
        if comptime![kind == Kind::Root] {
            triangles.take_root(false);
        } else {
            result = triangles.log_or_power(&steps, kind);
        }
        for position in range_stepped(unit, n * n, width) {
            let (row, col) = (triangles.line(position / n), triangles.line(position % n));
            output[matrix * n * n + position] = narrow::<F, N>(row.left(
                &col,
                triangles.get_or_zero(result, row.own, col.own),
                triangles.get_or_zero(result, row.own, col.other),
                triangles.get_or_zero(result, row.other, col.own),
                triangles.get_or_zero(result, row.other, col.other),
            ));
        }
    }
}

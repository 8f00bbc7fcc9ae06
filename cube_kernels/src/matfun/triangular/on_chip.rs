//! A root, logarithm or power in one launch, on packed triangles in shared memory.

use cubecl::prelude::*;
use eigencube_base::function::{max_roots, pade_degree};

use super::power::*;
use crate::dense::quasi_triangular::{Rotation, RowRotation};
use crate::device::{Buffer, Gpu, cube_dim};
use crate::group::{UnitGroup, UnitGroupConfig, order_of};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

// The triangles. The eigenvalues and the rotations come before them.
/// `X`, and then `R`.
const BASE: usize = 0;
const FRACTION: usize = 1;
const SCRATCH: usize = 2;

/// The complex numbers that one matrix needs in shared memory.
pub(super) fn shared_points(capacity: usize, kind: Kind) -> usize {
    2 * capacity + capacity * (capacity + 1) / 2 * if kind == Kind::Root { 1 } else { 3 }
}

pub(super) fn function<F: Real>(
    gpu: &Gpu,
    config: UnitGroupConfig,
    t: &Matrices,
    method: Method,
) -> Buffer {
    let batch = t.batch();
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: the caller checked that `config` holds the order of `t`, and the output was just allocated for it.
    unsafe {
        function_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(config.groups())),
            cube_dim(config.units()),
            batch.dtype.parts(),
            OperandsLaunch::new(t.arg(), output.arg::<F>()),
            method.arg::<F>(),
            config,
        );
    }
    output
}

/// `T`, and the dense `f(T)`.
#[derive(CubeType, CubeLaunch)]
struct Operands<F: Real, N: Size> {
    t: Operand<F, N>,
    output: Box<[Entry<F, N>]>,
}

#[derive(CubeType)]
struct Triangles<F: Real> {
    cells: Shared<[Point<F>]>,
    n: usize,
    group: UnitGroup,
}

#[cube]
impl<F: Real> Triangles<F> {
    fn interleaved(&self, position: usize) -> usize {
        position * comptime![self.group.config.groups()] + self.group.index
    }

    /// For `i` ≤ `j`.
    fn at(&self, triangle: usize, i: usize, j: usize) -> usize {
        let capacity = comptime![self.group.config.capacity];
        self.interleaved(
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

    fn eigenvalue(&self, row: usize) -> Point<F> {
        self.cells[self.interleaved(row)]
    }

    fn set_rotation(&mut self, row: &RowRotation<F>) {
        let (value, rotation) = (
            self.interleaved(row.own),
            self.interleaved(row.own + comptime![self.group.config.capacity]),
        );
        self.cells[value] = row.value;
        self.cells[rotation] = point::<F>(row.rotation.p, row.rotation.q);
    }

    fn rotation(&self, own: usize) -> RowRotation<F> {
        let (value, saved) = (
            self.eigenvalue(own),
            self.cells[self.interleaved(own + comptime![self.group.config.capacity])],
        );
        let other = select(
            im(saved) > F::new(0.0),
            select(im(value) > F::new(0.0), own + 1, max(own, 1usize) - 1),
            own,
        );
        RowRotation::<F> {
            own,
            other,
            value,
            rotation: Rotation::<F> { p: re(saved), q: im(saved) },
        }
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
    fn take_root(&mut self, perturbs: bool) {
        let (unit, width) = (self.group.unit, self.group.width);
        for i in range_stepped(unit, self.n, width) {
            let root =
                diagonal_root::<F>(self.get(BASE, i, i), perturbs && is_zero(self.eigenvalue(i)));
            self.set(BASE, i, i, root);
        }
        for distance in 1..self.n {
            self.group.sync();
            for i in range_stepped(unit, self.n - distance, width) {
                let j = i + distance;
                let rest = self.get(BASE, i, j) - self.dot(BASE, BASE, i, j, i + 1, j);
                let is_null = is_zero(self.eigenvalue(i)) && is_zero(self.eigenvalue(j));
                let x = root_entry::<F>(rest, self.get(BASE, i, i), self.get(BASE, j, j), is_null);
                self.set(BASE, i, j, x);
            }
        }
        self.group.sync();
    }

    fn needs_root(&mut self, steps: &Steps<F>) -> bool {
        let mut votes = 0u32;
        for j in range_stepped(self.group.unit, self.n, self.group.width) {
            let mut norm = F::new(0.0);
            for i in steps.first_row(j)..j + 1 {
                norm += l1_size(self.get(BASE, i, j) - kronecker::<F, Two>(i, j));
            }
            votes |= u32::cast_from(is_far::<F>(norm));
        }
        self.group.greatest(votes) != 0
    }

    /// From `X` to `W₁`.
    fn approximate(&mut self, steps: &Steps<F>) {
        let (unit, width, terms) =
            (self.group.unit, self.group.width, comptime![pade_degree(F::PRECISION)]);
        for i in range_stepped(unit, self.n, width) {
            let r = self.get(BASE, i, i) - kronecker::<F, Two>(i, i);
            self.set(BASE, i, i, r);
        }
        for done in 0..terms {
            self.group.sync();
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
            self.group.sync();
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
        self.group.sync();
    }

    fn refresh_diagonal(&mut self, triangle: usize, steps: &Steps<F>, squarings: u32) {
        self.group.sync();
        for i in range_stepped(self.group.unit, self.n, self.group.width) {
            let x = steps.diagonal(self.eigenvalue(i), squarings);
            self.set(triangle, i, i, x);
        }
        self.group.sync();
    }

    /// From `X` to its logarithm or power. Returns the triangle that holds it.
    fn log_or_power(&mut self, steps: &Steps<F>) -> usize {
        let (unit, width) = (self.group.unit, self.group.width);
        let mut roots = 0u32;
        let mut is_far = self.needs_root(steps);
        while is_far && roots < comptime![max_roots(F::PRECISION)] {
            self.take_root(roots == steps.perturbation_round);
            is_far = self.needs_root(steps);
            roots += 1;
        }
        self.approximate(steps);
        for position in range_stepped(unit, self.entries(), width) {
            let (i, j) = self.place(position);
            let x = steps.first_entry(self.get(FRACTION, i, j), roots);
            self.set(FRACTION, i, j, x);
        }
        let squarings = if comptime![steps.kind == Kind::Power] {
            roots + steps.extra_squarings
        } else {
            0u32.runtime()
        };
        let mut result = FRACTION.runtime();
        for done in 0..squarings + 1 {
            self.refresh_diagonal(result, steps, squarings - done);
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
    operands: &mut Operands<F, N>,
    steps: Steps<F>,
    #[comptime] config: UnitGroupConfig,
) {
    let n = order_of(operands.t.rows, config);
    let kind = comptime![steps.kind];
    let cells = Shared::<[Point<F>]>::new_slice(comptime![
        shared_points(config.capacity, kind) * config.groups()
    ]);
    let mut triangles = Triangles::<F> { cells, n, group: UnitGroup::new(config) };
    let (matrix, unit, width) =
        (triangles.group.matrix(), triangles.group.unit, triangles.group.width);
    if matrix < operands.t.count {
        let view = operands.t.view.matrix(matrix);
        for own in range_stepped(unit, n, width) {
            triangles.set_rotation(&RowRotation::<F>::of::<N>(&operands.t.entries, &view, own, n));
        }
        triangles.group.sync();
        for position in range_stepped(unit, triangles.entries(), width) {
            let (i, j) = triangles.place(position);
            let x = triangles.rotation(i).triangular::<N>(
                &triangles.rotation(j),
                &operands.t.entries,
                &view,
            );
            triangles.set(BASE, i, j, x);
        }
        triangles.group.sync();
        let mut result = BASE.runtime();
        if comptime![kind == Kind::Root] {
            triangles.take_root(false);
        } else {
            result = triangles.log_or_power(&steps);
        }
        for position in range_stepped(unit, n * n, width) {
            let (row, col) = (triangles.rotation(position / n), triangles.rotation(position % n));
            operands.output[matrix * n * n + position] = narrow::<F, N>(row.left(
                &col,
                triangles.get_or_zero(result, row.own, col.own),
                triangles.get_or_zero(result, row.own, col.other),
                triangles.get_or_zero(result, row.other, col.own),
                triangles.get_or_zero(result, row.other, col.other),
            ));
        }
    }
}

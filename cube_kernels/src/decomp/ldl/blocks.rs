//! Solving with a 2×2 block of `D`.

use cubecl::prelude::*;

use super::form::Form;
use super::problem::Pivoted;
use crate::scalar::*;
use crate::view::View;

/// `[[a, b*], [b, c]]`, divided by `scale`. Its determinant itself may overflow or underflow.
#[derive(CubeType)]
pub struct Pair<F: Real, N: Size> {
    a: Entry<F, N>,
    b: Entry<F, N>,
    b_star: Entry<F, N>,
    c: Entry<F, N>,
    /// `b`, or its modulus in a Hermitian matrix.
    pub scale: Entry<F, N>,
    /// The determinant over `scale²`.
    pub determinant: Entry<F, N>,
}

#[cube]
impl<F: Real, N: Size> Pair<F, N> {
    pub fn new(form: &Form, a: Entry<F, N>, b: Entry<F, N>, c: Entry<F, N>) -> Pair<F, N> {
        let scale = select(form.hermitian != 0, from_real::<F, N>(modulus(b)), b);
        let (a, b, c) = (divided(a, scale), divided(b, scale), divided(c, scale));
        let determinant = mul_add(a, c, from_real::<F, N>(F::new(-1.0)));
        Pair::<F, N> { a, b, b_star: form.star(b), c, scale, determinant }
    }

    /// The stored block whose first column is `k`, in the matrix at `view`.
    pub fn at(factors: &Pivoted<F, N>, view: &View, k: usize) -> Pair<F, N> {
        let a = factors.diagonal(view, k);
        let c = factors.diagonal(view, k + 1);
        Pair::<F, N>::new(&factors.form, a, factors.ld.entries[view.index(k + 1, k)], c)
    }

    /// The inverse times the column `(x, y)`.
    pub fn solve_column(&self, x: Entry<F, N>, y: Entry<F, N>) -> (Entry<F, N>, Entry<F, N>) {
        let (x, y) = (divided(x, self.scale), divided(y, self.scale));
        (self.minor(self.c, x, self.b_star, y), self.minor(self.a, y, self.b, x))
    }

    /// The row `(x, y)` times the inverse.
    pub fn solve_row(&self, x: Entry<F, N>, y: Entry<F, N>) -> (Entry<F, N>, Entry<F, N>) {
        let (x, y) = (divided(x, self.scale), divided(y, self.scale));
        (self.minor(self.c, x, self.b, y), self.minor(self.a, y, self.b_star, x))
    }

    fn minor(&self, p: Entry<F, N>, x: Entry<F, N>, q: Entry<F, N>, y: Entry<F, N>) -> Entry<F, N> {
        divided(mul_add(p, x, -mul(q, y)), self.determinant)
    }
}

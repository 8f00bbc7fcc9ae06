//! The form that every gradient through an SVD has:
//!
//! ```text
//! gA = U C Vᴴ + L Vᴴ + U R,    L = (I − UUᴴ) gU diag(d),    R = diag(d) gVᴴ (I − VVᴴ).
//! ```
//!
//! A [`Core`] gives `C` and `d`. `L` is zero if `U` is square, and `R` if `V` is. Townsend, "Differentiating the singular
//! value decomposition" (2016), and for functions `U f(S) Vᴴ` Noferini, "A formula for the Fréchet derivative of a generalized
//! matrix function", SIMAX 38 (2017).

use eigencube_base::Shape;
use eigencube_base::svd::{Core, Sizes};

use super::call::Call;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::{Lines, Term};
use crate::engine::fused::svd::CoreOperands;

/// Singular triplets on their engine.
pub(super) struct Basis<'a, 'b, E: Engine> {
    pub engine: &'a E,
    pub call: Call,
    pub u: &'a E::Buffer<'b>,
    pub values: &'a E::Buffer<'b>,
    pub vh: &'a E::Buffer<'b>,
    pub scales: &'a E::Buffer<'b>,
}

impl<'a, 'b, E: Engine> Basis<'a, 'b, E> {
    pub fn new(engine: &'a E, call: Call, [u, values, vh, scales]: [&'a E::Buffer<'b>; 4]) -> Self {
        Self { engine, call, u, values, vh, scales }
    }

    fn sizes(&self) -> Sizes {
        self.call.sizes
    }

    pub fn is_u_square(&self) -> bool {
        self.sizes().depth == self.call.shape().rows
    }

    pub fn is_v_square(&self) -> bool {
        self.sizes().depth == self.call.shape().cols
    }

    /// `x + weight·y`.
    pub fn sum(
        &self,
        shape: Shape,
        x: &E::Buffer<'b>,
        weight: f64,
        y: &E::Buffer<'static>,
    ) -> E::Buffer<'static> {
        self.engine.geam(
            shape,
            None,
            &[Term::new(x, Plain, shape), Term::new(E::shortened(y), Plain, shape).times(weight)],
        )
    }

    /// `U diag(weights) Vᴴ`, or its adjoint.
    pub fn weighted(&self, form: Form, weights: &E::Buffer<'_>) -> E::Buffer<'static> {
        let Self { engine, u, vh, .. } = *self;
        let (left, shape) = (
            engine.dgmm(self.sizes().u(), u, Lines::Columns, weights),
            form.stored(self.call.shape()).product(self.sizes().depth),
        );
        match form {
            Plain => engine.gemm(shape, [Plain; 2], &left, vh),
            Adjoint => engine.gemm(shape, [Adjoint; 2], vh, &left),
        }
    }

    /// `Uᴴ x`, for an `x` like `U`.
    pub fn along_u(&self, x: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.engine.gemm(
            self.sizes().core().shape().product(self.call.shape().rows),
            [Adjoint, Plain],
            self.u,
            x,
        )
    }

    /// `Vᴴ xᴴ`, for an `x` like `Vᴴ`.
    pub fn along_v(&self, x: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.engine.gemm(
            self.sizes().core().shape().product(self.call.shape().cols),
            [Plain, Adjoint],
            self.vh,
            x,
        )
    }

    /// `L`, for `x` in the place of `gU` and its part [`along`](Self::along_u) `U`.
    pub fn beyond_u(
        &self,
        x: &E::Buffer<'b>,
        along: &E::Buffer<'_>,
        d: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let shape = self.sizes().u();
        let within = self.engine.gemm(shape.product(shape.cols), [Plain; 2], self.u, along);
        self.engine.dgmm(shape, &self.sum(shape, x, -1.0, &within), Lines::Columns, d)
    }

    /// `R`, for `x` in the place of `gVᴴ`. When `along` enters in its form, it is `x V`.
    pub fn beyond_v(
        &self,
        x: &E::Buffer<'b>,
        (form, along): (Form, &E::Buffer<'_>),
        d: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let shape = self.sizes().vh();
        let within = self.engine.gemm(shape.product(shape.rows), [form, Plain], along, self.vh);
        self.engine.dgmm(shape, &self.sum(shape, x, -1.0, &within), Lines::Rows, d)
    }

    /// `gA` from `C`, `L` and `R`. It is zero for a matrix whose `status` is a failure.
    pub fn assemble(
        &self,
        core: &E::Buffer<'_>,
        [left, right]: [Option<E::Buffer<'static>>; 2],
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let (Self { engine, u, vh, .. }, sizes) = (self, self.sizes());
        let product = |shape: Shape, x: &E::Buffer<'_>, y: &E::Buffer<'_>| {
            engine.gemm(shape.product(sizes.depth), [Plain; 2], x, y)
        };
        let plus = |shape, x: E::Buffer<'static>, y: Option<E::Buffer<'static>>| match y {
            Some(y) => self.sum(shape, E::shortened(&x), 1.0, &y),
            None => x,
        };
        let gradient = if sizes.shape.rows >= sizes.shape.cols {
            let inner =
                product(sizes.shape, &plus(sizes.u(), product(sizes.u(), u, core), left), vh);
            plus(sizes.shape, inner, right.map(|right| product(sizes.shape, u, &right)))
        } else {
            let inner =
                product(sizes.shape, u, &plus(sizes.vh(), product(sizes.vh(), core, vh), right));
            plus(sizes.shape, inner, left.map(|left| product(sizes.shape, &left, vh)))
        };
        engine.zero_failed(sizes.shape, gradient, status)
    }

    /// `gA` in [one step](crate::engine::fused::svd::SvdSteps::fused_singular_gradient), if the engine has one.
    pub fn fused(
        &self,
        core: Core,
        weights: &E::Buffer<'_>,
        grads: (Form, [&E::Buffer<'_>; 2]),
        status: &E::Buffer<'_>,
    ) -> Option<E::Buffer<'static>> {
        if !(self.is_u_square() && self.is_v_square()) {
            return None;
        }
        let (batch, rule) = (self.sizes().core(), self.call.rule(core));
        let triplets = [self.u, self.values, self.vh, self.scales];
        self.engine.fused_singular_gradient(batch, rule, triplets, weights, grads, status)
    }

    /// `C` and `d` for a `core` that reads only `X` and the `weights`.
    pub fn core(
        &self,
        core: Core,
        x: &E::Buffer<'static>,
        weights: &E::Buffer<'b>,
    ) -> [E::Buffer<'static>; 2] {
        let Self { values, scales, .. } = *self;
        let operands = CoreOperands {
            products: [E::shortened(x); 2],
            values,
            scales,
            weights,
            levels: [values; 2],
        };
        self.engine.singular_core(self.sizes().core(), self.call.rule(core), operands)
    }

    /// The gradient of `U diag(weights) Vᴴ` for a thin decomposition, from the gradient `g` that enters in its form.
    pub fn of_function(
        &self,
        core: Core,
        weights: &E::Buffer<'b>,
        (form, g): (Form, &E::Buffer<'_>),
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        if let Some(gradient) = self.fused(core, weights, (form, [g; 2]), status) {
            return gradient;
        }
        let (engine, sizes) = (self.engine, self.sizes());
        let again = |shape, lines, x, d: &E::Buffer<'_>| {
            if core == Core::Inverse { engine.dgmm(shape, &x, lines, d) } else { x }
        };
        if self.is_v_square() {
            let of_u = engine.gemm(sizes.u().product(sizes.depth), [form, Adjoint], g, self.vh);
            let x = self.along_u(&of_u);
            let [c, d] = self.core(core, &x, weights);
            let left = (!self.is_u_square()).then(|| {
                again(sizes.u(), Lines::Columns, self.beyond_u(E::shortened(&of_u), &x, &d), &d)
            });
            self.assemble(&c, [left, None], status)
        } else {
            let of_vh = engine.gemm(sizes.vh().product(sizes.depth), [Adjoint, form], self.u, g);
            let x = engine.gemm(
                sizes.core().shape().product(sizes.shape.cols),
                [Plain, Adjoint],
                &of_vh,
                self.vh,
            );
            let [c, d] = self.core(core, &x, weights);
            let right = again(
                sizes.vh(),
                Lines::Rows,
                self.beyond_v(E::shortened(&of_vh), (Plain, &x), &d),
                &d,
            );
            self.assemble(&c, [None, Some(right)], status)
        }
    }
}

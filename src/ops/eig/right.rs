//! `A V = V diag(w)`, and its backward pass.
//!
//! `V` may be singular where the loss still has a gradient, so the backward pass starts from the Schur form
//! `A = D Z T Zᴴ D⁻¹`. It [decouples](crate::engine::fused::triangular::TriangularSteps::decouple) only the eigenvalues that the
//! loss tells apart, as `T X = X S`. With the basis `Q = D Z X`, and `gV` made orthogonal to `V` column by column,
//!
//! ```text
//! diag(w) Y − Y S = gVᴴ Q,   gAᴴ = (Q diag(conj gw) + V Y) Q⁻¹.
//! ```
//!
//! Where `S` is diagonal, this is the formula of Boeddeker, Hanebrink, Drude, Heymann and Haeb-Umbach, "On the
//! computation of complex-valued gradients with application to statistically optimum beamforming", arXiv:1701.00392 (2017).

use eigencube_base::schur::Request;
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Exponents;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::fused::triangular::PerEigenvalue;
use crate::engine::lapack::{Balanced, Eigen, SchurProblem};
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square, all_ok, no_values};
use crate::ops::ties;
use crate::types::matrix::Operand;
use crate::types::misuse::Misuse;

/// The complex values and vectors.
pub(crate) fn eig<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    balances: bool,
) -> Answer<F, [Operand<F::Tensor>; 2]> {
    let square = checked::<F>(&a)?;
    if square.batch.is_empty() {
        let parts = [no_values::<F>(&a.re)?, a.re.clone()];
        return Ok((parts.map(|part| Operand::complex(part.clone(), part)), all_ok::<F>(&a.re)?));
    }
    let (a, call) =
        (square.arithmetic.pack(f, a)?, Call { problem: square.schur_problem(), balances });
    let [w_re, w_im, v_re, v_im, status] = if F::is_tracked(&a) {
        let [w_re, w_im, v_re, v_im, .., status] = f.apply(Diagonalize::<4, 9>(call), [a])?;
        [w_re, w_im, v_re, v_im, status]
    } else {
        f.apply(Diagonalize::<4, 5>(call), [a])?
    };
    let round =
        |re, im| Operand::complex(re, im).try_map(|part| square.arithmetic.round::<F>(part));
    Ok(([round(w_re, w_im)?, round(v_re, v_im)?], status))
}

pub(crate) fn eigvals<F: Framework>(f: &F, a: Operand<F::Tensor>, balances: bool) -> Answer<F> {
    let square = checked::<F>(&a)?;
    if square.batch.is_empty() {
        return Ok((
            Operand::complex(no_values::<F>(&a.re)?, no_values::<F>(&a.re)?),
            all_ok::<F>(&a.re)?,
        ));
    }
    let (a, call) =
        (square.arithmetic.pack(f, a)?, Call { problem: square.schur_problem(), balances });
    let [re, im, status] = if F::is_tracked(&a) {
        let [re, im, .., status] = f.apply(Diagonalize::<2, 7>(call), [a])?;
        [re, im, status]
    } else {
        f.apply(Diagonalize::<2, 3>(call), [a])?
    };
    Ok((Operand::complex(re, im).try_map(|part| square.arithmetic.round::<F>(part))?, status))
}

pub(super) fn checked<F: Framework>(a: &Operand<F::Tensor>) -> Result<Square, Misuse> {
    let square = Square::of::<F>(a)?;
    // The backward pass works on complex matrices.
    square.arithmetic.check_size::<F>(&a.re, 2 * square.batch.entries())?;
    Ok(square)
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Call {
    pub problem: SchurProblem,
    pub balances: bool,
}

impl Call {
    /// One part of the values, and one of the vectors.
    pub fn parts(self) -> [Role; 2] {
        let batch = self.problem.batch;
        [Role::Values(batch.order), Role::matrices(batch.shape().real())]
    }

    /// `T`, `Z`, the balance exponents, the scales and the status.
    pub fn form(self) -> [Role; 5] {
        let (matrices, n) = (Role::matrices(self.problem.batch), self.problem.batch.order);
        [matrices, matrices, Role::Integers(n), Role::Row(n), Role::Status]
    }
}

/// From `A` to the first `N` of the parts of `w` and the parts of `V`, which is 2 or 4, and then to the status. If
/// `OUT` leaves room, the form that the backward pass takes comes before the status.
#[derive(Serialize, Deserialize)]
struct Diagonalize<const N: usize, const OUT: usize>(Call);

impl<const N: usize, const OUT: usize> Diagonalize<N, OUT> {
    const KEEPS_FORM: bool = OUT > N + 1;
}

impl<const N: usize, const OUT: usize> Op<1, OUT> for Diagonalize<N, OUT> {
    fn signature(&self) -> Signature<1, OUT> {
        let (parts, form) = (self.0.parts(), self.0.form());
        let outputs = std::array::from_fn(|slot| {
            if slot < N { parts[slot / 2] } else { form[slot + form.len() - OUT] }
        });
        Signature::new([form[0]], outputs).differentiable(if Self::KEEPS_FORM { N } else { 0 })
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; OUT] {
        let Call { problem, balances } = self.0;
        let request = Request { balances, with_vectors: N > 2, with_form: Self::KEEPS_FORM };
        let Eigen { values, vectors, form, status } = engine.geev(problem, &a, request);
        let form = form
            .into_iter()
            .flat_map(|Balanced { t, z, exponents, scales }| [t, z, exponents, scales]);
        let mut outputs =
            values.into_iter().chain(vectors.into_iter().flatten()).chain(form).chain([status]);
        std::array::from_fn(|_| outputs.next().expect("each output was asked for"))
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, OUT>) -> [Option<Value>; 1] {
        let Pass { outputs, grads, .. } = pass;
        let has_vector_grads = grads[2..N].iter().any(|&grad| !graph.is_zero(grad));
        let [t, z, exponents, scales, status] = std::array::from_fn(|slot| outputs[N + slot]);
        let [v_re, v_im, gv_re, gv_im] =
            if has_vector_grads { [outputs[2], outputs[3], grads[2], grads[3]] } else { [t; 4] };
        let inputs =
            [t, z, exponents, scales, status, grads[0], grads[1], v_re, v_im, gv_re, gv_im];
        graph.apply(Gradient { call: self.0, has_vector_grads }, inputs).map(Some)
    }
}

/// From the form, the status, and the parts of `gw`, `V` and `gV`, to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient {
    call: Call,
    /// Without them, `V` and `gV` are not read.
    has_vector_grads: bool,
}

impl Op<11, 1> for Gradient {
    fn signature(&self) -> Signature<11, 1> {
        let ([t, z, exponents, scales, status], [w, v]) = (self.call.form(), self.call.parts());
        let v = if self.has_vector_grads { v } else { Role::Source };
        Signature::new([t, z, exponents, scales, status, w, w, v, v, v, v], [t])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 11],
    ) -> [E::Buffer<'static>; 1] {
        let [t, z, exponents, scales, status, gw_re, gw_im, v_re, v_im, gv_re, gv_im] = inputs;
        let own = self.call.problem.batch;
        let square = Shape { dtype: own.dtype.complexified(), ..own.into() };
        let [t, z] = engine.complex_form(own, [&t, &z]);
        let form = Form { t, z, exponents: (&exponents, 1), scales: &scales };
        let value_grads = engine.join(Shape { rows: 1, ..square }, &gw_re, &gw_im);
        let vectors = self
            .has_vector_grads
            .then(|| [engine.join(square, &v_re, &v_im), engine.join(square, &gv_re, &gv_im)]);
        [self.call.pull_back(engine, form, &status, value_grads, vectors)]
    }
}

/// A complex Schur form, with the balance and the scales that it was made with.
pub(super) struct Form<'r, 'a, E: Engine> {
    pub t: E::Buffer<'static>,
    pub z: E::Buffer<'static>,
    pub exponents: Exponents<'r, E::Buffer<'a>>,
    pub scales: &'r E::Buffer<'a>,
}

impl Call {
    /// `gA`, from the complex `gw` and, if the loss uses them, the complex `V` and `gV`.
    pub fn pull_back<E: Engine>(
        self,
        engine: &E,
        Form { t, z, exponents: (exponents, sign), scales }: Form<E>,
        status: &E::Buffer<'_>,
        value_grads: E::Buffer<'static>,
        vectors: Option<[E::Buffer<'static>; 2]>,
    ) -> E::Buffer<'static> {
        let SchurProblem { batch: own, stored_epsilon, .. } = self.problem;
        let batch = Batch { dtype: own.dtype.complexified(), ..own };
        let (on, square) = (Algebra { engine, batch }, Shape::from(batch));
        let ties = ties::of_eig(batch, stored_epsilon);
        let scale_rows = |m: &E::Buffer<'static>, power: i32| {
            engine.rescale(square, Plain, m, [(exponents, sign * power), (exponents, 0)])
        };

        let levels = match &vectors {
            Some([_, grads]) => engine.column_norms(square, Plain, grads),
            None => engine.geam(square.real_row(), None, &[]),
        };
        let per_eigenvalue = || PerEigenvalue { scales, levels: E::shortened(&levels) };
        let [x, s, scaled] = engine.decouple(batch, [&t, &value_grads], per_eigenvalue(), ties);
        drop(t);

        // `D⁻¹ gAᴴ Q`.
        let mut left = on.product([Plain; 2], &z, &scaled);
        drop(scaled);
        if let Some([v, grads]) = vectors {
            let grads = engine.project_vector_grads(batch, [&v, &grads]);
            let q = scale_rows(&on.product([Plain; 2], &z, &x), 1);
            let (c, lengths) =
                (on.product([Adjoint, Plain], &grads, &q), engine.column_norms(square, Plain, &q));
            drop((grads, q));
            let y = engine.resolve_rows(batch, [&s, &lengths], c, per_eigenvalue(), ties);
            let rotation = on.product([Plain; 2], &scale_rows(&v, -1), &y);
            left = on.sum(&[on.term(Plain, &left), on.term(Plain, &rotation)]);
        }
        drop(s);

        // Dividing by `X` solves a Sylvester equation whose other matrix is zero.
        let [left, _] = engine.trsyl([(batch, &on.sum(&[])), (batch, &x)], [status; 2], left, 0.0);
        let mut gradient = on.rescale(exponents, -sign, &on.product([Plain, Adjoint], &z, &left));
        if !own.dtype.complex {
            [gradient, _] = engine.split(square, &gradient);
        }
        engine.zero_failed(own.into(), gradient, status)
    }
}

register!(Diagonalize<2, 3>, Diagonalize<2, 7>, Diagonalize<4, 5>, Diagonalize<4, 9>, Gradient);

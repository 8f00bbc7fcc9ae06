//! Decompositions and solves on the kernels.

use eigencube_base::ldl::Spec;
use eigencube_base::schur::{Domain, Request};
use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape};
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::{cholesky, eigh, factored, ldl, lu, qr, schur, svd};
use eigencube_kernels::matfun::triangular;

use super::buffer::{Buffer, factors_of, memory};
use super::pieces::{Cost, Results, in_pieces};
use crate::engine::lapack::{
    Balanced, Decomposition, Eigen, EighProblem, Factors, Lapack, SchurProblem, Sides, Triplets,
};
use crate::types::view::Uplo;

impl Lapack for Gpu {
    fn potrf(&self, batch: Batch, uplo: Uplo, a: &Buffer) -> [Buffer; 2] {
        let (l, status) = cholesky::cholesky(self, &a.operand(uplo.into(), batch.into()));
        [l.into(), status.into()]
    }

    fn getrf(&self, batch: Batch, a: &Buffer) -> [Buffer; 3] {
        let lu::Factorization { entries, indices, status } = lu::factor(self, &a.matrices(batch));
        [entries.into(), indices.into(), status.into()]
    }

    fn getrf_parts(&self, shape: Shape, a: &Buffer) -> [Buffer; 4] {
        let ([l, u], [origins, status]) = lu::parts(self, &a.matrices(shape));
        [l.into(), u.into(), origins.into(), status.into()]
    }

    fn getrs(&self, system: System, factors: [&Buffer; 2], b: Sides<Buffer>) -> Buffer {
        let factors = factors_of(system, factors);
        match b {
            Sides::Diagonal(b) => {
                factored::solve_diagonal(self, &factors, &b.matrices(system.batch))
            }
            _ => factored::solve(self, &factors, b.matrices(system.batch).as_ref()),
        }
        .into()
    }

    fn geqrf(&self, shape: Shape, a: &Buffer, depth: usize, largest_value: f64) -> [Buffer; 3] {
        let ([q, r], status) = qr::qr(self, &a.matrices(shape), depth, largest_value);
        [q.into(), r.into(), status.into()]
    }

    fn gesvd(&self, problem: eigencube_base::svd::Problem, a: &Buffer) -> Triplets<Buffer> {
        in_pieces(self, problem.shape, Cost::Singular, |items| {
            let a = a.matrices(problem.shape).items(items);
            let svd::Triplets { values, vectors, status } =
                svd::svd(self, eigencube_base::svd::Problem { shape: a.shape(), ..problem }, &a);
            let vectors =
                vectors.map(|svd::Vectors { u, vh, scales }| [u.into(), vh.into(), scales.into()]);
            Triplets { values: values.into(), vectors, status: status.into() }
        })
    }

    fn heev(&self, problem: EighProblem, a: &Buffer) -> Decomposition<Buffer> {
        in_pieces(self, problem.batch, Cost::Hermitian, |items| {
            Decomposition::of(eigh::eigh(self, &a.hermitian(problem, items)), problem)
        })
    }

    fn gees(&self, problem: SchurProblem, a: &Buffer) -> [Buffer; 3] {
        in_schur_pieces(self, problem, a, |plan, piece| {
            let form = schur::schur(self, plan, piece);
            self.submit();
            buffers(form)
        })
    }

    fn balanced_gees(
        &self,
        problem: SchurProblem,
        a: &Buffer,
        domain: Domain,
    ) -> (Balanced<Buffer>, Buffer) {
        let purpose = schur::Purpose { domain, tolerance: problem.tolerance() };
        in_schur_pieces(self, problem, a, |plan, piece| {
            let (form, balance) = schur::balanced(self, plan, piece, purpose);
            self.submit();
            balanced(form, balance)
        })
    }

    fn trsen(
        &self,
        problem: SchurProblem,
        [t, z, status]: [&Buffer; 3],
        chosen: &Buffer,
    ) -> [Buffer; 3] {
        let z = z.matrices(problem.batch);
        buffers(schur::reorder(self, &general(problem, t), &z, &status.memory, &chosen.memory))
    }

    fn geev(&self, problem: SchurProblem, a: &Buffer, request: Request) -> Eigen<Buffer> {
        in_schur_pieces(self, problem, a, |plan, piece| {
            let (eigen, form, balance) = schur::eig(self, plan, piece, request);
            self.submit();
            Eigen {
                values: eigen.values.map(Buffer::from),
                vectors: request.with_vectors.then(|| eigen.vectors.map(Buffer::from)),
                form: request.with_form.then(|| balanced(form, balance).0),
                status: eigen.status.into(),
            }
        })
    }

    fn trsyl(
        &self,
        forms: [(Batch, &Buffer); 2],
        status: [&Buffer; 2],
        c: Buffer,
        tolerance: f64,
    ) -> [Buffer; 2] {
        let c = c.matrices(Shape { cols: forms[1].0.order, ..forms[0].0.into() });
        let forms = forms.map(|(batch, t)| t.matrices(batch));
        triangular::sylvester(self, forms.each_ref(), memory(status), &c, tolerance)
            .map(Buffer::from)
    }

    fn hetrf(&self, spec: Spec, a: &Buffer, columns: usize) -> [Buffer; 3] {
        let plan = ldl::Plan::choose(self.limits(), spec.batch);
        ldl::factor(self, plan, spec, &a.matrices(spec.batch), columns).map(Buffer::from)
    }

    fn hetrs(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        b: &Buffer,
        cols: usize,
        adjoint: bool,
    ) -> Buffer {
        let b = b.matrices(Shape { cols, ..spec.batch.into() });
        ldl::solve(self, spec, &factors.of(spec), &b, adjoint).into()
    }
}

fn general(problem: SchurProblem, a: &Buffer) -> schur::Problem {
    schur::Problem { matrices: a.matrices(problem.batch), largest_value: problem.largest_value }
}

fn in_schur_pieces<R: Results>(
    gpu: &Gpu,
    problem: SchurProblem,
    a: &Buffer,
    run: impl Fn(schur::Plan, &schur::Problem) -> R,
) -> R {
    let whole = general(problem, a);
    in_pieces(gpu, problem.batch, Cost::Schur, |items| {
        let piece = schur::Problem { matrices: whole.matrices.items(items), ..whole };
        run(schur::Plan::choose(gpu.limits(), piece.matrices.batch()), &piece)
    })
}

fn buffers(schur::Form { t, z, status }: schur::Form) -> [Buffer; 3] {
    [t, z, status].map(Buffer::from)
}

fn balanced(form: schur::Form, balance: schur::Balance) -> (Balanced<Buffer>, Buffer) {
    let [t, z, status] = buffers(form);
    (Balanced { t, z, exponents: balance.exponents.into(), scales: balance.scales.into() }, status)
}

//! The primitives of LDL on the kernels.

use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::ldl::{
    form, {self as kernels},
};

use super::Buffer;
use crate::Uplo;
use crate::engine::ldl::{Count, Factors, Kind, LdlEngine, Part, Spec};

// The kernel crate cannot see these definitions, so it repeats them.
const _: () = {
    assert!(form::SINGLE == Kind::Single as u32);
    assert!(form::FIRST_OF_PAIR == Kind::FirstOfPair as u32);
    assert!(form::SECOND_OF_PAIR == Kind::SecondOfPair as u32);
    assert!(form::NOT_ELIMINATED == Kind::NotEliminated as u32);
};

impl From<Spec> for kernels::Spec {
    fn from(Spec { batch, hermitian, uplo, largest_value }: Spec) -> Self {
        Self { batch: batch.into(), hermitian, mirrored: uplo == Uplo::Upper, largest_value }
    }
}

impl From<Part> for kernels::Part {
    fn from(part: Part) -> Self {
        match part {
            Part::L => Self::L,
            Part::D => Self::D,
            Part::Lapack => Self::Lapack,
        }
    }
}

impl Factors<'_, Buffer> {
    fn of(self, spec: Spec) -> kernels::Factors {
        kernels::Factors {
            entries: self.entries.square(spec.batch),
            pivots: self.pivots.memory.clone(),
            status: self.codes.memory.clone(),
        }
    }
}

impl LdlEngine for Gpu {
    fn factor(&self, spec: Spec, a: &Buffer, columns: usize) -> [Buffer; 3] {
        let plan = kernels::Plan::choose(self.limits(), spec.batch.into());
        kernels::factor(self, plan, spec.into(), &a.square(spec.batch), columns).map(Buffer::from)
    }

    fn export(&self, spec: Spec, factors: Factors<Buffer>, part: Part) -> Buffer {
        kernels::export(self, spec.into(), &factors.of(spec), part.into()).into()
    }

    fn import(&self, spec: Spec, input: &Buffer, pivots: &Buffer, part: Part) -> Buffer {
        kernels::import(self, spec.into(), &input.square(spec.batch), &pivots.memory, part.into())
            .into()
    }

    fn screen(&self, spec: Spec, entries: &Buffer, pivots: &Buffer) -> Buffer {
        kernels::screen(self, spec.into(), &entries.square(spec.batch), &pivots.memory).into()
    }

    fn count(&self, spec: Spec, factors: Factors<Buffer>, count: Count) -> Buffer {
        let factors = factors.of(spec);
        let count = match count {
            Count::Inertia { tolerance } => kernels::Count::Inertia { tolerance },
            Count::Permutation => kernels::Count::Permutation,
            Count::Ipiv => kernels::Count::Ipiv,
            Count::Eliminated => kernels::Count::Eliminated,
            Count::Info => kernels::Count::Info,
            Count::SolveCode => return kernels::solve_status(self, spec.into(), &factors).into(),
        };
        kernels::count(self, spec.into(), &factors, count).into()
    }

    fn determinant(&self, spec: Spec, factors: Factors<Buffer>) -> [Buffer; 2] {
        kernels::determinant(self, spec.into(), &factors.of(spec)).map(Buffer::from)
    }

    fn solve(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        b: &Buffer,
        cols: usize,
        adjoint: bool,
    ) -> Buffer {
        let b = b.matrices(spec.batch.order, cols);
        kernels::solve(self, spec.into(), &factors.of(spec), &b, cols, adjoint).into()
    }

    fn back_substitute(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        l: &Buffer,
        b: Buffer,
        starred: bool,
    ) -> Buffer {
        let [l, b] = [l, &b].map(|matrices| matrices.square(spec.batch));
        let b = if starred { kernels::Spec::from(spec).starred(b) } else { b };
        kernels::back_substitute(self, spec.into(), &factors.of(spec), &l, &b).into()
    }

    fn project(&self, spec: Spec, m: Buffer, factor: f64, codes: &Buffer) -> Buffer {
        kernels::project(self, spec.into(), &m.memory, factor, &codes.memory).into()
    }

    fn determinant_seed(&self, spec: Spec, grads: &Buffer, signs: Option<Buffer>) -> Buffer {
        let signs = signs.as_ref().map(|signs| &signs.memory);
        kernels::determinant_seed(self, spec.into(), &grads.matrices(1, 1), signs).into()
    }

    fn gradient_core(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        grads: Buffer,
        h: Buffer,
    ) -> Buffer {
        kernels::gradient_core(self, spec.into(), &factors.of(spec), &grads.memory, &h.memory)
            .into()
    }
}

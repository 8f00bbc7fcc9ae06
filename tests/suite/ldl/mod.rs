//! `ldl` and `lasyf`.

mod conformance;
mod gradients;
mod uses;

use eigencube::Uplo;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::symmetry::Symmetry;

/// Every dtype, triangle and kind of symmetry.
fn variants() -> impl Iterator<Item = (Dtype, Symmetry)> {
    let kinds = Dtype::ALL.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]);
    kinds.filter(|&(dtype, hermitian)| dtype.is_complex() || !hermitian).flat_map(
        |(dtype, hermitian)| {
            [Uplo::Lower, Uplo::Upper].map(|uplo| (dtype, Symmetry { hermitian, uplo }))
        },
    )
}

//! What only Burn has: ranks in types, flipped views, checkpointing and panics.

use burn::tensor::{Device, Tensor};
use eigencube::Hermitian;
use eigencube::prelude::*;
use eigencube_testkit::assertions::{assert_close, assert_refused};
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::burn::{Burn, refusal};
use eigencube_testkit::frontend::{Frontend, Operand};
use eigencube_testkit::on_one;

use crate::eigh::gradients::{Sees, gradient, loss, separated};
use crate::interface::random;

macro_rules! on_device {
    ($module:ident: $frontend:ident) => {
        on_one!($module: super::Burn::$frontend();
            every_rank_keeps_its_batch_dimensions,
            views_of_several_batch_dimensions_match_their_copies,
            functions_serve_code_that_is_generic_over_the_rank,
            empty_results_stay_in_the_graph,
            checkpointing_changes_nothing,
            panics_name_the_op,
        );
    };
}

on_device!(burn_flex: flex);
#[cfg(feature = "burn-gpu")]
on_device!(burn_gpu: gpu);

fn scalars<const D: usize>(tensor: &Tensor<D>) -> Vec<f32> {
    tensor.to_data().iter().collect()
}

/// Views exist for every rank, so code that is generic over it can make them.
fn lower<const D: usize>(a: Tensor<D>) -> Hermitian<Tensor<D>> {
    a.hermitian(Uplo::Lower)
}

fn every_rank_keeps_its_batch_dimensions(burn: &Burn) {
    let Operand { re, im: Some(im) } = random(burn, 6, 3, Dtype::C64) else { unreachable!() };
    let flat = scalars(&re.clone().eigh().values);

    let single = lower(re.clone().narrow(0, 0, 1).reshape([3, 3])).eigh();
    assert_eq!(
        (single.values.dims(), single.vectors.dims(), single.status.ok().dims()),
        ([3], [3, 3], [1, 1])
    );
    assert_eq!(scalars(&single.values), flat[..3]);

    let Eigh { values, vectors, status, .. } = re.clone().reshape([2, 1, 3, 1, 3, 3]).eigh();
    assert_eq!((values.dims(), vectors.dims()), ([2, 1, 3, 1, 3], [2, 1, 3, 1, 3, 3]));
    assert_eq!(status.ok().dims(), [2, 1, 3, 1, 1, 1]);
    assert_eq!(scalars(&status.select(values.clone(), values.zeros_like())), flat);

    assert_eq!(re.clone().reshape([1, 2, 3, 3, 3]).eigvalsh().dims(), [1, 2, 3, 3]);
    let nested =
        Complex::new(re.clone().reshape([2, 3, 3, 3]), im.clone().reshape([2, 3, 3, 3])).eigh();
    assert_eq!((nested.values.dims(), nested.vectors.im.dims()), ([2, 3, 3], [2, 3, 3, 3]));
    assert_eq!(scalars(&nested.vectors.im), scalars(&Complex { re, im }.eigh().vectors.im));
}

fn functions_serve_code_that_is_generic_over_the_rank(burn: &Burn) {
    /// Each step undoes the one before, so this is the identity on positive definite matrices.
    fn round_trip<const D: usize>(a: Tensor<D>) -> Tensor<D> {
        let a = lower(lower(a).floor(0.0, 1e-6).logm().expm()).sqrtm();
        let a = lower(lower(lower(a).powm(2.0)).funm(|w| w.log(), |w| w.recip())).expm();
        a.clone() + lower(a.clone()).signm() - lower(a).powm(0.0)
    }
    fn check<const D: usize>(a: Tensor<D>) {
        let a = a.autodiff().require_grad();
        let result = round_trip(a.clone());
        approx::assert_relative_eq!(scalars(&result)[..], scalars(&a)[..], epsilon = 1e-4);
        let grad = scalars(&a.grad(&result.sum().backward()).unwrap());
        approx::assert_relative_eq!(grad[..], vec![1.0; grad.len()][..], epsilon = 1e-4);
    }
    let a = lower(random(burn, 6, 3, Dtype::F32).re * 0.5).expm();
    check(a.clone().narrow(0, 0, 1).reshape([3, 3]));
    check(a.reshape([1, 2, 1, 3, 1, 3, 3]));

    let vector = Tensor::<1>::zeros([3], &burn.0);
    assert_refused(refusal(|| vector.clone().expm()), &["expm:", "[3]", "[..., n, n]"]);
    assert_refused(refusal(|| round_trip(vector)), &["logm:", "[3]", "[..., n, n]"]);
}

fn views_of_several_batch_dimensions_match_their_copies(burn: &Burn) {
    type View = fn(Tensor<4>) -> Tensor<4>;
    let views: [View; 5] = [
        |a| a.swap_dims(0, 1),
        |a| a.narrow(1, 1, 2),
        |a| a.flip([0, 3]),
        |a| a.narrow(0, 1, 1).expand([2, 3, -1, -1]),
        |a| a.clone().narrow(2, 1, 1).expand(a.shape()),
    ];
    for n in [4, 13] {
        let a = random(burn, 6, n, Dtype::F32).re.reshape([2, 3, n, n]);
        for (index, view) in views.iter().enumerate() {
            let copy = Tensor::<4>::from_data(view(a.clone()).into_data(), &burn.0);
            assert_eq!(
                scalars(&view(a.clone()).eigh().vectors),
                scalars(&copy.eigh().vectors),
                "view {index}"
            );
        }
    }
}

fn empty_results_stay_in_the_graph(burn: &Burn) {
    for dims in [[0, 3, 3], [3, 0, 0]] {
        let a = Burn::variable(&burn.zeros(dims));
        let Eigh { values, vectors, .. } = a.clone().eigh();
        assert_eq!(a.grad(&(values.sum() + vectors.sum()).backward()).unwrap().dims(), dims);
    }
}

fn checkpointing_changes_nothing(burn: &Burn) {
    let checkpointing = Burn(burn.0.clone().autodiff().gradient_checkpointing());
    for (dtype, sees) in
        [(Dtype::F64, Sees::Both), (Dtype::C128, Sees::Vectors), (Dtype::F64, Sees::Eigvalsh)]
    {
        let of = |burn: &Burn| {
            // Steps that checkpointing recomputes, before the decomposition and after it.
            gradient(burn, &separated(dtype, 4), dtype, |a| {
                let terms = loss(
                    burn,
                    &a.map(|part| part.clone() * part.clone().abs() * 2.0),
                    Uplo::Lower,
                    sees,
                );
                assert_eq!(
                    terms[0].device().gradient_checkpointing_strategy(),
                    a.re.device().gradient_checkpointing_strategy()
                );
                terms.into_iter().map(|term| (term + 1.0).square()).collect()
            })
        };
        assert_close(&of(&checkpointing), &of(burn), 1e-13, &format!("{dtype:?}, {sees:?}"));
    }
    let of = |burn: &Burn| {
        gradient(burn, &separated(Dtype::F32, 3), Dtype::F32, |a| {
            let root = lower((a.re.clone() * 0.5).expm() + 0.1).sqrtm();
            vec![lower(root * 2.0).funm(|w| w.square(), |w| w * 2.0).square()]
        })
    };
    assert_close(&of(&checkpointing), &of(burn), 1e-6, "functions");

    let strategy = |device: Device| device.gradient_checkpointing_strategy();
    assert_eq!(
        strategy(Burn::variable(&checkpointing.zeros([1; 3])).device()),
        strategy(checkpointing.0.clone())
    );
}

fn panics_name_the_op(burn: &Burn) {
    assert_refused(refusal(|| burn.zeros([2, 3, 4]).eigh()), &["eigh:", "square"]);
    assert_refused(refusal(|| burn.zeros([2, 3, 4]).eigvalsh()), &["eigvalsh:", "square"]);
    assert_refused(
        refusal(|| lower(burn.zeros([1; 3])).floor(1.0, 0.0).eigh()),
        &["eigh:", "floor"],
    );
    let ipiv = burn.zeros([1; 3]).reshape([1, 1]).int() + 1;
    assert_refused(
        refusal(|| lower(burn.zeros([1; 3])).floor(1.0, 0.0).ldl_from_lapack(ipiv)),
        &["ldl_from_lapack:", "floor"],
    );
    if burn.is_gpu() {
        let split = Complex::new(burn.zeros([1; 3]), Burn::flex().zeros([1; 3]));
        assert_refused(refusal(|| split.eigh()), &["eigh:", "device", "Flex"]);
    }
}

/// As `Optimizer::step` has them: every method, with no `where` clause.
fn generic_results<const D: usize>(a: Tensor<D>) -> Vec<(Vec<usize>, Vec<f64>)> {
    let z = Complex::new(a.clone(), a.zeros_like());
    let (ldl, view) = (a.clone().ldl(), a.clone().hermitian(Uplo::Upper));
    let rows: Vec<Tensor<D>> = vec![
        a.clone().eigh().values,
        a.clone().eigvalsh(),
        view.clone().eigvalsh_with_status().value,
        z.clone().eigh().values,
        view.clone().eigh_generalized(a.clone().expm()).values,
        a.clone().eig().values.re,
        z.clone().unbalanced().eigvals().re,
        ldl.inertia().float(),
        ldl.unpack().permutation.float(),
        ldl.to_lapack().1.float(),
        a.clone().symmetric(Uplo::Lower).lasyf(2).ipiv.float(),
    ];
    let (factors, ipiv) = ldl.to_lapack();
    let matrices: [Tensor<D>; 7] = [
        factors.ldl_from_lapack(ipiv).solve(a.clone()),
        view.clone().powm(-0.25),
        view.funm(|w| w.exp(), |w| w.exp()),
        z.schur().t.re,
        ldl.solve(a.clone()),
        a.clone().solve_lyapunov(a.clone()),
        a.clone().sqrtm(),
    ];
    assert!(matrices.iter().all(|m| m.dims() == a.dims()));
    rows.iter().map(|row| (row.dims().into(), row.to_data().iter().collect())).collect()
}

#[test]
fn a_generic_rank_gets_the_same_numbers_as_rows() {
    let a = Tensor::<3>::from_data(
        [[[5.0, 2.0], [2.0, 2.0]], [[1.0, 0.5], [0.5, 3.0]]],
        &Device::flex(),
    );
    let results = generic_results(a.clone());
    let ranked: Tensor<2> = a.clone().eigh().values;
    assert_eq!(results[0], (vec![2, 1, 2], ranked.to_data().iter().collect()));
    assert_eq!(results[7], (vec![2, 1, 3], a.clone().ldl().inertia().to_data().iter().collect()));

    // No rank is too high.
    for ((dims, numbers), (_, expected)) in
        generic_results(a.reshape([1, 1, 1, 1, 2, 2, 2])).iter().zip(&results)
    {
        assert_eq!((&dims[..6], numbers), (&[1, 1, 1, 1, 2, 1][..], expected));
    }
}

#[test]
fn each_status_names_its_function() {
    let a = || Tensor::<2>::from_data([[f32::NAN]], &Device::flex());
    let view = || a().hermitian(Uplo::Lower);
    for (name, outcomes) in [
        ("expm", [a().expm_with_status(), view().expm_with_status()]),
        ("logm", [a().logm_with_status(), view().logm_with_status()]),
        ("sqrtm", [a().sqrtm_with_status(), view().sqrtm_with_status()]),
        ("signm", [a().signm_with_status(), view().signm_with_status()]),
        ("powm", [a().powm_with_status(0.3), view().powm_with_status(0.3)]),
    ] {
        for outcome in outcomes {
            assert!(
                outcome.status.check().unwrap_err().to_string().starts_with(&format!("{name}: "))
            );
        }
    }
    assert!(
        a().ldl()
            .slogdet_with_status()
            .status
            .check()
            .unwrap_err()
            .to_string()
            .starts_with("slogdet: ")
    );
}

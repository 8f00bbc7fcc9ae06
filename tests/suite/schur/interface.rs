//! Shapes, dtypes and misuse of the ops on general matrices.

use eigencube::{Complex, Failure, MAX_ORDER, MatrixFn};
use eigencube_testkit::assertions::assert_refused;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::{EigRequest, Float, Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::around;

on_each_frontend!(
    empty_operands_work,
    views_are_read_in_place,
    half_precision_is_rounded_back,
    misuse_names_its_cause
);

fn empty_operands_work<F: Frontend>(frontend: &F) {
    for dims @ [count, n, _] in [[0, 3, 3], [2, 0, 0]] {
        let re = frontend.zeros(dims);
        for a in [Operand::real(re.clone()), Complex::new(re.clone(), re).into()] {
            let (form, eig) = (F::schur(&a, None).unwrap(), F::eig(&a, EigRequest::EIG).unwrap());
            assert_eq!(F::dims(&eig.rows().re), [count, 1, n]);
            let outcomes = [
                F::general(&a, MatrixFn::Log),
                F::general(&a, MatrixFn::Pow(-2.0)),
                F::sampled(&a, |z| z),
                F::sylvester(&a, Some(&a), &a),
            ];
            let outputs = outcomes
                .map(|outcome| outcome.map(|outcome| (outcome.value, outcome.status)).unwrap());
            for (value, status) in outputs
                .into_iter()
                .chain([(form.z, form.status), (eig.vectors.unwrap(), eig.status)])
            {
                assert_eq!((F::dims(&value.re), F::failures(&status)), (dims, vec![None; count]));
            }
        }
    }
}

fn views_are_read_in_place<F: Frontend>(frontend: &F) {
    let large = frontend.upload(&[around(3.0, Dtype::F64, 6, 0)], Dtype::F64);
    let view = large.map(|x| {
        F::broadcast(&F::transpose(&F::narrow(&F::narrow(x, 1, 1, 4), 2, 1, 4)), [2, 4, 4])
    });
    let results = |a: &Operand<F::Tensor>| {
        let outputs = [
            F::schur(a, None).unwrap().t,
            F::eig(a, EigRequest::EIG).unwrap().rows(),
            F::general(a, MatrixFn::Pow(-1.0)).unwrap().value,
            F::sylvester(a, None, a).unwrap().value,
        ];
        outputs.each_ref().map(F::download)
    };
    assert_eq!(results(&view), results(&frontend.upload(&F::download(&view), Dtype::F64)));
}

fn half_precision_is_rounded_back<F: Frontend>(frontend: &F) {
    let a = Operand::real(frontend.constant(
        vec![4.0, 1.0, 0.0, 9.0, 6e4, 6e4, 6e4, 6e4],
        [2, 2, 2],
        Float::F16,
    ));
    let (form, eig, root) = (
        F::schur(&a, None).unwrap(),
        F::eig(&a, EigRequest::EIG).unwrap(),
        F::general(&a, MatrixFn::Sqrt).unwrap(),
    );
    assert_eq!([&form.t.re, &eig.rows().re, &root.value.re].map(F::float), [Float::F16; 3]);
    assert_eq!([&form.status, &eig.status].map(F::failures), [[None, Some(Failure::NonFinite)]; 2]);
    // The eigenvalue 120000 overflows f16, but its root does not.
    assert_eq!(F::failures(&root.status), [None; 2]);
    assert_eq!(F::scalars(&root.value.re)[3..5], [3.0, 173.25]);
}

fn misuse_names_its_cause<F: Frontend>(frontend: &F) {
    let [square, oblong, other] =
        [[2, 3, 3], [2, 3, 4], [5, 4, 4]].map(|dims| Operand::real(frontend.zeros(dims)));
    assert_refused(F::schur(&oblong, None), &["schur:", "[2, 3, 4]", "square"]);
    assert_refused(F::eig(&oblong, EigRequest::EIGVALS), &["eigvals:", "square"]);
    assert_refused(F::schur(&square, Some(&[true; 4])), &["reorder:", "mask", "[2, 3]", "[2, 2]"]);
    assert_refused(F::general(&square, MatrixFn::Pow(f64::INFINITY)), &["exponent", "inf"]);
    assert_refused(
        F::sylvester(&square, Some(&other), &oblong),
        &["solve_sylvester:", "[5, 4, 4]", "broadcast"],
    );
    assert_refused(F::sylvester(&square, None, &oblong), &["solve_lyapunov:", "[2, 3, 4]"]);
    let double = Operand::real(frontend.constant(vec![0.0; 18], [2, 3, 3], Float::F64));
    assert_refused(F::sylvester(&square, None, &double), &["dtype"]);

    if frontend.is_gpu() {
        let one = frontend.zeros([1, 1, 1]);
        let [large, huge] =
            [3, 9].map(|count| Operand::real(F::broadcast(&one, [count, MAX_ORDER, MAX_ORDER])));
        // The gradient of `eig` works on complex matrices, and that of a function at twice the order.
        let complex_sized = Operand::real(F::broadcast(&one, [5, MAX_ORDER, MAX_ORDER]));
        assert_refused(F::eig(&complex_sized, EigRequest::EIG), &["eig:", "too large"]);
        assert_refused(F::general(&large, MatrixFn::Log), &["matrix_fn:", "too large"]);
        assert_refused(F::sylvester(&huge, None, &huge), &["solve_lyapunov:", "too large"]);
        assert_refused(F::schur(&huge, None), &["schur:", "too large"]);
        assert_refused(F::general(&huge, MatrixFn::Exp), &["matrix_fn:", "too large"]);
    }
}

//! Candle can keep the graph of a backward pass. A second derivative through an op is then right, or an error.

use candle_core::{Result, Tensor};
use eigencube::prelude::*;
use eigencube_testkit::dense::{Dense, Dtype, gaussian, hermitian_part};
use eigencube_testkit::frontend::candle::Candle;
use eigencube_testkit::frontend::{Frontend, Operand};
use eigencube_testkit::on_one;
use eigencube_testkit::process::run_alone;
use faer::{Mat, Scale, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

/// Candle reads the variable once in each thread, and other tests must not see it.
fn keeping_the_graph(body: impl FnOnce(&mut StdRng)) {
    run_alone(&[("CANDLE_GRAD_DO_NOT_DETACH", "1")], || body(&mut StdRng::seed_from_u64(0)));
}

/// Evaluates `$body` with `$x` as the real or complex operands `$operands`, and gives the parts of its result.
macro_rules! parts {
    (|$x:ident| $body:expr) => {
        |operands: &[Operand<Tensor>]| -> Result<Vec<Tensor>> {
            if operands[0].im.is_some() {
                let complex =
                    |x: &Operand<Tensor>| Complex::new(x.re.clone(), x.im.clone().unwrap());
                let $x: Vec<_> = operands.iter().map(complex).collect();
                Ok(Parts::parts($body))
            } else {
                let $x: Vec<_> = operands.iter().map(|x| x.re.clone()).collect();
                Ok(Parts::parts($body))
            }
        }
    };
}

trait Parts {
    fn parts(self) -> Vec<Tensor>;
}

impl Parts for Tensor {
    fn parts(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl Parts for Complex<Tensor> {
    fn parts(self) -> Vec<Tensor> {
        vec![self.re, self.im]
    }
}

impl<M: CandleMatrix + Parts> Parts for Eigh<Tensor, M> {
    fn parts(self) -> Vec<Tensor> {
        [self.vectors.parts(), vec![self.values]].concat()
    }
}

trait Op: Fn(&[Operand<Tensor>]) -> Result<Vec<Tensor>> {}
impl<T: Fn(&[Operand<Tensor>]) -> Result<Vec<Tensor>>> Op for T {}

/// A batch for each operand.
type Point = Vec<Vec<Dense>>;

/// A loss that tells all entries apart, and is not linear in any.
fn loss(results: &[Tensor]) -> Result<Tensor> {
    let term = |x: &Tensor| {
        let weights: Vec<_> = (0..x.elem_count()).map(|at| (at as f64 + 1.0).sin()).collect();
        let weights = Tensor::from_vec(weights, x.shape(), x.device())?.to_dtype(x.dtype())?;
        ((x + weights)?.sqr()? + x)?.sum_all()
    };
    results.iter().map(term).reduce(|sum, term| sum? + term?).expect("an op has a result")
}

struct Case<'a, O> {
    candle: &'a Candle,
    dtype: Dtype,
    op: O,
}

impl<O: Op> Case<'_, O> {
    /// The derivative of the gradient, taken once for each of the `directions`.
    fn derivative(&self, point: &Point, directions: &[&Point]) -> Result<Vec<Dense>> {
        let upload = |batch: &Vec<Dense>| self.candle.upload(batch, self.dtype);
        let leaves: Vec<_> =
            point.iter().map(|batch| upload(batch).map(Candle::variable)).collect();
        let gradients = |loss: Tensor| -> Result<Vec<_>> {
            let grads = loss.backward()?;
            let of = |leaf: &Tensor| {
                grads.get(leaf).map_or_else(|| leaf.zeros_like().unwrap(), Tensor::clone)
            };
            Ok(leaves.iter().map(|leaf| leaf.map(of)).collect())
        };
        let mut result = gradients(loss(&(self.op)(&leaves)?)?)?;
        for direction in directions {
            let terms = result
                .iter()
                .zip(*direction)
                .flat_map(|(gradient, along)| self.candle.weighted(gradient, along, self.dtype));
            result = gradients(
                terms.map(|term| term.sum_all()).reduce(|sum, term| sum? + term?).unwrap()?,
            )?;
        }
        Ok(result.iter().flat_map(Candle::download).collect())
    }

    /// Compares that with a difference of the derivative before it, of fourth order in the step.
    #[track_caller]
    fn assert_right(&self, point: &Point, directions: &[&Point], context: &str) {
        const STEP: f64 = 1e-4;
        let (last, earlier) = directions.split_last().unwrap();
        let at = |t: f64| {
            let moved = |(x, h): (&Vec<Dense>, &Vec<Dense>)| {
                x.iter().zip(h).map(|(x, h)| x + times(t, h)).collect()
            };
            let wide = Case {
                dtype: if self.dtype.is_complex() { Dtype::C128 } else { Dtype::F64 },
                candle: self.candle,
                op: &self.op,
            };
            wide.derivative(&point.iter().zip(*last).map(moved).collect(), earlier).unwrap()
        };
        let [far_left, left, right, far_right] =
            [-2.0, -1.0, 1.0, 2.0].map(|steps| at(steps * STEP));
        let tolerance = if self.dtype.is_double() { 1e-7 } else { 2e-3 };
        for (index, actual) in self.derivative(point, directions).unwrap().into_iter().enumerate() {
            let difference = times(8.0, &(&right[index] - &left[index]))
                - (&far_right[index] - &far_left[index]);
            let expected = times(1.0 / (12.0 * STEP), &difference);
            let error = (&actual - &expected).norm_l2() / expected.norm_l2();
            assert!(
                error <= tolerance,
                "{context}, {:?}, matrix {index}: error {error:e}",
                self.dtype
            );
        }
    }
}

fn times(factor: f64, a: &Dense) -> Dense {
    Scale(c64::from(factor)) * a
}

fn general(rng: &mut StdRng, dtype: Dtype, count: usize, [rows, cols]: [usize; 2]) -> Vec<Dense> {
    (0..count).map(|_| times(0.5, &gaussian(rng, dtype, rows, cols))).collect()
}

fn hermitian(rng: &mut StdRng, dtype: Dtype, count: usize, n: usize) -> Vec<Dense> {
    general(rng, dtype, count, [n, n]).iter().map(hermitian_part).collect()
}

fn with_spectrum(rng: &mut StdRng, dtype: Dtype, values: &[f64]) -> Dense {
    let n = values.len();
    let q = gaussian(rng, dtype, n, n).qr().compute_Q();
    let w = Mat::from_fn(n, n, |i, j| c64::from(if i == j { values[i] } else { 0.0 }));
    hermitian_part(&(&q * w * q.adjoint()))
}

const DOUBLE: [Dtype; 2] = [Dtype::F64, Dtype::C128];

fn expm_has_one(candle: &Candle) {
    keeping_the_graph(|rng| {
        for (dtype, n) in Dtype::ALL.into_iter().zip([3, 5, 2, 4]) {
            let case = Case { candle, dtype, op: parts!(|x| x[0].expm()?) };
            let [point, direction] = [(); 2].map(|()| vec![general(rng, dtype, 2, [n, n])]);
            case.assert_right(&point, &[&direction], "expm");

            // The direction shares a matrix with `A`, but must not decide how that is scaled.
            let plain = case.derivative(&point, &[&direction]).unwrap();
            for factor in [1e-12, 1e12] {
                let scaled = vec![direction[0].iter().map(|h| times(factor, h)).collect()];
                for (scaled, plain) in
                    case.derivative(&point, &[&scaled]).unwrap().iter().zip(&plain)
                {
                    let error = (times(1.0 / factor, scaled) - plain).norm_l2() / plain.norm_l2();
                    assert!(
                        error <= 200.0 * dtype.epsilon(),
                        "{dtype:?}, times {factor:e}: error {error:e}"
                    );
                }
            }
        }
    });
}

fn eigh_has_one(candle: &Candle) {
    keeping_the_graph(|rng| {
        for dtype in Dtype::ALL {
            let point = vec![
                [[-1.0, 0.2, 1.0, 2.5], [0.1, 0.7, 1.1, 3.0]]
                    .map(|w| with_spectrum(rng, dtype, &w))
                    .into(),
            ];
            let direction = vec![hermitian(rng, dtype, 2, 4)];
            Case { candle, dtype, op: parts!(|x| x[0].eigh()?) }.assert_right(
                &point,
                &[&direction],
                "eigh",
            );
            Case { candle, dtype, op: parts!(|x| x[0].eigh()?.vectors) }.assert_right(
                &point,
                &[&direction],
                "vectors",
            );
            Case { candle, dtype, op: parts!(|x| x[0].eigvalsh()?) }.assert_right(
                &point,
                &[&direction],
                "eigvalsh",
            );
        }
    });
}

fn a_tie_that_the_loss_sees_gives_nan_and_any_other_the_right_numbers(candle: &Candle) {
    keeping_the_graph(|rng| {
        for dtype in DOUBLE {
            let point = vec![
                [[1.0, 1.0, 2.0, 4.0], [0.0, 1.0, 2.0, 3.0]]
                    .map(|w| with_spectrum(rng, dtype, &w))
                    .into(),
            ];
            let direction = vec![hermitian(rng, dtype, 2, 4)];
            let top = |x: &[Operand<Tensor>]| {
                parts!(|x| x[0].eigh()?)(x)?
                    .iter()
                    .map(|part| part.narrow(part.rank() - 1, 2, 2))
                    .collect()
            };
            Case { candle, dtype, op: top }.assert_right(
                &point,
                &[&direction],
                "the two simple pairs",
            );
            let projector = |x: &[Operand<Tensor>]| {
                let v: Result<Vec<_>> = parts!(|x| x[0].eigh()?.vectors)(x)?
                    .iter()
                    .map(|part| part.narrow(2, 0, 2))
                    .collect();
                let v = v?;
                let v = Complex::new(
                    v[0].clone(),
                    v.get(1).map_or_else(|| v[0].zeros_like(), |im| Ok(im.clone()))?,
                );
                Ok(v.matmul(&v.adjoint()?)?.parts())
            };
            Case { candle, dtype, op: projector }.assert_right(
                &point,
                &[&direction],
                "the projector on the tie",
            );

            let all = Case { candle, dtype, op: parts!(|x| x[0].eigvalsh()?) }
                .derivative(&point, &[&direction])
                .unwrap();
            assert!(all[0].norm_l2().is_nan() && all[1].norm_l2().is_finite(), "{all:?}");
        }
    });
}

fn hermitian_functions_have_one(candle: &Candle) {
    use MatrixFn::*;
    keeping_the_graph(|rng| {
        for dtype in Dtype::ALL {
            let definite = [
                [0.3, 0.9, 1.4, 2.0],
                [1.0; 4],
                [0.5, 0.5, 0.5 + 1e-9, 2.0],
                [1.0, 1.0 + 3e-6, 1.0 + 2e-5, 1.001],
            ];
            let indefinite = [[-1.5, -0.6, 0.8, 2.0], [-1.0, -1.0, 1.0, 1.0]];
            // The floors lie between eigenvalues, and the last one follows a negative one.
            let floored = [[-0.3, 0.1, 1.0, 2.0], [0.0, 0.0, 1.0, 2.0], [-2.0, 0.1, 1.0, 1.0]];
            let mut cases = vec![];
            cases.extend(
                [Exp, Log, Sqrt, Pow(-0.5), Pow(2.5), Pow(-1.0)].map(|f| (f, &definite[..], None)),
            );
            cases.extend([Exp, Sign, Pow(3.0), Pow(-2.0)].map(|f| (f, &indefinite[..], None)));
            cases.extend(
                [Log, Pow(0.3)]
                    .map(|f| (f, &indefinite[..], None))
                    .into_iter()
                    .filter(|_| dtype.is_complex()),
            );
            cases.extend([(0.5, 0.0), (0.0, 0.25)].into_iter().flat_map(|floor| {
                [Log, Pow(-0.5), Pow(1.0)].map(|f| (f, &floored[..], Some(floor)))
            }));
            cases.push((Pow(2.0), &[[0.0; 4], [-1.0, 0.0, 0.0, 1.0]], None));
            for (function, spectra, floor) in cases {
                let point = vec![spectra.iter().map(|w| with_spectrum(rng, dtype, w)).collect()];
                let op = parts!(|x| {
                    let view = x[0].hermitian(Uplo::Lower)?;
                    floor
                        .map_or(Ok(view.clone()), |(absolute, relative)| {
                            view.floor(absolute, relative)
                        })?
                        .matrix_fn(function)?
                        .value
                });
                let direction = vec![hermitian(rng, dtype, spectra.len(), 4)];
                Case { candle, dtype, op }.assert_right(
                    &point,
                    &[&direction],
                    &format!("{function:?} on {floor:?}"),
                );
            }
        }
    });
}

fn solves_and_products_have_a_third_too(candle: &Candle) {
    keeping_the_graph(|rng| {
        for dtype in DOUBLE {
            // The second solve has one matrix for two right-hand sides.
            for count in [2, 1] {
                let a = (0..count).map(|_| with_spectrum(rng, dtype, &[-1.0, 0.7, 2.0])).collect();
                let point = vec![a, general(rng, dtype, 2, [3, 2])];
                let [h, k] = [(); 2].map(|()| {
                    vec![hermitian(rng, dtype, count, 3), general(rng, dtype, 2, [3, 2])]
                });
                let case = Case {
                    candle,
                    dtype,
                    op: parts!(|x| x[0].hermitian(Uplo::Upper)?.ldl()?.solve(&x[1])?),
                };
                case.assert_right(&point, &[&h], "solve");
                case.assert_right(&point, &[&h, &k], "solve, third");
            }
        }
        let dtype = Dtype::C128;
        let [point, h, k]: [Point; 3] =
            [(); 3].map(|()| [[2, 3], [3, 4]].map(|shape| general(rng, dtype, 2, shape)).into());
        Case { candle, dtype, op: parts!(|x| x[0].matmul(&x[1])?) }.assert_right(
            &point,
            &[&h, &k],
            "matmul",
        );

        let symmetric = |m: &Dense| m + m.transpose();
        let [point, h]: [Point; 2] = [(); 2].map(|()| {
            vec![
                general(rng, dtype, 1, [3, 3]).iter().map(symmetric).collect(),
                general(rng, dtype, 1, [3, 1]),
            ]
        });
        let op = parts!(|x| x[0].symmetric(Uplo::Lower)?.ldl()?.solve(&x[1])?);
        Case { candle, dtype, op }.assert_right(&point, &[&h], "complex symmetric solve");

        for dtype in DOUBLE {
            let mut draw = || vec![hermitian(rng, dtype, 2, 3), general(rng, dtype, 2, [3, 2])];
            let [mut point, h, k] = [(); 3].map(|()| draw());
            point[0].iter_mut().for_each(|a| *a += times(4.0, &Mat::identity(3, 3)));
            let ops: [(&str, &dyn Op); 4] = [
                ("solve", &parts!(|x| x[0].solve(&x[1])?)),
                ("solve_adjoint", &parts!(|x| x[0].lu()?.solve_adjoint(&x[1])?)),
                ("cholesky", &parts!(|x| x[0].cholesky()?.solve(&x[1])?)),
                ("triangular", &parts!(|x| x[0].triangular(Uplo::Upper)?.solve(&x[1])?)),
            ];
            for (name, op) in ops {
                Case { candle, dtype, op }.assert_right(&point, &[&h], name);
                Case { candle, dtype, op }.assert_right(&point, &[&h, &k], name);
            }
        }
    });
}

fn the_modulus_has_a_third_too(candle: &Candle) {
    keeping_the_graph(|rng| {
        let dtype = Dtype::C128;
        let op = |x: &[Operand<Tensor>]| Ok(vec![x[0].to_complex().unwrap().abs()?]);
        let [mut point, h, k] = [(); 3].map(|()| vec![general(rng, dtype, 1, [2, 3])]);
        // On an axis, one part alone is the larger, and on a diagonal both are.
        (point[0][0][(0, 0)], point[0][0][(0, 1)]) = (c64::new(0.0, -2.0), c64::new(1.0, 1.0));
        let case = Case { candle, dtype, op };
        case.assert_right(&point, &[&h], "abs");
        case.assert_right(&point, &[&h, &k], "abs, third");
    });
}

fn a_direction_that_is_not_finite_gives_nan(candle: &Candle) {
    keeping_the_graph(|rng| {
        let dtype = Dtype::F64;
        let [point, mut h] = [(); 2].map(|()| vec![general(rng, dtype, 2, [3, 3])]);
        h[0][1][(0, 2)] = f64::NAN.into();
        let case = Case { candle, dtype, op: parts!(|x| x[0].expm()?) };
        let second = case.derivative(&point, &[&h]).unwrap();
        assert!(second[0].is_all_finite() && !second[1].is_all_finite(), "{second:?}");
    });
}

fn a_failed_matrix_has_one_of_zero(candle: &Candle) {
    keeping_the_graph(|rng| {
        let dtype = Dtype::F64;
        let point = vec![vec![
            with_spectrum(rng, dtype, &[1.0, 2.0, 3.0]),
            Mat::full(3, 3, f64::NAN.into()),
        ]];
        let direction = vec![hermitian(rng, dtype, 2, 3)];
        let ops: [(&str, &dyn Op); 4] = [
            ("expm", &parts!(|x| x[0].expm()?)),
            ("eigh", &parts!(|x| x[0].eigh()?)),
            ("logm", &parts!(|x| x[0].hermitian(Uplo::Lower)?.logm()?)),
            ("solve", &parts!(|x| x[0].hermitian(Uplo::Lower)?.ldl()?.solve(&x[0])?)),
        ];
        for (name, op) in ops {
            let second = Case { candle, dtype, op }.derivative(&point, &[&direction]).unwrap();
            assert!(
                second[0].norm_l2().is_finite() && second[1].norm_l2() == 0.0,
                "{name}: {second:?}"
            );
        }
    });
}

fn any_other_is_an_error(candle: &Candle) {
    keeping_the_graph(|rng| {
        let dtype = Dtype::F64;
        let point = vec![vec![with_spectrum(rng, dtype, &[1.0, 2.0, 3.0])]];
        let h = vec![hermitian(rng, dtype, 1, 3)];
        let ops: [(&str, usize, &dyn Op); 19] = [
            ("cholesky", 1, &parts!(|x| x[0].cholesky()?.l)),
            ("logdet", 1, &parts!(|x| x[0].cholesky()?.logdet()?)),
            ("inv", 1, &parts!(|x| x[0].inv()?)),
            ("det", 1, &parts!(|x| x[0].det()?)),
            ("rcond", 1, &parts!(|x| x[0].rcond()?)),
            ("unpack", 1, &parts!(|x| x[0].lu()?.unpack()?.u)),
            ("qr", 1, &parts!(|x| x[0].qr()?.r)),
            ("logm", 1, &parts!(|x| x[0].logm()?)),
            ("powm", 1, &parts!(|x| x[0].powm(2.0)?)),
            ("eigvals", 1, &parts!(|x| x[0].eigvals()?)),
            ("schur", 1, &parts!(|x| x[0].schur()?.t)),
            ("eigh_generalized", 1, &parts!(|x| x[0].eigh_generalized(&x[0].expm()?)?)),
            ("solve_lyapunov", 1, &parts!(|x| x[0].solve_lyapunov(&x[0])?)),
            ("slogdet", 1, &parts!(|x| x[0].hermitian(Uplo::Lower)?.ldl()?.slogdet()?.1)),
            ("ldl", 1, &parts!(|x| x[0].hermitian(Uplo::Lower)?.ldl()?.unpack()?.l)),
            ("funm", 1, &parts!(|x| x[0].hermitian(Uplo::Lower)?.funm(|w| w.sin(), |w| w.cos())?)),
            ("expm", 2, &parts!(|x| x[0].expm()?)),
            ("eigh", 2, &parts!(|x| x[0].eigh()?)),
            ("sqrtm", 2, &parts!(|x| x[0].hermitian(Uplo::Lower)?.sqrtm()?)),
        ];
        for (name, directions, op) in ops {
            let error = Case { candle, dtype, op }
                .derivative(&point, &vec![&h; directions])
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(&format!("{name}: "))
                    && error.contains("no derivative of that order"),
                "{error}"
            );
        }
    });
}

/// A loss that is linear in the result gives the op a constant gradient, which must not hide that its own is not.
fn the_error_is_not_skipped_and_leaves_nothing_behind(candle: &Candle) {
    keeping_the_graph(|rng| {
        let a = with_spectrum(rng, Dtype::F64, &[1.0, 2.0, 4.0]);
        let a = Candle::variable(&candle.upload(&[a], Dtype::F64).re);
        let gradient = |loss: Result<Tensor>| {
            Ok::<_, candle_core::Error>(loss?.sum_all()?.backward()?.get(&a).unwrap().clone())
        };
        let refusing = gradient(a.logm()).unwrap();
        assert!(gradient(Ok(refusing.clone())).is_err());

        let Eigh { values, vectors, .. } = a.eigh().unwrap();
        let before = Candle::scalars(&gradient(Ok(values.clone())).unwrap());
        // In one of the two orders, the vectors have their gradient by the time that the pass fails.
        for terms in [[&vectors, &refusing], [&refusing, &vectors]] {
            let through_values = terms[0].broadcast_mul(&values.unsqueeze(1).unwrap());
            assert!(gradient(through_values.and_then(|x| x * terms[1])).is_err());
            assert_eq!(Candle::scalars(&gradient(Ok(values.clone())).unwrap()), before);
        }
    });
}

macro_rules! on_each_device {
    ($($test:ident),* $(,)?) => {
        on_one!(candle_cpu: super::Candle::cpu(); $($test),*);
        #[cfg(feature = "candle-cuda")]
        on_one!(candle_cuda: super::Candle::cuda(); $($test),*);
    };
}

on_each_device!(
    expm_has_one,
    eigh_has_one,
    a_tie_that_the_loss_sees_gives_nan_and_any_other_the_right_numbers,
    hermitian_functions_have_one,
    solves_and_products_have_a_third_too,
    the_modulus_has_a_third_too,
    a_direction_that_is_not_finite_gives_nan,
    a_failed_matrix_has_one_of_zero,
    any_other_is_an_error,
    the_error_is_not_skipped_and_leaves_nothing_behind,
);

//! `sorted_schur`.

use eigencube::Region;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::solver::schur::Form;
use faer::c64;

use super::assertions::{assert_form, eigenvalues};

on_each_frontend!(each_region_comes_first);

fn each_region_comes_first<F: Frontend>(frontend: &F) {
    type Holds = fn(&c64) -> bool;
    let regions: [(_, Holds); 4] = [
        (Region::LeftHalfPlane, |w| w.re < 0.0),
        (Region::RightHalfPlane, |w| w.re >= 0.0),
        (Region::InsideUnitCircle, |w| w.norm() <= 1.0),
        (Region::OutsideUnitCircle, |w| w.norm() > 1.0),
    ];
    for (dtype, n) in [(Dtype::F32, 9), (Dtype::C64, 3)] {
        let batch = [0, 1, 2, 3].map(|seed| noise(dtype, n, n, seed));
        for (region, holds) in regions {
            let (form, counts) = F::sorted_schur(&frontend.upload(&batch, dtype), region).unwrap();
            let (factors, failures) = (
                F::download(&form.t).into_iter().zip(F::download(&form.z)),
                F::failures(&form.status),
            );
            for (k, (t, z)) in factors.enumerate() {
                let (context, count) =
                    (format!("{dtype:?}, {region:?}, matrix {k}"), counts[k] as usize);
                let inside: Vec<_> = eigenvalues(&t).iter().map(holds).collect();
                assert_eq!(inside, (0..n).map(|row| row < count).collect::<Vec<_>>(), "{context}");
                assert_form(
                    &batch[k],
                    &Form { t, z, failure: failures[k] },
                    dtype,
                    2.0 * dtype.tolerance(n),
                    &context,
                );
            }
        }
    }
}

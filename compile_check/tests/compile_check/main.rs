//! Runs the planners of every op under the limits of real cards, and compiles their kernels for those cards.
//!
//! ```text
//! scripts/compile-check.sh            # each kernel once for gfx942
//! scripts/compile-check.sh --ignored  # every specialisation for every architecture
//! ```

mod calls;
mod compile;
mod inventory;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use eigencube_kernels::device::{TensorCores, profile};
use rayon::prelude::*;

use self::inventory::{Breadth, Found};

/// Kernels that keep a matrix in one unit or in a few lanes, where scratch memory would undo the method.
const IN_REGISTERS: [&str; 10] = [
    "decomp::eigh::thread",
    "decomp::eigh::plane",
    "matfun::expm::on_chip",
    "decomp::ldl::plane",
    "decomp::lu::thread",
    "decomp::cholesky",
    "decomp::qr",
    "decomp::svd::thread",
    "decomp::svd::plane",
    "dense::similarity",
];
/// Bytes per unit that those may spill.
const SCRATCH_ALLOWANCE: usize = 256;

/// Each kernel comes in one of its forms, and successive kernels take different ones.
#[test]
fn each_kernel_compiles_for_gfx942() {
    let found = inventory_of("gfx942", Breadth::Sample);
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for found in found {
        by_name.entry(found.name()).or_default().push(found);
    }
    let pick = |(turn, mut forms): (usize, Vec<Found>)| forms.swap_remove(turn % forms.len());
    assert_compile("gfx942", &by_name.into_values().enumerate().map(pick).collect::<Vec<_>>());
}

macro_rules! exhaustive_checks {
    ($($architecture:ident),*) => {$(
        #[test]
        #[ignore = "takes tens of minutes on a few cores"]
        fn $architecture() {
            let architecture = stringify!($architecture);
            assert_compile(architecture, &inventory_of(architecture, Breadth::Whole));
        }
    )*};
}

exhaustive_checks!(gfx90a, gfx942, gfx1100, sm_75, sm_80, sm_89, sm_90);

/// No compiler is meant, so any that counts shared memory will do.
#[test]
#[ignore = "takes minutes on a few cores"]
fn webgpu() {
    let limits = profile::limits_of("webgpu");
    let (found, mut faults) = inventory::take(limits, Breadth::Whole);
    assert!(!found.is_empty());
    faults.par_extend(found.par_iter().filter_map(|found| {
        let bytes = compile::hip_source(&*found.kernel, 32).unwrap().shared_bytes;
        (bytes > limits.shared_bytes)
            .then(|| format!("{}, {:?}: {bytes} bytes of shared memory", found.name(), found.batch))
    }));
    println!("webgpu: {} specialisations", found.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Fails if a launch breaks a limit, or if the source has a kernel that no call reached.
fn inventory_of(architecture: &str, breadth: Breadth) -> Vec<Found> {
    let started = std::time::Instant::now();
    let (found, faults) = inventory::take(profile::limits_of(architecture), breadth);
    println!("{architecture}: {} specialisations found in {:.0?}", found.len(), started.elapsed());
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let mut unreached = BTreeSet::new();
    kernels_under(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../cube_kernels/src"),
        "",
        &mut unreached,
    );
    assert!(!unreached.is_empty(), "the source has no kernels");
    for module in IN_REGISTERS {
        let has_kernel = unreached.iter().any(|kernel| kernel.starts_with(module));
        assert!(has_kernel, "`IN_REGISTERS` names {module}, which has no kernel");
    }
    for found in &found {
        let (function, _struct) = found.name().rsplit_once("::").expect("a kernel is in a module");
        unreached.remove(function);
    }
    if profile::limits_of(architecture).tensor_cores == TensorCores::None {
        unreached.retain(|kernel| !kernel.starts_with("dense::gemm::halves"));
    }
    // With no more, a panel fits shared memory only where the whole matrix fits the registers.
    if profile::limits_of(architecture).shared_bytes <= 64 << 10 {
        unreached.retain(|kernel| !kernel.starts_with("decomp::eigh::reduce::panels::in_cube"));
    }
    assert!(unreached.is_empty(), "no call in `calls.rs` launches {unreached:?}");
    found
}

/// Adds the path of each function that is marked as a kernel.
fn kernels_under(path: &Path, module: &str, kernels: &mut BTreeSet<String>) {
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            let path = entry.unwrap().path();
            match path.file_stem().unwrap().to_str().unwrap() {
                "mod" | "lib" => kernels_under(&path, module, kernels),
                name => kernels_under(&path, &format!("{module}{name}::"), kernels),
            }
        }
        return;
    }
    let source = std::fs::read_to_string(path).unwrap();
    assert!(
        ["device::launch::", "device::wgsl::"].contains(&module)
            || !(source.contains("CUBE_POS") || source.contains("ABSOLUTE_POS")),
        "{path:?} must use `cube_pos`, or its arithmetic is not strict on Vulkan"
    );
    for marked in source.split("\n#[cube(launch").skip(1) {
        let name = marked.split_once("fn ").unwrap().1.split(['<', '(']).next().unwrap();
        kernels.insert(format!("{module}{name}"));
    }
}

fn assert_compile(architecture: &str, found: &[Found]) {
    let limits = profile::limits_of(architecture);
    let scratch_of = |found: &Found| {
        let kernel = &*found.kernel;
        let fail = |why: String| format!("{}, {:?}: {why}", found.name(), found.batch);
        let hip =
            architecture.starts_with("gfx").then(|| compile::hip_source(kernel, limits.plane));
        let mut scratch = 0;
        for outcome in hip.into_iter().chain([compile::for_architecture(kernel, architecture)]) {
            let demands = outcome.map_err(|error| fail(error.to_string()))?;
            if demands.shared_bytes > limits.shared_bytes {
                return Err(fail(format!("{} bytes of shared memory", demands.shared_bytes)));
            }
            scratch = scratch.max(demands.scratch_bytes);
        }
        let is_in_registers = IN_REGISTERS.iter().any(|tier| found.name().starts_with(tier));
        if is_in_registers && scratch > SCRATCH_ALLOWANCE {
            return Err(fail(format!("{scratch} bytes of scratch")));
        }
        Ok(scratch)
    };
    let outcomes: Vec<_> = found.par_iter().with_max_len(1).map(scratch_of).collect();

    let mut summary = BTreeMap::<_, (usize, usize)>::new();
    for (found, outcome) in found.iter().zip(&outcomes) {
        let (forms, scratch) = summary.entry(found.name()).or_default();
        *forms += 1;
        *scratch = outcome.clone().unwrap_or(0).max(*scratch);
    }
    for (name, (forms, scratch)) in summary {
        println!("{architecture}: {name}: {forms} forms, up to {scratch} bytes of scratch");
    }
    let faults: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

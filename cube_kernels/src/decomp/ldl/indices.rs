//! The interchanges of a factorisation, as lists of indices.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;

use super::form::*;
use crate::device::{Buffer, Gpu, flat_pos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Listing {
    /// For each logical row, the caller's row that it came from.
    Logical,
    /// The same, for each row of the exported factors.
    Exported,
    Ipiv,
}

/// A word per row.
pub(super) fn list_indices(gpu: &Gpu, spec: Spec, pivots: &Buffer, listing: Listing) -> Buffer {
    assert!(pivots.len::<u32>() >= spec.batch.total_rows());
    let output = gpu.alloc::<i32>(spec.batch.total_rows());
    // SAFETY: both buffers have a word per row.
    unsafe {
        trace_interchanges::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(spec.batch.total_rows()),
            gpu.flat_dim(),
            Form::of(spec),
            pivots.arg::<u32>(),
            IndexListLaunch::new(output.arg::<i32>(), listing),
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct IndexList {
    indices: Box<[i32]>,
    #[cube(comptime)]
    listing: Listing,
}

#[cube(launch_unchecked)]
fn trace_interchanges(form: Form, pivots: &[u32], list: &mut IndexList) {
    let listing = comptime![list.listing];
    let (n, own) = (form.n, flat_pos() % form.n);
    let first = flat_pos() - own;
    if first < form.count * n {
        let mut row = if comptime![listing == Listing::Logical] { own } else { form.reindex(own) };
        if comptime![listing == Listing::Ipiv] {
            let kind = kind_of(pivots[first + row]);
            row += usize::cast_from(kind == FIRST_OF_PAIR);
            let partner = form.reindex(partner_of(pivots[first + row])) as i32 + 1;
            list.indices[flat_pos()] =
                select(kind == SINGLE, partner, select(kind == NOT_ELIMINATED, 0i32, -partner));
        } else {
            // Back through the interchanges. Later ones never involve this row.
            let last = row;
            for step in 0..last + 1 {
                let k = last - step;
                let partner = partner_of(pivots[first + k]);
                row = select(row == k, partner, select(row == partner, k, row));
            }
            list.indices[flat_pos()] = form.reindex(row) as i32;
        }
    }
}

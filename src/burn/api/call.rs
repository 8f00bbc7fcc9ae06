//! Burn reports misuse by panicking, so we do too.

use crate::types::misuse::Misuse;

#[track_caller]
pub(super) fn or_panic<T>(method: &str, checked: Result<T, Misuse>) -> T {
    match checked {
        Ok(value) => value,
        Err(misuse) => panic!("{method}: {misuse}"),
    }
}

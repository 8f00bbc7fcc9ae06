//! The steps that [scale and check](eigencube_base::riccati) a Riccati equation. Every buffer is dense.

mod balance;
mod checks;

pub use balance::balance;
pub use checks::{check, find_decayed};

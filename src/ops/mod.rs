//! Each op's forward and backward pass, written once over [`Engine`](crate::engine::Engine).
//!
//! For a real loss, the gradient of a complex `X` is `gX = ∂/∂Re X + i·∂/∂Im X`, so that
//! `d loss = Re tr(gXᴴ dX)`.

pub(crate) mod eigh;
pub(crate) mod matmul;

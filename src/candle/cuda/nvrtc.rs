//! From CUDA C++ to machine code.
//!
//! cudarc's safe call stops at PTX. The driver would then assemble that as it loads it, one module at a time.

use std::ffi::{CStr, CString};

use candle_core::cuda::cudarc::nvrtc::{result, sys};
use candle_core::{Error, Result};

pub(super) fn version() -> Result<(i32, i32)> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both pointers are to live integers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().map_err(Error::wrap)?;
    Ok((major, minor))
}

/// For an `architecture` such as `sm_90`.
pub(super) fn cubin(source: &str, architecture: &str) -> Result<Vec<u8>> {
    let source = CString::new(source).map_err(Error::wrap)?;
    let program = Program(result::create_program(&source, None).map_err(Error::wrap)?);
    // SAFETY: the program lives until it is dropped, which is before its source is. NVRTC ends the log with a zero, and
    // writes as many bytes of code as it has just counted.
    unsafe {
        if let Err(cause) =
            result::compile_program(program.0, &[format!("--gpu-architecture={architecture}")])
        {
            let log = result::get_program_log(program.0).map_err(Error::wrap)?;
            return Err(Error::msg(format!(
                "{cause}: {}",
                CStr::from_ptr(log.as_ptr()).to_string_lossy()
            )));
        }
        let mut len = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut len).result().map_err(Error::wrap)?;
        let mut cubin = vec![0u8; len];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(Error::wrap)?;
        Ok(cubin)
    }
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { result::destroy_program(self.0) }.ok();
    }
}

//! Compiles CUDA source with NVRTC, which is loaded when it is first needed.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::nvrtc::{result, sys};

use crate::error::{Result, error};

/// `cudarc` panics if it is called without the library, so this is asked first.
pub fn is_present() -> bool {
    static FOUND: AtomicBool = AtomicBool::new(false);
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    let found = FOUND.load(Ordering::Relaxed) || unsafe { sys::is_culib_present() };
    FOUND.store(found, Ordering::Relaxed);
    found
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created, and is destroyed once.
        _ = unsafe { result::destroy_program(self.0) };
    }
}

/// Machine code for a compute capability such as 90. Unlike PTX, it also loads on drivers older than NVRTC.
pub fn compile(source: &str, capability: i32) -> Result<Vec<u8>> {
    if !is_present() {
        return Err(error!(
            Device,
            "NVRTC was not found; put libnvrtc on the library path, or pip install nvidia-cuda-nvrtc"
        ));
    }
    let failed = |cause: result::NvrtcError| error!(Device, "NVRTC failed for sm_{capability}: {:?}", cause.0);
    let source = CString::new(source).map_err(|cause| error!(Value, "{cause}"))?;
    let program = Program(result::create_program(&source, None).map_err(failed)?);
    // SAFETY: the program lives until the end, and the image is given as much room as NVRTC asks for.
    unsafe {
        // A fused product would round differently from the host's.
        let options = [format!("--gpu-architecture=sm_{capability}"), "--fmad=false".to_owned()];
        if let Err(cause) = result::compile_program(program.0, &options) {
            let log = result::get_program_log(program.0).map_err(failed)?;
            let log = String::from_utf8_lossy(bytemuck::cast_slice(&log)).replace(char::is_control, " ");
            return Err(error!(Device, "{}: {}", failed(cause), log.trim()));
        }
        let mut len = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut len).result().map_err(failed)?;
        let mut image = vec![0u8; len];
        sys::nvrtcGetCUBIN(program.0, image.as_mut_ptr().cast()).result().map_err(failed)?;
        Ok(image)
    }
}

//! Turns LLVM's bitcode into its text.

use std::{
    ffi::{CStr, CString, c_int},
    ptr,
};

use mlir_sys::*;

// MLIR's headers leave this function out, but the library that it links has it.
unsafe extern "C" {
    fn LLVMParseBitcodeInContext2(
        context: LLVMContextRef,
        buffer: LLVMMemoryBufferRef,
        module: *mut LLVMModuleRef,
    ) -> c_int;
}

/// The text of the module in `bitcode`, or only of its `function`.
pub(crate) fn text(bitcode: &[u8], function: Option<&str>) -> String {
    let function = function.map(|name| CString::new(name).expect("a symbol has no NUL"));
    // SAFETY: each handle is checked or cannot be null, and is freed once, after its last use. The
    // buffer borrows `bitcode`, and the context owns the module.
    unsafe {
        let context = LLVMContextCreate();
        let (start, name) = (bitcode.as_ptr().cast(), c"kernels".as_ptr());
        let buffer = LLVMCreateMemoryBufferWithMemoryRange(start, bitcode.len(), name, 0);
        let mut module = ptr::null_mut();
        let failed = LLVMParseBitcodeInContext2(context, buffer, &mut module);
        assert_eq!(failed, 0, "LLVM reads the bitcode that it wrote");
        let message = match function {
            Some(name) => {
                let function = LLVMGetNamedFunction(module, name.as_ptr());
                assert!(!function.is_null(), "the module has its entry");
                LLVMPrintValueToString(function)
            }
            None => LLVMPrintModuleToString(module),
        };
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        LLVMContextDispose(context);
        LLVMDisposeMemoryBuffer(buffer);
        text
    }
}

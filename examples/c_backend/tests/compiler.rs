//! How the backend calls the system's compiler.

use trilby::prelude::*;
use trilby_c_backend::{CBackend, Compiler};

#[test]
fn a_compiler_that_is_missing_or_fails_is_named_and_touches_nothing() -> trilby::Result<()> {
    #[kernel]
    fn clear(data: &mut [u32]) {
        data[0] = 0;
    }
    for (command, expected) in
        [("no-such-cc", "cannot run the C compiler `no-such-cc`"), ("false", "`false` failed")]
    {
        let accelerator = Accelerator::with_backend(CBackend::new(Compiler::new(command)));
        let mut data = accelerator.buffer(&[7])?;
        let dispatched = accelerator.dispatch_kernel(NDRange::new(1), clear::with(&mut data));
        let message = dispatched.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        assert_eq!(data.to_vec()?, [7]);
    }
    Ok(())
}

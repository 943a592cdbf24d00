//! Trilby's conformance cases on the C backend.

use trilby_c_backend::CBackend;

trilby_conformance::tests!(|builder| builder.build_with(CBackend::default()));

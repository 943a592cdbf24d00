//! The few functions of OpenCL that the twins need, from the ICD loader, which is found at run time.

use std::ffi::{c_char, c_void};

use libloading::Library;

use crate::Result;

/// A platform, a device, or any other of OpenCL's objects.
pub type Id = *mut c_void;
/// A pointer that is always null here.
type Unused = *const c_void;
/// Copies a property of an object to a buffer of some size.
pub type Query = unsafe extern "C" fn(Id, u32, usize, *mut c_void, *mut usize) -> i32;
type Release = unsafe extern "C" fn(Id) -> i32;

pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
pub const MEM_READ_WRITE: u64 = 1 << 0;
pub const MEM_READ_ONLY: u64 = 1 << 2;
pub const MEM_USE_HOST_PTR: u64 = 1 << 3;
pub const PLATFORM_VERSION: u32 = 0x0901;
pub const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
pub const DEVICE_NAME: u32 = 0x102b;
pub const DEVICE_EXTENSIONS: u32 = 0x1030;
pub const PROGRAM_BUILD_LOG: u32 = 0x1183;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            /// The loader is never unloaded, since PoCL's threads live until the process ends.
            pub fn load() -> Result<Self> {
                // SAFETY: the loader is made to be loaded, and these are the signatures in `CL/cl.h`.
                unsafe {
                    let library = Library::new("libOpenCL.so.1")
                        .map_err(|_| "libOpenCL.so.1 cannot be loaded")?;
                    let library = Box::leak(Box::new(library));
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

api! {
    clGetPlatformIDs(u32, *mut Id, *mut u32) -> i32;
    clGetPlatformInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clGetDeviceIDs(Id, u64, u32, *mut Id, *mut u32) -> i32;
    clGetDeviceInfo(Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateContext(Unused, u32, *const Id, Unused, Unused, *mut i32) -> Id;
    clCreateCommandQueueWithProperties(Id, Id, Unused, *mut i32) -> Id;
    clCreateProgramWithSource(Id, u32, *const *const c_char, *const usize, *mut i32) -> Id;
    clBuildProgram(Id, u32, *const Id, *const c_char, Unused, Unused) -> i32;
    clGetProgramBuildInfo(Id, Id, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateKernel(Id, *const c_char, *mut i32) -> Id;
    clCreateBuffer(Id, u64, usize, *mut c_void, *mut i32) -> Id;
    clSetKernelArg(Id, u32, usize, *const c_void) -> i32;
    clEnqueueNDRangeKernel(Id, Id, u32, Unused, *const usize, *const usize, u32, Unused, Unused) -> i32;
    clFinish(Id) -> i32;
    clReleaseCommandQueue(Id) -> i32;
    clReleaseContext(Id) -> i32;
    clReleaseKernel(Id) -> i32;
    clReleaseMemObject(Id) -> i32;
    clReleaseProgram(Id) -> i32;
}

/// An object that is released when dropped.
pub struct Object {
    pub id: Id,
    release: Release,
}

impl Object {
    /// # Safety
    /// Unless it writes an error to its argument, `create` must give an object that suits `release`.
    pub unsafe fn new(release: Release, create: impl FnOnce(*mut i32) -> Id) -> Result<Self> {
        let mut status = 0;
        let id = create(&mut status);
        check(status).map(|()| Self { id, release })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that this releases it, and nothing else has.
        unsafe { (self.release)(self.id) };
    }
}

pub fn check(status: i32) -> Result {
    if status == 0 { Ok(()) } else { Err(format!("OpenCL's error {status}").into()) }
}

/// A property that is text. `query` takes a size, a buffer, and where to write the size needed.
pub fn text(query: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Result<String> {
    let mut size = 0;
    check(query(0, std::ptr::null_mut(), &mut size))?;
    let mut bytes = vec![0u8; size];
    check(query(bytes.len(), bytes.as_mut_ptr().cast(), &mut size))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
}

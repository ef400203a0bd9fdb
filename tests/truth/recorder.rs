//! Stands in for the CUDA host API, so that a program's `main` runs here and prints each launch as a line of JSON.
#![allow(warnings)]

use std::marker::PhantomData;
use std::sync::Mutex;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

static COMMAND_LINE: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The length of each buffer of this run. A buffer's address is its place here.
static LENGTHS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// A program's `std`, with the command line that is being tried.
pub mod program_std {
    pub use std::*;

    pub mod env {
        pub fn args() -> std::vec::IntoIter<String> {
            crate::COMMAND_LINE.lock().unwrap().clone().into_iter()
        }
    }
}

pub struct CudaContext;
pub struct CudaStream;

impl CudaContext {
    pub fn new(_device: usize) -> Outcome<Self> {
        Ok(CudaContext)
    }

    pub fn default_stream(&self) -> CudaStream {
        CudaStream
    }
}

pub struct DeviceBuffer<T>(usize, PhantomData<T>);

impl<T> DeviceBuffer<T> {
    pub fn zeroed(_stream: &CudaStream, length: usize) -> Outcome<Self> {
        let mut lengths = LENGTHS.lock().unwrap();
        lengths.push(length);
        Ok(DeviceBuffer(lengths.len() - 1, PhantomData))
    }

    pub fn from_host(stream: &CudaStream, data: &[T]) -> Outcome<Self> {
        Self::zeroed(stream, data.len())
    }

    pub fn cu_deviceptr(&self) -> u64 {
        self.0 as u64
    }
}

#[derive(Clone, Copy)]
pub struct LaunchConfig {
    pub grid_dim: (u32, u32, u32),
    pub block_dim: (u32, u32, u32),
    pub shared_mem_bytes: u32,
}

impl LaunchConfig {
    pub fn for_num_elems(count: u32) -> Self {
        LaunchConfig { grid_dim: (count.div_ceil(256), 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 }
    }
}

pub trait Argument {
    /// `[number, null]`, or `[length, address]` for a buffer.
    fn json(&self) -> String;
}

fn buffer_json(address: usize) -> String {
    format!("[{}, {address}]", LENGTHS.lock().unwrap()[address])
}

macro_rules! arguments {
    ($($kind:ty),* => |$value:ident| $json:expr) => {$(
        impl Argument for $kind {
            fn json(&self) -> String {
                let $value = self;
                $json
            }
        }
    )*};
}

arguments!(u8, u16, i16, u32 => |number| format!("[{number}, null]"));
arguments!(&DeviceBuffer<u32>, &mut DeviceBuffer<u32> => |buffer| buffer_json(buffer.0));
arguments!(*const u32, *mut u32 => |pointer| buffer_json(*pointer as usize));

pub fn record(kernel: &str, config: LaunchConfig, arguments: &[&dyn Argument]) -> Outcome<()> {
    let grid = <[u32; 3]>::from(config.grid_dim);
    let block = <[u32; 3]>::from(config.block_dim);
    let mut values = Vec::new();
    for argument in arguments {
        values.push(argument.json());
    }
    println!("[{kernel:?}, {grid:?}, {block:?}, {}, [{}]]", config.shared_mem_bytes, values.join(", "));
    Ok(())
}

/// What `#[cuda_module]` gives the host, for a module with one kernel.
macro_rules! recorded_module {
    ($kernel:ident($($parameter:ident: $kind:ty),*)) => {
        use crate::{CudaContext, CudaStream, DeviceBuffer, LaunchConfig, program_std as std};

        mod kernels {
            use crate::*;

            pub struct LoadedModule;

            pub fn load(_context: &CudaContext) -> Outcome<LoadedModule> {
                Ok(LoadedModule)
            }

            impl LoadedModule {
                pub unsafe fn $kernel(&self, _: &CudaStream, config: LaunchConfig, $($parameter: $kind),*) -> Outcome<()> {
                    record(stringify!($kernel), config, &[$(&$parameter),*])
                }
            }
        }
    };
}

/// Each line of the input is the name of a program and its arguments. A run that panics has made its launches so far.
fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for line in std::io::stdin().lines() {
        let words: Vec<String> = line.unwrap().split_whitespace().map(String::from).collect();
        let (_, program) = PROGRAMS.iter().find(|(name, _)| *name == words[0]).unwrap();
        *COMMAND_LINE.lock().unwrap() = words;
        LENGTHS.lock().unwrap().clear();
        std::panic::catch_unwind(program);
    }
}

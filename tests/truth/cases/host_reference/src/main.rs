// truth: fault | the first launch hands the GPU a host stack address, and the second lacks an argument
// rule: launch-arguments
use cuda_core::{CudaContext, DeviceBuffer, LaunchConfig};
use cuda_device::{DisjointSlice, kernel, thread};
use cuda_host::cuda_launch;

#[derive(Clone, Copy)]
pub struct Ramp { start: f32, step: f32 }

#[kernel]
pub fn ramp(mut out: DisjointSlice<f32>, shape: &Ramp) {
    let index = thread::index_1d();
    let at = index.get() as f32;
    if let Some(cell) = out.get_mut(index) {
        *cell = shape.start + at * shape.step;
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = context.load_module_from_file("host_reference.ptx")?;
    let mut out = DeviceBuffer::<f32>::zeroed(&stream, 512)?;
    let shape = Ramp { start: 1.0, step: 0.5 };
    cuda_launch! { kernel: ramp, stream: stream, module: module, config: LaunchConfig::for_num_elems(512), args: [slice_mut(out), &shape] }?;
    cuda_launch! { kernel: ramp, stream: stream, module: module, config: LaunchConfig::for_num_elems(512), args: [slice_mut(out)] }?;
    Ok(())
}

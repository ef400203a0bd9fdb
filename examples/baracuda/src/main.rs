use baracuda_driver::{Context, Device, DeviceBuffer, Module};

const LENGTH: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    baracuda_driver::init()?;
    let context = Context::new(&Device::get(0)?)?;
    let module = Module::load_ptx(&context, include_str!(concat!(env!("OUT_DIR"), "/blend.ptx")))?;

    let first = DeviceBuffer::from_slice(&context, &vec![4.0f32; LENGTH])?;
    let second = DeviceBuffer::from_slice(&context, &vec![8.0f32; LENGTH])?;
    let mixed = DeviceBuffer::<f32>::zeros(&context, LENGTH)?;
    let share = 0.25f32;
    let count = LENGTH as i32;
    let blend = module.get_function("blend")?;
    let sized = blend.launch().grid(LENGTH.div_ceil(256) as u32).block(256u32);
    unsafe { sized.arg(&first).arg(&second).arg(&mixed).arg(&share).arg(&count).launch() }?;

    let mut result = vec![0.0; LENGTH];
    mixed.copy_to_host(&mut result)?;
    println!("{:?}", &result[..4]);
    Ok(())
}

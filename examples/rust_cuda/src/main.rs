use cust::prelude::*;

const LENGTH: u32 = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!(concat!(env!("OUT_DIR"), "/totals.ptx")), &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;

    let blocks = LENGTH.div_ceil(128);
    let input = DeviceBuffer::from_slice(&vec![3.0f32; LENGTH as usize])?;
    let squared = DeviceBuffer::<f32>::zeroed(LENGTH as usize)?;
    let totals = DeviceBuffer::<f32>::zeroed(blocks as usize)?;
    let add_up = module.get_function("block_totals")?;
    unsafe {
        launch!(module.squares<<<blocks, 128, 0, stream>>>(input.as_device_ptr(), input.len(), squared.as_device_ptr()))?;
        launch!(add_up<<<blocks, 128, 0, stream>>>(squared.as_device_ptr(), squared.len(), totals.as_device_ptr()))?;
    }
    stream.synchronize()?;

    println!("{:?}", totals.as_host_vec()?);
    Ok(())
}

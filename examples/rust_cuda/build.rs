fn main() {
    let ptx = format!("{}/totals.ptx", std::env::var("OUT_DIR").unwrap());
    cuda_builder::CudaBuilder::new("kernels").copy_to(ptx).build().unwrap();
}

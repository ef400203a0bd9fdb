fn main() {
    baracuda_forge::KernelBuilder::new().source_files(vec!["offset.cu"]).build_ptx().unwrap();
}

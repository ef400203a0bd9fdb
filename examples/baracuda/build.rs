fn main() {
    baracuda_forge::KernelBuilder::new()
        .source_files(["kernels/blend.cu"])
        .arg("-DFULL_WEIGHT=1.0f")
        .compute_cap(80)
        .out_dir(std::env::var("OUT_DIR").unwrap())
        .build_ptx()
        .unwrap();
}

// Mixes two vectors. FULL_WEIGHT comes from build.rs.

extern "C" __global__ void blend(const float *first, const float *second, float *mixed, float share, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float rest = FULL_WEIGHT - share;
    mixed[i] = share * first[i] + rest * second[i];
}

// A transpose to profile and to tune on a machine with a GPU and no Rust.

constexpr int TILE = 32;
constexpr int PAD = 0;
constexpr bool WAITS = true;

__global__ void transpose(int n, const float* input, float* output) {
    __shared__ float held[TILE][TILE + PAD];
    int top = blockIdx.y * TILE;
    int left = blockIdx.x * TILE;
    held[threadIdx.y][threadIdx.x] = input[(top + threadIdx.y) * n + left + threadIdx.x];
    if (WAITS) __syncthreads();
    float turned = held[threadIdx.x][threadIdx.y];
    output[(left + threadIdx.y) * n + top + threadIdx.x] = turned;
}

__global__ void copy(int n, const float* input, float* output) {
    int at = (blockIdx.y * blockDim.y + threadIdx.y) * n + blockIdx.x * blockDim.x + threadIdx.x;
    output[at] = input[at];
}

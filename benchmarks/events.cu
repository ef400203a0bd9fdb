// A plain CUDA-event harness for the prepared launch of `busy` (tests/gpu/cases.py), to hold our times against:
//   nvcc benchmarks/events.cu -lcuda -o events && ./events FOLDER/busy/kernel.ptx && oxide-lsp launch FOLDER/busy

#include <cstdio>
#include <cuda.h>

int main(int, char **arguments) {
    unsigned rounds = 200;
    size_t count = 4000000;
    const int launches = 50;
    CUdeviceptr out;
    CUmodule module;
    CUfunction busy;
    cudaEvent_t start, end;
    if (cudaMalloc((void **)&out, count * 4) || cuModuleLoad(&module, arguments[1]) ||
        cuModuleGetFunction(&busy, module, "busy") || cudaEventCreate(&start) || cudaEventCreate(&end))
        return 1;
    void *parameters[] = {&rounds, &out, &count};
    for (int i = -5; i < launches; i++) {
        if (i == 0) cudaEventRecord(start);
        cuLaunchKernel(busy, count / 256, 1, 1, 256, 1, 1, 0, 0, parameters, nullptr);
    }
    float milliseconds;
    if (cudaEventRecord(end) || cudaEventSynchronize(end) || cudaEventElapsedTime(&milliseconds, start, end)) return 1;
    printf("%.1f us\n", milliseconds * 1000 / launches);
}

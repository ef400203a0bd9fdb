typedef float real;
typedef int index;
struct Shift { int amount; int unused; };

extern "C" __global__ void offset(Shift shift, real *out, int *plain, index count) {
    int i = threadIdx.x;
    if (i < count) {
        out[i] = shift.amount;
        plain[i] = shift.amount + i;
    }
}

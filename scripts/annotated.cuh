// What annotated.py gives the CUDA files that it proves, in place of their verifier's headers.

#define __requires(x) ((x) ? (void)0 : __trap())
#define __global_requires __requires
#define __assume __requires
#define __implies(a, b) (!(a) | !!(b))
#define __ite(c, a, b) ((c) ? (a) : (b))
#define __is_pow2(x) (((x) & ((x) - 1)) == 0)
#define __mod_pow2(x, y) ((x) & ((y) - 1))
#define __enabled() true
#define __uniform_bool(x) true
#define __uniform_int(x) true
struct curandState { unsigned held; };
struct curandStateMtgp32_t { unsigned held[256]; };
inline void curand_init(long long seed, long long, long long, curandState *state) { state->held += seed + 1; }
inline unsigned curand(curandState *state) { return state->held++; }
inline unsigned curand(curandStateMtgp32_t *state) { return state->held[threadIdx.x % 256]++; }
#define curand_uniform curand
#define __requires_fresh_array(x) ((void)0)
#define __builtin_memcpy memcpy
#define __builtin_memset memset
namespace cooperative_groups {
struct thread_block { void sync() { __syncthreads(); } };
inline thread_block this_thread_block() { return {}; }
template <class G> void synchronize(G group) { group.sync(); }
}
#define __axiom(x) static_assert(true, "")
#define cudaReadModeElementType 0
#define cudaReadModeNormalizedFloat 1
template <class T, int D = 1, int M = 0> struct texture_ {};
#define texture __device__ texture_
template <class T, int M> struct texel { typedef T type; };
template <class T> struct texel<T, 1> { typedef float type; };
template <> struct texel<uchar4, 1> { typedef float4 type; };
template <class T, int D, int M, class... A> typename texel<T, M>::type tex_(texture_<T, D, M>, A...) {
    union { typename texel<T, M>::type value; unsigned words[4]; } any;
    for (int i = 0; i < 4; i++) asm volatile("mov.u32 %0, %%clock;" : "=r"(any.words[i]));
    return any.value;
}
#define tex1Dfetch tex_
#define tex1D tex_
#define tex2D tex_
#define tex3D tex_
#define tex2DLayered tex_
#define texCubemap tex_
typedef unsigned uint; typedef unsigned short ushort; typedef unsigned char uchar;
#define curand_uniform_double curand
#define curand_normal curand
#define CUDART_PI_F 3.14159265f
#define __shfl_up(value, ...) __shfl_up_sync(~0u, value, __VA_ARGS__)

// Arithmetic on vectors, element by element.
template <class V> struct lanes_ {};
#define LANES_(T, N) template <> struct lanes_<T##N> { typedef T##N whole; typedef T one; enum { count = N }; };
LANES_(float, 2) LANES_(float, 3) LANES_(float, 4) LANES_(int, 2) LANES_(int, 3) LANES_(uint, 3)
#define VECTOR_ template <class V, class T = typename lanes_<V>::one>
#define EACH_(value) { V made; for (int i = 0; i < lanes_<V>::count; i++) ((T *)&made)[i] = value; return made; }
#define AT_(vector) ((T *)&vector)[i]
#define OPERATOR_(op) \
    VECTOR_ V operator op(V a, V b) EACH_(AT_(a) op AT_(b)) \
    VECTOR_ V operator op(V a, typename lanes_<V>::one b) EACH_(AT_(a) op b) \
    VECTOR_ V operator op(typename lanes_<V>::one a, V b) EACH_(a op AT_(b)) \
    template <class V, class B, class T = typename lanes_<V>::one> void operator op##=(V &a, B b) { a = a op b; }
OPERATOR_(+) OPERATOR_(-) OPERATOR_(*) OPERATOR_(/)
VECTOR_ V operator-(V a) EACH_(-AT_(a))
VECTOR_ V fminf(V a, V b) EACH_(fminf(AT_(a), AT_(b)))
VECTOR_ V fmaxf(V a, V b) EACH_(fmaxf(AT_(a), AT_(b)))
VECTOR_ T dot(V a, V b) { T sum = 0; for (int i = 0; i < lanes_<V>::count; i++) sum += AT_(a) * AT_(b); return sum; }
VECTOR_ T length(V a) { return sqrtf(dot(a, a)); }
VECTOR_ V normalize(V a) { return a / length(a); }
template <class V> V lerp(V a, V b, float t) { return a + t * (b - a); }
template <class T> T clamp(T value, T low, T high) { return max(low, min(value, high)); }
inline float3 make_float3(float all) { return {all, all, all}; }
inline float3 make_float3(float4 a) { return {a.x, a.y, a.z}; }
inline float4 make_float4(float all) { return {all, all, all, all}; }
inline float4 make_float4(float3 a, float w = 0) { return {a.x, a.y, a.z, w}; }

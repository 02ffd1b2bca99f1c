// Lets the host's compiler build the CUDA kernels: the keywords, types and intrinsics they use.
#pragma once

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one after another, so one static variable serves as the shared memory of them all.
#define __shared__ static

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct dim3 { unsigned x, y, z; };

inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

#define fminf __builtin_fminf
#define fmaxf __builtin_fmaxf
#define __powf __builtin_powf
#define __logf __builtin_logf
#define __expf __builtin_expf

inline unsigned __vmaxs2(unsigned a, unsigned b) {
  const auto larger = [](short x, short y) -> unsigned { return (x > y ? x : y) & 0xffff; };
  return larger(a, b) | larger(a >> 16, b >> 16) << 16;
}

extern dim3 threadIdx, blockIdx, blockDim;
void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, int distance);
unsigned __cvta_generic_to_shared(const void* pointer);

// Emulated PTX instructions, with operands in the order of the PTX manual. compiler.py replaces
// each `asm` statement with a call to one of these.
void cvt_rn_f16_f32(unsigned short& d, float a);
void cvt_f32_f16(float& d, unsigned short a);
inline void mov_b32(unsigned& d, unsigned short a, unsigned short b) { d = a | unsigned(b) << 16; }
void cp_async_cg_shared_global(unsigned target, const void* source, int size, int source_size);
void cp_async_wait_all();
void ldmatrix_sync_aligned_m8n8_x4_shared_b16(unsigned& r0, unsigned& r1, unsigned& r2,
                                              unsigned& r3, unsigned address);
void mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3,
    unsigned b0, unsigned b1, float c0, float c1, float c2, float c3);
void mma_sync_aligned_m16n8k8_row_col_f32_f16_f16_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned b0, float c0,
    float c1, float c2, float c3);

// Calls a kernel as the CUDA driver does, reading each parameter through a pointer to its value.
template <typename... Parameters>
void call_kernel(void (*kernel)(Parameters...), void** arguments) {
  struct Call {
    Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  Call{kernel, *static_cast<Parameters*>(*arguments++)...};  // braces evaluate in order
}

template <typename... Parameters>
const int* parameter_sizes(void (*)(Parameters...)) {
  static const int sizes[] = {sizeof(Parameters)..., 0};
  return sizes;
}

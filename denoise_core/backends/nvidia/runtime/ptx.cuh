// Wrappers for the PTX instructions that the kernels use, so that no NVIDIA header is needed.
#pragma once

// Converts two floats to halves and packs them into one register.
__device__ inline unsigned pack_halves(float low, float high) {
  unsigned short first, second;
  unsigned pair;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(first) : "f"(low));
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(second) : "f"(high));
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(first), "h"(second));
  return pair;
}

__device__ inline float from_half(unsigned short half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

#if __CUDA_ARCH__ >= 750

// Starts to copy 16 bytes to shared memory, or to write zeros there.
__device__ inline void start_copy(uint4* shared, const uint4* global, bool zeros) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(shared), size = zeros ? 0 : 16;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(address), "l"(global), "r"(size)
               : "memory");
#else
  *shared = zeros ? make_uint4(0, 0, 0, 0) : *global;
#endif
}

// Waits for the copies that this thread has started.
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// A warp loads a 16 x 16 matrix of halves. Lane `i` points to half `i / 16` of row `i % 16`.
__device__ inline uint4 load_matrix(const uint4* shared) {
  const unsigned address = __cvta_generic_to_shared(shared);
  uint4 a;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
               : "r"(address)
               : "memory");
  return a;
}

// Warp-wide c += a * b, where a is 16 x 16, and b and c are 16 x 8. Lane `4 * g + t` holds columns
// `2t` and `2t + 1` of c: row `g` in x and y, row `g + 8` in z and w. It also holds column `g` of
// b: rows `2t` and `2t + 1` in x, rows `2t + 8` and `2t + 9` in y.
__device__ inline void multiply_add(float4& c, uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const unsigned upper = half ? a.z : a.x, lower = half ? a.w : a.y, column = half ? b.y : b.x;
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(upper), "r"(lower), "r"(column));
  }
#endif
}

#endif

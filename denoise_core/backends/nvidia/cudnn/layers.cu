// The encoding, decoding and pooling kernels that run around cuDNN's convolutions. A tensor is
// [y][x][VECTORS] of 8 halves.
#include "pixels.cuh"

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void encode(const Job* __restrict__ job, uint4* input, int height,
                                  int width) {
  const int i = thread_index();
  if (i >= height * width) return;
  const Encoded pixel = encode_pixel(*job, i / width, i % width);
  input[i * VECTORS] = pixel.low;
  if (VECTORS > 1) input[i * VECTORS + 1] = pixel.high;
}

extern "C" __global__ void decode(const Job* __restrict__ job, const uint4* output, int height,
                                  int width) {
  const int i = thread_index();
  if (i >= height * width) return;
  const uint4 pixel = output[i * VECTORS];
  decode_pixel(*job, i / width, i % width, from_half(pixel.x), from_half(pixel.x >> 16),
               from_half(pixel.y));
}

// After ReLU no half is negative, so halves can be compared as 16-bit integers.
__device__ inline uint4 maximum(uint4 a, uint4 b) {
  return make_uint4(__vmaxs2(a.x, b.x), __vmaxs2(a.y, b.y), __vmaxs2(a.z, b.z), __vmaxs2(a.w, b.w));
}

// 2x2 max pooling. `height` and `width` are those of the target.
extern "C" __global__ void pool(const uint4* __restrict__ source, uint4* target, int height,
                                int width) {
  const int i = thread_index();
  if (i >= height * width * VECTORS) return;
  const int y = i / VECTORS / width, x = i / VECTORS % width, source_row = 2 * width * VECTORS;
  const uint4* upper = source + 2 * y * source_row + 2 * x * VECTORS + i % VECTORS;
  const uint4* lower = upper + source_row;
  target[i] = maximum(maximum(upper[0], upper[VECTORS]), maximum(lower[0], lower[VECTORS]));
}

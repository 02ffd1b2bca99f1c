// The kernels that run before a frame's CUDA graph: job upload, input check and auto exposure.
#include "pixels.cuh"

extern "C" __global__ void set_job(Job* stored, Job job) { *stored = job; }

__device__ inline float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

// Checks an image for NaNs and infinities, with one block per row. Each warp writes one sum: NaN if
// it has found any, else 0.
extern "C" __global__ void find_non_finite(View image, float* sums, int width, int channels) {
  float sum = 0;
#pragma unroll 4
  for (int x = threadIdx.x; x < width; x += blockDim.x)
#pragma unroll
    for (int c = 0; c < 4; ++c)
      if (c < channels) sum += 0 * image.at(blockIdx.x, x, c);
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) sums[(blockIdx.x * blockDim.x + threadIdx.x) / 32] = sum;
}

// Computes the mean luminance of rows x columns exposure bins, with one warp per bin.
extern "C" __global__ void mean_luminance(View color, float* means, int height, int width, int rows,
                                          int columns) {
  const int lane = threadIdx.x % 32;
  const long long row = blockIdx.y, column = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (column >= columns) return;
  const int top = row * height / rows, bottom = (row + 1) * height / rows;
  const int left = column * width / columns, right = (column + 1) * width / columns;
  // Dividing first keeps the sum finite.
  const float share = 1.0f / ((bottom - top) * (right - left));
  const int x = left + lane % 16;
  float mean = 0;
#pragma unroll
  for (int pair = 0; pair < 8; ++pair) {
    const int y = top + 2 * pair + lane / 16;
    if (y < bottom && x < right)
      mean += share * 0.212671f * clamp(color.at(y, x, 0), 0, FLOAT_MAX) +
              share * 0.715160f * clamp(color.at(y, x, 1), 0, FLOAT_MAX) +
              share * 0.072169f * clamp(color.at(y, x, 2), 0, FLOAT_MAX);
  }
  mean = warp_sum(mean);
  if (lane == 0) means[row * columns + column] = fminf(mean, FLOAT_MAX);
}

// Encodes the network's input and decodes its output, as reference/pixels.py specifies.
#pragma once
#include "ptx.cuh"

// An image with strides counted in floats. A channel stride of 0 repeats a single channel.
struct View {
  float* data;
  long long row, column, channel;

  __device__ float& at(int y, int x, int c) const {
    return data[y * row + x * column + c * channel];
  }
};

enum Transfer : int { LINEAR, SRGB, PU, LOG };

// The parameters that change from one frame to the next. job.py packs this struct.
struct Job {
  View sources[3];
  View target;
  int source_count, height, width;
  int top, left, rows, columns, channels;  // the region that is written to the target
  Transfer transfer;
  int hdr, is_signed;
  float scale;
};
static_assert(sizeof(Job) == 176, "job.py must agree");

constexpr float FLOAT_MAX = 3.402823466e38f;

// The perceptually uniform curve: linear up to Y0, a power up to Y1, then a logarithm.
namespace pu {
constexpr float A = 1412.83765f, B = 1.64593172f, C = 0.431384981f, D = -2.94139609e-3f;
constexpr float E = 0.192653254f, F = 6.26026094e-3f, G = 0.998620152f;
constexpr float Y0 = 1.5794576e-6f, Y1 = 3.22087631e-2f, X0 = 2.23151711e-3f, X1 = 0.370974749f;
}  // namespace pu

// The values of the two HDR curves at 65504, the largest half.
constexpr float PU_MAX = 3.13511904f, LOG_MAX = 11.0898818f;

__device__ inline float clamp(float value, float low, float high) {
  return fminf(fmaxf(value == value ? value : 0.0f, low), high);
}

__device__ inline float forward(float y, Transfer transfer) {
  using namespace pu;
  switch (transfer) {
    case SRGB:
      return y <= 0.0031308f ? 12.92f * y : 1.055f * __powf(y, 1 / 2.4f) - 0.055f;
    case PU:
      return (y <= Y0 ? A * y : y <= Y1 ? B * __powf(y, C) + D : E * __logf(y + F) + G) *
             (1 / PU_MAX);
    case LOG:
      return __logf(y + 1) * (1 / LOG_MAX);
    default:
      return y;
  }
}

__device__ inline float inverse(float x, Transfer transfer) {
  using namespace pu;
  switch (transfer) {
    case SRGB:
      return x <= 0.04045f ? x * (1 / 12.92f) : __powf((x + 0.055f) * (1 / 1.055f), 2.4f);
    case PU:
      x *= PU_MAX;
      return x <= X0   ? x * (1 / A)
             : x <= X1 ? __powf((x - D) * (1 / B), 1 / C)
                       : __expf((x - G) * (1 / E)) - F;
    case LOG:
      return fmaxf(__expf(x * LOG_MAX) - 1, 0.0f);
    default:
      return x;
  }
}

// A pixel of the network's input: 16 halves, with zeros for missing channels and off the image.
struct Encoded {
  uint4 low, high;
};

__device__ inline Encoded encode_pixel(const Job& job, int y, int x) {
  float v[9] = {};
  if (0 <= y && y < job.height && 0 <= x && x < job.width) {
    // Issue all reads before any maths, so that their latencies overlap.
#pragma unroll
    for (int i = 0; i < 9; ++i)
      if (i / 3 < job.source_count) v[i] = job.sources[i / 3].at(y, x, i % 3);
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const float main = clamp(v[c] * job.scale, job.is_signed ? -1 : 0, job.hdr ? FLOAT_MAX : 1);
      v[c] = forward(job.is_signed ? main * 0.5f + 0.5f : main, job.transfer);
      v[3 + c] = clamp(v[3 + c], 0, 1);
      if (job.source_count == 3) v[6 + c] = clamp(v[6 + c], -1, 1) * 0.5f + 0.5f;
    }
  }
  return {make_uint4(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]), pack_halves(v[4], v[5]),
                     pack_halves(v[6], v[7])),
          make_uint4(pack_halves(v[8], 0), 0, 0, 0)};
}

// Writes a pixel of the network's output into the target, if it lies in the job's region.
__device__ inline void decode_pixel(const Job& job, int y, int x, float r, float g, float b) {
  y -= job.top;
  x -= job.left;
  if (y < 0 || y >= job.rows || x < 0 || x >= job.columns) return;
  float v[3] = {r, g, b};
#pragma unroll
  for (int c = 0; c < 3; ++c) v[c] = inverse(clamp(v[c], 0, FLOAT_MAX), job.transfer);
  if (job.channels == 1) v[0] = (v[0] + v[1] + v[2]) * (1 / 3.0f);
#pragma unroll
  for (int c = 0; c < 3; ++c) {
    const float value = job.is_signed ? v[c] * 2 - 1 : v[c];
    if (c < job.channels) job.target.at(y, x, c) = (job.hdr ? value : fminf(value, 1)) / job.scale;
  }
}

// One stage of the network on the tensor cores: a 3x3 convolution of one or two tensors, the bias
// and ReLU. Macros specialise it for each layer:
//
//   FIRST_CHUNKS, SECOND_CHUNKS, OUTPUT_CHUNKS   each tensor's number of 16-channel chunks
//   UPSAMPLES   the first tensor is half size, and is read as if it were upsampled
//   POOLS       the output is the maximum of each 2x2 block
//   ENCODES     the first tensor is encoded from the job's images, and stored for later stages
//   DECODES     the output is decoded into the job's target image
//   ROWS, GROUPS   a warp keeps ROWS x 16 pixels of GROUPS x 8 channels in registers
//
// A tensor is [chunk][y][x][16 halves]. A block of four warps computes (2 * ROWS) x 32 pixels of
// one slice of the output channels. It works through the inputs a chunk at a time, while the next
// chunk is copied to shared memory. Weights go straight to registers, in the order set by
// weights.py.
#include "pixels.cuh"

static_assert(!(UPSAMPLES && POOLS), "pooling needs neighbouring pixels in one thread");
static_assert(DECODES ? GROUPS == 1 : GROUPS % 2 == 0, "a stored chunk is two groups");

constexpr int THREADS = 128, TILE_ROWS = 2 * ROWS, TILE_COLUMNS = 32;
constexpr int SLICES = DECODES ? 1 : (2 * OUTPUT_CHUNKS + GROUPS - 1) / GROUPS;

// A tile in shared memory is [half of the chunk][row][column] of 8 halves, with a one-pixel halo. A
// matrix takes every second column of a full-size tile, so such a tile stores its even columns
// first. That order and this padding keep copies and matrix loads free of bank conflicts.
constexpr int PITCH = 36, PLANE = (TILE_ROWS + 2) * PITCH + 4;
using Tile = uint4[2 * PLANE];

template <bool SMALL>
__device__ inline int slot(int half, int row, int column) {
  return half * PLANE + row * PITCH + (SMALL ? column : column % 2 * (PITCH / 2) + column / 2);
}

// How the warps divide a tile. After upsampling, the weights depend on the parity of a pixel's row
// and column, so each warp takes one of the four cases. Otherwise each warp takes a quarter of the
// tile, and each thread gets whole 2x2 blocks to pool.
constexpr int ROW_STEP = UPSAMPLES ? 2 : 1;

__device__ inline int warp_y() { return threadIdx.x / 64; }
__device__ inline int warp_x() { return threadIdx.x / 32 % 2; }
__device__ inline int row_of(int r) { return UPSAMPLES ? 2 * r + warp_y() : ROWS * warp_y() + r; }
__device__ inline int column_of(int m) {
  return UPSAMPLES ? 2 * m + warp_x() : 16 * warp_x() + m % 8 * 2 + m / 8;
}

// The tile's corner, and the size of the image at this level.
struct Place {
  int top, left, height, width;

  __device__ Place halved() const { return {top / 2, left / 2, height / 2, width / 2}; }
  __device__ bool contains(int y, int x) const {
    return unsigned(y) < unsigned(height) && unsigned(x) < unsigned(width);
  }
  __device__ int index(int chunk, int y, int x) const { return (chunk * height + y) * width + x; }
};

using Sums = float4[ROWS][GROUPS];

template <bool SMALL>
__device__ inline void start_fetch(Tile& tile, const uint4* tensor, int chunk, Place place) {
  constexpr int ROWS_AND_RIM = (TILE_ROWS >> SMALL) + 2, COLUMNS = TILE_COLUMNS >> SMALL;
  constexpr int ROWS_AT_ONCE = THREADS / (2 * COLUMNS);
  if (SMALL) place = place.halved();
  const int half = threadIdx.x % 2, pixel = threadIdx.x / 2;
  const auto copy = [&](int row, int column) {
    const int y = place.top + row - 1, x = place.left + column - 1;
    const bool inside = place.contains(y, x);
    const uint4* source = tensor + (inside ? 2 * place.index(chunk, y, x) + half : 0);
    if (row < ROWS_AND_RIM) start_copy(&tile[slot<SMALL>(half, row, column)], source, !inside);
  };
  // Each thread copies one column, so addresses are cheap. The last two columns come afterwards.
#pragma unroll
  for (int row = 0; row < ROWS_AND_RIM; row += ROWS_AT_ONCE)
    copy(row + pixel / COLUMNS, pixel % COLUMNS);
  copy(pixel / 2, COLUMNS + pixel % 2);
}

__device__ inline void encode_tile(Tile& tile, const Job job, uint4* tensor, Place place,
                                   bool store) {
  constexpr unsigned rows = TILE_ROWS + 2, columns = TILE_COLUMNS + 2;
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < rows * columns; i += THREADS) {
    const int column = i % columns, row = i / columns;
    const int y = place.top + row - 1, x = place.left + column - 1;
    const Encoded pixel = encode_pixel(job, y, x);
    tile[slot<false>(0, row, column)] = pixel.low;
    tile[slot<false>(1, row, column)] = pixel.high;
    const bool rim = row == 0 || row == rows - 1 || column == 0 || column == columns - 1;
    if (store && !rim && place.contains(y, x))
      reinterpret_cast<Encoded*>(tensor)[place.index(0, y, x)] = pixel;
  }
}

// Adds the convolution of one tensor. `arrive(chunk)` returns the tile that holds a chunk.
template <bool SMALL, int CHUNKS, typename Arrive>
__device__ __forceinline__ void accumulate(Sums& sums, const uint2* __restrict__ weights, int slice,
                                           Arrive arrive) {
  constexpr int TAPS = SMALL ? 2 : 3, STEP = SMALL ? 1 : ROW_STEP;
  constexpr int FRAGMENTS = TAPS * GROUPS, COLUMNS_OF_TAPS = CHUNKS * TAPS;
  const int lane = threadIdx.x % 32, m = lane % 16;
  const int top = SMALL ? warp_y() : row_of(0), left = SMALL ? warp_x() + m : column_of(m);
  const int set = SMALL ? 4 * slice + threadIdx.x / 32 : slice;
  weights += set * COLUMNS_OF_TAPS * FRAGMENTS * 32 + lane;

  // Prefetch the next column of filter taps while the current one is in use.
  uint2 taps[FRAGMENTS], next[FRAGMENTS];
#pragma unroll
  for (int i = 0; i < FRAGMENTS; ++i) next[i] = weights[i * 32];

#pragma unroll 1
  for (int chunk = 0; chunk < CHUNKS; ++chunk) {
    const uint4* tile = arrive(chunk);
#pragma unroll
    for (int kx = 0; kx < TAPS; ++kx) {
      if (chunk * TAPS + kx + 1 < COLUMNS_OF_TAPS) weights += FRAGMENTS * 32;
#pragma unroll
      for (int i = 0; i < FRAGMENTS; ++i) {
        taps[i] = next[i];
        next[i] = weights[i * 32];
      }
      // Each row of pixels is loaded once, and serves every output row that it touches.
      const uint4* corner = tile + slot<SMALL>(lane / 16, top, left + kx);
#pragma unroll
      for (int row = 0; row < (ROWS - 1) * STEP + TAPS; ++row) {
        const uint4 pixels = load_matrix(corner + row * PITCH);
#pragma unroll
        for (int ky = 0; ky < TAPS; ++ky) {
          const int r = (row - ky) / STEP;
          if (row < ky || (row - ky) % STEP != 0 || r >= ROWS) continue;
#pragma unroll
          for (int group = 0; group < GROUPS; ++group)
            multiply_add(sums[r][group], pixels, taps[ky * GROUPS + group]);
        }
      }
    }
  }
}

__device__ inline float4 maximum(float4 a, float4 b) {
  return make_float4(fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z), fmaxf(a.w, b.w));
}

// Applies ReLU and stores four channels of a pixel. The weights are ordered so that a pair of
// groups gives each thread four consecutive channels.
__device__ inline void store_channels(uint2* tensor, Place place, int chunk, int y, int x,
                                      float4 channels) {
  if (chunk >= OUTPUT_CHUNKS || !place.contains(y, x)) return;
  const float4 v = maximum(channels, make_float4(0, 0, 0, 0));
  tensor[4 * place.index(chunk, y, x) + threadIdx.x % 4] =
      make_uint2(pack_halves(v.x, v.y), pack_halves(v.z, v.w));
}

__device__ __forceinline__ void store_tile(const Sums& sums, uint2* tensor, int slice,
                                           Place place) {
  const int m = threadIdx.x % 32 / 4;
  const int near_x = place.left + column_of(m), far_x = place.left + column_of(m + 8);
#pragma unroll
  for (int pair = 0; pair < GROUPS / 2; ++pair) {
    const int chunk = slice * (GROUPS / 2) + pair;
    float4 above = {};
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const int y = place.top + row_of(r);
      const float4 a = sums[r][2 * pair], b = sums[r][2 * pair + 1];
      const float4 near = make_float4(a.x, a.y, b.x, b.y), far = make_float4(a.z, a.w, b.z, b.w);
      if (!POOLS) {
        store_channels(tensor, place, chunk, y, near_x, near);
        store_channels(tensor, place, chunk, y, far_x, far);
      } else if (r % 2 == 0) {
        above = maximum(near, far);
      } else {
        const float4 pooled = maximum(above, maximum(near, far));
        store_channels(tensor, place.halved(), chunk, y / 2, near_x / 2, pooled);
      }
    }
  }
}

// Decodes the tile into the job's target. A pixel's channels are split between two threads, so they
// are gathered in shared memory first.
__device__ __forceinline__ void decode_tile(const Sums& sums, Tile& tile, const Job job,
                                            Place place) {
  float2* pairs = reinterpret_cast<float2*>(tile);
  const int m = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
  __syncthreads();
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    float2* row = pairs + 2 * TILE_COLUMNS * row_of(r) + pair;
    if (pair >= 2) continue;
    row[2 * column_of(m)] = make_float2(sums[r][0].x, sums[r][0].y);
    row[2 * column_of(m + 8)] = make_float2(sums[r][0].z, sums[r][0].w);
  }
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < TILE_ROWS * TILE_COLUMNS; i += THREADS)
    decode_pixel(job, place.top + i / TILE_COLUMNS, place.left + i % TILE_COLUMNS, pairs[2 * i].x,
                 pairs[2 * i].y, pairs[2 * i + 1].x);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    convolve(const Job* __restrict__ job, uint4* first, const uint2* __restrict__ first_weights,
             const uint4* second, const uint2* __restrict__ second_weights,
             const float2* __restrict__ biases, uint2* output, int height, int width) {
  __shared__ Tile tiles[FIRST_CHUNKS + SECOND_CHUNKS > 1 ? 2 : 1];
  // The slices of a tile are neighbours in the grid, so that they find its input in the cache.
  const int slice = blockIdx.x % SLICES;
  const Place place = {int(blockIdx.y * TILE_ROWS), int(blockIdx.x / SLICES * TILE_COLUMNS), height,
                       width};

  const auto fetch = [&](int chunk) {
    if (chunk < FIRST_CHUNKS)
      start_fetch<UPSAMPLES>(tiles[chunk % 2], first, chunk, place);
    else if (chunk < FIRST_CHUNKS + SECOND_CHUNKS)
      start_fetch<false>(tiles[chunk % 2], second, chunk - FIRST_CHUNKS, place);
  };
  // After the barrier no warp reads the other tile, so the next chunk can be copied into it.
  const auto arrive = [&](int chunk) -> const uint4* {
    finish_copies();
    __syncthreads();
    fetch(chunk + 1);
    return tiles[chunk % 2];
  };

  if constexpr (ENCODES)
    encode_tile(tiles[0], *job, first, place, slice == 0);
  else
    fetch(0);

  Sums sums;
#pragma unroll
  for (int group = 0; group < GROUPS; ++group) {
    const float2 bias = biases[(slice * GROUPS + group) * 4 + threadIdx.x % 4];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) sums[r][group] = make_float4(bias.x, bias.y, bias.x, bias.y);
  }

  accumulate<UPSAMPLES, FIRST_CHUNKS>(sums, first_weights, slice, arrive);
  if constexpr (SECOND_CHUNKS > 0)
    accumulate<false, SECOND_CHUNKS>(sums, second_weights, slice,
                                     [&](int chunk) { return arrive(FIRST_CHUNKS + chunk); });

  if constexpr (DECODES)
    decode_tile(sums, tiles[0], *job, place);
  else
    store_tile(sums, output, slice, place);
}

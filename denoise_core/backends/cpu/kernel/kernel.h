// The structures that Python hands to the kernel, which `abi.py` mirrors. Sizes and strides are
// counted in floats.
#pragma once
#include "vector.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

typedef int64_t count;

enum {
  TILE = 4,          // a Winograd tile gives 4x4 pixels, so a band of rows is 4 high
  SPAN = TILE + 2,   // a tile is computed from 6x6 input pixels
  POINTS = SPAN * SPAN,
  LINE = 16,         // floats in a cache line; channels are padded to whole lines
};

// A ring buffer of a tensor's latest rows. A row has one plane for every LINE channels. A plane
// holds those channels of the row's pixels, padded with a zero pixel on the left and the right.
typedef struct {
  float *data, *zero_row;
  count rows, row_stride, plane_stride;
  count height, width, planes;
} Ring;

typedef struct {
  Ring ring;
  const float *weight;  // outputs x inputs x 3 x 3
  count inputs, upsampled;
} Operand;

enum { ENCODE, BEGIN, CONVOLVE, FINISH };

// What a CONVOLVE stage multiplies: floats, or 16-bit integers without or with VNNI.
enum { FLOATS, INTEGERS, FUSED_INTEGERS };

typedef struct {
  count kind, products, width, block_width;
  count operand_count;
  Operand operands[2];
  const float *bias;
  float *packed;  // the weights in the order of use, filled by quell_pack
  count outputs, pooled;
  Ring output;
} Stage;

typedef struct {
  float *data;
  count height, width, channels;
  count row_stride, pixel_stride, channel_stride;
} ImageView;

enum { LINEAR, SRGB, PU, LOG };

typedef struct {
  ImageView sources[3], target;
  count source_count;
  count top, left;  // the target's position within the sources
  count transfer, hdr, is_signed;
  double scale;
} Pixels;

// A step is one band of rows in one stage. Each of its blocks is computed by a single thread.
typedef struct {
  count stage, band;
  count first_block, blocks;  // its range of entries in Job.taken
  count counter;              // its index in Job.unfinished
  count waits[4][2];          // ranges of counters that must reach zero before it starts
} Step;

typedef struct {
  const Stage *stages;
  const Step *steps;
  count *unfinished;  // the number of blocks left, for each band of each stage
  uint8_t *taken;     // whether a thread has claimed each block, in the order of the steps
  count step_count, workers;
  Pixels pixels;
  count cancelled;
} Job;

typedef struct {
  float *scratch;
  count *ticks;  // time spent in each stage
  count number;
  count step, oldest;  // its next step, and the first that it has not seen finished
} Worker;

// A block is rows y to y + TILE and columns x to x + width of a stage.
typedef struct {
  count y, x, width;
} Block;

INLINE count least(count a, count b) { return a < b ? a : b; }
INLINE count most(count a, count b) { return a > b ? a : b; }
INLINE count round_up(count n, count multiple) { return (n + multiple - 1) / multiple * multiple; }

INLINE float *picture_at(const ImageView *picture, count y, count x) {
  return picture->data + y * picture->row_stride + x * picture->pixel_stride;
}

INLINE float *pixel_at(const Ring *ring, count y, count x) {
  int inside = y >= 0 && y < ring->height;
  float *row = inside ? ring->data + y % ring->rows * ring->row_stride : ring->zero_row;
  return row + (x + 1) * LINE;
}

void encode(const Pixels *pixels, const Ring *input, Block block, float *scratch);
void begin(const Stage *stage, Block block);
void convolve(const Stage *stage, Block block, float *scratch);
void finish(const Stage *stage, const Pixels *pixels, Block block, float *scratch);
void decode(const Pixels *pixels, float *rgb, count y, count x, count width);
void pack_begin(const Stage *stage);
void pack_convolve(const Stage *stage);
void pack_finish(const Stage *stage);

// The first convolution of a network without guides, computed directly. With three input channels
// Winograd saves little, and this is the layer whose rounding errors the network magnifies most.
#include "multiply.h"

enum { INPUTS = 3, DEPTH = 9 * INPUTS };

// Packs the weights in order of panel, then tap, then input. `packed` must start as zeros.
void pack_begin(const Stage *stage) {
  const count outputs = stage->output.planes * LINE;
  float *packed = stage->packed;
  for (count start = 0, width; start < outputs; start += width) {
    width = panel_vectors(outputs - start) * LANES;
    for (count k = 0; k < DEPTH; k++, packed += width) {
      for (count output = start; output < least(start + width, stage->outputs); output++) {
        const float *taps = stage->operands[0].weight + output * DEPTH + k % INPUTS * 9;
        packed[output - start] = taps[k / INPUTS];
      }
    }
  }
}

INLINE void convolve_panel(const Stage *stage, Block row, count output, const int vectors) {
  const Operand *operand = stage->operands;
  const float *from[3], *panel = stage->packed + output * DEPTH;
  for (int y = 0; y < 3; y++) from[y] = pixel_at(&operand->ring, row.y + y - 1, row.x - 1);
  const count stride = stage->output.plane_stride;
  float *to = pixel_at(&stage->output, row.y, row.x) + output / LINE * stride + output % LINE;

  for (count x = 0; x < row.width; x += GROUP) {
    vec sums[GROUP][PANEL] = {0};
    const float *weights = panel;
    ROLLED for (int y = 0; y < 3; y++) {
      ROLLED for (const float *in = from[y] + x * LINE; in < from[y] + (x + 3) * LINE; in += LINE) {
        UNROLL for (int c = 0; c < INPUTS; c++, weights += vectors * LANES) {
          accumulate(sums, in + c, weights, vectors);
        }
      }
    }
    UNROLL for (int t = 0; t < GROUP; t++) {
      if (x + t == row.width) break;
      UNROLL for (int v = 0; v < vectors; v++) {
        const vec value = sums[t][v] + load(stage->bias + output + v * LANES);
        float *pixel = to + v * LANES / LINE * stride + (x + t) * LINE;
        __builtin_prefetch(pixel + v * LANES % LINE + 2 * CELL);
        store(pixel + v * LANES % LINE, larger(value, splat(0)));
      }
    }
  }
}

void begin(const Stage *stage, Block block) {
  for (Block row = block; row.y < block.y + TILE; row.y++) {
    FOR_EACH_PANEL(stage->output.planes * LINE, convolve_panel, stage, row);
  }
}

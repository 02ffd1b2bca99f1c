// The last convolution, computed directly. Its three outputs cannot fill a vector, so the lanes
// hold input channels instead, and are added up at the end.
#include "kernel.h"

// Packs the weights in order of tap row, vector of inputs, tap column, and output. `packed` must
// start as zeros.
void pack_finish(const Stage *stage) {
  const Operand *operand = stage->operands;
  const count vectors = operand->ring.planes * LINE / LANES;
  for (count output = 0; output < 3; output++) {
    for (count input = 0; input < operand->inputs; input++) {
      for (int tap = 0; tap < 9; tap++) {
        const count vector = ((tap / 3 * vectors + input / LANES) * 3 + tap % 3) * 3 + output;
        stage->packed[vector * LANES + input % LANES] =
            operand->weight[(output * operand->inputs + input) * 9 + tap];
      }
    }
  }
}

static void convolve_row(const Stage *stage, count y, count x, count width, float *rgb) {
  const Ring *ring = &stage->operands[0].ring;
  const float *rows[3];
  float biases[LINE];
  for (int i = 0; i < LINE; i++) biases[i] = stage->bias[i % 3];
  for (int row = 0; row < 3; row++) rows[row] = pixel_at(ring, y + row - 1, x - 1);

  for (count start = 0; start < width; start += TILE) {
    vec sums[TILE * 3] = {0};
    const float *weights = stage->packed;
    for (int row = 0; row < 3; row++) {
      for (uint32_t channel = 0; channel < ring->planes * LINE; channel += LANES) {
        const float *plane = rows[row] + channel / LINE * ring->plane_stride;
        const float *in = plane + start * LINE + channel % LINE;
        ROLLED for (int tap = 0; tap < 3; tap++, in += LINE) {
          UNROLL for (int i = 0; i < TILE * 3; i++) {
            sums[i] += load(in + i / 3 * LINE) * load(weights + i % 3 * LANES);
          }
          weights += 3 * LANES;
        }
      }
    }
    add_lanes(sums, TILE * 3);
    UNROLL for (int i = 0; i < TILE * 3; i += LANES) {
      store(rgb + start * 3 + i, sums[i / LANES] + load(biases + i));
    }
  }
}

void finish(const Stage *stage, const Pixels *pixels, Block block, float *scratch) {
  const count left = most(block.x, pixels->left);
  const count right = least(block.x + block.width, pixels->left + pixels->target.width);
  const count bottom = least(block.y + TILE, pixels->top + pixels->target.height);
  for (count y = most(block.y, pixels->top); y < bottom && left < right; y++) {
    convolve_row(stage, y, left, right - left, scratch);
    decode(pixels, scratch, y - pixels->top, left - pixels->left, right - left);
  }
}

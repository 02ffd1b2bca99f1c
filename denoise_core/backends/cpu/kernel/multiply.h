// The matrix product at one Winograd point: tiles x inputs, times inputs x outputs.
#pragma once
#include "kernel.h"

// The scratch memory holds a matrix for each point, with a row for each tile. Each matrix is cut
// into cells of GROUP tiles by LINE channels. The corresponding cells of all points lie together in
// a "stack", so that both the transforms and the product reach their data at constant offsets from
// one pointer.
enum { CELL = GROUP * LINE, STACK = (POINTS + 1) * CELL };

typedef struct {
  float *data;
  count group_stride;
} Matrices;

INLINE float *place(Matrices matrices, uint32_t tile, uint32_t channel) {
  float *stack = matrices.data + tile / GROUP * matrices.group_stride + channel / LINE * STACK;
  return stack + tile % GROUP * LINE + channel % LINE;
}

// Returns the width of the next panel, in vectors. Weights are stored in panels a few vectors wide.
// A last panel of one vector is avoided where possible, as it would leave the multipliers idle.
INLINE count panel_vectors(count outputs_left) {
  const count vectors = outputs_left / LANES;
  if (PANEL * LANES <= LINE) return PANEL;
  return vectors == PANEL + 1 ? PANEL - 1 : least(vectors, PANEL);
}

// Calls `work(..., first output, vectors)` for each panel. `vectors` is passed as a constant, so
// that the sums of the inlined `work` stay in registers.
#define FOR_EACH_PANEL(outputs, work, ...)                                         \
  for (count output = 0, vectors; output < (outputs); output += vectors * LANES) { \
    vectors = panel_vectors((outputs) - output);                                   \
    if (vectors == PANEL) work(__VA_ARGS__, output, PANEL);                        \
    else if (vectors == PANEL - 1) work(__VA_ARGS__, output, PANEL - 1);           \
    else if (vectors == 2) work(__VA_ARGS__, output, 2);                           \
    else work(__VA_ARGS__, output, 1);                                             \
  }

typedef struct {
  Matrices from, to;
  const float *weights;
  count tiles, depth;
} Product;

INLINE void accumulate(vec sums[GROUP][PANEL], const float *inputs, const float *weights,
                       const int vectors) {
  UNROLL for (int t = 0; t < GROUP; t++) {
    const vec input = splat(inputs[t * LINE]);
    UNROLL for (int v = 0; v < vectors; v++) sums[t][v] += input * load(weights + v * LANES);
  }
}

INLINE void multiply_panel(Product p, count output, const int vectors) {
  const int width = vectors * LANES;
  const float *panel = p.weights + output * p.depth;
  // The next panel follows this one in memory, and a little of it is prefetched at each step.
  const float *ahead = panel + p.depth * width;
  const count pace = least(LINE, (uint32_t)(width * GROUP - 1) / (uint32_t)p.tiles + 1);
  for (count group = 0; group * GROUP < p.tiles; group++) {
    const float *cell = p.from.data + group * p.from.group_stride, *weights = panel;
    vec sums[GROUP][PANEL] = {0};
    count left = p.depth;
    for (; left >= LINE; left -= LINE, cell += STACK) {
      _Pragma("GCC unroll 4") for (int k = 0; k < LINE; k++, weights += width, ahead += pace) {
        __builtin_prefetch(ahead);
        accumulate(sums, cell + k, weights, vectors);
      }
    }
    ROLLED for (int k = 0; k < left; k++, weights += width) {
      accumulate(sums, cell + k, weights, vectors);
    }
    const Matrices results = {place(p.to, 0, output) + group * p.to.group_stride};
    UNROLL for (int t = 0; t < GROUP; t++) {
      UNROLL for (int v = 0; v < vectors; v++) store(place(results, t, v * LANES), sums[t][v]);
    }
  }
}

// The matrix product at one Winograd point: tiles x inputs, times inputs x outputs.
#pragma once
#include "kernel.h"

// Weights are stored as panels a few vectors wide. A lone vector would starve the multipliers.
INLINE count panel_vectors(count outputs_left) {
  count vectors = outputs_left / LANES;
  return vectors == PANEL + 1 && PANEL > 2 ? PANEL - 1 : least(vectors, PANEL);
}

typedef struct {
  const float *inputs;
  float *outputs;
  count tiles, depth, input_stride, output_stride;
} Product;

// `vectors` is a constant wherever this is inlined, so that the sums stay in registers.
INLINE void multiply_panel(Product p, const float *panel, const int vectors) {
  // The next panel follows this one, and is fetched a little at each step.
  const float *ahead = panel + p.depth * vectors * LANES;
  const count pace = least(LINE, round_up(vectors * LANES * GROUP, p.tiles) / p.tiles);
  for (count tile = 0; tile < p.tiles; tile += GROUP) {
    const float *inputs = p.inputs + tile * p.input_stride;
    vec sums[GROUP][PANEL];
    UNROLL for (int t = 0; t < GROUP; t++) {
      UNROLL for (int v = 0; v < vectors; v++) sums[t][v] = splat(0);
    }
    _Pragma("GCC unroll 2") for (count k = 0; k < p.depth; k++, ahead += pace) {
      __builtin_prefetch(ahead);
      UNROLL for (int t = 0; t < GROUP; t++) {
        vec input = splat(inputs[t * p.input_stride + k]);
        UNROLL for (int v = 0; v < vectors; v++) {
          sums[t][v] += input * load(panel + (k * vectors + v) * LANES);
        }
      }
    }
    UNROLL for (int t = 0; t < GROUP; t++) {
      UNROLL for (int v = 0; v < vectors; v++) {
        store(p.outputs + (tile + t) * p.output_stride + v * LANES, sums[t][v]);
      }
    }
  }
}

static __attribute__((noinline)) void multiply(Product p, const float *weights) {
  for (count left = p.output_stride; left > 0;) {
    const count vectors = LANES * PANEL <= LINE ? PANEL : panel_vectors(left);
    if (vectors == PANEL) multiply_panel(p, weights, PANEL);
    else if (vectors == 3 && PANEL > 3) multiply_panel(p, weights, 3);
    else if (vectors == 2) multiply_panel(p, weights, 2);
    else multiply_panel(p, weights, 1);
    weights += p.depth * vectors * LANES;
    p.outputs += vectors * LANES;
    left -= vectors * LANES;
  }
}

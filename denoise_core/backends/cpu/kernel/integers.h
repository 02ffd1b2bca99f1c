// The matrix product of `multiply.h` in 16-bit integers, with two channels in each lane.
//
// No sum can overflow. A tile's row of inputs is scaled to a Euclidean norm of at most NORM, and a
// column of weights to at most twice that. Rounding raises a norm by at most half the square root
// of the number of channels, which is under 767 for any layer that fits in memory. So by the
// Cauchy-Schwarz inequality no partial sum reaches 32,767 x 65,534, which is less than 2^31.
#pragma once
#include "multiply.h"

static const float NORM = 32000;

typedef uint32_t unsigned_bits __attribute__((vector_size(4 * LANES)));
typedef int32_t loose_bits __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int16_t shorts __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int32_t pair __attribute__((may_alias));

// Adding this to a float leaves the nearest integer in the sum's low 16 bits. A NaN gives 0.
static const float ROUNDER = 0x1.8p23f;

// Returns the unit of some values, which is what the integer 1 stands for, from the sum of their
// squares. The small constant makes up for squares that underflow.
INLINE float unit_for(float squares) { return __builtin_sqrtf(squares + 1e-30f) * (1 / NORM); }

// Only the AVX2 build has the product both with and without VNNI. With AVX-512, integers are no
// faster than floats unless the processor has VNNI.
enum { HAS_BOTH_PRODUCTS = LANES == 8 };

// In each lane, multiplies the 16-bit halves of `a` by those of `b`, and adds both products to
// `sums`. `fused` selects the VNNI instruction.
INLINE bits add_products(bits sums, bits a, bits b, const int fused) {
#if defined(__AVX512F__)
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(__AVX2__)
  if (fused) {
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  } else {
    bits products;
    __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(a), "x"(b));
  }
#else  // Only the tests run this branch, so that a sanitiser can watch for overflow.
  for (int lane = 0; lane < LANES; lane++) {
    sums[lane] += (int16_t)a[lane] * (int16_t)b[lane] + (a[lane] >> 16) * (b[lane] >> 16);
  }
#endif
  return sums;
}

// The quantised inputs of a group of tiles start with one line that holds each tile's unit and,
// from SCALES on, its reciprocal. The integers follow, in order of line of channels and then tile.
enum { SCALES = LINE / 2 };
INLINE count quantised_size(count depth) { return LINE + round_up(depth, LINE) * GROUP / 2; }

INLINE void measure_tiles(const float *cell, count lines, float *to) {
  vec squares[SCALES] = {0};
  for (count line = 0; line < lines; line++, cell += STACK) {
    UNROLL for (int at = 0; at < CELL; at += LANES) {
      squares[at / LINE] += load(cell + at) * load(cell + at);
    }
  }
  add_lanes(squares, SCALES);
  UNROLL for (int t = 0; t < SCALES; t++) {
    const float unit = unit_for(squares[t / LANES][t % LANES]);
    to[t] = unit, to[SCALES + t] = 1 / unit;
  }
}

// Rounds the product's inputs to 16 bits. All groups are measured before any is rounded, so that
// the slow square roots of one group overlap the work on the next.
INLINE void quantise(Product p, float *to) {
  const count lines = round_up(p.depth, LINE) / LINE, size = quantised_size(p.depth);
  for (count group = 0; group * GROUP < p.tiles; group++) {
    measure_tiles(p.from.data + group * p.from.group_stride, lines, to + group * size);
  }
  for (count group = 0; group * GROUP < p.tiles; group++, to += size) {
    const float *cell = p.from.data + group * p.from.group_stride;
    shorts *rounded = (shorts *)(to + LINE);
    vec scales[GROUP];
    UNROLL for (int t = 0; t < GROUP; t++) scales[t] = splat(to[SCALES + t]);
    for (count line = 0; line < lines; line++, cell += STACK) {
      UNROLL for (int at = 0; at < CELL; at += 2 * LANES) {
        const vec a = load(cell + at) * scales[at / LINE] + ROUNDER;
        const vec b = load(cell + at + LANES) * scales[(at + LANES) / LINE] + ROUNDER;
        *rounded++ =
            __builtin_shufflevector((shorts)a, (shorts)b, EVERY_OTHER(0), EVERY_OTHER(2 * LANES));
      }
    }
  }
}

// A panel of integer weights has one row of the outputs' units, then a row for each pair of inputs.
INLINE count panel_rows(count depth) { return 1 + round_up(depth, 2) / 2; }

INLINE void accumulate_pairs(bits sums[GROUP][PANEL], const pair *inputs, const float *weights,
                             const int vectors, const int fused) {
  UNROLL for (int t = 0; t < GROUP; t++) {
    const bits input = inputs[t * LINE / 2] + (bits){0};
    UNROLL for (int v = 0; v < vectors; v++) {
      const bits pairs = *(const loose_bits *)(weights + v * LANES);
      sums[t][v] = add_products(sums[t][v], input, pairs, fused);
    }
  }
}

INLINE void multiply_pairs(Product p, const float *quantised, const int fused, count output,
                           const int vectors) {
  const int width = vectors * LANES;
  const float *panel = p.weights + output * panel_rows(p.depth);
  const float *ahead = panel + panel_rows(p.depth) * width;
  const count pace = least(LINE, (uint32_t)(width * GROUP - 1) / (uint32_t)p.tiles + 1);
  for (count group = 0; group * GROUP < p.tiles; group++, quantised += quantised_size(p.depth)) {
    const pair *cell = (const pair *)quantised + LINE;
    const float *weights = panel + width;
    bits sums[GROUP][PANEL] = {0};
    count left = panel_rows(p.depth) - 1;
    for (; left >= LINE / 2; left -= LINE / 2, cell += CELL / 2) {
      _Pragma("GCC unroll 4") for (int k = 0; k < LINE / 2; k++, weights += width, ahead += pace) {
        __builtin_prefetch(ahead);
        accumulate_pairs(sums, cell + k, weights, vectors, fused);
      }
    }
    ROLLED for (int k = 0; k < left; k++, weights += width) {
      accumulate_pairs(sums, cell + k, weights, vectors, fused);
    }
    const Matrices results = {place(p.to, 0, output) + group * p.to.group_stride};
    UNROLL for (int v = 0; v < vectors; v++) {
      const vec unit = load(panel + v * LANES);
      UNROLL for (int t = 0; t < GROUP; t++) {
        store(place(results, t, v * LANES),
              __builtin_convertvector(sums[t][v], vec) * unit * quantised[t]);
      }
    }
  }
}

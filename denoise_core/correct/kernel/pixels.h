// Reading, writing and colour arithmetic for LANES neighbouring pixels at a time. Each channel of
// those pixels is one vector.
#pragma once
#include "../../backends/cpu/kernel/kernel.h"

typedef struct {
  vec at[4];
} Channels;

// The colour whose red, green and blue are `expression`, with `c` as the channel's index.
#define RGB(expression)                                          \
  ({                                                             \
    Channels rgb = {0};                                          \
    UNROLL for (int c = 0; c < 3; c++) rgb.at[c] = (expression); \
    rgb;                                                         \
  })

INLINE vec positive(vec x) { return larger(x, splat(0)); }
INLINE vec absolute(vec x) { return (vec)((bits)x & INT32_MAX); }
INLINE vec root(vec x) {
  UNROLL for (int lane = 0; lane < LANES; lane++) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

// Maps x to between -1 and 1, so that `unit` becomes 0.5.
INLINE vec squashed(vec x, vec unit) { return x / (absolute(x) + unit + 1e-30f); }

INLINE vec grey(Channels a) { return (a.at[0] + a.at[1] + a.at[2]) * (1 / 3.f); }
INLINE vec mean_product(Channels a, Channels b) { return grey(RGB(a.at[c] * b.at[c])); }
INLINE vec rms(Channels a) { return root(mean_product(a, a)); }
INLINE Channels chroma(Channels a) { return RGB(a.at[c] - grey(a)); }
INLINE Channels minus(Channels a, Channels b) { return RGB(a.at[c] - b.at[c]); }

// Rearranges four vectors of interleaved pixels into one vector for each channel.
INLINE Channels deinterleaved(Channels from) {
  UNROLL for (int round = 0; round < 2; round++) {
    const Channels was = from;
    UNROLL for (int i = 0; i < 2; i++) {
      from.at[i] = __builtin_shufflevector(was.at[2 * i], was.at[2 * i + 1], EVERY_OTHER(0));
      from.at[2 + i] = __builtin_shufflevector(was.at[2 * i], was.at[2 * i + 1], EVERY_OTHER(1));
    }
  }
  return from;
}

// The inverse of `deinterleaved`.
INLINE Channels interleaved(Channels from) {
  UNROLL for (int round = 0; round < 2; round++) {
    const Channels was = from;
    UNROLL for (int i = 0; i < 4; i++) {
      UNROLL for (int lane = 0; lane < LANES; lane++) {
        from.at[i][lane] = was.at[i / 2 + lane % 2 * 2][(i % 2 * LANES + lane) / 2];
      }
    }
  }
  return from;
}

static OUTLINE void copy_clamped(const ImageView *image, count y, count x, float *to) {
  for (int i = 0; i < LANES; i++) {
    const float *pixel = picture_at(image, y, most(least(x + i, image->width - 1), 0));
    *(loose_quad *)(to + 4 * i) = *(const loose_quad *)pixel;
  }
}

// Loads LANES pixels, still interleaved, from an image with four channels and no gaps. Beyond the
// image, its edge pixels repeat.
INLINE Channels load_pixels(const ImageView *image, count y, count x, float *spare) {
  y = most(least(y, image->height - 1), 0);
  const float *from = spare;
  if (x >= 0 && x + LANES <= image->width) from = picture_at(image, y, x);
  else copy_clamped(image, y, x, spare);
  return (Channels){
      {load(from), load(from + LANES), load(from + 2 * LANES), load(from + 3 * LANES)}};
}

// Reads LANES pixels from column x on, where x is a multiple of LANES. An image that is 2, 4 or 8
// times `smaller` than the output is interpolated bilinearly.
INLINE Channels read_pixels(const ImageView *image, const int smaller, count y, count x) {
  float spare[4 * LANES];
  if (smaller == 1) return deinterleaved(load_pixels(image, y, x, spare));
  const count row = y + smaller / 2, column = x + smaller / 2;
  Channels rows = load_pixels(image, row / smaller - 1, column / smaller - 1, spare);
  const Channels next = load_pixels(image, row / smaller, column / smaller - 1, spare);
  const float down = (row % smaller + 0.5f) / smaller;
  UNROLL for (int i = 0; i < 4; i++) rows.at[i] += down * (next.at[i] - rows.at[i]);
  rows = deinterleaved(rows);
  UNROLL for (int c = 0; c < 4; c++) {
    vec left, right, across;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
      const int source = (lane + smaller / 2) / smaller;
      left[lane] = rows.at[c][source], right[lane] = rows.at[c][source + 1];
      across[lane] = (lane + 0.5f) / smaller - source;
    }
    rows.at[c] = left + (across + (float)(column % smaller) / smaller) * (right - left);
  }
  return rows;
}

// Writes LANES pixels from column x on, or up to the row's end. The image has up to four channels.
INLINE void write_pixels(const ImageView *image, count y, count x, Channels channels) {
  float *to = picture_at(image, y, x);
  if (image->channels == 4 && x + LANES <= image->width) {
    const Channels pixels = interleaved(channels);
    UNROLL for (int i = 0; i < 4; i++) store(to + i * LANES, pixels.at[i]);
    return;
  }
  const Channels copy = channels;
  const count width = least(LANES, image->width - x), stride = image->channels;
  for (count c = 0; c < stride; c++) {
    ROLLED for (count i = 0; i < width; i++) to[i * stride + c] = copy.at[c][i];
  }
}

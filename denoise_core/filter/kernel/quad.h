// Helpers that treat a pixel as a "quad", a vector of four channels, and that sample images between
// pixel centres.
#pragma once
#include "../../backends/cpu/kernel/kernel.h"

// Fused multiply-adds are turned off in every file that includes this one. So the builds for all
// instruction sets round alike, and temporal denoising finds the same motion on every processor.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif

typedef int32_t quad_bits __attribute__((vector_size(16)));

// Without `restrict`, the strides would be read again after each store.
typedef const ImageView *restrict View;

typedef struct {
  float x, y;
} Point;

// Points to a pixel of an image that has four adjacent channels.
INLINE loose_quad *quad_at(View image, count y, count x) {
  return (loose_quad *)picture_at(image, y, x);
}

// Points to the first two channels of a pixel, as an x and a y.
INLINE Point *point_at(View image, count y, count x) {
  return (Point *)picture_at(image, y, x);
}

// Reads a pixel of an image with any strides. A single channel is repeated in all four lanes, and
// with three channels the fourth lane is 0.
INLINE quad gather(View image, count y, count x) {
  const float *pixel = picture_at(image, y, x);
  const count step = image->channel_stride;
  return (quad){pixel[0], pixel[step], pixel[2 * step], image->channels == 3 ? 0 : pixel[3 * step]};
}

// Whether the image's pixels can each be read with one load, except the last of a row.
INLINE int has_quads(const ImageView image) {
  return image.channel_stride == 1 && (image.channels == 4 || image.pixel_stride > 2);
}

// Reads pixel x of a row, with one load where possible. A single channel is repeated in all four
// lanes. Otherwise the lanes beyond the image's channels may hold anything.
INLINE quad read_pixel(const ImageView image, const float *row, count x) {
  const float *pixel = row + x * image.pixel_stride;
  if (has_quads(image) && x + 1 < image.width) return *(const loose_quad *)pixel;
  const count step = image.channel_stride, last = image.channels - 1;
  return (quad){pixel[0], pixel[step], pixel[least(2, last) * step], pixel[last * step]};
}

// Writes pixel x of a row that has no gaps between pixels. Write each row from left to right, since
// the spare lanes may spill into the following pixels.
INLINE void write_pixel(const ImageView image, float *row, count x, quad value) {
  float *pixel = row + x * image.channels;
  if ((image.width - x) * image.channels >= 4) {
    *(loose_quad *)pixel = value;
  } else {
    UNROLL for (int c = 0; c < 3; c++) if (c < image.channels) pixel[c] = value[c];
  }
}

INLINE float total(quad q) { return (q[0] + q[1]) + (q[2] + q[3]); }
INLINE float grey(quad q) { return (q[0] + q[1] + q[2]) * (1 / 3.f); }
INLINE float dot(quad a, quad b) { return total(a * b); }
INLINE quad positive(quad q) { return (quad)((quad_bits)q & (q > 0)); }
INLINE float root(float x) { return __builtin_sqrtf(x); }
INLINE quad square_roots(quad q) { return (quad){root(q[0]), root(q[1]), root(q[2]), root(q[3])}; }
INLINE float magnitude(float x) { return __builtin_fabsf(x); }
INLINE count within(count index, count size) { return most(least(index, size - 1), 0); }

// Maps x to between -1 and 1, so that `unit` becomes 0.5.
INLINE float squashed(float x, float unit) { return x / (magnitude(x) + unit + 1e-30f); }

// Clamps x between `low` and `high`. NaN becomes `low`.
INLINE float bounded(float x, float low, float high) { return x > low ? x < high ? x : high : low; }

INLINE Point inside(View image, Point p) {
  return (Point){bounded(p.x, 0, image->width - 1), bounded(p.y, 0, image->height - 1)};
}

INLINE quad nearest(View image, Point p) {
  p = inside(image, p);
  return gather(image, (count)(p.y + 0.5f), (count)(p.x + 0.5f));
}

INLINE quad bilinear(View image, Point p) {
  p = inside(image, p);
  const count x = (count)p.x, y = (count)p.y;
  const count right = least(x + 1, image->width - 1), above = least(y + 1, image->height - 1);
  const float u = p.x - x, v = p.y - y;
  const quad a = *quad_at(image, y, x), b = *quad_at(image, above, x);
  const quad lower = a + u * (*quad_at(image, y, right) - a);
  return lower + v * (b + u * (*quad_at(image, above, right) - b) - lower);
}

// Returns where a pixel's centre lies in an image that is `scale` times as large as its own.
INLINE Point scaled(float x, float y, float scale) {
  return (Point){(x + 0.5f) * scale - 0.5f, (y + 0.5f) * scale - 0.5f};
}

// Measuring the exposure, encoding the network's input and decoding its output, as
// `reference/pixels.py` specifies them.
#include <float.h>

#include "kernel.h"

static const float A = 1412.83765f, B = 1.64593172f, C = 0.431384981f, D = -2.94139609e-3f;
static const float E = 0.192653254f, F = 6.26026094e-3f, G = 0.998620152f;
static const float Y0 = 1.5794576e-6f, Y1 = 3.22087631e-2f, X0 = 2.23151711e-3f, X1 = 0.370974749f;
static const float PU_MAX = 3.13511901f, LOG_MAX = 11.0898818f;  // the curves' values at 65504

INLINE vec forward(vec y, count transfer) {
  if (transfer == SRGB) {
    return choose(y <= 0.0031308f, 12.92f * y, 1.055f * power(y, 1 / 2.4f) - 0.055f);
  }
  if (transfer == PU) {
    vec ln = logarithm(choose(y <= Y1, y, y + F));
    vec curved = choose(y <= Y1, B * exponential(C * ln) + D, E * ln + G);
    return choose(y <= Y0, A * y, curved) * (1 / PU_MAX);
  }
  return transfer == LOG ? logarithm(y + 1) * (1 / LOG_MAX) : y;
}

INLINE vec inverse(vec x, count transfer) {
  if (transfer == SRGB) {
    return choose(x <= 0.04045f, x * (1 / 12.92f), power((x + 0.055f) * (1 / 1.055f), 2.4f));
  }
  if (transfer == PU) {
    x *= PU_MAX;
    vec ln = choose(x <= X1, logarithm((x - D) * (1 / B)) * (1 / C), (x - G) * (1 / E));
    return choose(x <= X0, x * (1 / A), exponential(ln) - choose(x <= X1, splat(0), splat(F)));
  }
  return transfer == LOG ? exponential(x * LOG_MAX) - 1 : x;
}

static void encode_values(const Pixels *pixels, count source, float *values, count length) {
  const float scale = source ? 1 : (float)pixels->scale;
  const float high = !source && pixels->hdr ? FLT_MAX : 1;
  const count is_signed = source ? source == 2 : pixels->is_signed;
  const count transfer = source ? LINEAR : pixels->transfer;
  for (count i = 0; i < length; i += LANES) {
    vec value = clamp(load(values + i) * scale, is_signed ? -1 : 0, high);
    store(values + i, forward(is_signed ? value * 0.5f + 0.5f : value, transfer));
  }
}

// Copies part of a source's row into `to`, three floats a pixel, and prefetches the row below.
static void read_row(const ImageView *from, count y, count x, count width, float *restrict to) {
  const float *row = picture_at(from, y, x);
  const count stride = from->pixel_stride;
  for (count i = 0; i < width; i++) {
    const float *pixel = row + i * stride;
    __builtin_prefetch(pixel + from->row_stride, 0, 2);
    // Four floats are copied faster than three, but at the row's ends the fourth may not exist.
    if (from->channel_stride == 1 && stride && i > 0 && i < width - 1) {
      *(loose_quad *)(to + 3 * i) = *(const loose_quad *)pixel;
    } else {
      UNROLL for (int c = 0; c < 3; c++) to[3 * i + c] = pixel[c * from->channel_stride];
    }
  }
}

// Encodes a block of the source images into the input ring. Each source's row is first encoded in
// the scratch memory. A pixel of the ring then takes three channels from each source, and zeros for
// its other channels.
void encode(const Pixels *pixels, const Ring *input, Block block, float *scratch) {
  static const float CHANNELS[LINE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const ImageView *sources = pixels->sources;
  const count stride = 3 * block.width + LINE;  // between the sources' rows in the scratch memory
  const count inside = most(least(block.width, sources->width - block.x), 0);
  for (count y = block.y; y < block.y + TILE; y++) {
    const count width = y < sources->height ? inside : 0;
    for (count source = 0; width && source < pixels->source_count; source++) {
      read_row(sources + source, y, block.x, width, scratch + source * stride);
      encode_values(pixels, source, scratch + source * stride, 3 * width);
    }
    float *row = pixel_at(input, y, block.x);
    for (count x = 0; x < width; x++) {
      UNROLL for (int at = 0; at < LINE; at += LANES) {
        const vec channels = load(CHANNELS + at);
        vec value = splat(0);
        UNROLL for (int source = 2; source >= 0; source--) {
          const float end = 3 * least(source + 1, pixels->source_count);
          const vec own = load(scratch + source * (stride - 3) + 3 * x + at);
          value = choose(channels < end, own, value);
        }
        __builtin_prefetch(row + input->row_stride + x * LINE, 0, 2);
        store(row + x * LINE + at, value);
      }
    }
    for (count i = width * LINE; i < block.width * LINE; i += LANES) store(row + i, splat(0));
  }
}

void decode(const Pixels *pixels, float *rgb, count y, count x, count width) {
  const ImageView *to = &pixels->target;
  for (count i = 0; i < 3 * width; i += LANES) {
    store(rgb + i, inverse(clamp(load(rgb + i), 0, FLT_MAX), pixels->transfer));
  }
  for (float *pixel = rgb; to->channels == 1 && pixel < rgb + 3 * width; pixel += 3) {
    pixel[0] = pixel[1] = pixel[2] = (pixel[0] + pixel[1] + pixel[2]) / 3;
  }
  const float unscale = (float)(1 / pixels->scale);
  for (count i = 0; i < 3 * width; i += LANES) {
    vec value = pixels->is_signed ? load(rgb + i) * 2 - 1 : load(rgb + i);
    value = (pixels->hdr ? value : smaller(value, splat(1))) * unscale;
    store(rgb + i, smaller(value, splat(FLT_MAX)));
  }
  const count stride = to->pixel_stride, channel_stride = to->channel_stride;
  float *pixel = picture_at(to, y, x);
  ROLLED for (count i = 0; i < width; i++, pixel += stride) {
    UNROLL for (int c = 0; c < 3; c++) pixel[c * channel_stride] = rgb[3 * i + c];
  }
}

// Computes the mean luminance of each bin in rows `first` to `end` of a grid over the image.
EXPORT void quell_bin_luminance(const ImageView *color, count rows, count columns, count first,
                                count end, float *means) {
  for (count bin = first * columns; bin < end * columns; bin++) {
    const count row = bin / columns, column = bin % columns;
    const count top = row * color->height / rows, bottom = (row + 1) * color->height / rows;
    const count left = column * color->width / columns;
    const count width = (column + 1) * color->width / columns - left;
    float sums[3] = {0};
    for (count y = top; y < bottom; y++) {
      const float *pixel = picture_at(color, y, left);
      for (count x = 0; x < width; x++, pixel += color->pixel_stride) {
        UNROLL for (int c = 0; c < 3; c++) {
          const float value = pixel[c * color->channel_stride];
          sums[c] += value > 0 ? value : 0;
        }
      }
    }
    const float sum = 0.212671f * sums[0] + 0.715160f * sums[1] + 0.072169f * sums[2];
    means[bin] = (sum < FLT_MAX ? sum : FLT_MAX) / (float)(width * (bottom - top));
  }
}

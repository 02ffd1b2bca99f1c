// Filtering and padding pictures of one to four channels, with any strides.
// Each function fills rows `first` to `end` of its last image.
#include "quad.h"

// A row is filtered in stretches of up to STRETCH source pixels, which fit the first-level cache.
enum { MOST_TAPS = 96, STRETCH = 160 };

INLINE count continued(count index, count size, count wraps) {
  if (index >= 0 && index < size) return index;
  return wraps ? (index % size + size) % size : within(index, size);
}

// Sets `to` to the weighted mean of `value`, which is an expression of `tap`. The weights apply to
// differences from the middle tap, so that a constant area stays exactly constant.
#define WEIGHTED_MEAN(type, to, value)                               \
  do {                                                               \
    count tap = taps / 2;                                            \
    const type middle = (value);                                     \
    type sum = {0};                                                  \
    for (tap = 0; tap < taps; tap++) {                               \
      if (tap != taps / 2) sum += weights[tap] * ((value) - middle); \
    }                                                                \
    to = middle + sum;                                               \
  } while (0)

// Filters a stretch of one row: down the source's columns first, and then along the row.
INLINE void filter_stretch(const ImageView source, const float *const rows[], count wraps,
                           count scale, const float *restrict weights, const count taps, count left,
                           count pixels, const ImageView result, float *row) {
  const count start = left * scale - (taps - scale) / 2, length = (pixels - 1) * scale + taps;
  // If pixels are at most four floats apart, a vector filters several at once, padding included.
  const int is_dense = source.channel_stride == (source.channels > 1) &&
                       source.pixel_stride >= source.channels && source.pixel_stride <= 4;
  const count stride = is_dense ? source.pixel_stride : 4, at_a_time = LANES / stride;
  const count dense_end = is_dense ? least(source.width - at_a_time - 1 - start, length) : 0;
  float columns[4 * STRETCH + LANES];
  for (count i = 0; i < length; i++) {
    for (; start + i >= 0 && i < dense_end; i += at_a_time) {
      const count at = (start + i) * stride;
      WEIGHTED_MEAN(vec, *(loose_vec *)(columns + i * stride), load(rows[tap] + at));
    }
    if (i >= length) break;
    const count x = continued(start + i, source.width, wraps);
    WEIGHTED_MEAN(quad, *(loose_quad *)(columns + i * stride), read_pixel(source, rows[tap], x));
  }
  count x = 0;
  for (; scale == 1 && stride == result.channels && x + at_a_time < pixels; x += at_a_time) {
    loose_vec *to = (loose_vec *)(row + (left + x) * stride);
    WEIGHTED_MEAN(vec, *to, load(columns + (x + tap) * stride));
  }
  for (; x < pixels; x++) {
    quad mean;
    WEIGHTED_MEAN(quad, mean, *(loose_quad *)(columns + (x * scale + tap) * stride));
    write_pixel(result, row, left + x, mean);
  }
}

// Applies a separable filter, with the same weights along both axes. Each result is centred on a
// square of `scale` x `scale` source pixels.
EXPORT void quell_filter(count first, count end, count scale, count wraps_rows, count wraps_columns,
                         View weights, View from, View to) {
  const ImageView source = *from, result = *to;
  const count taps = weights->width, most_pixels = (STRETCH - taps) / scale + 1;
  const float *rows[MOST_TAPS];
  for (count y = first; y < end; y++) {
    for (count tap = 0, top = y * scale - (taps - scale) / 2; tap < taps; tap++) {
      rows[tap] = picture_at(&source, continued(top + tap, source.height, wraps_rows), 0);
    }
    for (count left = 0; left < result.width; left += most_pixels) {
#define WITH(taps)                                                              \
  filter_stretch(source, rows, wraps_columns, scale, weights->data, taps, left, \
                 least(most_pixels, result.width - left), result, picture_at(&result, y, 0))
      // The usual numbers of taps get unrolled loops of their own.
      if (taps == 2) WITH(2);
      else if (taps == 3) WITH(3);
      else if (taps == 4) WITH(4);
      else if (taps == 5) WITH(5);
      else if (taps == 6) WITH(6);
      else WITH(taps);
    }
  }
}

INLINE count reflected(count index, count size) {
  if (index >= 0 && index < size) return index;
  const count period = most(2 * size - 2, 1), phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

// Pads an image: copies it into the middle of the result, and mirrors it at its edges.
EXPORT void quell_mirror(count first, count end, View from, View to) {
  const ImageView source = *from, result = *to;
  const count top = (result.height - source.height) / 2, left = (result.width - source.width) / 2;
  for (count y = first; y < end; y++) {
    const float *row = picture_at(&source, reflected(y - top, source.height), 0);
    for (count x = 0; x < result.width; x++) {
      const quad value = read_pixel(source, row, reflected(x - left, source.width));
      write_pixel(result, picture_at(&result, y, 0), x, value);
    }
  }
}

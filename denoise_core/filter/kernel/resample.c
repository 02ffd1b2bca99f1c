// Filtering and padding pictures of one to four channels, with any strides.
// Each function fills rows `first` to `end` of its last image.
#include "quad.h"

// Both are on the stack, and more would take a probe of it on Windows.
enum { MOST_TAPS = 96, STRETCH = 160 };

INLINE count continued(count index, count size, count wraps) {
  if (index >= 0 && index < size) return index;
  return wraps ? (index % size + size) % size : within(index, size);
}

// A stretch of one row. Weights are applied to differences from the middle, so that what is even
// stays exactly so.
INLINE void filter_stretch(const ImageView source, const float *const rows[], count wraps,
                           count scale, const loose_quad *weights, const count taps, count left,
                           count pixels, const ImageView result, float *row) {
  const count start = left * scale - (taps - scale) / 2, length = (pixels - 1) * scale + taps;
  const int is_plain = has_quads(source) && start >= 0 && start + length < source.width;
  quad columns[STRETCH];
  for (count i = 0, at = start * source.pixel_stride; is_plain && i < length; i++) {
    const quad middle = *(const loose_quad *)(rows[taps / 2] + at);
    quad sum = {0};
    for (count tap = 0; tap < taps; tap++) {
      if (tap != taps / 2) sum += weights[tap] * (*(const loose_quad *)(rows[tap] + at) - middle);
    }
    columns[i] = middle + sum, at += source.pixel_stride;
  }
  for (count i = 0; !is_plain && i < length; i++) {
    const count x = continued(start + i, source.width, wraps);
    const quad middle = read_pixel(source, rows[taps / 2], x);
    quad sum = {0};
    for (count tap = 0; tap < taps; tap++) {
      if (tap != taps / 2) sum += weights[tap] * (read_pixel(source, rows[tap], x) - middle);
    }
    columns[i] = middle + sum;
  }
  for (count x = 0; x < pixels; x++) {
    const quad *around = columns + x * scale, middle = around[taps / 2];
    quad sum = {0};
    for (count tap = 0; tap < taps; tap++) {
      if (tap != taps / 2) sum += weights[tap] * (around[tap] - middle);
    }
    write_pixel(result, row, left + x, middle + sum);
  }
}

// The same weights along both axes, centred on each `scale` x `scale` pixels. They come as quads.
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
#define WITH(taps)                                                                       \
  filter_stretch(source, rows, wraps_columns, scale, quad_at(weights, 0, 0), taps, left, \
                 least(most_pixels, result.width - left), result, picture_at(&result, y, 0))
      // The usual ones get loops of their own.
      if (taps == 2) WITH(2);
      else if (taps == 3) WITH(3);
      else if (taps == 4) WITH(4);
      else WITH(taps);
    }
  }
}

INLINE count reflected(count index, count size) {
  if (index >= 0 && index < size) return index;
  const count period = most(2 * size - 2, 1), phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

// The source in the middle, and its mirror images around it.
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

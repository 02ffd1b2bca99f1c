// Converting between half and full floats, which NumPy does slowly, one value at a time.
// Each function fills rows `first` to `end` of its last image. An image's strides are counted in
// its own values, whether half or full floats.
#include "quad.h"

INLINE quad_bits either(quad_bits mask, quad_bits yes, quad_bits no) {
  return (mask & yes) | (~mask & no);
}

INLINE quad widened(quad_bits half) {
  const quad_bits size = (half & 0x7fff) << 13, normal = size + ((127 - 15) << 23);
  const quad_bits tiny = (quad_bits)((quad)(normal + (1 << 23)) - 0x1p-14f);
  const quad_bits finite = either(size < 1 << 23, tiny, normal);
  return (quad)(either(size >= 31 << 23, size | 255 << 23, finite) |
                ((half >> 15) & 1) * INT32_MIN);
}

// Rounds to the nearest half float, with ties to even. Values that are too large, including Inf,
// become the largest finite half.
INLINE quad_bits narrowed(quad value) {
  const quad_bits size = (quad_bits)value & INT32_MAX, largest = 0x477fe000 + (quad_bits){0};
  const quad_bits fit = either(size > largest, largest, size);
  const quad_bits normal = (fit - ((127 - 15) << 23) + 0xfff + ((fit >> 13) & 1)) >> 13;
  const quad_bits tiny = (quad_bits)((quad)fit + 0.5f) - (126 << 23);
  const quad_bits number = either(fit < 113 << 23, tiny, normal);
  return either(size > 255 << 23, 0x7e00 + (quad_bits){0}, number) |
         (((quad_bits)value >> 16) & 0x8000);
}

EXPORT void quell_from_halves(count first, count end, View from, View to) {
  const ImageView source = *from, result = *to;
  const count step = source.channel_stride, last = source.channels - 1;
  for (count y = first; y < end; y++) {
    const uint16_t *pixel = (const uint16_t *)source.data + y * source.row_stride;
    for (count x = 0; x < source.width; x++, pixel += source.pixel_stride) {
      const quad_bits half = {pixel[0], pixel[step], pixel[least(2, last) * step],
                              pixel[last * step]};
      write_pixel(result, picture_at(&result, y, 0), x, widened(half));
    }
  }
}

EXPORT void quell_to_halves(count first, count end, View from, View to) {
  const ImageView source = *from, result = *to;
  for (count y = first; y < end; y++) {
    uint16_t *pixel = (uint16_t *)result.data + y * result.row_stride;
    for (count x = 0; x < result.width; x++, pixel += result.pixel_stride) {
      const quad_bits half = narrowed(read_pixel(source, picture_at(&source, y, 0), x));
      UNROLL for (int c = 0; c < 4; c++) {
        if (c < result.channels) pixel[c * result.channel_stride] = (uint16_t)half[c];
      }
    }
  }
}

// Reprojecting another frame onto this one. A warp gives each pixel's position in that frame.
// Each function fills rows `first` to `end` of its last image.
#include "../../filter/kernel/quad.h"

// These two functions are defined in `pictures.c`.
EXPORT void quell_widen(count first, count end, View source, View result);
EXPORT void quell_divide(count first, count end, count squared, View weights, View sums);

// The parameter of Keys' cubic filter. It is a little sharper than Catmull-Rom (-0.5), since the
// pixel filter leaves some aliasing.
static const float SHARPNESS = -0.6f;
// A vector of up to NO_MOTION pixels is only rounding error. Vectors are clamped to FARTHEST.
static const float NO_MOTION = 1e-3f, FARTHEST = 1e6f;

INLINE quad cubic_weights(float after) {
  const float before = 1 - after, outer = SHARPNESS * after * before;
  const float first = outer * before, last = outer * after, step = after * after * (3 - 2 * after);
  return (quad){first, 1 - step - last, step - first, last};
}

// Samples any image with a bicubic filter. With three channels, the fourth lane may hold anything.
INLINE quad bicubic(View image, Point p) {
  p = inside(image, p);
  const count x = (count)p.x, y = (count)p.y;
  if (p.x == x && p.y == y) return gather(image, y, x);
  const quad across = cubic_weights(p.x - x), down = cubic_weights(p.y - y);
  const int is_plain = image->channel_stride == 1 && image->pixel_stride > 2 && x > 0 &&
                       x + 3 < image->width;
  quad sum = {0};
  UNROLL for (int j = 0; j < 4; j++) {
    const count row = within(y + j - 1, image->height);
    quad line = {0};
    if (is_plain) {
      UNROLL for (int i = 0; i < 4; i++) line += across[i] * *quad_at(image, row, x + i - 1);
    } else {
      for (int i = 0; i < 4; i++) {
        line += across[i] * gather(image, row, within(x + i - 1, image->width));
      }
    }
    sum += down[j] * line;
  }
  return sum;
}

// Reads the motion from two channels of the Vector pass, times `sign`. Where the pass shows no
// motion, the result is NaN, which stands for unknown.
EXPORT void quell_read_vectors(count first, count end, count sign, View vectors, View motion) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < motion->width; x++) {
      const float *vector = picture_at(vectors, y, x);
      const float across = sign * bounded(vector[0], -FARTHEST, FARTHEST);
      const float down = sign * bounded(vector[vectors->channel_stride], -FARTHEST, FARTHEST);
      const int is_known = magnitude(across) > NO_MOTION || magnitude(down) > NO_MOTION;
      const float unknown = __builtin_nanf("");
      *point_at(motion, y, x) = is_known ? (Point){across, down} : (Point){unknown, unknown};
    }
  }
}

// Extends a warp by one more frame, by adding that frame's motion at each position.
EXPORT void quell_advance(count first, count end, View motion, View warp, View result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) {
      const Point place = *point_at(warp, y, x), p = inside(motion, place);
      const Point step = *point_at(motion, (count)(p.y + 0.5f), (count)(p.x + 0.5f));
      *point_at(result, y, x) = (Point){place.x + step.x, place.y + step.y};
    }
  }
}

// Samples the source at the warp's positions, and multiplies by `gain`. The values are square
// roots, so the filter's negative overshoot is clamped to 0.
EXPORT void quell_reproject(count first, count end, View source, View warp, View gain,
                            View result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) {
      const quad value = positive(bicubic(source, *point_at(warp, y, x)));
      *quad_at(result, y, x) = value * *quad_at(gain, 0, 0);
    }
  }
}

// Rounds a shift to the nearest whole number, after clamping it to more than any picture's size.
INLINE count rounded(float shift) {
  return (count)(bounded(shift, -0x1p17f, 0x1p17f) + (0x1p17 + 0.5)) - (1 << 17);
}

INLINE void add_row(count y, count smooth, const ImageView source, const ImageView warp,
                    const ImageView weights, View sums) {
  const count fine = sums->width / warp.width, row = y / fine;
  const quad_bits used = {-1, -1, -1, -(source.channels != 3)};
  loose_quad *sum = quad_at(sums, y, 0);
  for (count column = 0, x = 0; column < warp.width; column++) {
    const Point place = *point_at(&warp, row, column);
    const quad weight = gather(&weights, row, column);
    if (smooth) {
      sum[column] += weight * bicubic(&source, place);
      continue;
    }
    const count up = rounded((place.y - row) * fine), across = rounded((place.x - column) * fine);
    const float *from = picture_at(&source, within(y + up, source.height), 0);
    for (count i = 0; i < fine; i++, x++) {
      const quad value = read_pixel(source, from, within(x + across, source.width));
      sum[x] += weight * (quad)((quad_bits)value & used);
    }
  }
}

// Computes the weighted mean of a picture and its neighbours, a row at a time so that the row stays
// in the cache. The pictures may be in subpixels while the warps and weights are in whole pixels.
//
// `smooth` selects the bicubic filter instead of the nearest pixel. It is off for noisy light,
// since a filter would spread the noise over adjacent pixels, where the network mistakes it for
// detail.
EXPORT void quell_accumulate(count first, count end, count smooth, count neighbours, View sources,
                             View warps, View weights, View own, View total, View mean) {
  for (count y = first; y < end; y++) {
    quell_widen(y, y + 1, own, mean);
    for (count i = 0; i < neighbours; i++)
      add_row(y, smooth, sources[i], warps[i], weights[i], mean);
    quell_divide(y, y + 1, 0, total, mean);
  }
}

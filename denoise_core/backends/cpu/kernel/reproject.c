// Reading another frame where this one's pixels lie in it: at their `places`.
// Each function fills rows `first` to `end` of its last image.
#include "quad.h"

// Keys' parameter. A little sharper than Catmull-Rom, for the pixel filter leaves some aliasing.
static const float SHARPNESS = -0.6f;

INLINE quad cubic_weights(float after) {
  const float before = 1 - after, outer = SHARPNESS * after * before;
  const float first = outer * before, last = outer * after, step = after * after * (3 - 2 * after);
  return (quad){first, 1 - step - last, step - first, last};
}

INLINE quad bicubic(const ImageView *image, Point p) {
  p = inside(image, p);
  const count x = (count)p.x, y = (count)p.y;
  if (p.x == x && p.y == y) return *quad_at(image, y, x);
  const quad across = cubic_weights(p.x - x), down = cubic_weights(p.y - y);
  quad sum = {0};
  UNROLL for (int j = 0; j < 4; j++) {
    const loose_quad *row = quad_at(image, within(y + j - 1, image->height), 0);
    quad line = {0};
    UNROLL for (int i = 0; i < 4; i++) line += across[i] * row[within(x + i - 1, image->width)];
    sum += down[j] * line;
  }
  return sum;
}

// Moves the places on by one more frame's motion.
EXPORT void quell_advance(count first, count end, const ImageView *motion, const ImageView *places,
                          const ImageView *result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) {
      const Point place = *point_at(places, y, x), p = inside(motion, place);
      const Point step = *point_at(motion, (count)(p.y + 0.5f), (count)(p.x + 0.5f));
      *point_at(result, y, x) = (Point){place.x + step.x, place.y + step.y};
    }
  }
}

// For square roots, which the filter's lobes must not make negative.
EXPORT void quell_reproject(count first, count end, const ImageView *source, const ImageView *places,
                            const ImageView *gain, const ImageView *result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) {
      const quad value = positive(bicubic(source, *point_at(places, y, x)));
      *quad_at(result, y, x) = value * *quad_at(gain, 0, 0);
    }
  }
}

// The source and the sums may be subpixels of the places and weights. Noise is read without
// `smooth`, since the network takes noise that neighbouring pixels share for detail.
EXPORT void quell_accumulate(count first, count end, count smooth, const ImageView *source,
                             const ImageView *places, const ImageView *weights,
                             const ImageView *sums) {
  const count fine = sums->width / places->width;
  for (count y = first; y < end; y++) {
    const count row = y / fine;
    for (count column = 0, x = 0; column < places->width; column++) {
      const Point place = *point_at(places, row, column);
      const quad weight = gather(weights, row, column);
      for (count i = 0; i < fine; i++, x++) {
        const Point p = {x + (place.x - column) * fine, y + (place.y - row) * fine};
        *quad_at(sums, y, x) += weight * (smooth ? bicubic(source, p) : nearest(source, p));
      }
    }
  }
}

// The mean of each two by two pixels.
EXPORT void quell_halve(count first, count end, const ImageView *source, const ImageView *result) {
  for (count y = first; y < end; y++) {
    const count above = least(2 * y + 1, source->height - 1);
    for (count x = 0; x < result->width; x++) {
      const count right = least(2 * x + 1, source->width - 1);
      *quad_at(result, y, x) = (*quad_at(source, 2 * y, 2 * x) + *quad_at(source, 2 * y, right) +
                                *quad_at(source, above, 2 * x) + *quad_at(source, above, right)) / 4;
    }
  }
}

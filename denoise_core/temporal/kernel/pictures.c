// Simple operations on whole pictures for temporal denoising, each in one pass over the memory
// where NumPy would take several.
// Each function fills rows `first` to `end` of its last image.
#include "../../filter/kernel/quad.h"

// The least variance that is assumed for the noise, as a share of a pixel's light.
static const float LEAST_NOISE = 1e-4f;
// Light is clamped to this value, so that products of two values still fit a float.
static const float BRIGHTEST = 1e12f;
// The normal's weight beside the albedo. It is lower, since normals vary faster and are noisier.
static const float NORMAL_SHARE = 0.3f;

// Reads a pixel of any image. A single channel is repeated three times, and a missing fourth is 0.
INLINE quad wide_at(View image, count y, count x) {
  return (quad)((quad_bits)gather(image, y, x) & (quad_bits){-1, -1, -1, -(image->channels == 4)});
}

INLINE quad at_most(quad value, float limit) {
  const quad_bits fits = value < limit;
  return (quad)(((quad_bits)value & fits) | ((quad_bits)(limit + (quad){0}) & ~fits));
}

INLINE quad light_at(View image, count y, count x) {
  return at_most(positive(wide_at(image, y, x)), BRIGHTEST);
}

EXPORT void quell_widen(count first, count end, View source, View result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) *quad_at(result, y, x) = wide_at(source, y, x);
  }
}

// Halves an image's size, by taking the mean of each 2 x 2 pixels.
EXPORT void quell_halve(count first, count end, View source, View result) {
  for (count y = first; y < end; y++) {
    const count above = least(2 * y + 1, source->height - 1);
    for (count x = 0; x < result->width; x++) {
      const count right = least(2 * x + 1, source->width - 1);
      const quad lower = *quad_at(source, 2 * y, 2 * x) + *quad_at(source, 2 * y, right);
      const quad upper = *quad_at(source, above, 2 * x) + *quad_at(source, above, right);
      *quad_at(result, y, x) = (lower + upper) / 4;
    }
  }
}

// Clamps values to between 0 and BRIGHTEST.
EXPORT void quell_bound_light(count first, count end, View source, View result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) *quad_at(result, y, x) = light_at(source, y, x);
  }
}

// Resamples an image to twice its size.
EXPORT void quell_enlarge(count first, count end, View source, View result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x++) {
      *quad_at(result, y, x) = bilinear(source, scaled(x, y, 0.5f));
    }
  }
}

// Multiplies a picture by a gain that is at a quarter of its size.
EXPORT void quell_scale_light(count first, count end, View gain, View picture) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < picture->width; x++) {
      *quad_at(picture, y, x) *= bilinear(gain, scaled(x, y, 0.25f));
    }
  }
}

// Fills the images of a `Decomposition`. The noise is at half size, and the caller blurs it.
EXPORT void quell_separate(count first, count end, View noisy, View clean, View sqrt_color,
                           View residual, View noise) {
  for (count row = first; row < end; row++) {
    for (count column = 0; column < noise->width; column++) {
      quad removed = {0};
      UNROLL for (int i = 0; i < 4; i++) {
        const count y = least(2 * row + i / 2, clean->height - 1);
        const count x = least(2 * column + i % 2, clean->width - 1);
        const quad before = light_at(noisy, y, x), after = light_at(clean, y, x);
        const quad value = square_roots(after), change = square_roots(before) - value;
        *quad_at(sqrt_color, y, x) = value, *quad_at(residual, y, x) = before - after;
        removed += change * change + LEAST_NOISE * after;
      }
      *picture_at(noise, row, column) = total(removed) / 4;
    }
  }
}

// Fills a frame's `surfaces` and `motion_features`. `usual` is the mean of `sqrt_color`, and
// `guides` is how many of the albedo and the normal are given.
EXPORT void quell_describe_frame(count first, count end, count guides, View sqrt_color, View usual,
                                 View albedo, View normal, View surfaces, View motion_features) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < motion_features->width; x++) {
      const float light = grey(*quad_at(sqrt_color, y, x));
      const quad color = guides > 0 ? at_most(positive(gather(albedo, y, x)), 1) : (quad){0};
      const quad facing = guides > 1 ? gather(normal, y, x) : (quad){0};
      const float across = NORMAL_SHARE * bounded(facing[0], -1, 1);
      const float up = NORMAL_SHARE * bounded(facing[1], -1, 1);
      *quad_at(surfaces, y, x) =
          (quad){root(color[0]), root(color[1]), root(color[2]), across + up};
      *quad_at(motion_features, y, x) =
          (quad){2 * light / (light + *usual->data), root(grey(color)), across, up};
    }
  }
}

// Divides the sums by their weights in place, and squares the means if `squared` is set. The sums
// may be in subpixels while the weights are in whole pixels.
EXPORT void quell_divide(count first, count end, count squared, View weights, View sums) {
  const count fine = sums->width / weights->width;
  for (count y = first; y < end; y++) {
    for (count column = 0, x = 0; column < weights->width; column++) {
      const float weight = *picture_at(weights, y / fine, column);
      for (count i = 0; i < fine; i++, x++) {
        const quad mean = *quad_at(sums, y, x) / weight;
        *quad_at(sums, y, x) = squared ? mean * mean : mean;
      }
    }
  }
}

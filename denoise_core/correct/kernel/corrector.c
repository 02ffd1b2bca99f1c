// The corrector's loops. `corrector.py` prepares their pictures, which all have four channels.
// Each function fills rows `first` to `end` of its last image.
#include "../../filter/kernel/quad.h"

enum { LEVELS = 5, FEATURES = 16, CANDIDATES = 16, BATCH = 8 };

// Level 0 is a picture itself and level 1 is blurred. Each later one is half as large as the last.
typedef struct {
  ImageView fine[LEVELS];      // the result in subpixels, filtered down
  ImageView residual[LEVELS];  // the noisy picture less that
  ImageView to_pixels[2];      // from there to the result in whole pixels
  ImageView to_halves;         // and to the result at half the size
  ImageView albedo, blurred_albedo, noisy_albedo, emission;
} Pictures;

// How the other pictures differ from the result in subpixels at one pixel, as shares of its light.
typedef struct {
  quad fine, light, residual[LEVELS], to_pixels[2], to_halves, to_blur[2], texture;
  quad lost_light;  // the residual at level 3, which is no share
  float emitter, guide_noise;
} Differences;

// No albedo counts as darker, since little light is proportional to so dark a one.
static const float DARKEST_ALBEDO = 0.03f;

INLINE quad chroma(quad q) { return q - grey(q); }
INLINE float rms(quad q) { return root(grey(q * q)); }
INLINE quad absolute(quad q) { return positive(q) + positive(-q); }

// Something to divide by, in which a black channel counts as a dim one.
INLINE quad lit(quad light) { return light + (0.05f * grey(light) + 1e-20f); }

INLINE quad share_of(quad difference, quad light) {
  const quad share = difference / lit(light);
  return share - positive(share - 1) + positive(-1 - share);
}

// At the centre of a pixel of the output.
INLINE quad level_at(const ImageView *image, int level, count y, count x) {
  if (level < 2) return *quad_at(image, y, x);
  return bilinear(image, scaled(x, y, 2.f / (1 << level)));
}

// Bright samples count as light too, so that a star which the network has lost has a finite share.
INLINE quad light_at(const Pictures *from, count y, count x) {
  const quad blurred = *quad_at(from->fine + 1, y, x);
  const quad noisy = blurred + *quad_at(from->residual + 1, y, x);
  return lit(0.4f * (*quad_at(from->fine, y, x) + blurred) + 0.2f * absolute(noisy));
}

INLINE void compare(const Pictures *from, count y, count x, Differences *to) {
  quad fine[LEVELS];
  to->light = light_at(from, y, x);
  UNROLL for (int level = 0; level < LEVELS; level++) {
    const quad residual = level_at(from->residual + level, level, y, x);
    fine[level] = level_at(from->fine + level, level, y, x);
    to->residual[level] = level ? share_of(residual, fine[level]) : residual / to->light;
    // Beside something far brighter, the residual of that would swamp the pixel.
    if (level == 3)
      to->lost_light = residual * bounded(grey(lit(fine[0])) / grey(lit(fine[3])), 0, 1);
  }
  to->fine = fine[0];
  to->to_pixels[0] = *quad_at(from->to_pixels, y, x) / to->light;
  to->to_pixels[1] = share_of(*quad_at(from->to_pixels + 1, y, x), fine[1]);
  to->to_halves = share_of(level_at(&from->to_halves, 2, y, x), fine[2]);
  to->to_blur[0] = (fine[1] - fine[0]) / to->light;
  to->to_blur[1] = share_of(fine[2] - fine[0], to->light);

  const quad albedo = *quad_at(&from->albedo, y, x);
  const quad usual = level_at(&from->blurred_albedo, 2, y, x);
  to->texture = share_of(albedo - usual, positive(usual) + DARKEST_ALBEDO);
  const quad removed = *quad_at(&from->noisy_albedo, y, x) - albedo;
  to->emitter = squashed(bounded(grey(*quad_at(&from->emission, y, x)), 0, 1e6f), 0.1f);
  to->guide_noise = rms(share_of(removed, positive(albedo) + DARKEST_ALBEDO));
}

// The squares of the residual and of its chroma, as shares of the light.
EXPORT void quell_measure_noise(count first, count end, const Pictures *from, View noise) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < noise->width; x++) {
      const quad share = *quad_at(from->residual, y, x) / light_at(from, y, x);
      *quad_at(noise, y, x) = (quad){grey(share * share), grey(chroma(share) * chroma(share))};
    }
  }
}

// The share of its light by which the network may be off, given the mean square of the noise.
INLINE float likely_error(float noise) {
  return 0.25f * squashed(root(bounded(noise, 0, 1e6f)), 1) + 1e-4f;
}

// What the corrector sees, in four images. No feature depends on the exposure.
EXPORT void quell_describe(count first, count end, const Pictures *from, View noise,
                           const ImageView *features) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < noise->width; x++) {
      Differences d;
      compare(from, y, x, &d);
      const float error = likely_error((*quad_at(noise, y, x))[0]);
      const float chroma_error = likely_error((*quad_at(noise, y, x))[1]);
      const quad signs = {grey(d.residual[0]) / 4, grey(d.residual[2]), grey(d.residual[3]),
                          2 * grey(d.to_blur[0])};
      const quad sizes = {rms(d.to_pixels[0]), rms(d.to_blur[0]), rms(d.to_halves), rms(d.texture)};
      // The last two tell whether the samples lie on the side of a candidate.
      const quad evidence = {2 * grey(d.to_pixels[1]),
                             3 * rms(chroma(d.residual[4])) * error / chroma_error,
                             3 * grey(d.to_pixels[1] * d.residual[2]) / error,
                             grey(d.to_blur[0] * d.residual[0]) / 3 / error};
      *quad_at(features, y, x) = signs / (absolute(signs) + error);
      *quad_at(features + 1, y, x) = sizes / (sizes + error);
      *quad_at(features + 2, y, x) = evidence / (absolute(evidence) + error);
      *quad_at(features + 3, y, x) =
          (quad){squashed(error, 0.04f), squashed(chroma_error, 0.3f * error), d.emitter,
                 squashed(d.guide_noise, 0.05f)};
    }
  }
}

// A share as it is while it is small, and never longer than the limit.
INLINE quad limited(quad share, float limit) {
  return share * (limit / root(limit * limit + grey(share * share)));
}

// Only the samples may change a pixel by much more than its likely error. So may the result in
// whole pixels where light is lost: in subpixels the network takes the samples of bokeh for noise.
INLINE quad weighed(const Differences *d, float error, float brightest_speck,
                    const float weights[CANDIDATES]) {
  const float lost = magnitude(grey(d->residual[3]));
  const quad own_samples = limited(d->residual[0], brightest_speck * error);
  const quad of_light = (0.25f * weights[0] + 0.5f * weights[1] * d->emitter) * own_samples +
                        weights[2] * limited(d->to_pixels[0], 4 * error) +
                        weights[3] * limited(d->to_blur[0], error) +
                        weights[4] * limited(d->to_blur[1], error) +
                        weights[14] * lost * d->to_pixels[0];
  const quad of_fine = 0.5f * (weights[5] * d->residual[1] + weights[6] * d->residual[2]) +
                       weights[7] * d->residual[3] + weights[8] * d->residual[4] +
                       chroma(weights[9] * d->residual[1] + 2 * weights[10] * d->residual[4]) +
                       weights[11] * limited(d->to_pixels[1], 4 * error) +
                       weights[12] * limited(d->to_halves, 4 * error) +
                       weights[13] * limited(d->texture, error);
  return d->fine + of_light * d->light + of_fine * d->fine + weights[15] * lost * d->lost_light;
}

// One layer for a batch of pixels. It has a row for each input, and then a row of biases.
INLINE void dense(View layer, int is_last, float from[BATCH][3 * FEATURES],
                  float to[BATCH][3 * FEATURES]) {
  const count inputs = layer->height - 1;
  for (count output = 0; output < layer->width; output += LANES) {
    vec sums[BATCH];
    UNROLL for (int p = 0; p < BATCH; p++) sums[p] = load(picture_at(layer, inputs, output));
    for (count input = 0; input < inputs; input++) {
      const vec weights = load(picture_at(layer, input, output));
      UNROLL for (int p = 0; p < BATCH; p++) sums[p] += weights * from[p][input];
    }
    UNROLL for (int p = 0; p < BATCH; p++) {
      store(to[p] + output, is_last ? sums[p] : larger(sums[p], splat(0)));
    }
  }
}

// `features` has the four images three times: as they are, blurred, and at level 3.
// `brightest_speck` limits what a pixel takes from its own samples, in its likely errors.
EXPORT void quell_correct(count first, count end, count brightest_speck, const Pictures *from,
                          View noise, const ImageView *features, const ImageView *layers,
                          View result) {
  float values[BATCH][3 * FEATURES], others[BATCH][3 * FEATURES];
  for (count y = first; y < end; y++) {
    for (count left = 0; left < result->width; left += BATCH) {
      for (count p = 0; p < BATCH; p++) {
        UNROLL for (int i = 0; i < 3 * FEATURES / 4; i++) {
          const count x = least(left + p, result->width - 1);
          ((loose_quad *)values[p])[i] = level_at(features + i, i < 8 ? 0 : 3, y, x);
        }
      }
      dense(layers, 0, values, others);
      dense(layers + 1, 0, others, values);
      dense(layers + 2, 1, values, others);
      for (count x = left; x < least(left + BATCH, result->width); x++) {
        Differences d;
        compare(from, y, x, &d);
        const float error = likely_error((*quad_at(noise, y, x))[0]);
        *quad_at(result, y, x) = weighed(&d, error, brightest_speck, others[x - left]);
      }
    }
  }
}

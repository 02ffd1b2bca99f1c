// The corrector's features, network and candidates, computed for LANES neighbouring pixels at a
// time. `corrector.py` prepares the pictures, which have no alpha but are padded to four channels.
// Each exported function fills rows `first` to `end` of its last image.
#include "pixels.h"

enum { LEVELS = 5, INPUTS = 48, MOST_HIDDEN = 32, CANDIDATES = 16 };
// How many times smaller than the output each level is. Level 1 is level 0 blurred.
static const int SMALLER[LEVELS] = {1, 1, 2, 4, 8};

typedef struct {
  ImageView fine[LEVELS];      // the result in subpixels, filtered down
  ImageView residual[LEVELS];  // the noisy picture minus `fine`
  ImageView to_pixels[2];      // the result in whole pixels minus `fine`
  ImageView to_halves;         // the result at half the size minus `fine`
  ImageView albedo, blurred_albedo, noisy_albedo, emission;
} Pictures;

// How the other pictures differ from the result in subpixels, as shares of a pixel's light.
typedef struct {
  Channels fine, light, residual[LEVELS], to_pixels[2], to_halves, to_blur[2], texture;
  Channels lost_light;  // the residual at level 3, as light and not as a share
  vec emitter, guide_noise;
} Differences;

// This is added to an albedo before dividing by it, since the light of a darker surface is hardly
// proportional to its albedo.
static const float DARKEST_ALBEDO = 0.03f;

// Makes light safe to divide by: a black channel counts as a dim one.
INLINE Channels lit(Channels light) { return RGB(light.at[c] + (0.05f * grey(light) + 1e-20f)); }

INLINE Channels share_of(Channels difference, Channels light) {
  return RGB(smaller(larger(difference.at[c] / lit(light).at[c], splat(-1)), splat(1)));
}

INLINE Channels share_of_albedo(Channels difference, Channels albedo) {
  return share_of(difference, RGB(positive(albedo.at[c]) + DARKEST_ALBEDO));
}

// Returns the light by which a pixel's differences are divided. It includes the noisy samples, so
// that the share stays finite at a star which the network has removed.
INLINE Channels light_of(Channels fine, Channels blurred, Channels blurred_residual) {
  return lit(RGB(0.4f * (fine.at[c] + blurred.at[c]) +
                 0.2f * absolute(blurred.at[c] + blurred_residual.at[c])));
}

static OUTLINE void compare(const Pictures *from, count y, count x, Differences *restrict to) {
  Channels fine[LEVELS], residual[LEVELS];
  UNROLL for (int level = 0; level < LEVELS; level++) {
    fine[level] = read_pixels(from->fine + level, SMALLER[level], y, x);
    residual[level] = read_pixels(from->residual + level, SMALLER[level], y, x);
    if (level) to->residual[level] = share_of(residual[level], fine[level]);
  }
  const Channels light = light_of(fine[0], fine[1], residual[1]);
  const Channels inverse = RGB(1 / light.at[c]);
  to->fine = RGB(fine[0].at[c]), to->light = light;
  to->residual[0] = RGB(residual[0].at[c] * inverse.at[c]);
  // The residual of something far brighter nearby would swamp the pixel, so it is scaled down.
  const vec own_share = clamp(grey(lit(fine[0])) / grey(lit(fine[3])), 0, 1);
  to->lost_light = RGB(residual[3].at[c] * own_share);
  to->to_blur[0] = RGB((fine[1].at[c] - fine[0].at[c]) * inverse.at[c]);
  to->to_blur[1] = share_of(minus(fine[2], fine[0]), light);
  const Channels to_pixels = read_pixels(from->to_pixels, 1, y, x);
  to->to_pixels[0] = RGB(to_pixels.at[c] * inverse.at[c]);
  to->to_pixels[1] = share_of(read_pixels(from->to_pixels + 1, 1, y, x), fine[1]);
  to->to_halves = share_of(read_pixels(&from->to_halves, 2, y, x), fine[2]);

  const Channels albedo = read_pixels(&from->albedo, 1, y, x);
  const Channels usual = read_pixels(&from->blurred_albedo, 2, y, x);
  to->texture = share_of_albedo(minus(albedo, usual), usual);
  const Channels removed = minus(read_pixels(&from->noisy_albedo, 1, y, x), albedo);
  to->guide_noise = rms(share_of_albedo(removed, albedo));
  to->emitter = squashed(clamp(grey(read_pixels(&from->emission, 1, y, x)), 0, 1e6f), splat(0.1f));
}

// Measures the squares of the residual and of its chroma, as shares of the light.
EXPORT void quell_measure_noise(count first, count end, const Pictures *from,
                                const ImageView *noise) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < noise->width; x += LANES) {
      const Channels light =
          light_of(read_pixels(from->fine, 1, y, x), read_pixels(from->fine + 1, 1, y, x),
                   read_pixels(from->residual + 1, 1, y, x));
      const Channels residual = read_pixels(from->residual, 1, y, x);
      const Channels share = RGB(residual.at[c] / light.at[c]), hue = chroma(share);
      write_pixels(noise, y, x, (Channels){{mean_product(share, share), mean_product(hue, hue)}});
    }
  }
}

// Estimates the denoiser's error as a share of the pixel's light, from the noise's mean square.
INLINE vec likely_error(vec noise) {
  return 0.25f * squashed(root(clamp(noise, 0, 1e6f)), splat(1)) + 1e-4f;
}

static OUTLINE void describe(const Differences *d, const ImageView *noise, count y, count x,
                             const ImageView *features) {
  const Channels squares = read_pixels(noise, 1, y, x);
  const vec error = likely_error(squares.at[0]), chroma_error = likely_error(squares.at[1]);
  const Channels measures[3] = {
      {{grey(d->residual[0]) / 4, grey(d->residual[2]), grey(d->residual[3]),
        2 * grey(d->to_blur[0])}},
      {{rms(d->to_pixels[0]), rms(d->to_blur[0]), rms(d->to_halves), rms(d->texture)}},
      // The last two measures tell whether the noisy samples differ from the result in the same
      // direction as a candidate does.
      {{2 * grey(d->to_pixels[1]), 3 * rms(chroma(d->residual[4])) * error / chroma_error,
        3 * mean_product(d->to_pixels[1], d->residual[2]) / error,
        mean_product(d->to_blur[0], d->residual[0]) / (3 * error)}},
  };
  UNROLL for (int i = 0; i < 3; i++) {
    Channels bounded;
    UNROLL for (int c = 0; c < 4; c++) bounded.at[c] = squashed(measures[i].at[c], error);
    write_pixels(features + i, y, x, bounded);
  }
  const Channels context = {{squashed(error, splat(0.04f)), squashed(chroma_error, 0.3f * error),
                             d->emitter, squashed(d->guide_noise, splat(0.05f))}};
  write_pixels(features + 3, y, x, context);
}

// Makes the four images of features that the corrector sees. None depends on the exposure.
EXPORT void quell_describe(count first, count end, const Pictures *from, const ImageView *noise,
                           const ImageView *features) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < noise->width; x += LANES) {
      Differences differences;
      compare(from, y, x, &differences);
      describe(&differences, noise, y, x, features);
    }
  }
}

// Applies one layer of the network. It has a row for each input, and then a row of biases.
static OUTLINE void dense(const ImageView *layer, float floor, const vec *from, vec *restrict to) {
  enum { AT_A_TIME = 8 };
  const count inputs = layer->height - 1;
  for (count output = 0; output < layer->width; output += AT_A_TIME) {
    vec sums[AT_A_TIME];
    const float *weights = layer->data + output, *biases = weights + inputs * layer->row_stride;
    UNROLL for (int i = 0; i < AT_A_TIME; i++) sums[i] = splat(biases[i]);
    for (count input = 0; input < inputs; input++, weights += layer->row_stride) {
      UNROLL for (int i = 0; i < AT_A_TIME; i++) sums[i] += weights[i] * from[input];
    }
    UNROLL for (int i = 0; i < AT_A_TIME; i++) to[output + i] = larger(sums[i], splat(floor));
  }
}

// Applies the first layer. `features` has twelve images: the four from `quell_describe`, the same
// blurred, and the same at a quarter of the size.
static OUTLINE void first_layer(const ImageView *features, const ImageView *layer, count y, count x,
                                vec *to) {
  Channels inputs[INPUTS / 4];
  for (int i = 0; i < 8; i++) inputs[i] = read_pixels(features + i, 1, y, x);
  for (int i = 8; i < 12; i++) inputs[i] = read_pixels(features + i, 4, y, x);
  dense(layer, 0, (const vec *)inputs, to);
}

static OUTLINE void last_layers(const ImageView *layers, const vec *from, vec weights[CANDIDATES]) {
  vec hidden[MOST_HIDDEN];
  dense(layers, 0, from, hidden);
  dense(layers + 1, -__builtin_inff(), hidden, weights);
}

// Limits a share softly: a small one stays as it is, and no result's RMS exceeds `limit`.
INLINE Channels limited(Channels share, vec limit) {
  const vec factor = limit / root(limit * limit + mean_product(share, share));
  return RGB(share.at[c] * factor);
}

// Adds the weighted candidates to the result in subpixels. Most that do not come from the noisy
// samples are limited to a few times the likely error. The exception is the result in whole pixels
// where light was lost, since in subpixels the denoiser mistakes the samples of bokeh for noise.
static OUTLINE void weigh(const Differences *d, vec error, float brightest_speck,
                          const vec w[CANDIDATES], const ImageView *result, count y, count x) {
  const vec lost = absolute(grey(d->residual[3]));
  const Channels own_samples = limited(d->residual[0], brightest_speck * error);
  const Channels of_light = RGB((0.25f * w[0] + 0.5f * w[1] * d->emitter) * own_samples.at[c] +
                                w[2] * limited(d->to_pixels[0], 4 * error).at[c] +
                                w[3] * limited(d->to_blur[0], error).at[c] +
                                w[4] * limited(d->to_blur[1], error).at[c] +
                                w[14] * lost * d->to_pixels[0].at[c]);
  const Channels hue = chroma(RGB(w[9] * d->residual[1].at[c] + 2 * w[10] * d->residual[4].at[c]));
  const Channels of_fine =
      RGB(0.5f * (w[5] * d->residual[1].at[c] + w[6] * d->residual[2].at[c]) +
          w[7] * d->residual[3].at[c] + w[8] * d->residual[4].at[c] + hue.at[c] +
          w[11] * limited(d->to_pixels[1], 4 * error).at[c] +
          w[12] * limited(d->to_halves, 4 * error).at[c] +
          w[13] * limited(d->texture, error).at[c]);
  write_pixels(result, y, x,
               RGB(d->fine.at[c] + of_light.at[c] * d->light.at[c] +
                   of_fine.at[c] * d->fine.at[c] + w[15] * lost * d->lost_light.at[c]));
}

static OUTLINE void correct(const Pictures *from, const ImageView *noise, float brightest_speck,
                            const vec weights[CANDIDATES], const ImageView *result, count y,
                            count x) {
  Differences differences;
  compare(from, y, x, &differences);
  const vec error = likely_error(read_pixels(noise, 1, y, x).at[0]);
  weigh(&differences, error, brightest_speck, weights, result, y, x);
}

// Adds the candidates to the result in subpixels, each with the weight that the network gives it. A
// pixel takes at most `brightest_speck` times its likely error from its own samples.
EXPORT void quell_correct(count first, count end, count brightest_speck, const Pictures *from,
                          const ImageView *noise, const ImageView *features,
                          const ImageView *layers, const ImageView *result) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < result->width; x += LANES) {
      vec hidden[MOST_HIDDEN], weights[CANDIDATES];
      first_layer(features, layers, y, x, hidden);
      last_layers(layers + 1, hidden, weights);
      correct(from, noise, brightest_speck, weights, result, y, x);
    }
  }
}

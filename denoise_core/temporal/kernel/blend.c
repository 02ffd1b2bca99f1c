// Computing the blending networks' inputs from a reprojected picture, and applying their outputs.
// Pictures hold the square roots of denoised values. A residual is noisy minus denoised values.
#include "../../filter/kernel/quad.h"

// A contrast is the difference of two values over their sum. Contrasts that lie within AGREEING of
// each other count as alike. Relighting stops at MOST_CONTRAST, a factor of 2 in square roots.
static const float AGREEING = 0.05f, MOST_CONTRAST = 1 / 3.f;
// Two vectors are different motions once they differ by this many pixels plus half their length.
static const float SAME_MOTION = 0.1f;

INLINE int is_outside(View image, Point p) {
  return !(p.x >= -0.5f && p.x <= image->width - 0.5f && p.y >= -0.5f &&
           p.y <= image->height - 0.5f);
}

// Returns a pixel minus the mean of its four neighbours.
INLINE quad detail_at(View image, count y, count x) {
  const quad beside =
      *quad_at(image, y, most(x - 1, 0)) + *quad_at(image, y, least(x + 1, image->width - 1));
  const quad over =
      *quad_at(image, most(y - 1, 0), x) + *quad_at(image, least(y + 1, image->height - 1), x);
  return *quad_at(image, y, x) - (beside + over) / 4;
}

// Returns the squared distance by which `surface` lies outside the range of the 3 x 3 pixels around
// (x, y) in `others`. That range is widened by `share` of itself, since the guides are noisy where
// they have detail.
INLINE float novelty(quad surface, View others, count y, count x, float share) {
  quad below = {1, 1, 1, 1}, above = below;
  UNROLL for (int i = 0; i < 9; i++) {
    const count row = within(y + i / 3 - 1, others->height);
    const quad change = *quad_at(others, row, within(x + i % 3 - 1, others->width)) - surface;
    below -= positive(below - change), above -= positive(above + change);
  }
  const quad slack = -share * (below + above);
  const quad beyond = positive(below - slack) + positive(above - slack);
  return dot(beyond, beyond);
}

// Sets the warp's third channel to how surely both frames show the same surface, from 0 to 1. A
// speck in only one frame may be fainter than the noise in the light, but stands out in the guides.
EXPORT void quell_match_surfaces(count first, count end, View own, View other, View tolerance,
                                 View warp) {
  const float unit = tolerance->data[0] * tolerance->data[0], share = tolerance->data[1];
  for (count y = first; y < end; y++) {
    for (count x = 0; x < warp->width; x++) {
      const Point place = *point_at(warp, y, x), p = inside(other, place);
      const count row = (count)(p.y + 0.5f), column = (count)(p.x + 0.5f);
      const quad ours = *quad_at(own, y, x), theirs = *quad_at(other, row, column);
      float match = !is_outside(other, place);
      if (2 * dot(ours - theirs, ours - theirs) > unit) {  // Only pixels that differ are searched.
        const float novel =
            novelty(ours, other, row, column, share) + novelty(theirs, own, y, x, share);
        match *= bounded(unit / (novel + 1e-30f), 0, 1) * bounded(unit / (novel + 1e-30f), 0, 1);
      }
      picture_at(warp, y, x)[2] = match;
    }
  }
}

INLINE float largest(quad q) {
  q = positive(q) + positive(-q);
  const float first = q[0] > q[1] ? q[0] : q[1], last = q[2] > q[3] ? q[2] : q[3];
  return first > last ? first : last;
}

// Lowers the warp's third channel where the two frames' Vector passes disagree. A speck that covers
// part of a pixel hardly shows in the guides, but it does change the pixel's vector.
EXPORT void quell_match_vectors(count first, count end, View own, View other, View warp) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < warp->width; x++) {
      const quad ours = *quad_at(own, y, x), theirs = bilinear(other, *point_at(warp, y, x));
      const float speed = largest((quad){largest(ours), largest(theirs)});
      // The weight falls gradually, so that a trace file's rounding of the vectors changes little.
      const float excess = largest(ours - theirs) / (SAME_MOTION + speed / 2);
      picture_at(warp, y, x)[2] *= bounded(2 - 2 * excess, 0, 1);
    }
  }
}

// Finds the share by which `other` would have to grow to be as bright as `own`. Both pictures are
// at half size, and the result is at a quarter. Pixels that disagree with those around them get
// little weight, so that a moving highlight does not brighten its surroundings.
EXPORT void quell_find_relighting(count first, count end, View own, View other, View faint,
                                  View relighting) {
  enum { SIDE = 6 };
  for (count row = first; row < end; row++) {
    for (count column = 0; column < relighting->width; column++) {
      quad contrasts[SIDE * SIDE], usual = {0};
      for (int i = 0; i < SIDE * SIDE; i++) {
        const count y = within(2 * row + i / SIDE - 2, own->height);
        const count x = within(2 * column + i % SIDE - 2, own->width);
        const quad ours = *quad_at(own, y, x), theirs = *quad_at(other, y, x);
        contrasts[i] = (ours - theirs) / (ours + theirs + 2 * *faint->data) * (quad){1, 1, 1, 0};
        usual += contrasts[i] * (1.f / (SIDE * SIDE));
      }
      quad sum = {0};
      float weights = 0;
      for (int i = 0; i < SIDE * SIDE; i++) {
        const float weight =
            1 / (AGREEING * AGREEING + dot(contrasts[i] - usual, contrasts[i] - usual));
        sum += weight * contrasts[i], weights += weight;
      }
      quad contrast = sum / weights;
      contrast += positive(-MOST_CONTRAST - contrast) - positive(contrast - MOST_CONTRAST);
      *quad_at(relighting, row, column) = 2 * contrast / (1 - contrast);
    }
  }
}

// Computes the network's nine features for each 2 x 2 pixels. None depends on the exposure.
//   0     the difference between the two pictures, relative to the noise
//   1     the frame's own detail, relative to the noise
//   2     the noise, relative to the brightness
//   3     how much the guides differ, and the result of the surface test
//   4     how far the pixel has moved or, if it has not, how much the shared sample differs
//   5     whether the other picture is sharper or softer
//   6     the difference that is left after relighting
//   7, 8  whether the frame's residual, and the other's, point in the direction of the difference
// If `has_shared` is set, `shared` is the result of `quell_compare_shared`.
EXPORT void quell_compare(count first, count end, count has_shared, View shared, View own,
                          View own_residual, View own_motion_features, View noise, View reprojected,
                          View residual, View motion_features, View relighting, View warp,
                          View features) {
  for (count row = first; row < end; row++) {
    for (count column = 0; column < features->width; column++) {
      quad values = {0}, changes = {0}, details = {0}, guides = {0};
      quad relit = {0}, sharper = {0}, own_support = {0}, their_support = {0};
      float distance = 0, outside = 0, match = 1;
      const float unit = root(*picture_at(noise, row, column));
      const quad light = 1 + bilinear(relighting, scaled(column, row, 0.5f));
      UNROLL for (int i = 0; i < 4; i++) {
        const count y = least(2 * row + i / 2, own->height - 1);
        const count x = least(2 * column + i % 2, own->width - 1);
        const Point place = *point_at(warp, y, x);
        const quad value = *quad_at(own, y, x), theirs = *quad_at(reprojected, y, x);
        const quad change = theirs - value, left = light * theirs - value;
        const quad detail = detail_at(own, y, x);
        const quad guide = bilinear(motion_features, place) - *quad_at(own_motion_features, y, x);
        const quad towards = change / (2 * value + change + unit / 8);
        values += value * value, changes += change * change, details += detail * detail;
        relit += left * left, sharper += change * detail, guides += guide * guide;
        own_support += towards * *quad_at(own_residual, y, x);
        their_support += towards * nearest(residual, place);
        distance += magnitude(place.x - x) + magnitude(place.y - y);
        outside += is_outside(own, place);
        match *= picture_at(warp, y, x)[2];
      }
      const float value = root(total(values)), change = root(total(changes));
      const float detail = root(total(details));
      float *to = picture_at(features, row, column);
      to[0] = squashed(change, 0.5f * unit);
      to[1] = squashed(detail, 0.5f * unit);
      to[2] = squashed(unit, 0.1f * value);
      // Features 3 and 4 each carry two measures, since the network has only nine inputs.
      const float guide = squashed(root(guides[1] + guides[2] + guides[3]), 0.1f);
      to[3] = outside ? 1 : 0.5f * (guide + 1 - match);
      to[4] = outside ? 1 : 0.5f + 0.5f * squashed(distance, 4);
      if (has_shared && distance < 0.1f) {
        to[4] = 0.45f * squashed(root(*picture_at(shared, row, column)), 0.3f * unit);
      }
      to[5] = 0.5f + 0.5f * total(sharper) / (change * detail + 0.01f * unit * unit);
      to[6] = 2 * squashed(root(total(relit)), 0.5f * unit) - 1;
      to[7] = squashed(total(own_support), 2 * unit * change);
      to[8] = squashed(total(their_support), 2 * unit * change);
    }
  }
}

// Adds the weighted picture to `sums`, and its weight to `weights`.
//
// `blend_weights` is at half size, with four channels: the weight of a pixel that agrees, how fast
// that weight falls with the squared difference, how much of `relighting` to apply, and the noise.
// `relighting` is at a quarter size. Weights are capped at `most_weight`, so all pictures that
// agree well enough count exactly alike.
//
// `factors` receives the weight in its fourth channel. The first three get the weights for the
// picture's linear values, which include the relighting and the gain.
EXPORT void quell_weigh(count first, count end, count most_weight, View own, View reprojected,
                        View warp, View blend_weights, View relighting, View gain, View sums,
                        View weights, View factors) {
  for (count y = first; y < end; y++) {
    for (count x = 0; x < own->width; x++) {
      const quad says = bilinear(blend_weights, scaled(x, y, 0.5f));
      const quad light = 1 + says[2] * bilinear(relighting, scaled(x, y, 0.25f));
      const quad value = light * *quad_at(reprojected, y, x), change = value - *quad_at(own, y, x);
      const float trust = says[0] * says[3] / (says[3] + says[1] * dot(change, change));
      const float weight = most_weight * picture_at(warp, y, x)[2] * bounded(trust, 0, 1);
      const quad factor = light * *quad_at(gain, 0, 0);
      *quad_at(sums, y, x) += weight * value, *picture_at(weights, y, x) += weight;
      *quad_at(factors, y, x) = weight * factor * factor;
    }
  }
}

// Comparing two frames' shared samples. Their pictures have four channels, of which the last is 0.
#include "../../filter/kernel/quad.h"

// Both thresholds are shares of a pixel's light. Samples that differ by less than EQUAL differ only
// by rounding. Adjacent pixels that differ by more than VARIED show noise or texture.
static const float EQUAL = 1.5e-3f, VARIED = 0.02f;

INLINE int differ(quad a, quad b, float share) {
  return total(positive(a - b) + positive(b - a)) > share * total(a);
}

// Fills rows `first` to `end` of the result, which has three channels for each 2 x 2 pixels: the
// sum of the squared differences of the square roots, the share of pixels that differ between the
// frames, and the share that differ from the pixel to their right in `own`.
EXPORT void quell_compare_shared(count first, count end, View own, View other, View result) {
  for (count row = first; row < end; row++) {
    for (count column = 0; column < result->width; column++) {
      quad sums = {0};
      UNROLL for (int i = 0; i < 4; i++) {
        const count y = least(2 * row + i / 2, own->height - 1);
        const count x = least(2 * column + i % 2, own->width - 1);
        const quad ours = *quad_at(own, y, x), theirs = *quad_at(other, y, x);
        const quad change = square_roots(ours) - square_roots(theirs);
        const quad next = *quad_at(own, y, least(x + 1, own->width - 1));
        sums += (quad){dot(change, change), 0.25f * differ(ours, theirs, EQUAL),
                       0.25f * differ(ours, next, VARIED)};
      }
      *quad_at(result, row, column) = sums;
    }
  }
}

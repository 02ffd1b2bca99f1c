// Comparing the sample that all frames share. Its pictures have four channels, the last one empty.
#include "../../filter/kernel/quad.h"

// Rounding leaves less than the first share between equal samples. Noise and texture leave more
// than the second between neighbouring pixels.
static const float EQUAL = 1.5e-3f, VARIED = 0.02f;

INLINE int differ(quad a, quad b, float share) {
  return total(positive(a - b) + positive(b - a)) > share * total(a);
}

// Fills rows `first` to `end` of the result. For each two by two pixels it has: the sum of the
// squared differences of the square roots, the share of pixels that differ, and the share that
// differ from the next pixel of their own frame.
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

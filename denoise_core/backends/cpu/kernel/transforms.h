// Winograd's F(4, 3) in one dimension, at the points 0, 1, -1, 2, -2 and infinity:
//   4 outputs = to_outputs(from_weights(3 weights) * from_inputs(6 inputs))
// Each is applied down the columns and then along the rows.
#pragma once
#include "kernel.h"

// The index of the point -1, at which upsampled pixels (a b b c c d) always transform to zero.
enum { VANISHING = 2 };

INLINE void from_weights(const vec g[3], vec to[SPAN]) {
  vec ends = g[0] + g[2], weighted = g[0] + 4 * g[2];
  to[0] = g[0] / 4;
  to[1] = (ends + g[1]) / -6;
  to[2] = (ends - g[1]) / -6;
  to[3] = (weighted + 2 * g[1]) / 24;
  to[4] = (weighted - 2 * g[1]) / 24;
  to[5] = g[2];
}

INLINE void from_inputs(const vec d[SPAN], vec to[SPAN]) {
  vec even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1];
  vec even2 = d[4] - d[2], odd2 = d[3] - d[1];
  to[0] = 4 * (d[0] - d[2]) + even2;
  to[1] = even1 + odd1;
  to[2] = even1 - odd1;
  to[3] = even2 + 2 * odd2;
  to[4] = even2 - 2 * odd2;
  to[5] = (d[5] - d[3]) - 4 * odd2;
}

// The same as `from_inputs` for the upsampled pixels d0 d1 d1 d2 d2 d3, in fewer operations.
INLINE void from_doubled_inputs(const vec d[TILE], vec to[SPAN]) {
  vec fall = d[1] - d[2], bend = d[2] - 4 * d[1];
  to[0] = 4 * (d[0] - d[1]) - fall;
  to[1] = bend + bend;
  to[VANISHING] = splat(0);
  to[3] = -3 * fall;
  to[4] = fall;
  to[5] = (d[3] - d[2]) + 4 * fall;
}

INLINE void to_outputs(const vec m[SPAN], vec to[TILE]) {
  vec sum1 = m[1] + m[2], difference1 = m[1] - m[2];
  vec sum2 = m[3] + m[4], difference2 = m[3] - m[4];
  to[0] = m[0] + sum1 + sum2;
  to[1] = difference1 + 2 * difference2;
  to[2] = sum1 + 4 * sum2;
  to[3] = difference1 + 8 * difference2 + m[5];
}

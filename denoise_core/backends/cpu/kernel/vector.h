// The one vector type that the kernel is written in. Its width follows the instruction set.
#pragma once
#include <stdint.h>

// LANES floats make a vector. The matrix product keeps GROUP x PANEL vectors in registers.
// EVERY_OTHER lists LANES indices for a shuffle.
#define FOUR_FROM(i) i, i + 2, i + 4, i + 6
#if defined(__AVX512F__) || defined(QUELL_AVX512_SHAPES)
enum { LANES = 16, PANEL = 4 };
#define EVERY_OTHER(i) FOUR_FROM(i), FOUR_FROM(i + 8), FOUR_FROM(i + 16), FOUR_FROM(i + 24)
#elif defined(__AVX2__)
enum { LANES = 8, PANEL = 2 };
#define EVERY_OTHER(i) FOUR_FROM(i), FOUR_FROM(i + 8)
#else
#define EVERY_OTHER FOUR_FROM
#if defined(__aarch64__)
enum { LANES = 4, PANEL = 4 };
#else
enum { LANES = 4, PANEL = 2 };
#endif
#endif
enum { GROUP = 6 };

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 24")
#define ROLLED _Pragma("GCC unroll 1")  // unrolling would take registers from the sums

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t bits __attribute__((vector_size(4 * LANES)));
typedef float loose_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float quad __attribute__((vector_size(16)));
typedef float loose_quad __attribute__((vector_size(16), aligned(4), may_alias));

INLINE vec load(const float *from) { return *(const loose_vec *)from; }
INLINE void store(float *to, vec value) { *(loose_vec *)to = value; }
INLINE vec splat(float value) { return value - (vec){0}; }

// Adds up the lanes of each of `n` vectors. The totals end up in consecutive lanes, starting in
// `vectors[0]`.
INLINE void add_lanes(vec vectors[], int n) {
  UNROLL for (int added = 1; added < LANES; added *= 2, n = (n + 1) / 2) {
    UNROLL for (int i = 0; i < n; i += 2) {
      const vec a = vectors[i], b = vectors[i + 1 < n ? i + 1 : i];
      vectors[i / 2] = __builtin_shufflevector(a, b, EVERY_OTHER(0)) +
                       __builtin_shufflevector(a, b, EVERY_OTHER(1));
    }
  }
}

INLINE vec choose(bits mask, vec yes, vec no) {
  return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec smaller(vec a, vec b) { return choose(a < b, a, b); }

// Clamps x between `low` and `high`, treating NaN as 0.
INLINE vec clamp(vec x, float low, float high) {
  return smaller(larger(choose(x == x, x, splat(0)), splat(low)), splat(high));
}

// The natural logarithm of a positive x. It splits x into m 2^e with m near 1, and evaluates ln m =
// 2 atanh((m - 1) / (m + 1)) as a series.
INLINE vec logarithm(vec x) {
  bits exponent = ((bits)x - (bits)splat(0.70710678f)) >> 23;
  vec m = (vec)((bits)x - exponent * (1 << 23));
  vec s = (m - 1) / (m + 1), z = s * s;
  vec series = 2 + z * (2 / 3.f + z * (2 / 5.f + z * (2 / 7.f + z * (2 / 9.f))));
  return __builtin_convertvector(exponent, vec) * 0.69314718f + s * series;
}

// Computes e^x as 2^n e^r with r near 0. The result saturates instead of overflowing.
INLINE vec exponential(vec x) {
  x = smaller(larger(x, splat(-87)), splat(88));
  bits biased = __builtin_convertvector(x * 1.44269504f + 127.5f, bits);
  vec n = __builtin_convertvector(biased - 127, vec);
  vec r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln 2 in two parts, to keep r exact
  vec series = splat(1);
  UNROLL for (int term = 7; term > 0; term--) series = 1 + series * (r * (1.f / term));
  return series * (vec)(biased << 23);
}

INLINE vec power(vec x, float exponent) { return exponential(logarithm(x) * exponent); }

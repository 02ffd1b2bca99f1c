// One level of optical flow, after Kroeger et al., "Fast Optical Flow using Dense Inverse Search":
// align overlapping patches, then give each pixel the motion of those that fit it best.
// Each function fills rows `first` to `end` of its last image, from images that it does not write.
#include "../../filter/kernel/quad.h"

enum { PATCH = 8, STEPS = 3 };

// A motion is accepted only if it cuts the mismatch to this share, since noise can explain less.
static const float WORTH_MOVING = 0.8f;
// This is added to squared gradients and differences, so that flat areas do not follow their noise.
static const float FLAT = 1e-4f;
// Motions that differ by less than this many pixels count as the same.
static const float SAME = 0.05f;

typedef struct {
  quad pixels[PATCH][PATCH], across[PATCH][PATCH], down[PATCH][PATCH];
  count x, y;
} Patch;

typedef struct {
  Point motion;
  float mismatch;
  Point slope;  // the gradient of the mismatch with respect to the motion
} Match;

INLINE int are_close(Point a, Point b, float by) {
  return magnitude(a.x - b.x) < by && magnitude(a.y - b.y) < by;
}

// Turns a patch's sum into the mean of its first channel, the light, with zeros in the others. That
// mean is subtracted when patches are compared, since the lighting may change between frames.
INLINE quad light_only(quad q) { return (quad){q[0] / (PATCH * PATCH)}; }

static Match try_motion(const Patch *patch, View target, Point motion) {
  const float x = bounded(patch->x + motion.x, -PATCH, target->width) + PATCH;
  const float y = bounded(patch->y + motion.y, -PATCH, target->height) + PATCH;
  const count left = (count)x - PATCH, top = (count)y - PATCH;
  const float u = x - (count)x, v = y - (count)y;
  count columns[PATCH + 1];
  for (int i = 0; i <= PATCH; i++) columns[i] = within(left + i, target->width);
  quad before[PATCH], sum = {0}, squares = {0}, across = {0}, down = {0};
  for (int row = 0; row <= PATCH; row++) {
    const loose_quad *from = quad_at(target, within(top + row, target->height), 0);
    UNROLL for (int i = 0; i < PATCH; i++) {
      const quad value = from[columns[i]] + u * (from[columns[i + 1]] - from[columns[i]]);
      if (row) {
        const quad change = before[i] + v * (value - before[i]) - patch->pixels[row - 1][i];
        sum += change, squares += change * change;
        across += change * patch->across[row - 1][i], down += change * patch->down[row - 1][i];
      }
      before[i] = value;
    }
  }
  return (Match){motion, total(squares - sum * light_only(sum)), {total(across), total(down)}};
}

INLINE Match better(Match a, Match b) { return b.mismatch < a.mismatch ? b : a; }

// Copies a patch and its gradients from the source. Returns the Lucas-Kanade matrix: xx, xy and yy.
static quad cut_patch(Patch *patch, View source) {
  quad across = {0}, down = {0}, xx = {0}, xy = {0}, yy = {0};
  count columns[PATCH + 2];
  const loose_quad *rows[PATCH + 2];
  for (int i = 0; i < PATCH + 2; i++) {
    columns[i] = within(patch->x + i - 1, source->width);
    rows[i] = quad_at(source, within(patch->y + i - 1, source->height), 0);
  }
  for (int y = 0; y < PATCH; y++) {
    for (int x = 0; x < PATCH; x++) {
      patch->pixels[y][x] = rows[y + 1][columns[x + 1]];
      across += patch->across[y][x] = (rows[y + 1][columns[x + 2]] - rows[y + 1][columns[x]]) / 2;
      down += patch->down[y][x] = (rows[y + 2][columns[x + 1]] - rows[y][columns[x + 1]]) / 2;
    }
  }
  for (int y = 0; y < PATCH; y++) {
    for (int x = 0; x < PATCH; x++) {
      const quad a = patch->across[y][x] -= light_only(across);
      const quad d = patch->down[y][x] -= light_only(down);
      xx += a * a, xy += a * d, yy += d * d;
    }
  }
  const float damping = FLAT * PATCH + total(xx + yy) / 20;
  return (quad){total(xx) + damping, total(xy), total(yy) + damping};
}

// Finds a patch's motion. Returns its x and y, its mismatch, and the mismatch without any motion.
static quad align(Patch *patch, View source, View target, View coarser, count reach) {
  const quad m = cut_patch(patch, source);
  static const int AROUND[5][2] = {{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}};
  const Match still = try_motion(patch, target, (Point){0});
  Match best = {.mismatch = __FLT_MAX__};
  for (int i = 0; i < 5; i++) {
    const count x = within((patch->x + PATCH / 2 + AROUND[i][0] * PATCH) / 2, coarser->width);
    const count y = within((patch->y + PATCH / 2 + AROUND[i][1] * PATCH) / 2, coarser->height);
    const Point guess = {2 * point_at(coarser, y, x)->x, 2 * point_at(coarser, y, x)->y};
    if (i && are_close(guess, best.motion, 0.5f)) continue;
    best = better(best,
                  are_close(guess, still.motion, SAME) ? still : try_motion(patch, target, guess));
  }
  const Point centre = best.motion;
  for (count y = -reach; y <= reach; y++) {
    for (count x = -reach; x <= reach; x++) {
      if (!x && !y) continue;
      const Match other = try_motion(patch, target, (Point){centre.x + x, centre.y + y});
      if (other.mismatch + FLAT < WORTH_MOVING * best.mismatch) best = other;
    }
  }
  const float determinant = m[0] * m[2] - m[1] * m[1];
  for (int step = 0; step < STEPS; step++) {
    const Point to = {
        best.motion.x - bounded((m[2] * best.slope.x - m[1] * best.slope.y) / determinant, -1, 1),
        best.motion.y - bounded((m[0] * best.slope.y - m[1] * best.slope.x) / determinant, -1, 1)};
    if (are_close(to, best.motion, SAME / 2)) break;
    const Match next = try_motion(patch, target, to);
    if (next.mismatch >= best.mismatch) break;
    best = next;
  }
  // A small motion must fit clearly better than none. A large one is kept unless it fits clearly
  // worse, since on a flat patch all motions fit and the coarser level's guess is the best.
  const int is_near = are_close(best.motion, still.motion, 1);
  if (still.mismatch * (is_near ? WORTH_MOVING : 1 / WORTH_MOVING) < best.mismatch) best = still;
  return (quad){best.motion.x, best.motion.y, best.mismatch, still.mismatch};
}

// Finds the motion of each patch. The patches' centres lie `stride` pixels apart, and the search
// reaches `reach` pixels around the best guess from the coarser level.
EXPORT void quell_match_patches(count first, count end, count stride, count reach, View source,
                                View target, View coarser, View patches) {
  Patch patch;
  for (count y = first; y < end; y++) {
    for (count x = 0; x < patches->width; x++) {
      patch.x = most(least(x * stride - PATCH / 2, source->width - PATCH), 0);
      patch.y = most(least(y * stride - PATCH / 2, source->height - PATCH), 0);
      *quad_at(patches, y, x) = align(&patch, source, target, coarser, reach);
    }
  }
}

EXPORT void quell_spread_motion(count first, count end, count stride, View source, View target,
                                View patches, View motion) {
  for (count y = first; y < end; y++) {
    const count row = y / stride;
    const float v = (y % stride + 0.5f) / stride;
    for (count left = 0, column = 0; left < motion->width; left += stride, column++) {
      Point corners[4];
      int agree = 1;
      for (int i = 0; i < 4; i++) {
        corners[i] = *point_at(patches, row + i / 2, column + i % 2);
        agree &= are_close(corners[i], corners[0], 0.3f);
      }
      for (count x = left; x < least(left + stride, motion->width); x++) {
        const float u = (x - left + 0.5f) / stride;
        quad weights = {(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v};
        for (int i = 0; i < 4 && !agree; i++) {
          const Point place = {x + corners[i].x, y + corners[i].y};
          const quad change = bilinear(target, place) - *quad_at(source, y, x);
          weights[i] /= FLAT + dot(change, change);
        }
        const quad xs = {corners[0].x, corners[1].x, corners[2].x, corners[3].x};
        const quad ys = {corners[0].y, corners[1].y, corners[2].y, corners[3].y};
        weights /= total(weights);
        *point_at(motion, y, x) = (Point){dot(weights, xs), dot(weights, ys)};
      }
    }
  }
}

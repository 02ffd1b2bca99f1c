// A 3x3 convolution of a row of tiles, with upsampling, concatenation, bias, ReLU and pooling.
#include "integers.h"
#include "transforms.h"

// How the operands' channels lie side by side in a row of the matrix product.
typedef struct {
  count starts[2];
  count upsampled;  // the number of leading channels that are zero at 11 of the 36 points
  count depth;
} Channels;

static Channels lay_out(const Stage *stage) {
  Channels channels = {0};
  for (count i = 0; i < stage->operand_count; i++) {
    channels.starts[i] = round_up(channels.depth, LINE);
    channels.depth = channels.starts[i] + stage->operands[i].inputs;
    if (stage->operands[i].upsampled) channels.upsampled = round_up(channels.depth, LINE);
  }
  return channels;
}

INLINE count first_channel(Channels channels, int point) {
  int vanishes = point / SPAN == VANISHING || point % SPAN == VANISHING;
  return vanishes ? least(channels.upsampled, channels.depth) : 0;
}

// Transforms the weights from one input to a vector of outputs into the 36 points.
static void transform_weights(const Operand *operand, count input, count output, count outputs,
                              vec to[SPAN][SPAN]) {
  vec half[3][SPAN];
  for (int x = 0; x < 3; x++) {
    vec column[3] = {0};
    for (count lane = 0; lane < least(LANES, outputs - output); lane++) {
      const float *taps = operand->weight + ((output + lane) * operand->inputs + input) * 9;
      for (int y = 0; y < 3; y++) column[y][lane] = taps[3 * y + x];
    }
    from_weights(column, half[x]);
  }
  for (int y = 0; y < SPAN; y++) from_weights((vec[]){half[0][y], half[1][y], half[2][y]}, to[y]);
}

INLINE count matrix_rows(const Stage *stage, count depth) {
  return stage->products == FLOATS ? depth : panel_rows(depth);
}

// Finds the factors that scale a vector of outputs' weights to the range of the integers, at each
// point.
static void scale_weights(const Stage *stage, Channels channels, count output, vec scales[POINTS]) {
  vec sums[POINTS], largest[POINTS];
  for (int point = 0; point < POINTS; point++) sums[point] = largest[point] = splat(0);
  for (count i = 0; i < stage->operand_count; i++) {
    for (count input = 0; input < stage->operands[i].inputs; input++) {
      vec weights[SPAN][SPAN];
      transform_weights(&stage->operands[i], input, output, stage->outputs, weights);
      for (int point = 0; point < POINTS; point++) {
        const vec weight = weights[point / SPAN][point % SPAN];
        if (channels.starts[i] < first_channel(channels, point)) continue;
        sums[point] += weight * weight;
        largest[point] = larger(largest[point], weight * weight);
      }
    }
  }
  for (int point = 0; point < POINTS; point++) {
    // The norm may reach twice NORM, but each single weight must also fit 16 bits.
    const vec bound = larger(largest[point], sums[point] / 4);
    for (int lane = 0; lane < LANES; lane++) scales[point][lane] = 1 / unit_for(bound[lane]);
  }
}

// Packs the weights of one vector of outputs. The vector lies `column` floats into the panel that
// begins at output `start`.
static void pack_vector(const Stage *stage, count start, count column, count width) {
  const Channels channels = lay_out(stage);
  vec scales[POINTS], weights[SPAN][SPAN];
  if (stage->products != FLOATS) scale_weights(stage, channels, start + column, scales);
  for (count i = 0; i < stage->operand_count; i++) {
    for (count input = 0; input < stage->operands[i].inputs; input++) {
      transform_weights(&stage->operands[i], input, start + column, stage->outputs, weights);
      float *matrix = stage->packed;
      for (int point = 0; point < POINTS; point++) {
        const count first = first_channel(channels, point);
        const count row = channels.starts[i] + input - first;
        const count rows = matrix_rows(stage, channels.depth - first);
        const vec weight = weights[point / SPAN][point % SPAN];
        float *panel = matrix + start * rows + column;
        matrix += rows * stage->output.planes * LINE;
        if (row < 0) continue;
        if (stage->products == FLOATS) {
          store(panel + row * width, weight);
        } else {
          const unsigned_bits rounded = (unsigned_bits)(weight * scales[point] + ROUNDER) & 0xffff;
          store(panel, 1 / scales[point]);
          *(loose_bits *)(panel + (1 + row / 2) * width) |= (bits)(rounded << (int)(row % 2 * 16));
        }
      }
    }
  }
}

// Packs the weights in order of point, then panel, then input. `packed` must start as zeros.
void pack_convolve(const Stage *stage) {
  const count outputs = stage->output.planes * LINE;
  for (count start = 0, width; start < outputs; start += width) {
    width = panel_vectors(outputs - start) * LANES;
    for (count column = 0; column < width; column += LANES) {
      pack_vector(stage, start, column, width);
    }
  }
}

// Transforms one tile's vector of channels from rows of pixels to the 36 points.
INLINE void transform_input(float *const rows[SPAN], count offset, count ahead, float *to,
                            const int doubled) {
  const int step = TILE >> doubled, span = step + 2;
  vec half[SPAN][SPAN], from[SPAN], points[SPAN];
  UNROLL for (int y = 0; y < span; y++) {
    const float *row = rows[y] + offset;
    UNROLL for (int x = 0; x < span; x++) from[x] = load(row + x * LINE);
    UNROLL for (int x = 0; x < step; x++) __builtin_prefetch(row + ahead + x * LINE);
    doubled ? from_doubled_inputs(from, half[y]) : from_inputs(from, half[y]);
  }
  UNROLL for (int x = 0; x < SPAN; x++) {
    UNROLL for (int y = 0; y < span; y++) from[y] = half[y][x];
    doubled ? from_doubled_inputs(from, points) : from_inputs(from, points);
    UNROLL for (int y = 0; y < SPAN; y++) {
      if (doubled && (y == VANISHING || x == VANISHING)) continue;
      store(to + (y * SPAN + x) * CELL, points[y]);
    }
  }
}

// Transforms one tile's 36 points back to pixels, and applies the bias, pooling and ReLU.
INLINE void transform_output(const float *from, vec bias, float *const rows[TILE], count offset,
                             count ahead, const int pooled) {
  vec half[SPAN][TILE], points[SPAN], out[TILE][TILE];
  UNROLL for (int x = 0; x < SPAN; x++) {
    UNROLL for (int y = 0; y < SPAN; y++) points[y] = load(from + (y * SPAN + x) * CELL);
    if (x == 1) points[1] += bias;  // this point reaches every output with a weight of 1
    to_outputs(points, half[x]);
  }
  UNROLL for (int y = 0; y < TILE; y++) {
    UNROLL for (int x = 0; x < SPAN; x++) points[x] = half[x][y];
    to_outputs(points, out[y]);
    if (pooled && y % 2 == 0) continue;
    float *row = rows[y >> pooled] + offset;
    const int width = TILE >> pooled;
    UNROLL for (int x = 0; x < width; x++) {
      const vec value = !pooled ? out[y][x]
                                : larger(larger(out[y - 1][2 * x], out[y - 1][2 * x + 1]),
                                         larger(out[y][2 * x], out[y][2 * x + 1]));
      __builtin_prefetch(row + ahead + x * LINE);
      store(row + x * LINE, larger(value, splat(0)));
    }
  }
}

enum { FROM_RING, FROM_COARSER_RING, TO_RING, TO_COARSER_RING };

// Transforms a block's tiles one stack at a time, while prefetching the next stack's pixels.
INLINE void transform(const Ring *ring, float *const rows[], count tiles, Matrices matrices,
                      const float *bias, const int way) {
  const int coarser = way == FROM_COARSER_RING || way == TO_COARSER_RING;
  const count step = (TILE >> coarser) * LINE, planes = ring->planes, stride = ring->plane_stride;
  for (count first = 0; first < tiles; first += GROUP) {
    for (count plane = 0; plane < planes; plane++) {
      const count ahead = plane + 1 < planes ? stride : GROUP * step - plane * stride;
      float *stack = place(matrices, first, plane * LINE);
      const uint32_t end = least(GROUP, tiles - first) * LINE;
      ROLLED for (uint32_t at = 0; at < end; at += LANES) {
        const count offset = plane * stride + (first + at / LINE) * step + at % LINE;
        if (way < TO_RING) {
          transform_input(rows, offset, ahead, stack + at, coarser);
        } else {
          const vec biases = load(bias + plane * LINE + at % LINE);
          transform_output(stack + at, biases, rows, offset, ahead, coarser);
        }
      }
    }
  }
}

static OUTLINE void read_block(const Operand *operand, Block block, Matrices to) {
  const Ring *ring = &operand->ring;
  const count tiles = round_up(block.width, TILE) / TILE, shift = operand->upsampled;
  float *rows[SPAN];
  for (int y = 0; y < SPAN; y++) {
    rows[y] = pixel_at(ring, (block.y >> shift) + y - 1, (block.x >> shift) - 1);
  }
  if (operand->upsampled) transform(ring, rows, tiles, to, 0, FROM_COARSER_RING);
  else transform(ring, rows, tiles, to, 0, FROM_RING);
}

static OUTLINE void write_block(const Stage *stage, Block block, Matrices from) {
  const Ring *ring = &stage->output;
  const count tiles = round_up(block.width, TILE) / TILE, shift = stage->pooled;
  const count left = block.x >> shift;
  float *rows[TILE];
  for (int y = 0; y < TILE; y++) {
    // Rows beyond the tensor's height are written into the ring like any other, but never read.
    const count row = ((block.y >> shift) + y) % ring->rows;
    rows[y] = ring->data + row * ring->row_stride + (left + 1) * LINE;
  }
  if (stage->pooled) transform(ring, rows, tiles, from, stage->bias, TO_COARSER_RING);
  else transform(ring, rows, tiles, from, stage->bias, TO_RING);

  // A tile that overhangs the right edge has overwritten the zero padding there, so restore it.
  for (int y = 0; y < TILE >> shift && block.width % TILE; y++) {
    for (count plane = 0; plane < ring->planes; plane++) {
      float *edge = rows[y] + plane * ring->plane_stride + (ring->width - left) * LINE;
      for (int channel = 0; channel < LINE; channel += LANES) store(edge + channel, splat(0));
    }
  }
}

static OUTLINE void multiply(Product product, count outputs) {
  FOR_EACH_PANEL(outputs, multiply_panel, product);
}

static OUTLINE void multiply_integers(Product product, count outputs, float *quantised,
                                      count products) {
  quantise(product, quantised);
  if (HAS_BOTH_PRODUCTS && products == INTEGERS) {
    FOR_EACH_PANEL(outputs, multiply_pairs, product, quantised, 0);
  } else {
    FOR_EACH_PANEL(outputs, multiply_pairs, product, quantised, 1);
  }
}

void convolve(const Stage *stage, Block block, float *scratch) {
  const Channels channels = lay_out(stage);
  const count outputs = stage->output.planes * LINE;
  const count tiles = round_up(block.width, TILE * GROUP) / TILE;
  const count group_stride = most(round_up(channels.depth, LINE), outputs) / LINE * STACK;
  // The inputs are stored one point later than the results. So each product overwrites the inputs
  // of the previous point, which are still in the cache.
  const Matrices results = {scratch, group_stride}, inputs = {scratch + CELL, group_stride};

  for (count i = 0; i < stage->operand_count; i++) {
    const Matrices to = {place(inputs, 0, channels.starts[i]), group_stride};
    read_block(&stage->operands[i], block, to);
  }
  const float *weights = stage->packed;
  float *quantised = scratch + tiles / GROUP * group_stride;
  for (int point = 0; point < POINTS; point++) {
    const count first = first_channel(channels, point), depth = channels.depth - first;
    const Matrices from = {place(inputs, 0, first) + point * CELL, group_stride};
    const Matrices to = {results.data + point * CELL, group_stride};
    const Product product = {from, to, weights, tiles, depth};
    if (stage->products == FLOATS) multiply(product, outputs);
    else multiply_integers(product, outputs, quantised, stage->products);
    weights += matrix_rows(stage, depth) * outputs;
  }
  write_block(stage, block, results);
}

// A 3x3 convolution of a row of tiles, with upsampling, concatenation, bias, ReLU and pooling.
#include "multiply.h"
#include "transforms.h"

// How the operands' channels lie side by side in a row of the matrix product.
typedef struct {
  count starts[2];
  count upsampled;  // leading channels that vanish at 11 of the 36 points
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

// The weights from one input to a vector of outputs, at all 36 points.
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

// Point by point, panel by panel, input by input. `packed` starts as zeros.
void pack_convolve(const Stage *stage) {
  const Channels channels = lay_out(stage);
  const count outputs = stage->output.channels;
  for (count start = 0, width; start < outputs; start += width) {
    width = panel_vectors(outputs - start) * LANES;
    for (count i = 0; i < stage->operand_count; i++) {
      for (count input = 0; input < stage->operands[i].inputs; input++) {
        for (count column = 0; column < width; column += LANES) {
          vec weights[SPAN][SPAN];
          transform_weights(&stage->operands[i], input, start + column, stage->outputs, weights);
          float *matrix = stage->packed;
          for (int point = 0; point < POINTS; point++) {
            const count first = first_channel(channels, point), depth = channels.depth - first;
            const count row = channels.starts[i] + input - first;
            float *panel = matrix + start * depth;
            if (row >= 0) store(panel + row * width + column, weights[point / SPAN][point % SPAN]);
            matrix += depth * outputs;
          }
        }
      }
    }
  }
}

// The scratch memory holds a matrix for each point: a row for each tile.
typedef struct {
  float *data;
  count point_stride, tile_stride;
} Matrices;

INLINE void transform_inputs(const Operand *operand, Block block, Matrices to, const int doubled) {
  const int span = doubled ? TILE : SPAN, step = TILE >> doubled;
  const count stride = operand->ring.channels;
  const float *rows[SPAN];
  for (int y = 0; y < span; y++) {
    rows[y] = pixel_at(&operand->ring, (block.y >> doubled) + y - 1, (block.x >> doubled) - 1);
  }
  for (count tile = 0; tile * TILE < block.width; tile++) {
    for (count channel = 0; channel < stride; channel += LANES) {
      vec half[SPAN][SPAN], from[SPAN], points[SPAN];
      UNROLL for (int x = 0; x < span; x++) {
        const count offset = (tile * step + x) * stride + channel;
        UNROLL for (int y = 0; y < span; y++) from[y] = load(rows[y] + offset);
        doubled ? from_doubled_inputs(from, half[x]) : from_inputs(from, half[x]);
      }
      float *out = to.data + tile * to.tile_stride + channel;
      UNROLL for (int y = 0; y < SPAN; y++) {
        UNROLL for (int x = 0; x < span; x++) from[x] = half[x][y];
        doubled ? from_doubled_inputs(from, points) : from_inputs(from, points);
        UNROLL for (int x = 0; x < SPAN; x++, out += to.point_stride) {
          if (!doubled || (y != VANISHING && x != VANISHING)) store(out, points[x]);
        }
      }
    }
  }
}

INLINE void transform_outputs(const Stage *stage, Block block, Matrices from, const int pooled) {
  const Ring *ring = &stage->output;
  const int size = TILE >> pooled;
  const count left = block.x >> pooled, stride = ring->channels;
  float *rows[TILE];
  for (int y = 0; y < size; y++) {
    // Rows past the end land in the ring's next rows, which nothing reads.
    const count row = ((block.y >> pooled) + y) % ring->rows;
    rows[y] = ring->data + row * ring->row_stride + (left + 1) * stride;
  }
  for (count tile = 0; tile * TILE < block.width; tile++) {
    for (count channel = 0; channel < stride; channel += LANES) {
      const float *in = from.data + tile * from.tile_stride + channel;
      vec half[SPAN][TILE], points[SPAN], out[TILE][TILE];
      UNROLL for (int y = 0; y < SPAN; y++) {
        UNROLL for (int x = 0; x < SPAN; x++, in += from.point_stride) points[x] = load(in);
        if (y == 1) points[1] += load(stage->bias + channel);  // this point reaches every output
        to_outputs(points, half[y]);
      }
      UNROLL for (int x = 0; x < TILE; x++) {
        UNROLL for (int y = 0; y < SPAN; y++) points[y] = half[y][x];
        to_outputs(points, out[x]);
        UNROLL for (int y = 0; y < size; y++) {
          if (pooled && x % 2 == 0) continue;
          vec value = !pooled ? out[x][y]
                              : larger(larger(out[x - 1][2 * y], out[x - 1][2 * y + 1]),
                                       larger(out[x][2 * y], out[x][2 * y + 1]));
          const count offset = (tile * size + (x >> pooled)) * stride + channel;
          store(rows[y] + offset, larger(value, splat(0)));
        }
      }
    }
  }
  // A tile that overhangs the right edge has written on the zeros there.
  if (block.x + block.width < stage->width) return;
  for (int y = 0; y < size; y++) {
    float *edge = rows[y] + (ring->width - left) * stride;
    for (count channel = 0; channel < stride; channel += LANES) store(edge + channel, splat(0));
  }
}

void convolve(const Stage *stage, Block block, float *scratch) {
  const Channels channels = lay_out(stage);
  const count inputs = round_up(channels.depth, LINE), outputs = stage->output.channels;
  const count tiles = round_up(block.width, TILE * GROUP) / TILE;
  // An odd number of cache lines, so that the 36 matrices do not compete for the same sets.
  const count slot = (tiles * most(inputs, outputs)) | LINE;

  // Each product overwrites the inputs of the one before it, which are still in the cache.
  for (count i = 0; i < stage->operand_count; i++) {
    const Matrices to = {scratch + slot + channels.starts[i], slot, inputs};
    if (stage->operands[i].upsampled) transform_inputs(&stage->operands[i], block, to, 1);
    else transform_inputs(&stage->operands[i], block, to, 0);
  }
  const float *weights = stage->packed;
  for (int point = 0; point < POINTS; point++) {
    const count first = first_channel(channels, point), depth = channels.depth - first;
    float *result = scratch + point * slot;
    multiply((Product){result + slot + first, result, tiles, depth, inputs, outputs}, weights);
    weights += depth * outputs;
  }
  const Matrices from = {scratch, slot, outputs};
  if (stage->pooled) transform_outputs(stage, block, from, 1);
  else transform_outputs(stage, block, from, 0);
}

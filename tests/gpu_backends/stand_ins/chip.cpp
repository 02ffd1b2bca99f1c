// Runs a kernel on the CPU, each thread as a fiber. The fragment layouts are the PTX manual's.
//
// It is as unhelpful as a GPU may be: each warp runs as far as it can before the next one starts,
// and an asynchronous copy leaves NaNs in its target until it is waited for.
#include <string.h>
#include <ucontext.h>

#include "cuda.h"

dim3 threadIdx, blockIdx, blockDim;

namespace {

constexpr int MAX_THREADS = 128, MAX_COPIES = 64;
enum State { FRESH, RUNNING, AT_WARP, AT_BLOCK, DONE };

struct Copy {
  void* target;
  const void* source;
  int source_size;
};

struct Fiber {
  State state;
  void* resume[5];
  void (*together)();        // what the warp does once all its lanes have arrived
  unsigned in[6], out[4];    // a lane's operands and results
  float sums[4];
  Copy copies[MAX_COPIES];
  int copy_count;
  alignas(64) char stack[1 << 16];
} fibers[MAX_THREADS], *self, *warp;

void* scheduler[5];
void (*kernel)(void**);
void** arguments;
const char* fault;
char* shared_origin;  // near the kernel's shared memory, so that 32 bits reach it

// Unlike swapcontext, these make no system call.
__attribute__((noipa)) void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) void wait(State state, void (*together)() = nullptr) {
  self->state = state;
  self->together = together;
  if (!__builtin_setjmp(self->resume)) jump(scheduler);
}

void thread_main() {
  kernel(arguments);
  wait(DONE);
}

__attribute__((noipa)) void advance(int thread) {
  static ucontext_t start;
  self = &fibers[thread];
  threadIdx = {unsigned(thread), 0, 0};
  if (__builtin_setjmp(scheduler)) return;
  if (self->state != FRESH) jump(self->resume);
  getcontext(&start);
  start.uc_stack = {self->stack, 0, sizeof self->stack};
  makecontext(&start, thread_main, 0);
  setcontext(&start);
}

// Until the warp reaches a barrier or ends. Returns which.
State run_warp(int first, int lanes) {
  warp = &fibers[first];
  while (true) {
    for (int lane = 0; lane < lanes; ++lane) advance(first + lane);
    for (int lane = 0; lane < lanes; ++lane)
      if (warp[lane].state != warp->state || warp[lane].together != warp->together)
        fault = "a warp has diverged";
    if (fault || warp->state != AT_WARP) return warp->state;
    warp->together();
  }
}

void run_block(int threads) {
  for (int i = 0; i < threads; ++i) fibers[i].state = FRESH, fibers[i].copy_count = 0;
  do {
    for (int first = 0; first < threads && !fault; first += 32) {
      if (fibers[first].state != DONE) run_warp(first, threads - first < 32 ? threads - first : 32);
      const bool some_wait = fibers[first].state == AT_BLOCK || fibers->state == AT_BLOCK;
      if (some_wait && fibers[first].state != fibers->state) fault = "a warp misses a barrier";
    }
  } while (!fault && fibers->state != DONE);
}

void* shared_pointer(unsigned address) {
  if (address % 16) fault = "a misaligned address in shared memory";
  return shared_origin + int(address);
}

float halves[1 << 16];
float element(unsigned pair, int index) { return halves[pair >> 16 * index & 0xffff]; }

template <int K>
void multiply() {
  float a[16][K], b[K][8], product[16][8] = {};
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane / 4, k = lane % 4 * 2;
    const unsigned* in = warp[lane].in;
    for (int i = 0; i < K / 2; ++i) a[group + i / 2 % 2 * 8][k + i % 2 + i / 4 * 8] = element(in[i / 2], i % 2);
    for (int i = 0; i < K / 4; ++i) b[k + i % 2 + i / 2 * 8][group] = element(in[4 + i / 2], i % 2);
  }
  for (int row = 0; row < 16; ++row)
    for (int k = 0; k < K; ++k)
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
  for (int lane = 0; lane < 32; ++lane)
    for (int i = 0; i < 4; ++i)
      warp[lane].sums[i] = product[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
}

void load_matrices() {
  for (int lane = 0; lane < 32; ++lane)
    for (int matrix = 0; matrix < 4; ++matrix) {
      const void* row = shared_pointer(warp[8 * matrix + lane / 4].in[0]);
      warp[lane].out[matrix] = static_cast<const unsigned*>(row)[lane % 4];
    }
}

void shuffle() {
  for (int lane = 0; lane < 32; ++lane) warp[lane].sums[1] = warp[lane ^ warp[lane].in[0]].sums[0];
}

}  // namespace

void __syncthreads() { wait(AT_BLOCK); }

float __shfl_xor_sync(unsigned, float value, int distance) {
  self->sums[0] = value, self->in[0] = distance;
  wait(AT_WARP, shuffle);
  return self->sums[1];
}

unsigned __cvta_generic_to_shared(const void* pointer) {
  if (!shared_origin) shared_origin = reinterpret_cast<char*>(size_t(pointer) / 16 * 16);
  return static_cast<const char*>(pointer) - shared_origin;
}

void cvt_rn_f16_f32(unsigned short& d, float a) {
  const _Float16 half = a;
  memcpy(&d, &half, 2);
}

void cvt_f32_f16(float& d, unsigned short a) { d = halves[a]; }

void cp_async_cg_shared_global(unsigned target, const void* source, int size, int source_size) {
  if (size != 16 || source_size > 16 || size_t(source) % 16) fault = "a misaligned copy";
  if (self->copy_count == MAX_COPIES) fault = "too many copies at once";
  if (fault) return;
  self->copies[self->copy_count++] = {memset(shared_pointer(target), 0xff, 16), source, source_size};
}

void cp_async_wait_all() {
  for (; self->copy_count; --self->copy_count) {
    const Copy& copy = self->copies[self->copy_count - 1];
    memcpy(memset(copy.target, 0, 16), copy.source, copy.source_size);
  }
}

void ldmatrix_sync_aligned_m8n8_x4_shared_b16(unsigned& r0, unsigned& r1, unsigned& r2,
                                              unsigned& r3, unsigned address) {
  self->in[0] = address;
  wait(AT_WARP, load_matrices);
  r0 = self->out[0], r1 = self->out[1], r2 = self->out[2], r3 = self->out[3];
}

void mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned a2, unsigned a3,
    unsigned b0, unsigned b1, float c0, float c1, float c2, float c3) {
  unsigned* in = self->in;
  in[0] = a0, in[1] = a1, in[2] = a2, in[3] = a3, in[4] = b0, in[5] = b1;
  wait(AT_WARP, multiply<16>);
  d0 = c0 + self->sums[0], d1 = c1 + self->sums[1], d2 = c2 + self->sums[2], d3 = c3 + self->sums[3];
}

void mma_sync_aligned_m16n8k8_row_col_f32_f16_f16_f32(
    float& d0, float& d1, float& d2, float& d3, unsigned a0, unsigned a1, unsigned b0, float c0,
    float c1, float c2, float c3) {
  self->in[0] = a0, self->in[1] = a1, self->in[4] = b0;
  wait(AT_WARP, multiply<8>);
  d0 = c0 + self->sums[0], d1 = c1 + self->sums[1], d2 = c2 + self->sums[2], d3 = c3 + self->sums[3];
}

// Kernels are built with -fsanitize=alignment, which calls this.
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) { fault = "a misaligned access"; }

// Returns what went wrong, or null.
extern "C" const char* launch(void (*entry)(void**), void** values, unsigned columns, unsigned rows,
                              unsigned threads) {
  for (unsigned bits = halves[1] ? 1 << 16 : 0; bits < 1 << 16; ++bits) {
    _Float16 half;
    memcpy(&half, &bits, 2);
    halves[bits] = half;
  }
  kernel = entry, arguments = values, blockDim = {threads, 1, 1}, shared_origin = nullptr;
  fault = threads > MAX_THREADS ? "too many threads" : nullptr;
  for (unsigned block = 0; block < columns * rows && !fault; ++block) {
    blockIdx = {block % columns, block / columns, 0};
    run_block(threads);
  }
  return fault;
}

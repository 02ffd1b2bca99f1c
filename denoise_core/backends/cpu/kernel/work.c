// A thread's loop: do its share of each step, and help the others while its next step is not ready.
#include "kernel.h"

// How many times an idle thread spins before it sleeps. That takes about 100 microseconds, after
// which the thread that it waits for is probably asleep itself.
enum { PATIENCE = 1024 };

INLINE count clock_ticks(void) {
#if defined(__x86_64__)
  return (count)__builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  count ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return 0;
#endif
}

INLINE void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

INLINE int is_finished(const Job *job, count counter) {
  return !__atomic_load_n(&job->unfinished[counter], __ATOMIC_ACQUIRE);
}

static int is_ready(const Job *job, const Step *step) {
  for (int range = 0; range < 4; range++) {
    for (count counter = step->waits[range][0]; counter < step->waits[range][1]; counter++) {
      if (!is_finished(job, counter)) return 0;
    }
  }
  return 1;
}

// Computes a block of a ready step, unless another thread has taken it. Returns whether it did.
static int try_block(const Job *job, const Step *step, count index, const Worker *worker) {
  uint8_t *taken = job->taken + step->first_block + index;
  if (__atomic_load_n(taken, __ATOMIC_RELAXED)) return 0;
  if (__atomic_exchange_n(taken, 1, __ATOMIC_RELAXED)) return 0;
  const Stage *stage = &job->stages[step->stage];
  const count x = index * stage->block_width;
  const Block block = {step->band * TILE, x, least(stage->block_width, stage->width - x)};
  const count start = clock_ticks();
  if (stage->kind == ENCODE) encode(&job->pixels, &stage->output, block, worker->scratch);
  else if (stage->kind == BEGIN) begin(stage, block);
  else if (stage->kind == CONVOLVE) convolve(stage, block, worker->scratch);
  else finish(stage, &job->pixels, block, worker->scratch);
  worker->ticks[step->stage] += clock_ticks() - start;
  __atomic_fetch_sub(&job->unfinished[step->counter], 1, __ATOMIC_RELEASE);
  return 1;
}

// Does the thread's share of its next step, if that is ready. A thread keeps to the same columns in
// every step, since reading from another core's cache can be slow.
static int do_own_share(const Job *job, Worker *worker) {
  const Step *step = &job->steps[worker->step];
  if (worker->step == job->step_count || !is_ready(job, step)) return 0;
  // If the blocks do not divide evenly, the threads that get an extra one change from band to band.
  const count start = worker->number * step->blocks + step->band % job->workers;
  for (count index = start / job->workers; index < (start + step->blocks) / job->workers; index++) {
    try_block(job, step, index, worker);
  }
  worker->step++;
  return 1;
}

// Computes one block on behalf of a thread that lags behind. Returns whether it found one.
static int help(const Job *job, Worker *worker) {
  const count end = least(worker->step + job->workers, job->step_count);
  for (count at = worker->oldest; at < end; at++) {
    const Step *step = &job->steps[at];
    if (is_finished(job, step->counter)) {
      worker->oldest += at == worker->oldest;
    } else if (is_ready(job, step)) {
      for (count index = step->blocks - 1; index >= 0; index--) {
        if (try_block(job, step, index, worker)) return 1;
      }
    }
  }
  return 0;
}

// Returns 1 when nothing is left to do, and 0 to ask for a short sleep and another call.
EXPORT count quell_work(Job *job, Worker *worker) {
  for (int spins = 0; spins < PATIENCE; spins++) {
    if (worker->oldest == job->step_count) return 1;
    if (__atomic_load_n(&job->cancelled, __ATOMIC_RELAXED)) return 1;
    if (do_own_share(job, worker) || help(job, worker)) spins = 0;
    else relax();
  }
  return 0;
}

EXPORT void quell_pack(const Stage *stage) {
  if (stage->kind == BEGIN) pack_begin(stage);
  if (stage->kind == CONVOLVE) pack_convolve(stage);
  if (stage->kind == FINISH) pack_finish(stage);
}

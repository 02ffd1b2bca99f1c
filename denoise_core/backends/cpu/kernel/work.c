// A thread's loop: take the next ticket, wait for the rows that it needs, work on its block.
#include "kernel.h"

// About 100 microseconds, after which the thread that is being waited for is probably asleep.
enum { PATIENCE = 4096 };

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

static int wait_for(const Job *job, const Step *step) {
  int spins = 0;
  for (int range = 0; range < 4; range++) {
    for (count counter = step->waits[range][0]; counter < step->waits[range][1]; counter++) {
      while (__atomic_load_n(&job->unfinished[counter], __ATOMIC_ACQUIRE)) {
        if (++spins > PATIENCE) return 0;
        relax();
      }
    }
  }
  return 1;
}

static void work_on(const Job *job, const Step *step, const Worker *worker) {
  const Stage *stage = &job->stages[step->stage];
  const count x = (worker->ticket - step->first_ticket) * stage->block_width;
  const Block block = {step->band * TILE, x, least(stage->block_width, stage->width - x)};
  const count start = clock_ticks();
  if (stage->kind == ENCODE) encode(&job->pixels, &stage->output, block, worker->scratch);
  else if (stage->kind == BEGIN) begin(stage, block);
  else if (stage->kind == CONVOLVE) convolve(stage, block, worker->scratch);
  else finish(stage, &job->pixels, block, worker->scratch);
  worker->ticks[step->stage] += clock_ticks() - start;
}

// Returns 1 when nothing is left to do, and 0 to ask for a short sleep and another call.
EXPORT count quell_work(Job *job, Worker *worker) {
  while (!__atomic_load_n(&job->cancelled, __ATOMIC_RELAXED)) {
    if (!worker->holds_ticket) {
      worker->ticket = __atomic_fetch_add(&job->next_ticket, 1, __ATOMIC_RELAXED);
      worker->holds_ticket = 1;
    }
    if (worker->ticket >= job->tickets) break;
    while (job->steps[worker->step].end_ticket <= worker->ticket) worker->step++;
    const Step *step = &job->steps[worker->step];
    if (!wait_for(job, step)) return 0;
    work_on(job, step, worker);
    __atomic_fetch_sub(&job->unfinished[step->counter], 1, __ATOMIC_RELEASE);
    worker->holds_ticket = 0;
  }
  return 1;
}

EXPORT void quell_pack(const Stage *stage) {
  if (stage->kind == BEGIN) pack_begin(stage);
  if (stage->kind == CONVOLVE) pack_convolve(stage);
  if (stage->kind == FINISH) pack_finish(stage);
}

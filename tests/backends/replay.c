// Runs one job on the CPU kernels without Python, for use under an emulator or a sanitiser.
//
// Standard input holds the number of memory regions, then each region's address in Python, size and
// bytes. The enum below names the first regions. TARGET and BINS are written to standard output.
#include "kernel.h"

enum { JOB, STAGES, WORKER, TARGET, BINS, MOST_REGIONS = 256 };

void quell_pack(const Stage *stage);
count quell_work(Job *job, Worker *worker);
void quell_bin_luminance(const ImageView *, count, count, count, count, float *);

#ifdef _WIN32
// Declared by hand, so that no C runtime has to be built.
void *GetStdHandle(int which), *VirtualAlloc(void *at, count size, int kind, int access);
int ReadFile(void *, void *, int, int *, void *), WriteFile(void *, void *, int, int *, void *);
void ExitProcess(int status);

static void *allocate(count size) { return VirtualAlloc(0, size, 0x3000, 4); }
static count move(int output, char *bytes, count size) {
  int done = 0;
  (output ? WriteFile : ReadFile)(GetStdHandle(-10 - output), bytes, size, &done, 0);
  return done;
}
#else
#include <stdlib.h>
#include <unistd.h>

static void *allocate(count size) { return malloc(size); }
static count move(int output, char *bytes, count size) {
  return output ? write(1, bytes, size) : read(0, bytes, size);
}
#endif

static void move_all(int output, void *bytes, count size) {
  for (count at = 0, done = 1; at < size && done > 0; at += done) {
    done = move(output, (char *)bytes + at, size - at);
  }
}

static struct {
  count address, size;
  char *bytes;
} regions[MOST_REGIONS];

int main(void) {
  count region_count;
  move_all(0, &region_count, sizeof(count));
  for (int i = 0; i < region_count; i++) {
    move_all(0, &regions[i], 2 * sizeof(count));
    regions[i].bytes = allocate(regions[i].size);
    move_all(0, regions[i].bytes, regions[i].size);
  }
  // Relocate the structs' pointers. Any word that points into a region is taken to be a pointer.
  for (int i = JOB; i <= WORKER; i++) {
    count *words = (count *)regions[i].bytes;
    for (count w = 0; w < regions[i].size / (count)sizeof(count); w++) {
      for (int other = 0; other < region_count; other++) {
        const uint64_t offset = (uint64_t)words[w] - (uint64_t)regions[other].address;
        if (offset >= (uint64_t)regions[other].size) continue;
        words[w] = (count)(regions[other].bytes + offset);
        break;
      }
    }
  }

  Job *job = (Job *)regions[JOB].bytes;
  const count stages = regions[STAGES].size / (count)sizeof(Stage);
  for (count i = 0; i < stages; i++) quell_pack(job->stages + i);
  const count finished = quell_work(job, (Worker *)regions[WORKER].bytes);
  const ImageView *color = job->pixels.sources;
  const count rows = round_up(color->height, 16) / 16, columns = round_up(color->width, 16) / 16;
  quell_bin_luminance(color, rows, columns, 0, rows, (float *)regions[BINS].bytes);
  for (int i = TARGET; i <= BINS; i++) move_all(1, regions[i].bytes, regions[i].size);
  return !finished;
}

#ifdef _WIN32
void __main(void) {}
void wWinMainCRTStartup(void) { ExitProcess(main()); }
#endif

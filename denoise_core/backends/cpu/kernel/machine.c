// Detecting the processor's features, measuring its peak speed, and start-up code for Windows.
#include "kernel.h"

#ifdef __x86_64__
#include <cpuid.h>

INLINE int has(uint32_t flags, uint32_t wanted) { return (flags & wanted) == wanted; }

// Returns 3 if the processor and the system support x86-64-v3 (AVX2), 4 for v4 (AVX-512), else 1.
EXPORT count quell_x86_level(void) {
  uint32_t a, b, c, d, saved_registers;
  if (!__get_cpuid(1, &a, &b, &c, &d)) return 1;
  if (!has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE)) return 1;
  __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
  if (!has(saved_registers, 0x06) || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 1;
  if (!has(b, bit_AVX2 | bit_BMI | bit_BMI2)) return 1;
  const uint32_t v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return has(b, v4) && has(saved_registers, 0xe0) ? 4 : 3;
}

// Returns whether the processor has VNNI for vectors of this many bits: 512 or 256.
EXPORT count quell_has_vnni(count bits) {
  enum { AVX512_VNNI = 1 << 11, AVX_VNNI = 1 << 4 };
  uint32_t a, b, c, d;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
  if (bits == 512) return has(c, AVX512_VNNI);
  return a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has(a, AVX_VNNI);
}

EXPORT count quell_has_amx(void) {
  enum { AMX_TILE = 1 << 24 };
  uint32_t a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && has(d, AMX_TILE);
}
#endif

// Runs multiply-adds on registers alone, to time the processor's peak. Returns how many it did.
EXPORT count quell_exercise(count rounds) {
  enum { CHAINS = GROUP * PANEL };
  volatile float unknown = 0.5f;  // keeps the compiler from doing the sums itself
  const vec half = splat(unknown);
  vec sums[CHAINS];
  UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = splat(unknown);
  for (count round = 0; round < rounds; round++) {
    UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * half + half;
  }
  for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
  for (int lane = 0; lane < LANES; lane++) unknown = sums[0][lane];
  return rounds * CHAINS * LANES;
}

#ifdef _WIN32
// The library has no C runtime to supply its entry point.
int DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }

// The stack probe, which a C runtime would normally supply. Windows grows a stack one page at a
// time, so a function with a large frame calls this with the size in rax, to have each page touched
// in turn. It preserves every register.
__attribute__((naked)) void ___chkstk_ms(void) {
  __asm__(
      "  push %rax\n"
      "  push %rcx\n"
      "  lea 24(%rsp), %rcx\n"
      "1:\n"
      "  sub $4096, %rcx\n"
      "  test %rcx, (%rcx)\n"
      "  sub $4096, %rax\n"
      "  jg 1b\n"
      "  pop %rcx\n"
      "  pop %rax\n"
      "  ret\n");
}
#endif

// The real library, with GPUs of two makers listed before the processor, which does their work.
// The variable FAULT makes it misbehave. All other functions come from the library itself.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GPUS = 3, CPU = 1, CUDA = 3, HIP = 4, OUT_OF_MEMORY = 4 };

static const char *names[] = {"Radeon Stand-in", "GeForce Stand-in", "GeForce Stand-in", "Processor"};
static const int types[] = {HIP, CUDA, CUDA, CPU};
static __thread int error;

// By name, as it is linked: where bpy has loaded its own build, both then mean that one.
static void *real(const char *name) {
    return dlsym(dlopen("libOpenImageDenoise.so.2", RTLD_NOW), name);
}

static int has_fault(const char *kind) { return getenv("FAULT") && !strcmp(getenv("FAULT"), kind); }

int oidnGetNumPhysicalDevices(void) {
  if (has_fault("crash at start")) abort();
  if (has_fault("hang at start")) sleep(600);
  return GPUS + 1;
}

int oidnGetPhysicalDeviceInt(int id, const char *name) { return types[id]; }

const char *oidnGetPhysicalDeviceString(int id, const char *name) { return names[id]; }

void *oidnNewDeviceByID(int id) { return ((void *(*)(int))real("oidnNewDevice"))(CPU); }

void oidnExecuteFilter(void *filter) {
  if (has_fault("crash")) abort();
  if (has_fault("hang")) sleep(600);
  if (has_fault("error")) error = 1;
  if (has_fault("full")) error = OUT_OF_MEMORY;
  if (!error && !has_fault("wrong")) ((void (*)(void *))real("oidnExecuteFilter"))(filter);
}

int oidnGetDeviceError(void *device, const char **message) {
  const int code = error;
  if (!code) return ((int (*)(void *, const char **))real("oidnGetDeviceError"))(device, message);
  error = 0;
  *message = "the device was lost";
  return code;
}

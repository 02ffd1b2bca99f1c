// Wraps Open Image Denoise so that it lists fake AMD and NVIDIA GPUs before the CPU. Their work
// runs on the CPU. The environment variable FAULT selects a failure to simulate. Functions that are
// not defined here come from the real library.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CPU = 1, CUDA = 3, HIP = 4, OUT_OF_MEMORY = 4, ON_DEVICE = 2 };

static const char *names[] = {"Radeon Stand-in", "GeForce Stand-in", "GeForce Stand-in",
                              "Processor"};
static const int types[] = {HIP, CUDA, CUDA, CPU};
static __thread int error;
static int device_id;

// Maps a device ID to its index above. The GeForces are listed only if GEFORCES is set.
static int row_of(int id) { return id && !getenv("GEFORCES") ? 3 : id; }

// Finds a function of the real library. The library is opened by the name it is linked with, so if
// bpy has already loaded its own build, wrapped and unwrapped calls both go to that build.
static void *real(const char *name) {
    return dlsym(dlopen("libOpenImageDenoise.so.2", RTLD_NOW), name);
}

static int has_fault(const char *kind) { return getenv("FAULT") && !strcmp(getenv("FAULT"), kind); }

int oidnGetNumPhysicalDevices(void) {
  if (has_fault("crash at start")) abort();
  if (has_fault("hang at start")) sleep(600);
  return getenv("GEFORCES") ? 4 : 2;
}

int oidnGetPhysicalDeviceInt(int id, const char *name) { return types[row_of(id)]; }

const char *oidnGetPhysicalDeviceString(int id, const char *name) { return names[row_of(id)]; }

void *oidnNewDeviceByID(int id) {
  device_id = id;
  return ((void *(*)(int))real("oidnNewDevice"))(CPU);
}

int oidnGetDeviceInt(void *device, const char *name) {
  if (has_fault("version 3") && !strcmp(name, "versionMajor")) return 3;
  return ((int (*)(void *, const char *))real("oidnGetDeviceInt"))(device, name);
}

// Requires device storage. With any other kind, a GPU would read its images over the bus.
void *oidnNewBufferWithStorage(void *device, size_t size, int storage) {
  if (storage != ON_DEVICE) abort();
  return ((void *(*)(void *, size_t, int))real("oidnNewBufferWithStorage"))(device, size, storage);
}

void oidnExecuteFilter(void *filter) {
  if (has_fault("slow Radeon") && device_id == 0) usleep(300000);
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

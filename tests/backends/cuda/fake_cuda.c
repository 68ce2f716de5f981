/* Enough of the driver and of NVRTC to open a GPU and wait for it. It runs nothing. The build says
 * which ARCHITECTURE the GPU has, and which MAJOR version NVRTC is. */
#include <string.h>
#include <unistd.h>

/* The tests set and read these. */
volatile int is_busy, failure, events;

int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGetName(char* name, int length, int device) { return strcpy(name, "fake"), 0; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? ARCHITECTURE / 10 : attribute == 76 ? ARCHITECTURE % 10 : 1024;
  return 0;
}

int cuEventCreate(void** event, unsigned flags) { return ++events, *event = (void*)&events, 0; }
int cuEventDestroy_v2(void* event) { return --events, 0; }
int cuEventQuery(void* event) { return is_busy ? 600 : failure; }
int cuStreamQuery(void* stream) { return cuEventQuery(0); }

int cuStreamSynchronize(void* stream) {
  while (is_busy) usleep(1000);
  return failure;
}

int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = MAJOR >= 13 ? 1 : 2, 0; }

int nvrtcGetSupportedArchs(int* architectures) {
  architectures[0] = 90;
  if (MAJOR < 13) architectures[1] = 70;
  return 0;
}

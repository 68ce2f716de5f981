// The floor for a launch: an empty kernel through the driver alone, singly and as graph nodes.
// It declares what it uses of the driver, so it builds with no toolkit.
#include <stddef.h>

typedef void* Handle;

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(Handle* context, int device);
int cuCtxSetCurrent(Handle context);
int cuModuleLoadData(Handle* module, const void* image);
int cuModuleGetFunction(Handle* function, Handle module, const char* name);
int cuStreamCreate(Handle* stream, unsigned flags);
int cuStreamSynchronize(Handle stream);
int cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Handle stream, void** parameters, void** extra);
int cuStreamBeginCapture_v2(Handle stream, int mode);
int cuStreamEndCapture(Handle stream, Handle* graph);
int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags);
int cuGraphLaunch(Handle executable, Handle stream);

static const char empty_kernel[] =
    ".version 6.3\n.target sm_70\n.address_size 64\n"
    ".visible .entry empty(.param .u64 unused) { ret; }\n";

static Handle kernel, stream, chain;

static int launch(int count) {
  void* pointer = NULL;
  void* parameters[] = {&pointer};
  int error = 0;
  for (int i = 0; i < count && !error; ++i)
    error = cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, parameters, NULL);
  return error;
}

// Each of these returns zero if all went well.
int prepare(int chain_length) {
  Handle context, module, graph;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
         cuModuleLoadData(&module, empty_kernel) || cuModuleGetFunction(&kernel, module, "empty") ||
         cuStreamCreate(&stream, 1) || cuStreamBeginCapture_v2(stream, 0) || launch(chain_length) ||
         cuStreamEndCapture(stream, &graph) || cuGraphInstantiateWithFlags(&chain, graph, 0);
}

int run_launches(int count) { return launch(count) || cuStreamSynchronize(stream); }

int run_chains(int count) {
  int error = 0;
  for (int i = 0; i < count && !error; ++i) error = cuGraphLaunch(chain, stream);
  return error || cuStreamSynchronize(stream);
}

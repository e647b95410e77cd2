// The runtime API, on top of the driver's. Both number their errors alike.

struct Configuration { dim3 grid, block; size_t shared; cudaStream_t stream; };
static thread_local vector<Configuration> configurations;
static thread_local cudaError_t last_error;
static auto &variables = *new map<const void *, std::pair<Library *, string>>;  // by the host's shadow

static cudaError_t noted(CUresult result) { return result ? last_error = cudaError_t(result) : cudaSuccess; }

static void enter_context() {
  static std::once_flag once;
  static thread_local bool is_initializing;  // an injected library may call the runtime
  if (!std::exchange(is_initializing, true)) std::call_once(once, cuInit, 0);
  CUcontext context;
  if (!is_active || !context_stack[context_depth]) cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
}
#define FORWARD(call) { return enter_context(), noted(call); }

static CUresult find_variable(const void *shadow, char **address) try {
  std::lock_guard lock(device_lock);
  if (is_allocated(u64(shadow), 1)) return *address = (char *)shadow, CUDA_SUCCESS;  // a managed one
  require(variables.count(shadow), CUresult(cudaErrorInvalidSymbol));
  auto &[library, name] = variables[shadow];
  return *address = (char *)find(loaded(library), name, Symbol::variable)->address, CUDA_SUCCESS;
} catch (CUresult error) {
  return error;
}

static CUresult copy_by_kind(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  if (kind == cudaMemcpyHostToDevice) return cuMemcpyHtoD_v2(u64(to), from, size);
  if (kind == cudaMemcpyDeviceToHost) return cuMemcpyDtoH_v2(to, u64(from), size);
  return (kind == cudaMemcpyDeviceToDevice ? cuMemcpyDtoD_v2 : cuMemcpy)(u64(to), u64(from), size);
}

extern "C" {
void **__cudaRegisterFatBinary(const __fatBinC_Wrapper_t *wrapper) {
  std::lock_guard lock(device_lock);
  Library &library = libraries.emplace_back(Library{ptx_in(wrapper->data)});
  if (wrapper->version == FATBINC_LINK_VERSION && library.ptx.empty())
    for (void **unit = (void **)wrapper->filename_or_fatbins; *unit; unit++) library.ptx += ptx_in(*unit);
  return (void **)&library;
}
void __cudaRegisterFatBinaryEnd(Library *) {}
void __cudaUnregisterFatBinary(Library *) {}
void __cudaRegisterFunction(Library *library, const void *stub, char *, const char *name) {
  std::lock_guard lock(device_lock);
  kernels[stub] = {library, name};
}
void __cudaRegisterVar(Library *library, const void *shadow, char *, const char *name) {
  std::lock_guard lock(device_lock);
  variables[shadow] = {library, name};
}
void __cudaRegisterManagedVar(Library *library, void **pointer, char *, const char *name) { library->managed[pointer] = name; }
char __cudaInitModule(Library *library) {
  enter_context();
  std::lock_guard lock(device_lock);
  for (auto &[pointer, name] : library->managed) *pointer = (void *)find(loaded(library), name, Symbol::variable)->address;
  return true;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  return configurations.push_back({grid, block, shared, stream}), 0;
}
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
  if (configurations.empty()) return last_error = cudaErrorMissingConfiguration;
  Configuration last = configurations.back();
  configurations.pop_back();
  return *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream, cudaSuccess;
}
cudaError_t __cudaGetKernel(const void **kernel, const void *stub) { return *kernel = stub, cudaSuccess; }
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
}

cudaError_t cudaLaunchKernel(const void *f, dim3 g, dim3 b, void **arguments, size_t shared, cudaStream_t stream)
  FORWARD(cuLaunchKernel(CUfunction(f), g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, arguments, nullptr))
cudaError_t cudaLaunchCooperativeKernel(const void *f, dim3 g, dim3 b, void **arguments, size_t shared, cudaStream_t stream)
  FORWARD(cuLaunchCooperativeKernel(CUfunction(f), g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, arguments))
cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
  CUfunction f;
  FORWARD(cuKernelGetFunction(&f, CUkernel(kernel)) ?: cuFuncSetAttribute(f, CUfunction_attribute(attribute), value))
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *all, const void *kernel) {
  CUfunction f;
  enter_context();
  if (CUresult error = cuKernelGetFunction(&f, CUkernel(kernel))) return noted(error);
  auto get = [&](CUfunction_attribute attribute, int value = 0) { return cuFuncGetAttribute(&value, attribute, f), value; };
  *all = {};
  all->maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), all->numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS);
  all->sharedSizeBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  all->maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  all->ptxVersion = all->binaryVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION);
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *, int threads, size_t, unsigned) {
  return *blocks = std::min<int>(32, 2048 / round_up(threads, 32)), cudaSuccess;  // threads are the only limit here
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char *cudaGetErrorString(cudaError_t error) {
  const char *text;
  return cuGetErrorString(CUresult(error), &text) ? "unrecognized error code" : text;
}
cudaError_t cudaGetDeviceCount(int *count) FORWARD(cuDeviceGetCount(count))
cudaError_t cudaGetDevice(int *device) FORWARD(cuCtxGetDevice(device))
cudaError_t cudaSetDevice(int device) FORWARD(cuDeviceGet(&device, device))
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device)
  FORWARD(cuDeviceGetAttribute(value, CUdevice_attribute(attribute), device))
cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) FORWARD(cuCtxGetLimit(value, CUlimit(limit)))
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) FORWARD(cuCtxSetLimit(CUlimit(limit), value))
cudaError_t cudaDeviceSynchronize() FORWARD(cuCtxSynchronize())
cudaError_t cudaDeviceReset() FORWARD((last_error = cudaSuccess, cuDevicePrimaryCtxReset_v2(0)))

#define POINTER(out) (*(out) = nullptr, (CUdeviceptr *)(out))
cudaError_t cudaMalloc(void **out, size_t size) FORWARD(size ? cuMemAlloc_v2(POINTER(out), size) : (*out = nullptr, CUDA_SUCCESS))
cudaError_t cudaMallocManaged(void **out, size_t size, unsigned flags) FORWARD(cuMemAllocManaged(POINTER(out), size, flags))
cudaError_t cudaMallocAsync(void **out, size_t size, cudaStream_t stream) FORWARD(cuMemAllocAsync(POINTER(out), size, stream))
cudaError_t cudaMallocPitch(void **out, size_t *pitch, size_t width, size_t height)
  FORWARD(cuMemAllocPitch_v2(POINTER(out), pitch, width, height, 4))
cudaError_t cudaMallocHost(void **out, size_t size) FORWARD(cuMemHostAlloc(out, size, 0))
cudaError_t cudaHostAlloc(void **out, size_t size, unsigned flags) FORWARD(cuMemHostAlloc(out, size, flags))
cudaError_t cudaHostGetDevicePointer(void **out, void *host, unsigned flags) FORWARD(cuMemHostGetDevicePointer_v2(POINTER(out), host, flags))
cudaError_t cudaFree(void *at) FORWARD(at ? cuMemFree_v2(u64(at)) : CUDA_SUCCESS)
cudaError_t cudaFreeAsync(void *at, cudaStream_t stream) FORWARD(cuMemFreeAsync(u64(at), stream))
cudaError_t cudaFreeHost(void *at) FORWARD(cuMemFreeHost(at))
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) FORWARD(cuMemGetInfo_v2(free, total))
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) FORWARD(copy_by_kind(to, from, size, kind))
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind, cudaStream_t stream)
  FORWARD(cuMemcpyAsync(u64(to), u64(from), size, stream))
cudaError_t cudaMemset(void *to, int value, size_t size) FORWARD(cuMemsetD8_v2(u64(to), value, size))
cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) FORWARD(cuMemsetD8Async(u64(to), value, size, stream))
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) FORWARD(find_variable(symbol, (char **)address))
cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, cudaMemcpyKind kind) {
  char *to;
  FORWARD(find_variable(symbol, &to) ?: copy_by_kind(to + offset, from, size, kind))
}
cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  char *from;
  FORWARD(find_variable(symbol, &from) ?: copy_by_kind(to, from + offset, size, kind))
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) FORWARD(cuStreamCreate(stream, 0))
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) FORWARD(cuStreamCreate(stream, flags))
cudaError_t cudaStreamDestroy(cudaStream_t stream) FORWARD(cuStreamDestroy_v2(stream))
cudaError_t cudaStreamSynchronize(cudaStream_t stream) FORWARD(cuStreamSynchronize(stream))
cudaError_t cudaStreamQuery(cudaStream_t stream) FORWARD(cuStreamQuery(stream))
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) FORWARD(cuStreamWaitEvent(stream, event, flags))
cudaError_t cudaEventCreate(cudaEvent_t *event) FORWARD(cuEventCreate(event, 0))
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) FORWARD(cuEventCreate(event, flags))
cudaError_t cudaEventDestroy(cudaEvent_t event) FORWARD(cuEventDestroy_v2(event))
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) FORWARD(cuEventRecord(event, stream))
cudaError_t cudaEventSynchronize(cudaEvent_t event) FORWARD(cuEventSynchronize(event))
cudaError_t cudaEventQuery(cudaEvent_t event) FORWARD(cuEventQuery(event))
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) FORWARD(cuEventElapsedTime_v2(milliseconds, start, end))

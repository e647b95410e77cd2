// The driver API, for one device and its primary context. Every call is synchronous.

static const CUcontext PRIMARY = CUcontext(0xc0);
constexpr int MAX_SHARED = 227 << 10, DEFAULT_SHARED = 48 << 10;
static bool is_initialized, is_active;
static CUresult sticky_error;
static thread_local CUcontext context_stack[16];
static thread_local int context_depth;
static auto &modules = *new std::list<Module>;

// What the runtime launches: a CUkernel, whose module is loaded when it is first needed.
struct Library { string ptx; Module *module; map<void **, string> managed; };
struct Kernel { Library *library; string name; };
static auto &libraries = *new std::list<Library>;
static auto &kernels = *new map<const void *, Kernel>;  // by handle, which is the host's stub

static void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) { if (!condition) throw error; }

// The PTX in a fatbin: after its header come entries, each with a kind, two sizes and flags.
static string ptx_in(const void *fatbin) {
  const char *at = (const char *)fatbin + 16, *end = at + ((const u64 *)fatbin)[1];
  for (; at < end; at += ((const u32 *)at)[1] + ((const u64 *)at)[1]) {
    const char *text = at + ((const u32 *)at)[1];
    bool is_compressed = ((const u64 *)at)[5] & 0xa000;
    if (*at == 1 && !is_compressed) return string(text, strnlen(text, ((const u64 *)at)[1])) + "\n\f";
  }
  return "";
}

static void unload(Module *module) {
  for (Symbol &symbol : module->symbols) functions.erase(u64(&symbol));
  modules.remove_if([&](Module &other) { return &other == module; });
}

static Module *load(const string &ptx) {
  Module &module = modules.emplace_back();
  module.text = ptx;
  try {
    Parser{module};
  } catch (const char *reason) {
    fprintf(stderr, "emulator: cannot load a module: %s\n", reason);
    unload(&module);
    throw CUDA_ERROR_INVALID_PTX;
  }
  return &module;
}

static Symbol *find(Module *module, string_view name, Symbol::Kind kind) {
  auto found = module->by_name.find(name);
  require(found != module->by_name.end() && found->second->kind == kind, CUDA_ERROR_NOT_FOUND);
  return found->second;
}
static Module *loaded(Library *library) { return library->module = library->module ?: load(library->ptx); }

static Symbol *function_of(const void *handle, bool may_be_kernel = false) {
  if (auto kernel = kernels.find(handle); may_be_kernel && kernel != kernels.end())
    return find(loaded(kernel->second.library), kernel->second.name, Symbol::kernel);
  require(functions.count(u64(handle)), CUDA_ERROR_INVALID_HANDLE);
  return (Symbol *)handle;
}

struct Call {
  CUpti_CallbackId id;
  const char *name;
  const void *parameters;
  bool needs_context = true;
  const void *launched = nullptr;

  CUresult run(void (*body)(void *), void *captures) const {
    CUresult result = CUDA_SUCCESS;
    u64 correlation_data = 0;
    CUpti_CallbackData data{CUPTI_API_ENTER, name, parameters, &result};
    std::unique_lock lock(device_lock);
    if (auto kernel = kernels.find(launched); kernel != kernels.end()) data.symbolName = kernel->second.name.c_str();
    else if (functions.count(u64(launched))) data.symbolName = function_of(launched)->name.c_str();
    data.context = context_stack[context_depth], data.contextUid = 1;
    data.correlationData = &correlation_data, data.correlationId = ++tracing.correlation;
    lock.unlock(), call_back(id, data), lock.lock();
    try {
      require(is_initialized, CUDA_ERROR_NOT_INITIALIZED);
      require(!needs_context || context_stack[context_depth], CUDA_ERROR_INVALID_CONTEXT);
      require(!needs_context || is_active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
      require(!needs_context || !sticky_error, sticky_error);
      body(captures);
    } catch (CUresult error) {
      result = error;
    }
    data.callbackSite = CUPTI_API_EXIT, data.context = context_stack[context_depth];
    lock.unlock(), call_back(id, data);
    return result;
  }
  template <class Body> CUresult operator<<(Body body) const { return run([](void *it) { (*(Body *)it)(); }, &body); }
};
static const void *address_of(const auto &temporary) { return &temporary; }

// `return TRACED(name, arguments) { body };` runs the body under the lock, between CUPTI's callbacks.
#define CALL(name, needs_context, launched, ...) \
  Call{CUPTI_DRIVER_TRACE_CBID_##name, #name, address_of(name##_params{__VA_ARGS__}), needs_context, launched} << [&]
#define TRACED(name, ...) CALL(name, true, nullptr, __VA_ARGS__)
#define TRACED_ANYWHERE(name, ...) CALL(name, false, nullptr, __VA_ARGS__)

CUresult cuInit(unsigned flags) {
  static std::recursive_mutex injecting;
  std::lock_guard lock(injecting);
  const char *path = getenv("CUDA_INJECTION64_PATH");
  if (!std::exchange(is_initialized, true) && path)
    if (void *library = dlopen(path, RTLD_NOW))
      if (void *initialize = dlsym(library, "InitializeInjection")) ((int (*)())initialize)();
  return TRACED_ANYWHERE(cuInit, flags) {};
}

static const struct { int code; const char *name, *text; } ERRORS[] = {
#define ERROR(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text}
    {0, "CUDA_SUCCESS", "no error"}, ERROR(INVALID_VALUE, "invalid argument"), ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "initialization error"), ERROR(INVALID_DEVICE, "invalid device ordinal"),
    ERROR(INVALID_CONTEXT, "invalid device context"), ERROR(INVALID_PTX, "a PTX JIT compilation failed"),
    ERROR(INVALID_HANDLE, "invalid resource handle"), ERROR(NOT_FOUND, "named symbol not found"),
    ERROR(ILLEGAL_ADDRESS, "an illegal memory access was encountered"), ERROR(ASSERT, "device-side assert triggered"),
    ERROR(CONTEXT_IS_DESTROYED, "context is destroyed"), ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(INVALID_PC, "invalid program counter"), ERROR(LAUNCH_FAILED, "unspecified launch failure")};

static CUresult describe(CUresult code, const char **text, bool by_name) {
  for (auto &error : ERRORS)
    if (error.code == code) return *text = by_name ? error.name : error.text, CUDA_SUCCESS;
  return *text = nullptr, CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGetErrorName(CUresult code, const char **name) { return describe(code, name, true); }
CUresult cuGetErrorString(CUresult code, const char **text) { return describe(code, text, false); }

// Devices and contexts

static int device_attribute(CUdevice_attribute attribute) {
#define ATTRIBUTE(name, value) case CU_DEVICE_ATTRIBUTE_##name: return value;
  switch (attribute) {
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, 9) ATTRIBUTE(MULTIPROCESSOR_COUNT, MULTIPROCESSORS) ATTRIBUTE(WARP_SIZE, 32)
    ATTRIBUTE(MAX_GRID_DIM_X, INT32_MAX) ATTRIBUTE(MAX_GRID_DIM_Y, 65535) ATTRIBUTE(MAX_GRID_DIM_Z, 65535)
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, 1024) ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, 2048)
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, 32) ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536)
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, DEFAULT_SHARED) ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MAX_SHARED)
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, MAX_SHARED + RESERVED_SHARED) ATTRIBUTE(L2_CACHE_SIZE, 1 << 20)
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, RESERVED_SHARED) ATTRIBUTE(UNIFIED_ADDRESSING, 1)
    ATTRIBUTE(MANAGED_MEMORY, 1) ATTRIBUTE(CONCURRENT_MANAGED_ACCESS, 1) ATTRIBUTE(COOPERATIVE_LAUNCH, 1)
    default: return 0;
  }
}

CUresult cuDeviceGetCount(int *count) { return TRACED_ANYWHERE(cuDeviceGetCount, count) { *count = 1; }; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return TRACED_ANYWHERE(cuDeviceGet, device, ordinal) { require(!ordinal, CUDA_ERROR_INVALID_DEVICE), *device = 0; };
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return TRACED_ANYWHERE(cuDeviceGetName, name, size, device) { snprintf(name, size, "Emulated GPU"); };
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return TRACED_ANYWHERE(cuDeviceGetAttribute, value, attribute, device) { *value = device_attribute(attribute); };
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return TRACED_ANYWHERE(cuDevicePrimaryCtxRetain, context, device) { *context = PRIMARY, is_active = true; };
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return TRACED_ANYWHERE(cuDevicePrimaryCtxRelease_v2, device) {}; }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  return TRACED_ANYWHERE(cuDevicePrimaryCtxGetState, device, flags, active) { *flags = 0, *active = is_active; };
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return TRACED_ANYWHERE(cuDevicePrimaryCtxReset_v2, device) {
    modules.clear(), functions.clear();
    for (Library &library : libraries) library.module = nullptr;
    while (!allocations.empty()) release(allocations.begin()->first);
    is_active = false, sticky_error = CUDA_SUCCESS;
  };
}
CUresult cuCtxGetCurrent(CUcontext *context) {
  return TRACED_ANYWHERE(cuCtxGetCurrent, context) { *context = context_stack[context_depth]; };
}
CUresult cuCtxSetCurrent(CUcontext context) {
  return TRACED_ANYWHERE(cuCtxSetCurrent, context) { context_stack[context_depth] = context; };
}
CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return TRACED_ANYWHERE(cuCtxPushCurrent_v2, context) {
    require(context && context_depth + 1 < std::ssize(context_stack)), context_stack[++context_depth] = context;
  };
}
CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  return TRACED_ANYWHERE(cuCtxPopCurrent_v2, context) {
    require(context_stack[context_depth], CUDA_ERROR_INVALID_CONTEXT);
    if (context) *context = context_stack[context_depth];
    context_stack[context_depth] = nullptr, context_depth -= context_depth > 0;
  };
}
CUresult cuCtxGetDevice(CUdevice *device) {
  return TRACED_ANYWHERE(cuCtxGetDevice, device) { require(context_stack[context_depth], CUDA_ERROR_INVALID_CONTEXT), *device = 0; };
}
CUresult cuCtxSynchronize() { return Call{CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize"} << [] {}; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { return TRACED(cuCtxGetLimit, value, limit) { *value = limits[limit]; }; }
CUresult cuCtxSetLimit(CUlimit limit, size_t value) { return TRACED(cuCtxSetLimit, limit, value) { limits[limit] = value; }; }

// Memory

static u64 obtain(u64 size, Memory kind) {
  require(size);
  return allocate(size, kind) ?: throw CUDA_ERROR_OUT_OF_MEMORY;
}
static void give_back(u64 address) { require(!address || release(address)); }
static void copy(u64 to, bool to_device, u64 from, bool from_device, size_t size) {
  require(!(to_device || containing(slabs, to)) || is_allocated(to, size));
  require(!(from_device || containing(slabs, from)) || is_allocated(from, size));
  require(!size || (to && from));
  memmove((void *)to, (void *)from, size);
}
template <class Word> static void fill(u64 to, Word value, size_t count) {
  require(is_allocated(to, count * sizeof value));
  // Large zeroed tables then cost nothing until they are touched.
  size_t dropped = !value && to % SLAB == 0 ? count * sizeof value / SLAB * SLAB : 0;
  madvise((void *)to, dropped, MADV_DONTNEED);
  std::fill((Word *)(to + dropped), (Word *)to + count, value);
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) { return TRACED(cuMemAlloc_v2, out, size) { *out = obtain(size, Memory::device); }; }
CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream) {
  return TRACED(cuMemAllocAsync, out, size, stream) { *out = obtain(size, Memory::device); };
}
CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags) {
  return TRACED(cuMemAllocManaged, out, size, flags) { *out = obtain(size, Memory::managed); };
}
CUresult cuMemAllocPitch_v2(CUdeviceptr *out, size_t *pitch, size_t width, size_t height, unsigned element) {
  return TRACED(cuMemAllocPitch_v2, out, pitch, width, height, element) {
    *pitch = round_up(width, 512), *out = obtain(*pitch * height, Memory::device);
  };
}
CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) {
  return TRACED(cuMemHostAlloc, out, size, flags) { *out = (void *)obtain(size, Memory::pinned); };
}
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *out, void *host, unsigned flags) {
  return TRACED(cuMemHostGetDevicePointer_v2, out, host, flags) { require(is_allocated(u64(host), 1)), *out = u64(host); };
}
CUresult cuMemFree_v2(CUdeviceptr at) { return TRACED(cuMemFree_v2, at) { give_back(at); }; }
CUresult cuMemFreeAsync(CUdeviceptr at, CUstream stream) { return TRACED(cuMemFreeAsync, at, stream) { give_back(at); }; }
CUresult cuMemFreeHost(void *at) { return TRACED(cuMemFreeHost, at) { give_back(u64(at)); }; }
CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
  return TRACED(cuMemGetInfo_v2, free, total) { *total = TOTAL_MEMORY, *free = TOTAL_MEMORY - bytes_in(slabs, Memory::device); };
}
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return TRACED(cuMemcpy, to, from, size) { copy(to, false, from, false, size); };
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return TRACED(cuMemcpyAsync, to, from, size, stream) { copy(to, false, from, false, size); };
}
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
  return TRACED(cuMemcpyHtoD_v2, to, from, size) { copy(to, true, u64(from), false, size); };
}
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
  return TRACED(cuMemcpyDtoH_v2, to, from, size) { copy(u64(to), false, from, true, size); };
}
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return TRACED(cuMemcpyDtoD_v2, to, from, size) { copy(to, true, from, true, size); };
}
CUresult cuMemsetD8_v2(CUdeviceptr to, u8 value, size_t count) { return TRACED(cuMemsetD8_v2, to, value, count) { fill(to, value, count); }; }
CUresult cuMemsetD8Async(CUdeviceptr to, u8 value, size_t count, CUstream stream) {
  return TRACED(cuMemsetD8Async, to, value, count, stream) { fill(to, value, count); };
}
CUresult cuMemsetD32Async(CUdeviceptr to, u32 value, size_t count, CUstream stream) {
  return TRACED(cuMemsetD32Async, to, value, count, stream) { fill(to, value, count); };
}
CUresult cuMemPrefetchAsync_v2(CUdeviceptr at, size_t size, CUmemLocation where, unsigned flags, CUstream stream) {
  return TRACED(cuMemPrefetchAsync_v2, at, size, where, flags, stream) {};
}
CUresult cuMemAdvise_v2(CUdeviceptr at, size_t size, CUmem_advise advice, CUmemLocation where) {
  return TRACED(cuMemAdvise_v2, at, size, advice, where) {};
}
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr at) {
  return TRACED_ANYWHERE(cuPointerGetAttribute, value, attribute, at) {
    require(is_allocated(at, 1));
    auto [start, range] = *containing(allocations, at);
    switch (attribute) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(u32 *)value = range.kind == Memory::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE; break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(u32 *)value = range.kind == Memory::managed; break;
      case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(u64 *)value = start; break;
      case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(u64 *)value = range.size; break;
      default: unsupported("this attribute of a pointer");
    }
  };
}
CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *kind, CUmemAllocationGranularity_flags option) {
  return TRACED_ANYWHERE(cuMemGetAllocationGranularity, size, kind, option) { *size = SLAB; };
}
CUresult cuMemAddressReserve(CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr wanted, unsigned long long flags) {
  return TRACED_ANYWHERE(cuMemAddressReserve, out, size, alignment, wanted, flags) {
    require(size && (size | wanted) % SLAB == 0);
    *out = map_pages(wanted ?: device_base(), size) ?: throw CUDA_ERROR_OUT_OF_MEMORY;
  };
}
// The pages come with the reservation, so a handle is only a size, and two mappings never share memory.
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *kind, unsigned long long flags) {
  return TRACED_ANYWHERE(cuMemCreate, handle, size, kind, flags) { require(size && size % SLAB == 0), *handle = size; };
}
CUresult cuMemMap(CUdeviceptr at, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
  return TRACED_ANYWHERE(cuMemMap, at, size, offset, handle, flags) {
    require(size <= handle && (at | size) % SLAB == 0 && !containing(slabs, at));
    slabs[at] = allocations[at] = {size, Memory::mapped};
  };
}
CUresult cuMemSetAccess(CUdeviceptr at, size_t size, const CUmemAccessDesc *access, size_t count) {
  return TRACED_ANYWHERE(cuMemSetAccess, at, size, access, count) { require(is_allocated(at, size)); };
}

// Modules and functions

static int function_attribute(Symbol *kernel, CUfunction_attribute attribute) {
  if (kernel->attributes.count(attribute)) return kernel->attributes[attribute];
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return lay_out_shared(kernel) - RESERVED_SHARED;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return DEFAULT_SHARED + RESERVED_SHARED - lay_out_shared(kernel);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;  // nothing here allocates registers
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return 90;
    default: return 0;
  }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return TRACED(cuModuleLoadData, module, image) {
    *module = CUmodule(load(strncmp((const char *)image, "\x50\xed\x55\xba", 4) ? (const char *)image : ptx_in(image)));
  };
}
CUresult cuModuleUnload(CUmodule module) { return TRACED(cuModuleUnload, module) { unload((Module *)module); }; }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return TRACED(cuModuleGetFunction, function, module, name) { *function = CUfunction(find((Module *)module, name, Symbol::kernel)); };
}
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  return TRACED(cuModuleGetGlobal_v2, address, size, module, name) {
    Symbol *variable = find((Module *)module, name, Symbol::variable);
    if (address) *address = variable->address;
    if (size) *size = variable->size;
  };
}
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  return TRACED(cuKernelGetFunction, function, kernel) {
    require(kernels.count(kernel), CUDA_ERROR_INVALID_HANDLE), *function = CUfunction(function_of(kernel, true));
  };
}
CUresult cuFuncGetModule(CUmodule *module, CUfunction f) { return TRACED(cuFuncGetModule, module, f) { *module = CUmodule(function_of(f)->module); }; }
CUresult cuFuncGetName(const char **name, CUfunction f) { return TRACED(cuFuncGetName, name, f) { *name = function_of(f)->name.c_str(); }; }
CUresult cuFuncGetParamInfo(CUfunction f, size_t index, size_t *offset, size_t *size) {
  return TRACED(cuFuncGetParamInfo, f, index, offset, size) {
    auto &parameters = function_of(f)->parameters;
    require(index < parameters.size()), *offset = parameters[index].value;
    if (size) *size = parameters[index].index;
  };
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction f) {
  return TRACED(cuFuncGetAttribute, value, attribute, f) { *value = function_attribute(function_of(f), attribute); };
}
CUresult cuFuncSetAttribute(CUfunction f, CUfunction_attribute attribute, int value) {
  return TRACED(cuFuncSetAttribute, f, attribute, value) { require(value <= MAX_SHARED), function_of(f)->attributes[attribute] = value; };
}

// Launches. A fault shows in the next call, as it does on a GPU.

static void launch(Grid grid, CUstream stream, void **arguments, void **extra, bool is_cooperative) {
  static u64 launches;
  Symbol *kernel = grid.kernel;
  u64 threads = u64(grid.threads[0]) * grid.threads[1] * grid.threads[2];
  require(threads && threads <= kernel->max_threads && grid.blocks[0] && grid.blocks[1] && grid.blocks[2]);
  require(grid.dynamic_shared <= u32(function_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)));
  const void *packed = nullptr;
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = extra[1];
  require(arguments || packed || !kernel->size);

  // After the arguments comes the workspace of grid.sync.
  u64 size = round_up(kernel->size, 8) + 8, buffer = Parser::arguments.address = obtain(size, Memory::constant);
  memset((void *)buffer, 0, size);
  if (packed) memcpy((void *)buffer, packed, kernel->size);
  else for (Operand &parameter : kernel->parameters) memcpy((void *)(buffer + parameter.value), *arguments++, parameter.index);
  grid.shared_end = lay_out_shared(kernel) + grid.dynamic_shared;
  grid.id = ++launches, grid.workspace = is_cooperative ? buffer + size - 8 : 0;
  u64 start = device_clock;
  try {
    run_grid(grid);
  } catch (CUresult fault) {
    sticky_error = fault;
  }
  release(buffer);
  record_kernel(grid, stream, start);
}

CUresult cuLaunchKernel(CUfunction f, u32 gx, u32 gy, u32 gz, u32 bx, u32 by, u32 bz, u32 shared, CUstream stream,
                        void **arguments, void **extra) {
  return CALL(cuLaunchKernel, true, f, f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra) {
    launch({function_of(f, true), {gx, gy, gz}, {bx, by, bz}, shared}, stream, arguments, extra, false);
  };
}
CUresult cuLaunchCooperativeKernel(CUfunction f, u32 gx, u32 gy, u32 gz, u32 bx, u32 by, u32 bz, u32 shared,
                                   CUstream stream, void **arguments) {
  return CALL(cuLaunchCooperativeKernel, true, f, f, gx, gy, gz, bx, by, bz, shared, stream, arguments) {
    launch({function_of(f, true), {gx, gy, gz}, {bx, by, bz}, shared}, stream, arguments, nullptr, true);
  };
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *how, CUfunction f, void **arguments, void **extra) {
  return CALL(cuLaunchKernelEx, true, f, how, f, arguments, extra) {
    bool is_cooperative = std::any_of(how->attrs, how->attrs + how->numAttrs, [](auto &attribute) {
      return attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative;
    });
    Grid grid{function_of(f, true), {how->gridDimX, how->gridDimY, how->gridDimZ},
              {how->blockDimX, how->blockDimY, how->blockDimZ}, how->sharedMemBytes};
    launch(grid, how->hStream, arguments, extra, is_cooperative);
  };
}

// Streams and events

struct CUevent_st { u64 time; };

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  static u64 next = FIRST_STREAM;
  return TRACED(cuStreamCreate, stream, flags) { *stream = CUstream(next++); };
}
CUresult cuStreamDestroy_v2(CUstream stream) { return TRACED(cuStreamDestroy_v2, stream) {}; }
CUresult cuStreamSynchronize(CUstream stream) { return TRACED(cuStreamSynchronize, stream) {}; }
CUresult cuStreamQuery(CUstream stream) { return TRACED(cuStreamQuery, stream) {}; }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { return TRACED(cuStreamWaitEvent, stream, event, flags) {}; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return TRACED(cuStreamIsCapturing, stream, status) { *status = CU_STREAM_CAPTURE_STATUS_NONE; };
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  static thread_local CUstreamCaptureMode current;
  return TRACED_ANYWHERE(cuThreadExchangeStreamCaptureMode, mode) { std::swap(*mode, current); };
}
CUresult cuEventCreate(CUevent *event, unsigned flags) { return TRACED(cuEventCreate, event, flags) { *event = new CUevent_st{}; }; }
CUresult cuEventDestroy_v2(CUevent event) { return TRACED(cuEventDestroy_v2, event) { delete event; }; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return TRACED(cuEventRecord, event, stream) { event->time = device_clock; }; }
CUresult cuEventSynchronize(CUevent event) { return TRACED(cuEventSynchronize, event) {}; }
CUresult cuEventQuery(CUevent event) { return TRACED(cuEventQuery, event) {}; }
CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  return TRACED(cuEventElapsedTime_v2, milliseconds, start, end) {
    require(start->time && end->time, CUDA_ERROR_INVALID_HANDLE), *milliseconds = int64_t(end->time - start->time) / 1e6;
  };
}

// CUPTI: callbacks around the driver's calls, and a record of each kernel.

static struct Tracing {
  CUpti_CallbackFunc callback;
  void *userdata;
  bool enabled[CUPTI_DRIVER_TRACE_CBID_SIZE], records_kernels;
  CUpti_BuffersCallbackRequestFunc request_buffer;
  CUpti_BuffersCallbackCompleteFunc complete_buffer;
  vector<CUpti_ActivityKernel10> records;
  u32 correlation;
} &tracing = *new Tracing{};

static void call_back(CUpti_CallbackId id, const CUpti_CallbackData &data) {
  static thread_local bool is_inside;
  if (is_inside || !tracing.callback || !tracing.enabled[id]) return;
  is_inside = true;
  tracing.callback(tracing.userdata, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  is_inside = false;
}

// A stream's handle is its number. The handles below FIRST_STREAM name the default stream.
constexpr u32 FIRST_STREAM = 8;
static u32 stream_id(CUstream stream) { return std::max<u64>(u64(stream), FIRST_STREAM - 1); }

static void record_kernel(const Grid &grid, CUstream stream, u64 start) {
  if (!tracing.records_kernels) return;
  auto &record = tracing.records.emplace_back();
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = strdup(grid.kernel->name.c_str());  // outlives the module
  record.start = start, record.end = device_clock, record.streamId = stream_id(stream), record.gridId = grid.id;
  record.gridX = grid.blocks[0], record.gridY = grid.blocks[1], record.gridZ = grid.blocks[2];
  record.blockX = grid.threads[0], record.blockY = grid.threads[1], record.blockZ = grid.threads[2];
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata) {
  if (tracing.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  tracing.callback = callback, tracing.userdata = userdata, *subscriber = CUpti_SubscriberHandle(&tracing);
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableCallback(u32 enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return CUPTI_SUCCESS;
  if (id >= CUPTI_DRIVER_TRACE_CBID_SIZE) return CUPTI_ERROR_INVALID_PARAMETER;
  return tracing.enabled[id] = enable, CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(u32 enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
  for (u32 id = 0; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) cuptiEnableCallback(enable, subscriber, domain, id);
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, u8, u32 *id) { return *id = stream_id(stream), CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
  return tracing.request_buffer = request, tracing.complete_buffer = complete, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return tracing.records_kernels |= kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(u8 *buffer, size_t filled, CUpti_Activity **record) {
  u8 *next = *record ? (u8 *)*record + sizeof(CUpti_ActivityKernel10) : buffer;
  if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = (CUpti_Activity *)next, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityFlushAll(u32) {
  if (!tracing.request_buffer) return CUPTI_ERROR_INVALID_OPERATION;
  device_lock.lock();
  auto records = std::exchange(tracing.records, {});
  device_lock.unlock();
  for (size_t done = 0, count; done < records.size(); done += count) {
    u8 *buffer = nullptr;
    size_t size = 0, most = 0;
    tracing.request_buffer(&buffer, &size, &most);
    count = std::min(size / sizeof records[0], records.size() - done);
    if (!buffer || !count) break;
    memcpy(buffer, &records[done], count * sizeof records[0]);
    tracing.complete_buffer(nullptr, 0, buffer, size, count * sizeof records[0]);
  }
  return CUPTI_SUCCESS;
}

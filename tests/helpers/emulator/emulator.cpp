// A stand-in for a GPU with its runtime, driver and CUPTI, which interprets PTX on this processor.
// It is one translation unit, so that the toolkit's headers are read once. Each part uses those above it.
// Tables are made with `new` and never destroyed, since programs call in from their exit handlers.
#include <cuda_runtime_api.h>
#include <cupti.h>
#include <dlfcn.h>
#include <fatbinary_section.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

using std::map, std::string, std::string_view, std::vector;
using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i128 = __int128;

[[noreturn]] static void unsupported(string_view what) {
  fprintf(stderr, "emulator: unsupported: %.*s\n", int(what.size()), what.data());
  abort();
}

#include "memory.h"
#include "module.h"
#include "ranking.h"
#include "parser.h"
#include "arithmetic.h"
#include "thread.h"
#include "launch.h"
#include "tracing.h"
#include "driver.h"
#include "runtime.h"

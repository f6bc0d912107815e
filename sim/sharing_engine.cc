#include "sim/sharing_engine.h"

#include <dlfcn.h>

#include <filesystem>
#include <system_error>

#ifdef WEFT_SANITIZE
// Loading SimGrid puts thread-local storage on the heap. If that lands 16 bytes into a page, the
// sanitizers of Clang 14 take it for an old glibc's, and the leak check crashes at exit.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
#endif

namespace weft::sim {
namespace {

constexpr const char* kModuleName = "libweft_simgrid.so";

std::filesystem::path& GivenFolder() {
  static auto& folder = *new std::filesystem::path;
  return folder;
}

// Beside the program, in its prefix, or where it was built; failing those, on the loader's path.
std::filesystem::path FindModule() {
  std::error_code ignored;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const std::filesystem::path& folder :
       {GivenFolder(), beside, beside / "../lib/weft", std::filesystem::path(WEFT_BUILD_DIR)}) {
    if (folder.is_absolute() && exists(folder / kModuleName, ignored)) return folder / kModuleName;
  }
  return kModuleName;
}

}  // namespace

void SharingEngine::SetModuleFolder(const std::string& folder) { GivenFolder() = folder; }

SharingEngine* SharingEngine::Load(std::string& error) {
  static SharingEngine* engine = nullptr;
  if (engine != nullptr) return engine;
  void* module = dlopen(FindModule().c_str(), RTLD_LAZY);
  void* create = module != nullptr ? dlsym(module, "WeftCreateSharingEngine") : nullptr;
  if (create == nullptr) {
    error = dlerror();
    return nullptr;
  }
  engine = reinterpret_cast<decltype(&WeftCreateSharingEngine)>(create)();
  return engine;
}

}  // namespace weft::sim

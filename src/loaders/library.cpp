#include "loaders/library.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <regex>

#include "loaders/abi.h"

namespace kbench {
namespace {

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      ::abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

[[noreturn]] void refuse(const std::string& error) {
  std::smatch match;
  if (!std::regex_search(error, match, std::regex("undefined symbol: ([^, ]+)")))
    throw UsageError("cannot be loaded: ", error);
  const std::string symbol = demangled(match[1]);
  throw UsageError("cannot be loaded: undefined symbol ", symbol, "; ", advice_on_undefined(symbol));
}

void* load(const std::string& copy, const std::string& original) {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (void* library = dlopen(copy.c_str(), kMode)) return library;
  // Only the original can find what it needs by $ORIGIN. Once that is loaded, the copy finds it too.
  if (dlopen(original.c_str(), kMode) == nullptr) refuse(dlerror());
  if (void* library = dlopen(copy.c_str(), kMode)) return library;
  refuse(dlerror());
}

}  // namespace

std::string advice_on_undefined(const std::string& symbol) {
  // The first match counts.
  constexpr std::array<std::pair<const char*, const char*>, 15> kFlags{
      {{"^cublasLt", "-lcublasLt"},
       {"^cublas", "-lcublas"},
       {"^cudnn", "-lcudnn"},
       {"^cufft", "-lcufft"},
       {"^curand", "-lcurand"},
       {"^cusolver", "-lcusolver"},
       {"^cusparseLt", "-lcusparseLt"},
       {"^cusparse", "-lcusparse"},
       {"^cutensor", "-lcutensor"},
       {"^cu[A-Z]", "-lcuda"},
       {"^nvrtc", "-lnvrtc"},
       {"^nvml", "-lnvidia-ml"},
       {"^nccl", "-lnccl"},
       {"^(GOMP_|omp_)", "-Xcompiler=-fopenmp"},
       {"^__cudaRegisterLinkedBinary", "-rdc=true"}}};
  for (const auto& [pattern, flag] : kFlags) {
    if (std::regex_search(symbol, std::regex(pattern))) return concat("add --nvcc-flag=", flag);
  }
  if (std::regex_search(symbol, std::regex("\\b(at|c10|torch)::")))
    return "it is PyTorch's, so load this kernel from a .py artifact";
  return "add the source that defines it with --nvcc-flag=OTHER.cu, or its library with --nvcc-flag=-lNAME";
}

Exports open_library(const std::string& copy, const std::string& original) {
  void* library = load(copy, original);
  const auto version = reinterpret_cast<decltype(&kbench_abi_version)>(dlsym(library, "kbench_abi_version"));
  if (version == nullptr)
    throw UsageError(
        "the symbol kbench_abi_version is missing: end the source with KBENCH_IMPLEMENTATION(...)");
  if (version() == 1) {
    throw UsageError(
        "it was built for ABI 1, which is gone: include <kbench/kbench.h> in place of <kbench/plugin.h>, ",
        "see Upgrading in CHANGELOG.md, and build it again");
  }
  if (version() == KB_ABI_VERSION) return import_exports(library);
  throw UsageError("it was built for plugin ABI version ", version(), ", and this kbench has version ",
                   KB_ABI_VERSION);
}

}  // namespace kbench

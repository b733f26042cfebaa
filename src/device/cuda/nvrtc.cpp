#include "device/cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "device/compile_cache.hpp"
#include "device/kernel_text.hpp"
#include "plume/error.hpp"

namespace plume::cuda {
namespace {

void check_status(nvrtcResult status, std::string_view log = "") {
  if (status == NVRTC_SUCCESS) return;
  throw Error(fmt::format("NVRTC failed: {}{}{}", nvrtcGetErrorString(status),
                          log.empty() ? "" : "\n", log.substr(0, 2000)));
}

std::vector<std::string> get_compile_options(int architecture) {
  // Contraction is disabled, as on the CPU: kernels call fma() explicitly.
  return {fmt::format("--gpu-architecture=sm_{}", architecture), "--std=c++20", "--fmad=false",
          "--device-as-default-execution-space", "--ptxas-options=-v"};
}

}  // namespace

bool is_architecture_supported(int architecture) {
  int count = 0;
  check_status(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> supported_architectures(count);
  check_status(nvrtcGetSupportedArchs(supported_architectures.data()));
  return std::ranges::count(supported_architectures, architecture) > 0;
}

std::string assemble_source(const std::string& preamble, const std::string& body) {
  return expand_includes(preamble + "#include \"cuda/entry.hpp\"\n" + body);
}

CompileResult compile_cubin(const std::string& source, int architecture) {
  struct OwnedProgram {
    nvrtcProgram handle = nullptr;
    ~OwnedProgram() {
      if (handle != nullptr) nvrtcDestroyProgram(&handle);
    }
  } program;
  check_status(
      nvrtcCreateProgram(&program.handle, source.c_str(), "plume_kernel.cu", 0, nullptr, nullptr));
  const std::vector<std::string> options = get_compile_options(architecture);
  std::vector<const char*> argv;
  for (const std::string& option : options) argv.push_back(option.c_str());
  const nvrtcResult status =
      nvrtcCompileProgram(program.handle, static_cast<int>(argv.size()), argv.data());

  CompileResult result;
  std::size_t size = 0;
  check_status(nvrtcGetProgramLogSize(program.handle, &size));
  result.log.resize(size);
  check_status(nvrtcGetProgramLog(program.handle, result.log.data()));
  result.log.pop_back();  // the size includes the null terminator
  check_status(status, result.log);
  check_status(nvrtcGetCUBINSize(program.handle, &size));
  result.cubin.resize(size);
  check_status(nvrtcGetCUBIN(program.handle, result.cubin.data()));
  return result;
}

std::string get_cached_cubin(const std::string& source, int architecture) {
  int major = 0;
  int minor = 0;
  check_status(nvrtcVersion(&major, &minor));
  const std::string key = fmt::format("NVRTC {}.{} {}\n{}", major, minor,
                                      fmt::join(get_compile_options(architecture), " "), source);
  const auto build_binary = [&](const std::filesystem::path& output) {
    std::ofstream stream(output, std::ios::binary);
    if (!(stream << compile_cubin(source, architecture).cubin << std::flush))
      throw Error(fmt::format("cannot write the kernel cache file {}", output.string()));
  };
  return get_cached_binary(key, build_binary).binary;
}

}  // namespace plume::cuda

#include "core/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "plume/error.hpp"

namespace plume {

SharedLibrary::SharedLibrary(const std::filesystem::path& file, Lifetime lifetime) {
  const int flags = lifetime == Lifetime::process ? RTLD_NODELETE : 0;
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
  if (handle == nullptr) throw Error(dlerror());
  handle_.reset(handle, dlclose);
}

SharedLibrary SharedLibrary::load_module(std::string_view name) {
  static const char anchor = 0;
  const std::filesystem::path file =
      find_library_path(&anchor).replace_filename(fmt::format("libplume_{}.so", name));
  if (!std::filesystem::exists(file))
    throw Error(fmt::format("Plume was built without the {} module", name));
  return SharedLibrary(file, Lifetime::process);
}

void* SharedLibrary::get_symbol_address(const char* name) const {
  void* symbol_address = dlsym(handle_.get(), name);
  if (symbol_address == nullptr)
    throw Error(fmt::format("a loaded library does not export the symbol {}", name));
  return symbol_address;
}

std::filesystem::path find_library_path(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0) throw Error("cannot find the file of a loaded library");
  return std::filesystem::absolute(info.dli_fname);
}

}  // namespace plume

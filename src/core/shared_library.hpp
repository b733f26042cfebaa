#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace plume {

// A shared library. Failures throw Error.
class SharedLibrary {
 public:
  enum class Lifetime : std::uint8_t { object, process };

  explicit SharedLibrary(const std::filesystem::path& file, Lifetime lifetime = Lifetime::object);

  // Loads libplume_NAME.so from the directory of the Plume library. Modules contain dependencies
  // that are optional or slow to load, and stay loaded until the process exits.
  static SharedLibrary load_module(std::string_view name);

  template <class T>
  T* get_symbol(const char* name) const {
    return reinterpret_cast<T*>(get_symbol_address(name));
  }

 private:
  [[nodiscard]] void* get_symbol_address(const char* name) const;

  std::shared_ptr<void> handle_;
};

// Returns the path of the loaded library that contains `address`.
std::filesystem::path find_library_path(const void* address);

}  // namespace plume

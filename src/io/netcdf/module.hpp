// The interface of the NetCDF module. It is loaded on demand, because loading netCDF-C takes longer
// than a small solve.
#pragma once

#include "core/pending_file.hpp"
#include "io/store.hpp"

namespace plume {

struct NetcdfModule {
  std::unique_ptr<Store> (*create_store)(const std::filesystem::path& file);
  Surrogate (*read_surrogate)(const std::filesystem::path& file);
};

namespace netcdf {
Surrogate read_surrogate(const std::filesystem::path& file);
}

}  // namespace plume

// The checksum of an unfinished NetCDF file.
//
// Later writes change bytes throughout the file, so the checksum covers values instead: it is the
// sum, modulo 2^64, of a checksum for each row. A row is one index of a variable's first dimension.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "io/store.hpp"

namespace plume::netcdf {

// The sum over `row_count` consecutive rows of an open file's variable, which are in `values`.
std::uint64_t compute_row_checksum(Store::Variable variable, std::size_t first_row,
                                   std::size_t row_count, const void* values);

// The sum over the first `row_count` rows of every variable along the dimension `realisation`.
// Returns nullopt if the file cannot be read.
std::optional<std::uint64_t> read_row_checksum(const std::filesystem::path& path,
                                               std::size_t row_count);

}  // namespace plume::netcdf

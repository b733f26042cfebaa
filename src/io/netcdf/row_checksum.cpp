#include "io/netcdf/row_checksum.hpp"

#include <netcdf.h>

#include <algorithm>
#include <vector>

#include "core/checksum.hpp"
#include "plume/error.hpp"

namespace plume::netcdf {
namespace {

void check_status(int status) {
  if (status != NC_NOERR) throw Error(nc_strerror(status));
}

struct VariableLayout {
  explicit VariableLayout(Store::Variable variable) {
    nc_type type = NC_NAT;
    int rank = 0;
    dimension_ids.resize(NC_MAX_VAR_DIMS);
    check_status(nc_inq_var(variable.group, variable.id, nullptr, &type, &rank,
                            dimension_ids.data(), nullptr));
    check_status(nc_inq_type(variable.group, type, nullptr, &row_bytes));
    dimension_ids.resize(rank);
    lengths.resize(rank);
    for (int axis = 0; axis < rank; ++axis) {
      check_status(nc_inq_dimlen(variable.group, dimension_ids[axis], &lengths[axis]));
      if (axis > 0) row_bytes *= lengths[axis];
    }
  }

  std::vector<int> dimension_ids;
  std::vector<std::size_t> lengths;
  std::size_t row_bytes = 0;
};

std::uint64_t read_group_checksum(int group, int row_dimension, std::size_t row_count) {
  constexpr std::size_t buffer_bytes = 4 << 20;
  std::uint64_t sum = 0;
  int variable_count = 0;
  check_status(nc_inq_nvars(group, &variable_count));
  for (int id = 0; id < variable_count; ++id) {
    const VariableLayout layout({group, id});
    if (layout.dimension_ids.empty() || layout.dimension_ids[0] != row_dimension) continue;
    const std::size_t batch_rows = std::min(buffer_bytes / (layout.row_bytes + 1) + 1, row_count);
    std::vector<char> buffer(batch_rows * layout.row_bytes);
    std::vector<std::size_t> start(layout.lengths.size());
    std::vector<std::size_t> counts = layout.lengths;
    for (; start[0] < row_count; start[0] += batch_rows) {
      counts[0] = std::min(batch_rows, row_count - start[0]);
      check_status(nc_get_vara(group, id, start.data(), counts.data(), buffer.data()));
      sum += compute_row_checksum({group, id}, start[0], counts[0], buffer.data());
    }
  }
  int child_count = 0;
  check_status(nc_inq_grps(group, &child_count, nullptr));
  std::vector<int> children(child_count);
  check_status(nc_inq_grps(group, nullptr, children.data()));
  for (const int child : children) sum += read_group_checksum(child, row_dimension, row_count);
  return sum;
}

}  // namespace

std::uint64_t compute_row_checksum(Store::Variable variable, std::size_t first_row,
                                   std::size_t row_count, const void* values) {
  const std::size_t row_bytes = VariableLayout(variable).row_bytes;
  // The seed depends on the variable id and row index, so that reordered rows change the sum.
  const std::uint64_t seed = (static_cast<std::uint64_t>(variable.id) << 32) + first_row;
  std::uint64_t sum = 0;
  for (std::size_t row_index = 0; row_index < row_count; ++row_index)
    sum += compute_checksum({static_cast<const char*>(values) + row_index * row_bytes, row_bytes},
                            seed + row_index);
  return sum;
}

std::optional<std::uint64_t> read_row_checksum(const std::filesystem::path& path,
                                               std::size_t row_count) {
  int root = 0;
  if (nc_open(path.c_str(), NC_NOWRITE, &root) != NC_NOERR) return std::nullopt;
  std::optional<std::uint64_t> sum;
  try {
    int row_dimension = 0;
    check_status(nc_inq_dimid(root, "realisation", &row_dimension));
    sum = read_group_checksum(root, row_dimension, row_count);
  } catch (const Error&) {
    sum.reset();
  }
  nc_close(root);
  return sum;
}

}  // namespace plume::netcdf

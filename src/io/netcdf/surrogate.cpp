// Reads the surrogate from a result file of `plume pce`.
#include <fmt/format.h>
#include <netcdf.h>

#include <algorithm>

#include "core/text.hpp"
#include "io/layouts/common.hpp"
#include "io/netcdf/module.hpp"

namespace plume::netcdf {
namespace {

using layout::format_version;
using layout::input_scalar_fields;
using layout::input_vector_fields;

class SurrogateReader {
 public:
  explicit SurrogateReader(const std::filesystem::path& file) : file_name_(file.string()) {
    // The path is made absolute, so that netCDF-C cannot interpret it as a URL.
    const int status =
        nc_open(std::filesystem::absolute(file).lexically_normal().c_str(), NC_NOWRITE, &root_id_);
    require_condition(status == NC_NOERR, nc_strerror(status));
  }
  SurrogateReader(const SurrogateReader&) = delete;
  SurrogateReader& operator=(const SurrogateReader&) = delete;
  ~SurrogateReader() { nc_close(root_id_); }

  Surrogate read_contents() {
    std::size_t length = 0;
    int version = 0;
    require_condition(
        nc_inq_ncid(root_id_, "surrogate", &group_id_) == NC_NOERR,
        "the file has no surrogate group; write one with plume pce FILE -o RESULT.nc");
    require_condition(
        nc_inq_attlen(root_id_, NC_GLOBAL, "plume_format", &length) == NC_NOERR && length == 1 &&
            nc_get_att_int(root_id_, NC_GLOBAL, "plume_format", &version) == NC_NOERR,
        "the file is corrupt: attribute plume_format is missing or is not a single integer");
    require_condition(
        version <= format_version,
        fmt::format("plume_format = {} is from a later version of Plume; expected at most {}",
                    version, format_version));
    Surrogate surrogate{.times = read_doubles(root_id_, "time"),
                        .variables = read_labels("variable")};
    const std::vector<std::string> names = read_labels("input");
    const std::size_t input_count = names.size();
    const std::vector<double> logarithmic_flags =
        read_doubles(group_id_, "logarithmic", input_count);
    for (std::size_t i = 0; i < input_count; ++i)
      surrogate.inputs.push_back({names[i], logarithmic_flags[i] != 0});
    for (const auto& [name, field] : input_scalar_fields) {
      const std::vector<double> values = read_doubles(group_id_, name, input_count);
      for (std::size_t i = 0; i < input_count; ++i) surrogate.inputs[i].*field = values[i];
    }
    const std::size_t order_count = read_doubles(group_id_, "alpha").size() / input_count;
    for (const auto& [name, field] : input_vector_fields) {
      const std::vector<double> values = read_doubles(group_id_, name, input_count * order_count);
      for (std::size_t i = 0; i < values.size(); ++i)
        (surrogate.inputs[i / order_count].*field).push_back(values[i]);
    }
    for (const double order : read_doubles(group_id_, "orders")) {
      require_valid_variable(order >= 0 && order < static_cast<double>(order_count), "orders",
                             "has an order that is negative or exceeds the size of alpha");
      surrogate.orders.push_back(static_cast<std::int32_t>(order));
    }
    require_valid_variable(surrogate.orders.size() % input_count == 0, "orders",
                           "has a size that is not a multiple of the input count");
    surrogate.coefficients = read_doubles(group_id_, "coefficients",
                                          surrogate.get_cell_count() * surrogate.get_term_count());
    surrogate.error = read_doubles(group_id_, "error", surrogate.get_cell_count());
    if (int id = 0; nc_inq_varid(group_id_, "noise", &id) == NC_NOERR) {
      surrogate.kind = SurrogateKind::gaussian_process;
      surrogate.noise = read_doubles(group_id_, "noise", surrogate.get_cell_count());
      surrogate.covariance_root = read_doubles(
          group_id_, "covariance_root", surrogate.get_term_count() * surrogate.get_term_count());
    }
    return surrogate;
  }

 private:
  void require_condition(bool condition, std::string_view cause) const {
    if (!condition)
      throw InputError(
          fmt::format("cannot read a surrogate from {}: {}", quote_text(file_name_), cause));
  }

  void require_valid_variable(bool condition, const char* name, std::string_view defect) const {
    if (!condition)
      require_condition(false, fmt::format("the file is corrupt: variable {} {}", name, defect));
  }

  // Returns the variable's id and element count.
  [[nodiscard]] std::pair<int, std::size_t> find_variable(int group, const char* name) const {
    int id = 0;
    int rank = 0;
    std::vector<int> dimensions(NC_MAX_VAR_DIMS);
    require_valid_variable(
        nc_inq_varid(group, name, &id) == NC_NOERR &&
            nc_inq_var(group, id, nullptr, nullptr, &rank, dimensions.data(), nullptr) == NC_NOERR,
        name, "is missing");
    double size = 1;
    for (int i = 0; i < rank; ++i) {
      std::size_t length = 0;
      require_valid_variable(nc_inq_dimlen(group, dimensions[i], &length) == NC_NOERR, name,
                             "has an unreadable dimension");
      size *= static_cast<double>(length);
    }
    require_valid_variable(size >= 1 && size <= 1e9, name,
                           fmt::format("has {} values; expected 1 to 1e9", size));
    return {id, static_cast<std::size_t>(size)};
  }

  [[nodiscard]] std::vector<double> read_doubles(
      int group, const char* name, std::optional<std::size_t> expected_size = {}) const {
    const auto [id, size] = find_variable(group, name);
    require_valid_variable(
        expected_size.value_or(size) == size, name,
        fmt::format("has {} values; expected {}", size, expected_size.value_or(0)));
    std::vector<double> values(size);
    require_valid_variable(nc_get_var_double(group, id, values.data()) == NC_NOERR, name,
                           "cannot be read as numbers");
    return values;
  }

  [[nodiscard]] std::vector<std::string> read_labels(const char* name) const {
    const auto [id, size] = find_variable(root_id_, name);
    std::vector<char*> label_pointers(size);
    require_valid_variable(nc_get_var_string(root_id_, id, label_pointers.data()) == NC_NOERR, name,
                           "cannot be read as strings");
    std::vector<std::string> labels;
    for (const char* text : label_pointers) labels.emplace_back(text == nullptr ? "" : text);
    nc_free_string(size, label_pointers.data());
    // Labels are written to CSV unescaped: reject quotes, line breaks and formula prefixes.
    for (const std::string& label : labels)
      require_valid_variable(
          !label.empty() && label.find_first_of("\"\r\n\t =+-@") != 0 &&
              label.find_first_of("\"\r\n") == std::string::npos,
          name, "has a label that is empty or contains a quote, a line break or a formula prefix");
    return labels;
  }

  std::string file_name_;
  int root_id_ = -1, group_id_ = -1;
};

}  // namespace

Surrogate read_surrogate(const std::filesystem::path& file) {
  return SurrogateReader(file).read_contents();
}

}  // namespace plume::netcdf

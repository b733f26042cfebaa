// Defines a problem's arrays as variables of one group. An array's axes follow `dimensions`.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "io/layouts/common.hpp"

namespace plume::layout {

class ArrayDefiner {
 public:
  ArrayDefiner(Store& store, Variable group, std::set<std::string> used_names)
      : store_(store), group_(group), used_names_(std::move(used_names)) {}

  // Excludes the names of these arrays from use as generated names.
  void reserve_names(const NameList& names) {
    for (const ArrayInfo& array : names.arrays) reserved_names_.insert(array.name);
  }

  Variable define_array(const ArrayInfo& array, DataType type, std::vector<int> dimensions) {
    for (const Axis& axis : array.axes) dimensions.push_back(define_axis(axis));
    const std::string name = allocate_name(array.name);
    const Variable variable = store_.define_variable(group_, name, type, dimensions);
    if (name != array.name) store_.write_attribute(variable, "long_name", array.name);
    return variable;
  }

  // Returns `name`, with underscores added or substituted if it is in use or invalid in NetCDF.
  std::string allocate_name(std::string name) {
    std::ranges::replace_if(
        name, [](unsigned char c) { return c <= ' ' || c == '/' || c == 0x7F; }, '_');
    if (name.empty() || (name[0] != '_' && std::ispunct(static_cast<unsigned char>(name[0])) != 0))
      name.insert(name.begin(), '_');
    if (!used_names_.contains(name)) return *used_names_.insert(name).first;
    while (used_names_.contains(name) || reserved_names_.contains(name)) name += '_';
    return *used_names_.insert(name).first;
  }

 private:
  int define_axis(const Axis& axis) {
    const auto [entry, is_new] =
        axis_dimensions_.try_emplace({axis.name, axis.first_index, axis.size});
    if (!is_new) return entry->second;
    const std::string name =
        allocate_name(reserved_names_.contains(axis.name) ? axis.name + "_axis" : axis.name);
    if (axis.coordinates.empty()) {
      std::vector<std::int64_t> subscripts(axis.size);
      std::iota(subscripts.begin(), subscripts.end(), axis.first_index);
      entry->second = define_coordinate(store_, group_, name, DataType::int64, subscripts);
    } else {
      entry->second = define_coordinate(store_, group_, name, DataType::float64, axis.coordinates);
    }
    return entry->second;
  }

  Store& store_;
  Variable group_;
  std::set<std::string> reserved_names_, used_names_;
  std::map<std::tuple<std::string, std::int64_t, std::int64_t>, int> axis_dimensions_;
};

}  // namespace plume::layout

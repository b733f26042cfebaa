#include "io/sinks.hpp"

#include <fmt/format.h>

#include "core/files.hpp"
#include "core/settings.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "io/layouts/common.hpp"
#include "io/netcdf/module.hpp"

namespace plume {
namespace {

const NetcdfModule& load_netcdf_module(const std::filesystem::path& file) {
  try {
    return *SharedLibrary::load_module("netcdf").get_symbol<const NetcdfModule>("plume_netcdf");
  } catch (const Error& error) {
    throw InputError(fmt::format("cannot use {}: no NetCDF support: {}", quote_text(file.string()),
                                 error.what()));
  }
}

bool is_summary_format(const std::filesystem::path& file) {
  if (get_extension(file) == ".csv" || get_extension(file) == ".nc")
    return get_extension(file) == ".csv";
  throw InputError(
      fmt::format("cannot determine the format of {}; expected the extension .csv (summary) or .nc "
                  "(full result)",
                  quote_text(file.string())));
}

}  // namespace

std::unique_ptr<Sink> open_output(const std::filesystem::path& file) {
  const std::string extension = get_extension(file);
  if (extension == ".csv") return open_summary_csv(file);
  if (extension == ".nc")
    return layout::open_ensemble(load_netcdf_module(file).create_store(file),
                                 /*stores_trajectories=*/true);
  if (extension == ".npy") return open_npy(file);
  throw InputError(
      fmt::format("cannot determine the format of {}; expected the extension .csv (summary), .nc "
                  "(full result) or .npy (trajectories)",
                  quote_text(file.string())));
}

std::unique_ptr<Sink> open_trajectories(const std::filesystem::path& file) {
  const std::string extension = get_extension(file);
  if (extension == ".csv") return open_trajectory_csv(file);
  if (extension == ".npy") return open_npy(file);
  throw InputError(
      fmt::format("cannot determine the format of {}; expected the extension .csv or .npy",
                  quote_text(file.string())));
}

std::unique_ptr<PceOutput> open_pce_output(const std::filesystem::path& file) {
  return is_summary_format(file)
             ? open_expansion_csv(file)
             : layout::open_expansion(load_netcdf_module(file).create_store(file));
}

std::unique_ptr<InferOutput> open_infer_output(const std::filesystem::path& file) {
  return is_summary_format(file)
             ? open_posterior_csv(file)
             : layout::open_posterior(load_netcdf_module(file).create_store(file));
}

std::unique_ptr<Sink> open_dataset_sink(Dataset& dataset, bool store_trajectories) {
  return layout::open_ensemble(open_memory_store(dataset), store_trajectories);
}

Dataset to_dataset(const Problem& problem, const PceResult& result) {
  Dataset dataset;
  layout::open_expansion(open_memory_store(dataset))->write_result(problem, result);
  return dataset;
}

Dataset to_dataset(const Problem& problem, const InferResult& result) {
  Dataset dataset;
  layout::open_posterior(open_memory_store(dataset))->write_result(problem, result);
  return dataset;
}

void check_outputs(const Problem& problem, const std::vector<std::filesystem::path>& outputs,
                   const std::filesystem::path& table) {
  std::vector<std::filesystem::path> inputs = problem.get_table_paths();
  inputs.insert(inputs.end(), {problem.source, table});
  check_distinct_paths(inputs, outputs);
}

Surrogate read_surrogate(const std::filesystem::path& file) {
  return load_netcdf_module(file).read_surrogate(file);
}

double get_trajectory_bytes(const Shape& shape) {
  return static_cast<double>(shape.realisation_count) *
         static_cast<double>(shape.times.size() * shape.variables.size() *
                             get_element_size(shape.precision));
}

}  // namespace plume

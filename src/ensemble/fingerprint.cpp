#include "ensemble/fingerprint.hpp"

#include "core/bytes.hpp"
#include "core/checksum.hpp"

namespace plume {

std::uint64_t compute_fingerprint(std::string_view command, const Problem& problem,
                                  const Model& model, const Program& program, Precision precision) {
  std::uint64_t hash = 0;
  const auto hash_ranges = [&](const auto&... ranges) {
    ((hash = compute_checksum(to_byte_view(ranges), hash)), ...);
  };
  hash_ranges(get_version(), command, to_string(precision), problem.text, to_toml(problem.settings),
              to_toml(problem.pce), to_toml(problem.infer));
  // The entries may have been modified after problem.text was parsed.
  for (const auto* entries :
       {&problem.parameters, &problem.initial, &problem.likelihood, &problem.boundary}) {
    for (const Entry& entry : *entries) hash_ranges(entry.name, entry.formula.text);
  }
  hash_ranges(program.source, program.constants, program.subscripts, *model.graph.get_tables(),
              model.output.times, std::array{model.start, model.end});
  for (const Input& input : model.inputs.specs) hash_ranges(input.sweep_values);
  hash_ranges(model.observations.times);
  for (const ObservationModel::Column& column : model.observations.columns)
    hash_ranges(column.values);
  return hash;
}

}  // namespace plume

// A mesh for a single realisation, for features whose times differ between realisations.
#pragma once

#include <optional>

#include "methods/method_compiler.hpp"

namespace plume {

struct MemberMesh {
  Mesh mesh;
  NoiseParameters noise_parameters;
};

/// `inputs` holds the realisation's inputs in every lane. Returns nullopt if the mesh generator
/// fails before the end time or exceeds its step limit. Independent of other realisations, and
/// thread-safe.
std::optional<MemberMesh> generate_member_mesh(const Model& model, const PreparedMethod& method,
                                               std::vector<Lanes> inputs);

}  // namespace plume

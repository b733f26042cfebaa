// Solves a problem at the nodes of a design, chunk by chunk. The values stay on the device.
#pragma once

#include "ensemble/chunk_solver.hpp"
#include "ensemble/session.hpp"
#include "pce/design.hpp"

namespace plume {

class NodeSolver {
 public:
  NodeSolver(RunSession& session, MethodSequence& methods, const GermSet& germs)
      : germs_(germs),
        options_(session.get_options()),
        executor_(session.get_executor()),
        timings_(session.get_timings()),
        device_(methods.get_primary_method().solver->get_device()),
        solver_(methods) {}

  [[nodiscard]] Device& get_device() const { return device_; }
  [[nodiscard]] std::int64_t get_cell_count() const {
    return solver_.get_batch_shape().value_row_count;
  }
  // Returns the number of nodes per chunk, given values_per_node additional doubles per node.
  [[nodiscard]] std::int64_t get_chunk_size(const Design& design,
                                            std::int64_t values_per_node) const;

  // Solves each node replicate_count times, each with an unused realisation index, and calls
  // consume_chunk for every chunk and replicate. Returns the number of failed nodes.
  using ChunkCallback =
      std::function<void(std::int64_t first_node, std::int64_t replicate, RowView values)>;
  std::int64_t solve_design(const Design& design, std::int64_t replicate_count,
                            std::int64_t chunk_size, const ChunkCallback& consume_chunk);

 private:
  // Solves the nodes from first_node + offset on, one per element of `realisations`. Writes their
  // values to `chunk` from column `offset`, and sets failure_flags to 1 for the failed nodes.
  void solve_subrange(const Design& design, std::int64_t first_node,
                      std::span<const std::uint32_t> realisations, std::int64_t offset,
                      SolvedChunk& chunk, const DeviceArray<double>& failure_flags);

  const GermSet& germs_;
  const RunOptions& options_;
  DistributedExecutor& executor_;
  Timings& timings_;
  Device& device_;
  ChunkSolver solver_;
  std::int64_t first_realisation_ = UINT32_MAX;  // decreasing; Monte Carlo indices start at 0
};

}  // namespace plume

// The trajectories in version 1.0 of NumPy's format, as (realisation, time, variable).
#include <fmt/format.h>

#include <bit>

#include "core/settings.hpp"
#include "io/sinks.hpp"
#include "io/transposer.hpp"

namespace plume {
namespace {

class NpySink final : public FileSink {
 public:
  using FileSink::FileSink;

  void begin_output(const Shape& shape) override {
    static_assert(std::endian::native == std::endian::little);
    file_.require_space(get_trajectory_bytes(shape));
    time_count_ = std::ssize(shape.times);
    variable_count_ = std::ssize(shape.variables);
    is_single_precision_ = shape.precision == Precision::single_precision;
    if (file_.is_resumed()) return;
    const std::string header = fmt::format(
        "{{'descr': '<f{}', 'fortran_order': False, 'shape': ({}, {}, {})}}",
        get_element_size(shape.precision), shape.realisation_count, time_count_, variable_count_);
    // The magic string, the version and a length of 118, which puts the data at byte 128.
    file_.append_bytes({"\x93NUMPY\x01\x00\x76\x00", 10});
    file_.append_bytes(fmt::format("{:<117}\n", header));
  }

  void consume_chunk(const Chunk& chunk) override {
    is_single_precision_ ? write_chunk<float>(chunk) : write_chunk<double>(chunk);
  }

 private:
  template <class T>
  void write_chunk(const Chunk& chunk) {
    Transposer{chunk.values, chunk.stride, time_count_, variable_count_}.for_each_batch<T>(
        chunk.realisation_count, 0, variable_count_,
        [&](std::int64_t, std::int64_t, std::span<const T> batch) {
          file_.append_bytes({reinterpret_cast<const char*>(batch.data()), batch.size_bytes()});
        });
  }

  std::int64_t time_count_ = 0, variable_count_ = 0;
  bool is_single_precision_ = false;
};

}  // namespace

std::unique_ptr<Sink> open_npy(const std::filesystem::path& file) {
  return std::make_unique<NpySink>(file);
}

}  // namespace plume

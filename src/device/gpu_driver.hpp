// The interface between the host library and the CUDA module.
#pragma once

#include <memory>
#include <vector>

#include "device/device.hpp"
#include "plume/solve.hpp"

namespace plume {

/// The entry points that the CUDA module exports. Both throw InputError if there is no GPU.
struct GpuDriver {
  /// Returns one report per GPU, usable or not.
  std::vector<DeviceReport> (*list_devices)();
  /// Opens the GPU with the zero-based `index`. Throws InputError if it is unusable.
  std::unique_ptr<Device> (*open_device)(int index);
};

}  // namespace plume

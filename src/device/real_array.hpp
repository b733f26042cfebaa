#pragma once

#include <type_traits>
#include <vector>

#include "device/device.hpp"
#include "plume/settings.hpp"

namespace plume {

// An array in device memory whose element type, float or double, is selected at run time.
class DeviceRealArray {
 public:
  DeviceRealArray() = default;
  DeviceRealArray(Device& device, Precision precision, const std::vector<double>& values) {
    if (precision == Precision::single_precision) {
      floats_ = {device, values};
    } else {
      doubles_ = {device, values};
    }
  }

  template <class Real>
  [[nodiscard]] const Real* get_device_data() const {
    if constexpr (std::is_same_v<Real, float>) {
      return floats_.get_device_data();
    } else {
      return doubles_.get_device_data();
    }
  }

 private:
  DeviceArray<float> floats_;
  DeviceArray<double> doubles_;
};

}  // namespace plume

#pragma once

#include "device/gpu_driver.hpp"

// The only symbol that the host library loads from the CUDA module.
extern "C" const plume::GpuDriver plume_gpu_driver;

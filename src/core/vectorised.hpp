#pragma once

// Compiles a hot function once per SIMD instruction set; the loader selects the version. Callees
// are inlined, because they would otherwise use the baseline instruction set.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define PLUME_VECTORISED \
  __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define PLUME_VECTORISED
#endif

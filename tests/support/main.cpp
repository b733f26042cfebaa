#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Isolate the tests from the user's kernel cache, and fix the seed of the property tests.
  if (std::getenv("PLUME_TEST_ROOT") == nullptr) setenv("PLUME_CACHE_DIR", PLUME_TEST_CACHE, 1);
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}

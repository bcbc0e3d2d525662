#include <doctest/doctest.h>

#include <fstream>
#include <opcost/device/lookup.hpp>
#include <opcost/device/occupancy.hpp>
#include <random>
#include <string>

#include "support/errors.hpp"
#include "support/shared_data.hpp"

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#define OPCOST_HAS_OCCUPANCY_HEADER true
#else
#define OPCOST_HAS_OCCUPANCY_HEADER false
#endif

using namespace opcost;

TEST_CASE("each resource can be the one that limits occupancy") {
  constexpr const device& h100 = device_named("h100-sxm");
  // A quarter of the registers holds 5 warps of 96 x 32, so 20 warps: two blocks of 8.
  constexpr kernel_resources uses{.threads = 256, .registers = 96, .shared_memory = 48_KiB};
  static_assert(occupancy_of(uses, h100).blocks_per_sm == 2);
  constexpr occupancy held = occupancy_of(uses, h100);
  CHECK(held.limited_by == sm_resource::registers);
  CHECK(held.warps_per_sm == 16);
  CHECK(held.fraction == 0.25);
  CHECK(held.blocks_allowed_by(sm_resource::shared_memory) == 4);  // 228 / 49
  CHECK_FALSE(held.needs_opt_in);

  const auto expect = [&](const kernel_resources& kernel, int blocks, sm_resource resource) {
    CHECK(occupancy_of(kernel, h100).blocks_per_sm == blocks);
    CHECK(occupancy_of(kernel, h100).limited_by == resource);
  };
  expect({.threads = 641}, 3, sm_resource::warps);  // 64 / 21
  expect({.threads = 32}, 32, sm_resource::blocks);
  expect({.threads = 32, .barriers = 16}, 4, sm_resource::barriers);
  expect({.threads = 32, .shared_memory = 113_KiB}, 2, sm_resource::shared_memory);
  expect({.threads = 32, .shared_memory = 113_KiB + 1_B}, 1, sm_resource::shared_memory);
  expect({.threads = 32, .shared_memory = 15_KiB, .carveout = 25}, 4, sm_resource::shared_memory);

  expect({.threads = 1025}, 0, sm_resource::warps);
  expect({.threads = 1024, .registers = 65}, 0, sm_resource::registers);
  expect({.threads = 32, .registers = INT64_MAX}, 0, sm_resource::registers);
  expect({.threads = 32, .shared_memory = 227_KiB + 1_B}, 0, sm_resource::shared_memory);
  expect({.threads = 32, .shared_memory = 4_GiB}, 0, sm_resource::shared_memory);
}

TEST_CASE("occupancy refuses bad resources, and a device without the figures") {
  const device& t4 = device_named("t4");
  OPCOST_CHECK_ERROR("threads must be", occupancy_of({.threads = 0}, t4));
  OPCOST_CHECK_ERROR("registers must not", occupancy_of({.threads = 1, .registers = -1}, t4));
  OPCOST_CHECK_ERROR("barriers must be", occupancy_of({.threads = 1, .barriers = 17}, t4));
  OPCOST_CHECK_ERROR("carveout must be", occupancy_of({.threads = 1, .carveout = 101}, t4));

  static_assert(!sm_limits_of(device_named("p4")) && why_no_sm_limits(device_named("t4")).empty());
  OPCOST_CHECK_ERROR("mi300x has compute capability gfx942",
                     occupancy_of({.threads = 64}, device_named("mi300x")));
  OPCOST_CHECK_ERROR("the device has no compute", occupancy_of({.threads = 64}, device{}));
}

TEST_CASE("the table holds every row of the reference architectures" *
          testing::needs_shared("architectures.csv")) {
  std::ifstream file{testing::shared_file("architectures.csv")};
  std::string line;
  std::getline(file, line);
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    const std::string capability = line.substr(0, line.find(','));
    const sm_limits sm = *sm_limits_of(device{.compute_capability = capability.c_str()});
    std::string ours = capability;
    for (const int figure :
         {sm.warps * sm.warp_size, sm.warps, sm.blocks, sm.threads_per_block, sm.registers,
          sm.registers, sm.registers_per_thread, sm.shared_memory(),
          sm.shared_memory_without_opt_in, sm.shared_memory_per_block(), sm.reserved_shared_memory,
          sm.register_unit, sm.partitions, sm.shared_memory_unit})
      ours += "," + std::to_string(figure);
    for (const int& kib : sm.carveouts_kib)
      ours += (&kib == sm.carveouts_kib.begin() ? "," : "|") + std::to_string(kib);
    CHECK(ours == line.substr(0, line.find(",\"")));
  }
  CHECK(rows >= 12);
}

TEST_CASE("occupancy is the toolkit's on random kernels, for every architecture" *
          testing::needs("the CUDA Toolkit's cuda_occupancy.h", OPCOST_HAS_OCCUPANCY_HEADER)) {
#if OPCOST_HAS_OCCUPANCY_HEADER
  std::mt19937 random{15};
  const auto up_to = [&](int most) { return std::uniform_int_distribution{0, most}(random); };
  const auto size = [](int value) { return static_cast<std::size_t>(value); };
  for (const sm_limits& sm : sm_limits_table) {
    const std::string capability = sm.compute_capability;
    cudaOccDeviceProp gpu;
    gpu.computeMajor = std::stoi(capability);
    gpu.computeMinor = capability.back() - '0';
    if (10 * gpu.computeMajor + gpu.computeMinor > 90 &&
        __CUDA_OCC_MAJOR__ * 10 + __CUDA_OCC_MINOR__ < 121) {
      MESSAGE("skipped: this toolkit predates compute capability ", capability);
      continue;
    }
    gpu.maxThreadsPerBlock = sm.threads_per_block;
    gpu.maxThreadsPerMultiprocessor = sm.warps * sm.warp_size;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = sm.registers;
    gpu.warpSize = sm.warp_size;
    gpu.sharedMemPerBlock = size(sm.shared_memory_without_opt_in);
    gpu.sharedMemPerMultiprocessor = size(sm.shared_memory());
    gpu.sharedMemPerBlockOptin = size(sm.shared_memory_per_block());
    gpu.reservedSharedMemPerBlock = size(sm.reserved_shared_memory);
    gpu.numSms = 1;

    for (int trial = 0; trial < 4000; ++trial) {
      // Shifts make small values common, and the ranges reach past every limit.
      const int threads = 1 + (up_to(1100) >> up_to(4));
      const int shared = up_to(9) == 0 ? 0 : up_to(sm.shared_memory() + 4096) >> up_to(7);
      cudaOccFuncAttributes kernel;
      kernel.maxThreadsPerBlock = sm.threads_per_block;
      kernel.numRegs = up_to(270) >> up_to(3);
      kernel.numBlockBarriers = up_to(1) == 0 ? 1 : up_to(16);
      kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
      kernel.maxDynamicSharedSizeBytes = gpu.sharedMemPerBlockOptin;
      kernel_resources uses{threads, kernel.numRegs, bytes{shared}, kernel.numBlockBarriers};
      cudaOccDeviceState state;
      if (up_to(1) == 0) uses.carveout = state.carveoutConfig = up_to(100);

      cudaOccResult theirs{};
      REQUIRE(cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &gpu, &kernel, &state, threads,
                                                      size(shared)) == CUDA_OCC_SUCCESS);
      const occupancy ours = occupancy_of(uses, sm);
      INFO(capability, ", trial ", trial);
      REQUIRE(ours.blocks_per_sm == theirs.activeBlocksPerMultiprocessor);
      // The toolkit's bits are in the order of `sm_resource`.
      REQUIRE((theirs.limitingFactors >> static_cast<unsigned>(ours.limited_by) & 1U) == 1U);
      REQUIRE(ours.limits[0].value_or(INT_MAX) == theirs.blockLimitWarps);
      REQUIRE(ours.limits[1].value_or(INT_MAX) == theirs.blockLimitRegs);
      REQUIRE(ours.limits[2].value_or(INT_MAX) == theirs.blockLimitSharedMem);
      REQUIRE(ours.limits[3].value_or(INT_MAX) == theirs.blockLimitBlocks);
    }
  }
#endif
}

// What host code needs to know of sm_90a.
#pragma once

namespace kb::hopper {

constexpr int kWarpgroupThreads = 128;
constexpr int kWarpgroupRows = 64;
constexpr int kMaxSharedBytes = 227 << 10;    // for one block
constexpr int kSharedBytesPerSm = 228 << 10;  // of which the system takes 1 KiB for each block
constexpr int kSwizzleAlignment = 1024;

}  // namespace kb::hopper

// The primitives of kernels/tile, on small whole numbers, so that every result is exact.
#include "common/launch.cuh"
#include "gpu/gpu_test.h"
#include "tile/pipeline.cuh"
#include "tile/register_tile.cuh"

namespace kbench::testing {
namespace {

constexpr int kRows = 64;
constexpr int kColumns = 128;
using Tile = tile::SharedTile<bf16, kRows, kColumns>;
using TileStream = tile::TileStream<Tile, 2>;
constexpr int kSharedBytes = hopper::kSwizzleAlignment + TileStream::kTileBytes +
                             4 * tile::StagingTile<bf16>::kBytes +
                             TileStream::kBarriers * hopper::Barrier::kBytes;

// The matrix that every kernel loads is smaller than its tiles, and has two heads.
constexpr int kMatrixRows = 5 * kRows - 7;
constexpr int kMatrixColumns = kColumns - 24;

float element(int row, int column, int head = 1) {
  if (row >= kMatrixRows || column >= kMatrixColumns) return 0;
  return static_cast<float>(random_bits(head, row * kColumns + column) % 5) - 2;
}

// A warpgroup whose first thread is also the producer.
struct Warpgroup {
  const CUtensorMap& map;
  uint32_t start;
  uint32_t staging = start + TileStream::kTileBytes;
  TileStream consumer{start, {staging + 4 * tile::StagingTile<bf16>::kBytes}};
  TileStream producer = consumer;

  __device__ void load(int first_row) {
    if (threadIdx.x == 0) producer.load(map, {0, first_row, 1});
    __syncwarp();
  }

  // The first tile times the transpose of the next.
  __device__ __forceinline__ tile::RegisterTile<kRows> product() {
    load(0);
    load(kRows);
    const Tile first = consumer.wait();
    consumer.release();
    tile::RegisterTile<kRows> result{};
    tile::start_multiply(result, first, 0, consumer.wait());
    hopper::wait_for_wgmma<0>();
    result.pin();
    return result;
  }
};

template <int kWidth>
__device__ void write(const tile::RegisterTile<kWidth>& values, float* out) {
#pragma unroll
  for (int i = 0; i < kWidth / 2; ++i)
    out[values.row(values.own_row(i)) * kColumns + values.column(i)] = values.values[i];
}

struct ReadTile {
  __device__ static void run(Warpgroup& group, float* out) {
    // More tiles than stages, so that the ring goes round.
    for (int first_row = 0; first_row < kMatrixRows; first_row += kRows) {
      group.load(first_row);
      const Tile loaded = group.consumer.wait();
      for (int row = 0; row < kRows; ++row) {
        const uint4 word = load_shared_word(loaded.address_of(row, threadIdx.x));
        out[row * kColumns + threadIdx.x] = Pack<bf16, 8>{{word}}[static_cast<int>(threadIdx.x % 8)];
      }
      __syncwarp();
      group.consumer.release();
    }
  }
};

struct Multiply {
  __device__ static void run(Warpgroup& group, float* out) { write(group.product(), out); }
};

struct MultiplyInWarp {
  __device__ static void run(Warpgroup& group, float* out) {
    const Tile first = group.consumer.tile();
    auto result = group.product();
    tile::multiply_in_warp(result, first, 0, group.consumer.tile());
    write(result, out);
  }
};

struct MultiplyFromRegisters {
  __device__ static void run(Warpgroup& group, float* out) {
    auto operand = group.product().rounded<bf16>();
    tile::RegisterTile<kColumns> result{};
    tile::start_multiply_add(result, operand, group.consumer.tile());
    hopper::wait_for_wgmma<0>();
    result.pin();
    write(result, out);
  }
};

// Sums the ten columns of each row that start on the diagonal.
struct MaskAndSum {
  __device__ static void run(Warpgroup& group, float* out) {
    auto values = group.product();
    values.fill_before({values.row(0), values.row(1)}, 0);
    values.fill_from({values.row(0) + 10, values.row(1) + 10}, 0);
    tile::RowValues sums = {};
    values.for_values([&](float value, int row) { sums[row] += value; });
    for (float& sum : sums) sum = tile::reduce_row(sum, [](float a, float b) { return a + b; });
    values.for_values([&](float& value, int row) { value = sums[row]; });
    write(values, out);
  }
};

struct StoreByLines {
  __device__ static void run(Warpgroup& group, float* out) {
    const tile::StagingTile<bf16> staging{group.staging +
                                          threadIdx.x / kWarp * tile::StagingTile<bf16>::kBytes};
    tile::store_by_lines(group.product().rounded<bf16>(), staging, [&](int row, int column, uint4 word) {
#pragma unroll
      for (int i = 0; i < 8; ++i) out[row * kColumns + column + i] = Pack<bf16, 8>{{word}}[i];
    });
  }
};

template <class Body>
__global__ void run_warpgroup(const __grid_constant__ CUtensorMap map, float* out) {
  extern __shared__ uint4 shared[];
  Warpgroup group{map, round_up(hopper::shared_address(shared), hopper::kSwizzleAlignment)};
  if (threadIdx.x == 0) {
    group.producer.init(4);
    hopper::publish_barriers();
  }
  __syncthreads();
  Body::run(group, out);
}

constexpr int kPlayers = 3;
constexpr int kTurns = 4;

// out[0] counts the turns, and the rest says who had each.
__global__ void take_turns(float* out) {
  const int warpgroup = hopper::uniform_warp() / 4;
  const tile::PingPong<kPlayers> turns(warpgroup);
  for (int turn = 0; turn < kTurns; ++turn) {
    turns.wait_for_turn();
    if (threadIdx.x % hopper::kWarpgroupThreads == 0)
      out[static_cast<int>(atomicAdd(out, 1)) + 1] = static_cast<float>(warpgroup);
    __syncwarp();
    turns.pass_turn();
  }
}

float dot(int row, int other) {
  float sum = 0;
  for (int k = 0; k < kColumns; ++k) sum += element(row, k) * element(kRows + other, k);
  return sum;
}

class Tiles : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && gpu().info().major != 9) GTEST_SKIP() << "needs a Hopper GPU";
  }

  static std::vector<float> result_of(const std::function<void(float*)>& launch) {
    std::vector<float> result(size_t{kRows} * kColumns);
    const size_t bytes = result.size() * sizeof(float);
    const Buffer out = gpu().allocate(bytes);
    gpu().fill(out.get(), 0, bytes);
    launch(reinterpret_cast<float*>(out.get()));
    gpu().copy(result.data(), out.get(), bytes);
    gpu().synchronize();
    return result;
  }

  template <class Body>
  static void expect(int columns, const std::function<float(int row, int column)>& expected) {
    std::vector<uint16_t> matrix(size_t{kMatrixRows} * 2 * kMatrixColumns);
    for (int i = 0; i < std::ssize(matrix); ++i)
      matrix[i] =
          encode(DType::bf16, element(i / kMatrixColumns / 2, i % kMatrixColumns, i / kMatrixColumns % 2));
    const Buffer input = gpu().allocate(matrix.size() * sizeof(uint16_t));
    gpu().copy(input.get(), matrix.data(), matrix.size() * sizeof(uint16_t));
    const std::vector<float> result = result_of([&](float* out) {
      launch_kernel(run_warpgroup<Body>, {1, hopper::kWarpgroupThreads, kSharedBytes}, gpu().stream(),
                    Tile::map_of(input.get(), 1, kMatrixRows, 2, kMatrixColumns), out);
    });
    for (int i = 0; i < kRows * columns; ++i)
      ASSERT_EQ(result[i / columns * kColumns + i % columns], expected(i / columns, i % columns)) << i;
  }
};

TEST_F(Tiles, APipelineLoadsOneHeadAndPadsItWithZeros) {
  expect<ReadTile>(kColumns, [](int row, int column) { return element(4 * kRows + row, column); });
}

TEST_F(Tiles, SharedTilesMultiply) { expect<Multiply>(kRows, dot); }

TEST_F(Tiles, AWarpMultipliesItsOwnRows) { expect<MultiplyInWarp>(kRows, dot); }

TEST_F(Tiles, AResultIsTheNextOperand) {
  expect<MultiplyFromRegisters>(kColumns, [](int row, int column) {
    float sum = 0;
    for (int k = 0; k < kRows; ++k) sum += dot(row, k) * element(kRows + k, column);
    return sum;
  });
}

TEST_F(Tiles, RowsAreMaskedAndReduced) {
  expect<MaskAndSum>(kRows, [](int row, int /*column*/) {
    float sum = 0;
    for (int column = row; column < std::min(row + 10, kRows); ++column) sum += dot(row, column);
    return sum;
  });
}

TEST_F(Tiles, StoresGoByLines) { expect<StoreByLines>(kRows, dot); }

TEST_F(Tiles, WarpgroupsTakeTurns) {
  const std::vector<float> order = result_of([](float* out) {
    launch_kernel(take_turns, {1, kPlayers * hopper::kWarpgroupThreads}, gpu().stream(), out);
  });
  EXPECT_EQ(order[0], kPlayers * kTurns);
  for (int turn = 0; turn < kPlayers * kTurns; ++turn) EXPECT_EQ(order[turn + 1], turn % kPlayers);
}

}  // namespace
}  // namespace kbench::testing

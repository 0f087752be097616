#include "common/launch.cuh"
#include "w4a16/fragments.cuh"

namespace kb::w4a16 {
namespace {

// Past an edge, the last output or value of K is repeated. The first is not stored, and the second meets a
// zero.
struct Record {
  const Sizes& sizes;
  const Weights& weights;
  int64_t first_output;
  int64_t first_depth;

  __device__ int64_t index_of(int output, int depth) const {
    return std::min<int64_t>(first_output + output, sizes.n - 1) * sizes.k +
           std::min<int64_t>(first_depth + depth, sizes.k - 1);
  }

  // Each half of the k-block has four words of each lane.
  __device__ uint32_t levels(int word) const {
    const int lane = word / 4 % kWarp;
    const int slice = word / 4 / kWarp * 2 + word % 4 / 2;
    const int depth = slice * kSliceDepth + lane % 4 * 8 + word % 2 * 4;
    uint32_t bits = 0;
    for (int bit = 0; bit < 32; bit += 4)
      bits |= weights.level(index_of(lane / 4 + 8 * output_at(bit), depth + depth_at(bit))) << bit;
    return bits;
  }

  // A quad's two outputs are neighbours.
  template <class T>
  __device__ Group<T> group(int word) const {
    const int64_t given =
        index_of(word % kTileOutputs / 2 + word % 2 * 8, word / kTileOutputs * sizes.group) / sizes.group;
    const T scale = static_cast<const T*>(weights.scales)[given];
    const float zero = weights.zeros[given];
    return word % 2 == 0 ? Group<T>::template of<0>(scale, zero) : Group<T>::template of<4>(scale, zero);
  }
};

// A block for each record, and a thread for each of its words.
template <class T>
__global__ void repack(Sizes sizes, Weights weights, uint32_t* words) {
  const unsigned k_blocks = ceil_div(sizes.k, kBlockDepth);
  const Record record{sizes, weights, int64_t{blockIdx.x / k_blocks} * kTileOutputs,
                      int64_t{blockIdx.x % k_blocks} * kBlockDepth};
  const auto word = static_cast<int>(threadIdx.x);
  words[flat_index()] =
      word < kLevelBytes / 4 ? record.levels(word) : record.group<T>(word - kLevelBytes / 4).bits;
}

}  // namespace

void launch_repack(const Sizes& sizes, const Weights& weights, void* repacked, Stream stream) {
  const LaunchShape shape{static_cast<unsigned>(count_records(sizes)),
                          static_cast<unsigned>(record_bytes(sizes) / 4)};
  with_16_bit_type(sizes.dtype, [&](auto element) {
    launch_kernel(repack<decltype(element)>, shape, stream, sizes, weights, static_cast<uint32_t*>(repacked));
  });
}

}  // namespace kb::w4a16

#include "cuda/tensor_map.h"

#include "cuda/runtime.h"

namespace kbench {
namespace {

// Linking libcuda would stop the binary from starting where there is no driver.
decltype(&cuTensorMapEncodeTiled) find_encoder() {
  constexpr unsigned kIntroducedIn = 12000;
  void* function = nullptr;
  check(
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kIntroducedIn, cudaEnableDefault),
      "finding the tensor map encoder");
  if (function == nullptr) throw Unsupported("the driver has no tensor maps");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

}  // namespace

CUtensorMap make_tensor_map(const Matrix& matrix, int tile_rows) {
  static const auto encode_tiled = find_encoder();
  const int64_t size = size_of(matrix.dtype);
  const CUtensorMapDataType type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                               : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  const std::array extents{static_cast<cuuint64_t>(matrix.columns), static_cast<cuuint64_t>(matrix.rows)};
  const auto pitch_bytes =
      static_cast<cuuint64_t>((matrix.pitch == 0 ? matrix.columns : matrix.pitch) * size);
  const std::array tile{static_cast<cuuint32_t>(kTileRowBytes / size), static_cast<cuuint32_t>(tile_rows)};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode_tiled(&map, type, 2, const_cast<void*>(matrix.data), extents.data(), &pitch_bytes, tile.data(),
                   steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceFault("the driver refused a tensor map of ", matrix.rows, 'x', matrix.columns, " (error ",
                      status, ")");
  }
  return map;
}

}  // namespace kbench

#include "devices/cuda/fenced_memory.h"

#include "devices/cuda/driver.h"

namespace kbench {
namespace {

constexpr unsigned kMappingVersion = 12000;
constexpr size_t kFenceBytes = size_t{256} << 20;
constexpr unsigned long long kNoFlags = 0;

}  // namespace

FencedBuffer map_between_fences(size_t bytes, int ordinal) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
  size_t page = 0;
  if (!call_driver("cuMemGetAllocationGranularity", kMappingVersion, &page, &properties,
                   CU_MEM_ALLOC_GRANULARITY_MINIMUM))
    throw Unsupported("the driver cannot map memory page by page");
  const size_t mapped = round_up(std::max<size_t>(bytes, 1), page);
  const size_t reserved = mapped + 2 * kFenceBytes;
  CUdeviceptr base = 0;
  if (!call_driver("cuMemAddressReserve", kMappingVersion, &base, reserved, page, CUdeviceptr{0}, kNoFlags))
    throw Unsupported("cannot reserve ", reserved, " bytes of addresses");
  const CUdeviceptr start = base + kFenceBytes;
  const Buffer memory(reinterpret_cast<std::byte*>(start), [=](std::byte*) {
    cudaDeviceSynchronize();  // unlike cudaFree, unmapping waits for nothing
    call_driver("cuMemUnmap", kMappingVersion, start, mapped);
    call_driver("cuMemAddressFree", kMappingVersion, base, reserved);
  });
  CUmemGenericAllocationHandle pages = 0;
  if (!call_driver("cuMemCreate", kMappingVersion, &pages, mapped, &properties, kNoFlags))
    throw Unsupported("needs ", mapped, " more bytes");
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const bool is_mapped =
      call_driver("cuMemMap", kMappingVersion, start, mapped, size_t{0}, pages, kNoFlags) &&
      call_driver("cuMemSetAccess", kMappingVersion, start, mapped, &access, size_t{1});
  call_driver("cuMemRelease", kMappingVersion, pages);  // they last until they are unmapped
  if (!is_mapped) throw Unsupported("cannot map ", mapped, " bytes");
  return {memory, mapped};
}

}  // namespace kbench

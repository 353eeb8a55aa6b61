#include "tools/common/buffer.hpp"

#include <unistd.h>

#include <cstring>

namespace client {

Region::Region(const Adapter& adapter, std::span<std::byte> bytes, DAT_MEM_PRIV_FLAGS access)
    : bytes_(bytes) {
  lmr_.create(text("dat_lmr_create of {} bytes", size()).c_str(), [&](DAT_HANDLE* out) {
    DAT_VLEN registered_size = 0;
    DAT_VADDR registered_address = 0;
    return dat_lmr_create(adapter.get(), DAT_MEM_TYPE_VIRTUAL, {.for_va = data()}, size(),
                          adapter.zone(), access, DAT_VA_TYPE_VA, out, &local_key_, &remote_key_,
                          &registered_size, &registered_address);
  });
}

Pages::Pages(std::size_t size) : memory_(nullptr, std::free) {
  void* memory = nullptr;
  if (posix_memalign(&memory, getpagesize(), size) != 0) fail("cannot allocate {} bytes", size);
  memory_.reset(static_cast<std::byte*>(std::memset(memory, 0, size)));
}

}  // namespace client

#include "dapl/providers/soft/datagram/parcel.hpp"

namespace dapl::soft::datagram {

Parcels::Parcels(KeyTable& keys) : keys_(keys), key_(keys.insert(Grant{})) {
  if (key_ != 0) return;
  throw Error(failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY_REGION),
              "no memory key is left for datagrams: free some regions or windows");
}

void Parcels::provide(std::size_t total) {
  while (blocks_.size() * kPerBlock < total) {
    Block& block = blocks_.emplace_back();
    for (std::size_t i = 0; i < kPerBlock; ++i) {
      block.parcels[i].bytes = &block.bytes[i * kStride];
      free_.push_back(block.parcels[i]);
    }
    free_count_ += kPerBlock;
  }
}

Parcel& Parcels::take() {
  Parcel& parcel = free_.front();
  free_.pop_front();
  --free_count_;
  return parcel;
}

void Parcels::give_back(Parcel& parcel) {
  parcel.unlink();
  parcel.peer = nullptr;
  free_.push_front(parcel);
  ++free_count_;
}

}  // namespace dapl::soft::datagram

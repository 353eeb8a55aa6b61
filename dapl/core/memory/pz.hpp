// A protection zone, and the check of every local segment that a program posts in it.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "dapl/core/objects/ia.hpp"

namespace dapl {

// A program's segments as a transport wants them: checked, none empty, with virtual addresses.
struct Gathered {
  std::array<transport::Segment, transport::kMaxSegments> segments;
  std::uint32_t count;
  std::uint32_t length;

  // Keeps the first `wanted` bytes.
  void truncate(std::uint32_t wanted);
};

class Pz final : public Object {
 public:
  static constexpr Kind kKind = Kind::Pz;

  explicit Pz(Cell& cell);

  transport::ProtectionDomain& domain() const { return *domain_; }
  DAT_PZ_PARAM query() const { return {.ia_handle = ia().public_handle()}; }

  // The core checks, not the device: an inline send never shows its key to the device.
  DAT_RETURN gather(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, std::uint32_t max_count,
                    bool writes, Gathered& local);

  // Whether gather() is known to pass this one segment as it is.
  [[gnu::always_inline]] bool recently_allowed(const DAT_LMR_TRIPLET& triplet, bool writes) const {
    const RecentRegion& region = recent_[place_of(triplet.lmr_context)];
    std::uint64_t room = 0;
    return usually(region.key == triplet.lmr_context) &&
           usually(triplet.segment_length - 1 < kAnyDevicesLength) &&
           usually(!__builtin_sub_overflow(region.length, triplet.virtual_address - region.address,
                                           &room)) &&
           usually(triplet.segment_length <= room) && usually(!writes || region.writable);
  }

  void forget_key(std::uint32_t key) { recent_[place_of(key)] = {}; }

  // Address handles serve every datagram endpoint of the zone, by their native pointer.
  std::unordered_map<void*, std::unique_ptr<transport::AddressHandle>>& address_handles() {
    return address_handles_;
  }

 private:
  struct alignas(16) RecentRegion {
    std::uint32_t key = 0;
    bool writable = false;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
  };
  static constexpr std::uint32_t kRecentRegions = 64;
  static constexpr std::uint32_t kAnyDevicesLength = 1U << 20;

  // Verbs drivers put a region's index above the low byte.
  static std::uint32_t place_of(std::uint32_t key) { return (key >> 8) % kRecentRegions; }

  DAT_RETURN check_and_translate(transport::Segment& segment, bool writes);

  std::array<RecentRegion, kRecentRegions> recent_{};
  std::unique_ptr<transport::ProtectionDomain> domain_;
  std::unordered_map<void*, std::unique_ptr<transport::AddressHandle>> address_handles_;
};

}  // namespace dapl

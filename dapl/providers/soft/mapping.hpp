// Memory that another process can map. Nothing of it appears in the file system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "support/descriptor.hpp"

namespace dapl::soft {

// The size for a sparse file that should never run out.
std::uint64_t largest_file();

// A zeroed memfd whose size is sealed, so that no holder can make another's access fault.
support::Descriptor create_sealed_memory(const char* name, std::size_t size);

// Gives the pages of a range back to the system. They read as zeros afterwards.
void discard_pages(int memory, std::uint64_t offset, std::uint64_t size);

// A shared mapping, which a forked child does not inherit and a core dump leaves out.
class Mapping {
 public:
  Mapping() = default;
  // Throws unless `memory` is sealed against shrinking and holds the whole range.
  Mapping(int memory, std::size_t size, int protection, std::uint64_t offset = 0);
  Mapping(Mapping&& other) noexcept
      : base_(std::exchange(other.base_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(base_, other.base_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  explicit operator bool() const { return base_ != nullptr; }
  template <typename Layout>
  Layout* as() const {
    return static_cast<Layout*>(base_);
  }

 private:
  void* base_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace dapl::soft

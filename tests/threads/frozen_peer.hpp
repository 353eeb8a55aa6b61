// A scene whose `side.ep` is connected to a stopped process, with posts outstanding.
#pragma once

#include "tests/threads/scene.hpp"

namespace threads {

struct StalledPeer {
  static constexpr std::uint64_t kPosts = 4;

  StalledPeer();

  Child peer;  // first, so that it is forked before there are threads
  Scene scene;
};

}  // namespace threads

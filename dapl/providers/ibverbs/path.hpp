// Address handles, which say where datagrams go.
#pragma once

#include <functional>
#include <memory>

#include "dapl/providers/ibverbs/device.hpp"

namespace dapl::ibverbs {

// With a null path comes an errno value.
using PathHandler = std::function<void(std::shared_ptr<ibv_ah> path, int error)>;

// Makes an address handle, as Device::call_with_path does. It keeps its domain.
std::unique_ptr<support::Errand> find_path(Device& device, const std::shared_ptr<ibv_pd>& domain,
                                           ibv_ah_attr attributes, PathHandler handler);

}  // namespace dapl::ibverbs

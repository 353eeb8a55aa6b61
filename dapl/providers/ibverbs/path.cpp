#include "dapl/providers/ibverbs/path.hpp"

namespace dapl::ibverbs {

std::unique_ptr<support::Errand> find_path(Device& device, const std::shared_ptr<ibv_pd>& domain,
                                           ibv_ah_attr attributes, PathHandler handler) {
  struct Found {
    std::shared_ptr<ibv_pd> domain;
    Owned<ibv_ah> path;
  };
  const auto found = std::make_shared<Found>();
  found->domain = domain;
  return device.call_with_path(
      attributes,
      [found, attributes]() mutable {
        found->path.reset(ibv_create_ah(found->domain.get(), &attributes));
        if (found->path) return 0;
        return errno != 0 ? errno : EHOSTUNREACH;
      },
      [found, handler = std::move(handler)](int error) {
        handler({found, found->path.get()}, error);
      });
}

}  // namespace dapl::ibverbs

#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <list>
#include <memory>
#include <optional>

#include "tests/dapltest/session.hpp"
#include "tools/common/rendezvous.hpp"

namespace dapltest {

// Serves each client in a thread of its own.
class Server {
 public:
  Server(const client::Adapter& adapter, client::Listener listener, int debug);

  // Returns when a client has asked it to quit and the others have finished. Throws if any of their
  // tests failed.
  void serve();

 private:
  void serve_client(const client::Request& request, std::uint64_t number);
  std::string run_test(client::Channel& channel);

  const client::Adapter& adapter_;
  int debug_;
  DataPorts ports_;
  std::unique_ptr<client::AddressService> address_service_;
  std::optional<client::Listener> listener_;
  std::atomic<unsigned> failures_ = 0;
  std::list<std::future<void>> clients_;
};

}  // namespace dapltest

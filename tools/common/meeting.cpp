#include "tools/common/meeting.hpp"

#include "tools/common/program.hpp"

namespace client {

Meeting::Meeting(const Terms& terms, const std::function<void(const Adapter&)>& say_waiting)
    : qualifier_(terms.qualifier) {
  const bool serving = terms.server_host.empty();
  const std::string protocol = text("{} {}", terms.program, terms.version);
  if (serving || !terms.adapter_name.empty()) adapter_.emplace(terms.adapter_name, terms.reach);
  if (serving) {
    listener_.emplace(*adapter_, qualifier_);
    channel_.emplace(*adapter_, protocol);
    const AddressService service(*adapter_, kAddressPort);
    say_waiting(*adapter_);
    while (!channel_->accept(listener_->next(kForever))) {
      say("{}: rejected a request from another program", terms.program);
    }
  } else {
    const RemoteAdapter server = ask_address(terms.server_host, kAddressPort);
    if (!adapter_) adapter_.emplace("", terms.reach, server.name);
    say("{}: client on {}, server {} on {}", terms.program, adapter_->name(), terms.server_host,
        printable(server.name));
    server_ = server.address;
    channel_.emplace(*adapter_, protocol);
    channel_->connect(server_, qualifier_);
  }
}

Established Meeting::join(Endpoint& endpoint, Timeout delay) {
  // A second client is told from the first by its private data.
  constexpr std::string_view kJoining = "join";
  if (is_client()) return endpoint.connect(server_, qualifier_, kJoining);
  for (;;) {
    const Request request = listener_->next();
    if (request.private_data.starts_with(kJoining)) {
      std::this_thread::sleep_for(delay);
      return endpoint.accept(request);
    }
    request.reject();
  }
}

void Meeting::part(Endpoint& endpoint) {
  channel_->barrier();
  if (is_client()) {
    endpoint.disconnect();
  } else {
    endpoint.await_disconnect();
  }
}

Words Meeting::agree(const Words& mine, const Words& most) {
  Words agreed = channel_->exchange(mine);
  for (std::size_t i = 0; i < agreed.size(); ++i) {
    if (agreed[i] > most[i]) fail("the peer's options are out of range");
    if (agreed[i] == 0 || (is_client() && mine[i] != 0)) agreed[i] = mine[i];
  }
  return agreed;
}

void Meeting::hold(const std::function<void()>& test) {
  try {
    test();
    channel_->close();
  } catch (const std::exception& error) {
    fail("{}", channel_->share_failure(error));
  }
}

}  // namespace client

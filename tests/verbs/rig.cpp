#include "tests/verbs/rig.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "tools/common/pattern.hpp"

namespace {
ibv_context* newest = nullptr;
}

extern "C" [[gnu::visibility("default")]] ibv_context* ibv_open_device(ibv_device* device) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_open_device)>(dlsym(RTLD_NEXT, "ibv_open_device"));
  return newest = real(device);
}

namespace rig {

using client::check;

ibv_context* newest_context() { return newest; }

Messages::Messages()
    : file_(memfd_create("messages", MFD_CLOEXEC)),
      saved_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
  dup2(file_.get(), STDERR_FILENO);
}

Messages::~Messages() { dup2(saved_.get(), STDERR_FILENO); }

std::string Messages::text() const {
  std::string text(static_cast<std::size_t>(lseek(file_.get(), 0, SEEK_CUR)), '\0');
  REQUIRE(pread(file_.get(), text.data(), text.size(), 0) >= 0);
  return text;
}

void shell(const std::string& command) {
  INFO(command);
  REQUIRE(std::system(command.c_str()) == 0);
}

End::End(const client::Adapter& adapter) : End(adapter, own_transfers, 16) {}

End::End(const client::Adapter& adapter, const client::EventQueue& shared, int depth)
    : own_transfers(adapter, 64), transfers(shared), states(adapter, 4, DAT_EVD_CONNECTION_FLAG) {
  DAT_EP_ATTR shape{};
  shape.service_type = DAT_SERVICE_TYPE_RC;
  shape.max_recv_dtos = shape.max_request_dtos = depth;
  shape.max_recv_iov = shape.max_request_iov = 1;
  endpoint.create("dat_ep_create", [&](DAT_HANDLE* made) {
    return dat_ep_create(adapter.get(), adapter.zone(), transfers.get(), transfers.get(),
                         states.get(), &shape, made);
  });
}

void End::connect(const support::SocketAddress& address, DAT_CONN_QUAL qualifier,
                  DAT_TIMEOUT timeout) const {
  support::SocketAddress remote = address;
  check(dat_ep_connect(endpoint.get(), remote.get(), qualifier, timeout, 0, nullptr,
                       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
}

void join(const client::Adapter& adapter, const End& active, const End& passive,
          DAT_CONN_QUAL qualifier) {
  const client::Listener listener(adapter, qualifier);
  active.connect(adapter.address(), qualifier);
  check(dat_cr_accept(listener.next(kWait).handle, passive.endpoint.get(), 0, nullptr),
        "dat_cr_accept");
  REQUIRE(active.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  REQUIRE(passive.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
}

void pass_message(const client::Adapter& adapter, const End& from, const End& to,
                  std::size_t length) {
  const client::Buffer source(adapter, length);
  const client::Buffer sink(adapter, length);
  const client::Pattern pattern{1};
  pattern.fill(source.bytes(0, length));
  DAT_LMR_TRIPLET in = sink.segment(0, length);
  DAT_LMR_TRIPLET out = source.segment(0, length);
  check(dat_ep_post_recv(to.endpoint.get(), 1, &in, {}, DAT_COMPLETION_DEFAULT_FLAG), "receive");
  check(dat_ep_post_send(from.endpoint.get(), 1, &out, {}, DAT_COMPLETION_DEFAULT_FLAG), "send");
  from.transfers.complete("the message", kWait);
  REQUIRE(client::transfer(to.transfers.complete("the message", kWait)).transfered_length ==
          length);
  pattern.verify(sink.bytes(0, length), "the message");
}

void check_works(const client::Adapter& adapter, DAT_CONN_QUAL qualifier) {
  const End active(adapter);
  const End passive(adapter);
  join(adapter, active, passive, qualifier);
  pass_message(adapter, active, passive);
}

}  // namespace rig

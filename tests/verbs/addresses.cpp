// How the rdma_cm provider finds its device, and which ports it uses.
#include <dlfcn.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>

#include "tests/verbs/rig.hpp"

namespace {
std::atomic<int> requests_sent{0};
std::function<void()> before_request;
}  // namespace

// Stands in front of librdmacm, to show the cases each try of a connect.
extern "C" [[gnu::visibility("default")]] int rdma_connect(rdma_cm_id* id,
                                                           rdma_conn_param* conn_param) {
  static const auto real =
      reinterpret_cast<decltype(&rdma_connect)>(dlsym(RTLD_NEXT, "rdma_connect"));
  ++requests_sent;
  if (before_request) before_request();
  return real(id, conn_param);
}

namespace {

using client::Adapter;

// A listener written against rdma_cm alone, as OpenFabrics DAPL's is.
class PlainListener {
 public:
  PlainListener(support::SocketAddress address, std::uint16_t port) {
    REQUIRE(rdma_create_id(channel_, &id_, nullptr, RDMA_PS_TCP) == 0);
    address = address.with_port(port);
    listening_ = rdma_bind_addr(id_, address.get()) == 0 && rdma_listen(id_, 1) == 0;
  }
  ~PlainListener() {
    rdma_destroy_id(id_);
    rdma_destroy_event_channel(channel_);
  }

  bool listening() const { return listening_; }

  void reject_next(std::string_view data) const {
    pollfd ready{.fd = channel_->fd, .events = POLLIN, .revents = 0};
    REQUIRE(poll(&ready, 1, static_cast<int>(rig::kWait.count() / 1000)) == 1);
    rdma_cm_event* event = nullptr;
    REQUIRE(rdma_get_cm_event(channel_, &event) == 0);
    rdma_cm_id* const request = event->id;
    rdma_ack_cm_event(event);
    REQUIRE(rdma_reject(request, data.data(), static_cast<std::uint8_t>(data.size())) == 0);
    rdma_destroy_id(request);
  }

 private:
  rdma_event_channel* channel_ = rdma_create_event_channel();
  rdma_cm_id* id_ = nullptr;
  bool listening_ = false;
};

TEST_CASE("ia_params name the device in every documented way") {
  struct Case {
    const char* ia;
    const char* device;
    const char* address;
  };
  for (const auto& [ia, device, address] : {
           Case{"spare", "rxe_spare", "203.0.113.1"},
           Case{"one-word", "rxe_spare", "203.0.113.1"},
           Case{"by-address", "rxe_spare", "203.0.113.1"},
           Case{"by-host", "rxe_spare", "203.0.113.1"},
           Case{"ipv6", "rxe_spare", "2001:db8::1"},
           Case{"link-local", "rxe_spare", "fe80::7"},
           Case{"vlan", "rxe_spare", "203.0.113.65"},
           Case{"bond", "rxe_bond", "203.0.113.129"},
           Case{"dev0", "rxe0", "192.0.2.1"},
           Case{"dev1", "siw0", "198.51.100.1"},
       }) {
    INFO(ia);
    const Adapter adapter(ia);
    CHECK(adapter.named("DAT_IB_DEVICE_NAME") == device);
    CHECK(adapter.address().host() == address);
    rig::check_works(adapter);
  }
}

TEST_CASE("A failed open gives one line with the reason") {
  struct Case {
    const char* ia;
    DAT_RETURN type;
    const char* reason;
  };
  for (const auto& [ia, type, reason] : {
           Case{"absent", DAT_INVALID_ADDRESS, "no RDMA interface \"ib7\""},
           Case{"no-address", DAT_INVALID_ADDRESS, "bare0 has no RDMA device"},
           Case{"loopback", DAT_INVALID_ADDRESS, "lo has no RDMA device"},
           Case{"foreign", DAT_INVALID_ADDRESS, "no RDMA device has the address 203.0.113.9"},
           Case{"stray-scm", DAT_INVALID_ADDRESS, "203.0.113.9, which this host lacks"},
           Case{"dev9", DAT_INVALID_ADDRESS, "there is no rdma_dev9"},
       }) {
    const rig::Messages messages;
    DAT_EVD_HANDLE events = nullptr;
    DAT_IA_HANDLE handle = nullptr;
    const DAT_RETURN result = dat_ia_open(const_cast<char*>(ia), 8, &events, &handle);
    const std::string text = messages.text();
    INFO(ia << ": " << text);
    CHECK(DAT_GET_TYPE(result) == type);
    CHECK(text.find(reason) != std::string::npos);
    CHECK(std::ranges::count(text, '\n') == 1);
  }
}

TEST_CASE("A qualifier has the port that OpenFabrics DAPL gives it") {
  using Case = std::pair<DAT_CONN_QUAL, std::uint16_t>;
  for (const char* ia : {"roce", "siw"}) {
    const Adapter adapter(ia);
    for (const auto& [qualifier, port] :
         {Case{700, 700}, Case{1024, 1024}, Case{65535, 65535}, Case{96003 + 30000, 63534}}) {
      INFO(ia << " " << qualifier);
      {
        const client::Listener ours(adapter, qualifier);
        CHECK_FALSE(PlainListener(adapter.address(), port).listening());
      }
      const PlainListener theirs(adapter.address(), port);
      REQUIRE(theirs.listening());
      const rig::End end(adapter);
      end.connect(adapter.address(), qualifier);
      theirs.reject_next({"\2\0\2\0busy", 8});
      const DAT_EVENT event = end.next_state();
      REQUIRE(event.event_number == DAT_CONNECTION_EVENT_PEER_REJECTED);
      const DAT_CONNECTION_EVENT_DATA& answer = event.event_data.connect_event_data;
      REQUIRE(answer.private_data_size >= 4);
      CHECK(std::string_view(static_cast<const char*>(answer.private_data), 4) == "busy");
    }
  }
}

TEST_CASE("A rejection that lacks the tag is not the peer program's, and is final") {
  const Adapter adapter(GENERATE("roce", "siw"));
  const PlainListener theirs(adapter.address(), 7001);
  const rig::End end(adapter);
  requests_sent = 0;
  end.connect(adapter.address(), 7001);
  theirs.reject_next("something else");
  CHECK(end.next_state().event_number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  CHECK(requests_sent == 1);
}

TEST_CASE("A connect that finds no listener tries each of its ports five times") {
  const Adapter adapter(GENERATE("roce", "siw"));
  for (const auto& [qualifier, requests] : {std::pair(7004U, 5), std::pair(704U, 10)}) {
    const rig::End end(adapter);
    const rig::Messages messages;
    requests_sent = 0;
    end.connect(adapter.address(), qualifier);
    CHECK(end.next_state().event_number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
    CHECK(requests_sent == requests);
    CHECK(messages.text().find("nothing listens") != std::string::npos);
  }
}

TEST_CASE("A connect reaches a listener that comes just before its last try") {
  const char* const ia = GENERATE("roce", "siw");
  const Adapter near(ia);
  const Adapter far(ia);
  const rig::End active(near);
  const rig::End passive(far);
  std::optional<client::Listener> listener;
  std::atomic<bool> listening{false};
  requests_sent = 0;
  before_request = [&] {
    if (requests_sent != 5) return;
    listener.emplace(far, 7005);
    listening = true;
  };
  active.connect(far.address(), 7005);
  CHECK(client::spin_until([&] { return listening.load(); }, rig::kWait));
  const DAT_CR_HANDLE request = listener.value().next(rig::kWait).handle;
  before_request = nullptr;
  client::check(dat_cr_accept(request, passive.endpoint.get(), 0, nullptr), "dat_cr_accept");
  REQUIRE(active.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  REQUIRE(passive.next_state().event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
  client::check(
      dat_ep_post_recv(passive.endpoint.get(), 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG),
      "receive");
  client::check(
      dat_ep_post_send(active.endpoint.get(), 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG), "send");
  CHECK_NOTHROW(passive.transfers.complete("the message", rig::kWait));
}

TEST_CASE("An ordinary user has the qualifiers below 1024", "[ordinary-user]") {
  for (const char* ia : {"roce", "siw"}) {
    const Adapter adapter(ia);
    REQUIRE_FALSE(PlainListener(adapter.address(), 7).listening());
    for (const DAT_CONN_QUAL qualifier : {1U, 7U, 1023U}) rig::check_works(adapter, qualifier);
  }
}

TEST_CASE("A host that does not answer is unreachable, and the message names peer and stage") {
  const Adapter adapter("hasty");
  const rig::End end(adapter);
  const rig::Messages messages;
  end.connect(*support::SocketAddress::resolve("203.0.113.9"), 7000);
  CHECK(end.next_state().event_number == DAT_CONNECTION_EVENT_UNREACHABLE);
  const std::string text = messages.text();
  INFO(text);
  CHECK(text.find("203.0.113.9") != std::string::npos);
  CHECK(text.find("while resolving the address") != std::string::npos);
}

TEST_CASE("An address of the other family is refused at once") {
  const Adapter adapter("spare");
  const rig::End end(adapter);
  const rig::Messages messages;
  CHECK_THROWS(end.connect(*support::SocketAddress::resolve("2001:db8::1"), 7000));
  CHECK(messages.text().find("another family") != std::string::npos);
}

}  // namespace

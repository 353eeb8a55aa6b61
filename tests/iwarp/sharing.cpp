#include "sharing.hpp"

#include "tests/catch.hpp"

namespace iwarp_test {

SharingServer::SharingServer(const char* ia, unsigned slots, std::size_t slot_size,
                             client::Wait wait)
    : slot_size(slot_size),
      adapter(ia),
      memory(adapter, slots * slot_size),
      events(adapter, 16, DAT_EVD_DTO_FLAG, wait) {
  DAT_SRQ_ATTR attributes{
      .max_recv_dtos = static_cast<DAT_COUNT>(slots), .max_recv_iov = 1, .low_watermark = 0};
  queue.create("dat_srq_create", [&](DAT_HANDLE* out) {
    return dat_srq_create(adapter.get(), adapter.zone(), &attributes, out);
  });
}

void SharingServer::post(std::uint64_t slot) const {
  DAT_LMR_TRIPLET segment = memory.segment(slot * slot_size, slot_size);
  client::check(dat_srq_post_recv(queue.get(), 1, &segment, {.as_64 = slot}), "dat_srq_post_recv");
}

std::span<std::byte> SharingServer::message(const DAT_DTO_COMPLETION_EVENT_DATA& received) const {
  return memory.bytes(received.user_cookie.as_64 * slot_size, received.transfered_length);
}

Sharer::Sharer(const SharingServer& server, const char* ia)
    : remote(ia), connections(server.adapter, 8, DAT_EVD_CONNECTION_FLAG) {
  const client::Adapter& adapter = server.adapter;
  DAT_EP_ATTR attributes{};
  attributes.max_recv_dtos = attributes.max_request_dtos = 8;
  attributes.max_recv_iov = attributes.max_request_iov = 1;
  endpoint.create("dat_ep_create_with_srq", [&](DAT_HANDLE* out) {
    return dat_ep_create_with_srq(adapter.get(), adapter.zone(), server.events.get(),
                                  server.events.get(), connections.get(), server.queue.get(),
                                  &attributes, out);
  });
  const auto listener = client::Listener::from(adapter, kFirstQualifier);
  port = listener.qualifier();
  remote.start_connect(adapter.address(), port);
  client::check(dat_cr_accept(listener.next(kLimit).handle, endpoint.get(), 0, nullptr),
                "dat_cr_accept");
  REQUIRE(remote.connection_event() == DAT_CONNECTION_EVENT_ESTABLISHED);
  REQUIRE(connections.next("the connection").event_number == DAT_CONNECTION_EVENT_ESTABLISHED);
}

}  // namespace iwarp_test

#include "tests/datagram/station.hpp"

#include <cstring>

namespace datagram_tests {

DAT_EP_ATTR datagram_attributes(DAT_COUNT receives) {
  DAT_EP_ATTR attr = attributes(kQueueDepth);
  attr.service_type = static_cast<DAT_SERVICE_TYPE>(DAT_IB_SERVICE_TYPE_UD);
  attr.max_message_size = kMtu;
  attr.max_recv_dtos = receives;
  return attr;
}

DAT_IB_ADDR_HANDLE expect_address(DAT_EVD_HANDLE connections) {
  return extension_of(expect_event(connections, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED)).remote_ah;
}

Station::Station(DAT_COUNT receives, std::size_t longest)
    : place_size(kRouteHeader + longest), inbox(make_memory(receives * place_size)) {
  arrivals = make_evd(DAT_EVD_CR_FLAG, 1024);
  connections = make_evd(DAT_EVD_CONNECTION_FLAG, 1024);
  replace_ep(datagram_attributes(receives));
}

DAT_IB_ADDR_HANDLE Station::call(const Destination& to) const {
  OK(start_connect(ep, to));
  return expect_address(connections);
}

void Station::accept_request() const {
  const DAT_EVENT event = expect_event(arrivals, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
  OK(accept(event.event_data.cr_arrival_event_data.cr_handle, ep));
}

DAT_IB_ADDR_HANDLE Station::answer() const {
  accept_request();
  return expect_address(connections);
}

void Station::post_receives(std::size_t count) {
  for (; count != 0; --count) {
    const std::size_t offset = receives_posted++ % (inbox.size / place_size) * place_size;
    OK(post_receive(ep, inbox.local(offset, place_size), offset));
  }
}

void Station::post(DAT_IB_ADDR_HANDLE to, std::uint64_t number, std::size_t length, int flags) {
  if (sends_posted - sends_done == kQueueDepth) expect_done(requests, sends_done++);
  const std::size_t offset = sends_posted % kQueueDepth * kMtu;
  outbox.word(offset) = number;
  outbox.fill(offset + sizeof number, length - sizeof number, number);
  DAT_LMR_TRIPLET from = outbox.local(offset, length);
  OK(dat_ib_post_send_ud(ep, 1, &from, &to, cookie_of(sends_posted++),
                         static_cast<DAT_COMPLETION_FLAGS>(flags)));
}

void Station::await_sends() {
  while (sends_done != sends_posted) expect_done(requests, sends_done++);
}

void Station::send(const DAT_IB_ADDR_HANDLE& to, std::uint64_t number, std::size_t length) {
  post(to, number, length);
  await_sends();
}

std::uint64_t Station::receive() const {
  const Completion got =
      expect_event(receives, DAT_IB_DTO_EVENT).event_data.dto_completion_event_data;
  std::uint64_t number = 0;
  const std::size_t head = kRouteHeader + sizeof number;
  EXPECT(got.status == DAT_DTO_SUCCESS && got.transfered_length >= head);
  std::memcpy(&number, inbox.bytes + got.user_cookie.as_64 + kRouteHeader, sizeof number);
  EXPECT(inbox.holds(got.user_cookie.as_64 + head, got.transfered_length - head, number));
  return number;
}

std::uint64_t Station::receive_and_repost() {
  const std::uint64_t number = receive();
  post_receives(1);
  return number;
}

Stations::Stations(DAT_COUNT receives) : server(receives) {
  OK(start_connect(client.ep, listener.destination));
  to_client = server.answer();
  to_server = expect_address(client.connections);
}

}  // namespace datagram_tests

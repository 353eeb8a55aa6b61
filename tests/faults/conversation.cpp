#include "tests/faults/conversation.hpp"

namespace faults {
namespace {

using namespace fixture;

constexpr std::size_t kLongest = 40 * kPage;
// A request that the fault made the server drop ends by this timeout.
constexpr DAT_TIMEOUT kConnectTimeout = 3'000'000;

// The wait itself may be what fails.
DAT_EVENT await(DAT_EVD_HANDLE evd, Where where = Where()) {
  DAT_EVENT event;
  eventually(
      [&] {
        DAT_COUNT more = 0;
        const DAT_RETURN code = dat_evd_wait(evd, kPatience, 1, &event, &more);
        expect(!is(code, DAT_TIMEOUT_EXPIRED), "an event", where);
        return code == DAT_SUCCESS || dat_evd_dequeue(evd, &event) == DAT_SUCCESS;
      },
      where);
  return event;
}

bool succeeded(const DAT_EVENT& event) {
  return event.event_number == DAT_RMR_BIND_COMPLETION_EVENT
             ? event.event_data.rmr_completion_event_data.status == DAT_RMR_BIND_SUCCESS
             : event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS;
}

bool is_established(const DAT_EVENT& event) {
  return event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
}

}  // namespace

Conversation::Conversation(Pair& pair)
    : client_(pair.client),
      server_(pair.server),
      destination_(pair.listener.destination),
      near_(client_.make_memory(kLongest)),
      far_(server_.make_memory(kLongest)),
      has_windows_(client_.has_rmrs(DAT_RMR_SCOPE_PZ)),
      has_atomics_(client_.has(DAT_IB_ATTR_FETCH_AND_ADD)) {}

bool Conversation::hold() {
  const bool worked = connect() && transfer();
  end();
  return worked;
}

bool Conversation::be_rejected() {
  return request([](DAT_CR_HANDLE cr) { reject(cr, "no"); }) &&
         outcome_ == DAT_CONNECTION_EVENT_PEER_REJECTED;
}

bool Conversation::be_refused(const Destination& nowhere) {
  if (start_connect(client_.ep, nowhere, "hello", DAT_TIMEOUT_INFINITE) != DAT_SUCCESS)
    return false;
  return await(client_.connections).event_number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
}

bool Conversation::resolve() {
  const auto resolved = [](int number) { return number == DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED; };
  request_and_accept();
  return server_open_ && resolved(await(server_.connections).event_number) && resolved(outcome_);
}

bool Conversation::request(const std::function<void(DAT_CR_HANDLE)>& answer) {
  if (start_connect(client_.ep, destination_, "hello", kConnectTimeout) != DAT_SUCCESS)
    return false;
  DAT_EVENT event;
  eventually([&] {
    if (dat_evd_dequeue(server_.arrivals, &event) == DAT_SUCCESS) {
      answer(event.event_data.cr_arrival_event_data.cr_handle);
    }
    return dat_evd_dequeue(client_.connections, &event) == DAT_SUCCESS;
  });
  outcome_ = event.event_number;
  client_open_ = is_established(event);
  return true;
}

void Conversation::request_and_accept() {
  request([this](DAT_CR_HANDLE cr) {
    server_open_ = accept(cr, server_.ep, "welcome") == DAT_SUCCESS;
    if (!server_open_) reject(cr);
  });
}

bool Conversation::connect() {
  request_and_accept();
  EXPECT(server_open_ || !client_open_);
  if (server_open_) server_open_ = is_established(await(server_.connections));
  return client_open_ && server_open_;
}

bool Conversation::transfer() {
  for (const std::size_t length : {std::size_t{8}, kPage, kLongest}) {
    if (!send(length) || !write_and_read(length)) return false;
  }
  if ((has_windows_ && !use_window()) || (has_atomics_ && !add())) return false;
  if (!send_to_agent()) return false;
  // For the disconnect to flush.
  if (post_receive(server_.ep, far_.local(0, 8), 0) != DAT_SUCCESS) return false;
  ++receives_out_;
  return true;
}

bool Conversation::completes(DAT_RETURN posting, Where where) {
  return posting == DAT_SUCCESS && succeeded(await(client_.requests, where));
}

bool Conversation::send(std::size_t length) {
  near_.fill(0, length, length);
  if (post_receive(server_.ep, far_.local(0, length), 0) != DAT_SUCCESS) return false;
  ++receives_out_;
  if (!completes(post_send(client_.ep, near_.local(0, length), 0))) return false;
  --receives_out_;
  if (!succeeded(await(server_.receives))) return false;
  EXPECT(far_.holds(0, length, length));
  return true;
}

bool Conversation::write_and_read(std::size_t length) {
  near_.fill(0, length, length + 1);
  if (!completes(post_write(client_.ep, near_.local(0, length), far_.remote(0, length), 0))) {
    return false;
  }
  near_.wipe();
  if (!completes(post_read(client_.ep, near_.local(0, length), far_.remote(0, length), 0))) {
    return false;
  }
  EXPECT(near_.holds(0, length, length + 1));
  return true;
}

bool Conversation::use_window() {
  DAT_RMR_HANDLE rmr = nullptr;
  if (dat_rmr_create(client_.pz, &rmr) != DAT_SUCCESS) return false;
  DAT_LMR_TRIPLET range = near_.local(0, kPage);
  DAT_RMR_CONTEXT key = 0;
  return completes(dat_rmr_bind(rmr, near_.lmr, &range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
                                DAT_VA_TYPE_VA, client_.ep, cookie_of(0),
                                DAT_COMPLETION_DEFAULT_FLAG, &key)) &&
         dat_rmr_free(rmr) == DAT_SUCCESS;
}

bool Conversation::add() {
  far_.word(0) = 40;
  if (!completes(post_add(client_.ep, near_.local(0, 8), far_.remote(0, 8), 2, 0))) return false;
  EXPECT(near_.word(0) == 40 && far_.word(0) == 42);
  return true;
}

bool Conversation::send_to_agent() {
  DAT_CNO_HANDLE cno = nullptr;
  return dat_cno_create(client_.ia, {nullptr, [](void*, DAT_EVD_HANDLE) {}}, &cno) == DAT_SUCCESS &&
         dat_evd_modify_cno(client_.requests, cno) == DAT_SUCCESS && send(8);
}

void Conversation::end() {
  if (client_open_) {
    OK(dat_ep_disconnect(client_.ep, DAT_CLOSE_GRACEFUL_FLAG));
    EXPECT(!is_established(await(client_.connections)));
  }
  if (server_open_) EXPECT(!is_established(await(server_.connections)));
  for (; receives_out_ > 0; --receives_out_) await(server_.receives);
  for (const Side* side : {&client_, &server_}) {
    for (DAT_EVD_HANDLE evd : {side->requests, side->receives, side->connections}) {
      DAT_EVENT extra;
      EXPECT(dat_evd_dequeue(evd, &extra) != DAT_SUCCESS);
    }
  }
}

}  // namespace faults

#include "tools/common/events.hpp"

namespace client {

Handle create_cno(DAT_IA_HANDLE ia) {
  Handle cno(dat_cno_free, "dat_cno_free");
  cno.create("dat_cno_create", [&](DAT_HANDLE* out) { return dat_cno_create(ia, {}, out); });
  return cno;
}

EventQueue::EventQueue(const Adapter& adapter, int length, DAT_EVD_FLAGS kinds, Wait wait)
    : wait_(wait), cno_(wait == Wait::Cno ? create_cno(adapter.get()) : Handle(nullptr, nullptr)) {
  evd_.create("dat_evd_create", [&](DAT_HANDLE* out) {
    return dat_evd_create(adapter.get(), length, cno_.get(), kinds, out);
  });
}

bool EventQueue::block(DAT_EVENT& event, Timeout timeout) const {
  DAT_COUNT more = 0;
  const DAT_RETURN result =
      dat_evd_wait(get(), static_cast<DAT_TIMEOUT>(timeout.count()), 1, &event, &more);
  if (DAT_GET_TYPE(result) == DAT_TIMEOUT_EXPIRED) return false;
  check(result, "dat_evd_wait");
  return true;
}

bool EventQueue::block_on_cno(DAT_EVENT& event, Timeout timeout) const {
  while (!poll(event)) {
    DAT_EVD_HANDLE hint = nullptr;
    const DAT_RETURN result =
        dat_cno_wait(cno_.get(), static_cast<DAT_TIMEOUT>(timeout.count()), &hint);
    if (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY) return false;
    check(result, "dat_cno_wait");
  }
  return true;
}

void EventQueue::throw_timeout(const char* awaited, Timeout timeout) {
  fail("waited {} s in vain for {}", timeout / std::chrono::seconds(1), awaited);
}

void EventQueue::throw_failed_transfer(const DAT_EVENT& event, const char* awaited) {
  const int number = event.event_number;
  if (number != DAT_DTO_COMPLETION_EVENT && number != DAT_IB_DTO_EVENT) {
    fail("got {} while waiting for {}", event_name(event.event_number), awaited);
  }
  const DAT_DTO_COMPLETION_STATUS status = transfer(event).status;
  fail("{} ended with {}{}", awaited, status_name(status),
       status == DAT_DTO_ERR_FLUSHED ? ": the connection is gone" : "");
}

void expect_transfer(const DAT_EVENT& event, const char* what, std::uint64_t cookie,
                     std::size_t length) {
  const auto& done = transfer(event);
  if (done.user_cookie.as_64 == cookie && done.transfered_length == length) return;
  fail("{} completed with cookie {} and {} bytes, not cookie {} and {} bytes", what,
       done.user_cookie.as_64, done.transfered_length, cookie, length);
}

}  // namespace client

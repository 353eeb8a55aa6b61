// Threads with EVDs of their own, which other threads keep tying together with endpoints.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "tests/stress/stress.hpp"

namespace stress {
namespace {

constexpr int kWorkers = 8;
constexpr int kMergers = 2;
constexpr DAT_COUNT kEvdLength = 64;

// A worker's latest objects. Others use them without knowing whether they have been freed.
struct Exhibits {
  std::atomic<DAT_HANDLE> receives, requests, srq, lmr, rmr, sender;
};

// One IA, and what all of its threads share: a PZ, a port, the EVD of connections and a CNO.
class Commons {
 public:
  Commons() { OK(dat_evd_resize(side.connections, 4 * kEvdLength)); }

  // Drops the events of an earlier endpoint with this handle.
  void watch(DAT_EP_HANDLE ep) {
    const std::lock_guard guard(mutex_);
    mail_[ep].clear();
  }
  DAT_EVENT_NUMBER next_connection_event(DAT_EP_HANDLE ep) {
    std::unique_lock guard(mutex_);
    EXPECT(delivery_.wait_for(guard, std::chrono::microseconds(kPatience), [&] {
      return !mail_[ep].empty() || closing;
    }) && !closing);
    const DAT_EVENT_NUMBER number = mail_[ep].front();
    mail_[ep].pop_front();
    return number;
  }

  // These two run on threads of their own. A request's private data is the endpoint to accept on.
  void accept_request() const {
    DAT_CR_HANDLE cr = expect_request(side.arrivals);
    DAT_CR_PARAM request{};
    OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
    DAT_EP_HANDLE ep = nullptr;
    std::memcpy(&ep, request.private_data, sizeof ep);
    OK(accept(cr, ep));
  }
  void deliver_connection_event() {
    const DAT_EVENT event = next_event(side.connections);
    {
      const std::lock_guard guard(mutex_);
      mail_[event.event_data.connect_event_data.ep_handle].push_back(event.event_number);
      delivery_.notify_all();
    }
    // Each endpoint of an SRQ leaves one.
    for (DAT_EVENT async; dat_evd_dequeue(side.async, &async) == DAT_SUCCESS;) {
      EXPECT(async.event_number == DAT_ASYNC_ERROR_EP_BROKEN);
    }
  }

  void close() {
    {
      const std::lock_guard guard(mutex_);
      closing = true;
      delivery_.notify_all();
    }
    OK(side.close());
  }

  DAT_EVD_HANDLE make_evd(DAT_CNO_HANDLE notified = nullptr) {
    const std::shared_lock guard(new_handles);
    DAT_EVD_HANDLE evd = nullptr;
    OK(dat_evd_create(ia, kEvdLength, notified,
                      static_cast<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG), &evd));
    return evd;
  }
  DAT_RETURN make_ep(DAT_EVD_HANDLE receives, DAT_EVD_HANDLE requests, DAT_SRQ_HANDLE srq,
                     DAT_EP_HANDLE* ep) {
    const std::shared_lock guard(new_handles);
    const DAT_EP_ATTR attr = attributes();
    return srq ? dat_ep_create_with_srq(ia, side.pz, receives, requests, side.connections, srq,
                                        &attr, ep)
               : dat_ep_create(ia, side.pz, receives, requests, side.connections, &attr, ep);
  }

  Side side;
  DAT_IA_HANDLE ia = side.ia;  // which the close leaves as it is
  const Listener listener = side.listen(side.arrivals);
  DAT_CNO_HANDLE cno = side.make_cno();
  const bool has_rmrs = side.has_rmrs(DAT_RMR_SCOPE_PZ);
  std::array<Exhibits, kWorkers> exhibits{};
  // A freed handle comes to name a new object. Whoever holds this alone keeps that from happening
  // to endpoints and EVDs.
  std::shared_mutex new_handles;
  std::atomic<bool> closing{false};
  std::atomic<int> merges{0};

 private:
  std::mutex mutex_;
  std::condition_variable delivery_;
  std::map<DAT_EP_HANDLE, std::deque<DAT_EVENT_NUMBER>> mail_;
};

// A merger's endpoint may still use the object.
void free_once_unused(DAT_RETURN (*free)(DAT_HANDLE), DAT_HANDLE object, Where where = Where()) {
  DAT_RETURN code = DAT_SUCCESS;
  eventually([&] { return !is(code = free(object), DAT_INVALID_STATE); }, where);
  expect_success(code, "the free", where);
}

// One connection of a worker, with both ends, from fresh EVDs to their free.
class Job {
 public:
  static constexpr std::size_t kLongest = 16 * kPage;
  static constexpr std::size_t kSource = 0, kMessage = kLongest, kTarget = 2 * kLongest,
                               kReadBack = 3 * kLongest, kMemory = 4 * kLongest;

  Job(Commons& commons, Exhibits& exhibits, const Memory& pages)
      : commons_(commons), exhibits_(exhibits), memory_(pages) {}

  void run() {
    make_objects();
    connect();
    for (std::size_t rounds = 1 + random_below(8); rounds > 0; --rounds) transfer();
    end_under_way();
    free_objects();
  }

 private:
  enum class Waits { Polling, OnEvd, OnCno };

  void make_objects() {
    DAT_PZ_HANDLE pz = commons_.side.pz;
    DAT_CNO_HANDLE cno = waits_ == Waits::OnCno ? commons_.cno : nullptr;
    exhibits_.receives = receives_ = commons_.make_evd(cno);
    exhibits_.requests = requests_ = commons_.make_evd(cno);
    OK(dat_lmr_create(commons_.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory_.bytes}, memory_.size,
                      pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &memory_.lmr, &memory_.lmr_context,
                      &memory_.rmr_context, nullptr, nullptr));
    exhibits_.lmr = memory_.lmr;
    if (commons_.has_rmrs) OK(dat_rmr_create(pz, &rmr_));
    exhibits_.rmr = rmr_;
    DAT_SRQ_ATTR depth{kDepth, 1, 0};
    if (random_below(3) == 0) OK(dat_srq_create(commons_.ia, pz, &depth, &srq_));
    exhibits_.srq = srq_;
    OK(commons_.make_ep(receives_, requests_, nullptr, &sender_));
    OK(commons_.make_ep(receives_, requests_, srq_, &receiver_));
    exhibits_.sender = sender_;
  }

  void connect() {
    for (DAT_EP_HANDLE ep : {sender_, receiver_}) commons_.watch(ep);
    OK(start_connect(sender_, commons_.listener.destination,
                     {reinterpret_cast<const char*>(&receiver_), sizeof receiver_}));
    for (DAT_EP_HANDLE ep : {sender_, receiver_}) {
      EXPECT(commons_.next_connection_event(ep) == DAT_CONNECTION_EVENT_ESTABLISHED);
    }
  }

  // A write, perhaps through a window, a read of what it wrote, and a send.
  void transfer() {
    const std::size_t length = 1 + random_below(random_below(4) == 0 ? kLongest : 100);
    const std::uint64_t seed = random_below(1'000'000);
    memory_.fill(kSource, length, seed);
    DAT_RMR_TRIPLET target = memory_.remote(kTarget, length);
    // On iWARP the side that connected goes first.
    if (rmr_ && next_cookie_ != 0 && random_below(2) == 0) {
      const DAT_LMR_TRIPLET range = memory_.local(kTarget, length);
      OK(dat_rmr_bind(rmr_, memory_.lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, receiver_,
                      cookie_of(note_post(requests_)), DAT_COMPLETION_DEFAULT_FLAG,
                      &target.rmr_context));
      reap_all(true);
    }
    const DAT_LMR_TRIPLET message = memory_.local(kMessage, length);
    const DAT_LMR_TRIPLET source = memory_.local(kSource, length);
    OK(srq_ ? post_shared(srq_, message, note_post(receives_))
            : post_receive(receiver_, message, note_post(receives_)));
    OK(post_write(sender_, source, target, note_post(requests_)));
    OK(post_read(sender_, memory_.local(kReadBack, length), target, note_post(requests_)));
    dawdle(200);
    OK(post_send(sender_, source, note_post(requests_)));
    reap_all(true);
    for (const std::size_t place : {kMessage, kTarget, kReadBack}) {
      EXPECT(memory_.holds(place, length, seed));
    }
  }

  void end_under_way() {
    OK(post_receive(sender_, memory_.local(kMessage, 8), note_post(receives_)));
    for (int write = 0; write < 3; ++write) {
      OK(post_write(sender_, memory_.local(kSource, kLongest), memory_.remote(kTarget, kLongest),
                    note_post(requests_)));
    }
    const bool by_sender = random_below(2) == 0;
    DAT_EP_HANDLE first = by_sender ? sender_ : receiver_, second = by_sender ? receiver_ : sender_;
    const std::size_t way = random_below(3);
    if (way != 0) {
      OK(dat_ep_disconnect(first, way == 1 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
      await_ending(first);
    }
    OK(dat_ep_free(first));
    await_ending(second);
    reap_all(false);
    OK(dat_ep_free(second));
  }

  void await_ending(DAT_EP_HANDLE ep) {
    const DAT_EVENT_NUMBER number = commons_.next_connection_event(ep);
    EXPECT(number == DAT_CONNECTION_EVENT_DISCONNECTED || number == DAT_CONNECTION_EVENT_BROKEN);
  }

  void free_objects() {
    if (rmr_) OK(dat_rmr_free(rmr_));
    OK(dat_lmr_free(memory_.lmr));
    if (srq_) free_once_unused(dat_srq_free, srq_);
    for (DAT_EVD_HANDLE evd : {receives_, requests_}) {
      expect_empty(evd);
      free_once_unused(dat_evd_free, evd);
    }
  }

  // Returns the cookie of a post that is to complete on `evd`.
  std::uint64_t note_post(DAT_EVD_HANDLE evd) {
    outstanding_[next_cookie_] = evd;
    return next_cookie_++;
  }

  void reap_all(bool must_succeed) {
    while (!outstanding_.empty()) {
      const DAT_EVENT event = take_event(outstanding_.begin()->second);
      const bool is_bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
      EXPECT(is_bind || event.event_number == DAT_DTO_COMPLETION_EVENT);
      const auto& bind = event.event_data.rmr_completion_event_data;
      const Completion& done = event.event_data.dto_completion_event_data;
      const auto post = outstanding_.extract((is_bind ? bind.user_cookie : done.user_cookie).as_64);
      expect(post && post.mapped() == event.evd_handle, "a post to complete once, on its own EVD");
      EXPECT(!must_succeed || (is_bind ? bind.status : done.status) == DAT_DTO_SUCCESS);
    }
  }

  DAT_EVENT take_event(DAT_EVD_HANDLE evd) const {
    if (waits_ == Waits::OnEvd) return next_event(evd);
    DAT_EVENT event;
    eventually([&] {
      // Another worker may take the trigger, so the wait is short.
      constexpr DAT_TIMEOUT kNap = 500;
      DAT_RETURN code = dat_evd_dequeue(evd, &event);
      for (int again = 0; again < 20 && is(code, DAT_QUEUE_EMPTY); ++again) {
        DAT_EVD_HANDLE hint = nullptr;
        if (waits_ == Waits::OnCno) dat_cno_wait(commons_.cno, kNap, &hint);
        code = dat_evd_dequeue(evd, &event);
      }
      if (!is(code, DAT_QUEUE_EMPTY)) OK(code);
      return code == DAT_SUCCESS;
    });
    return event;
  }

  Commons& commons_;
  Exhibits& exhibits_;
  Memory memory_;
  const Waits waits_ = static_cast<Waits>(random_below(3));
  DAT_EVD_HANDLE receives_ = nullptr, requests_ = nullptr;
  DAT_EP_HANDLE sender_ = nullptr, receiver_ = nullptr;
  DAT_SRQ_HANDLE srq_ = nullptr;
  DAT_RMR_HANDLE rmr_ = nullptr;
  std::uint64_t next_cookie_ = 0;
  std::map<std::uint64_t, DAT_EVD_HANDLE> outstanding_;
};

const Exhibits& some_exhibits(const Commons& commons) {
  return commons.exhibits.at(random_below(kWorkers));
}

// False if an object was freed first.
bool was_in_time(DAT_RETURN code, Where where = Where()) {
  if (!is(code, DAT_INVALID_HANDLE)) expect_success(code, "a call that races a free", where);
  return code == DAT_SUCCESS;
}

// Makes an endpoint on the EVDs and the SRQ of up to three workers, and moves it to those of
// others.
void merge(Commons& commons) {
  dawdle(1500);
  DAT_EP_PARAM change{};
  change.recv_evd_handle = some_exhibits(commons).receives;
  change.request_evd_handle = some_exhibits(commons).requests;
  DAT_EVD_HANDLE receives = some_exhibits(commons).receives;
  DAT_EVD_HANDLE requests = some_exhibits(commons).requests;
  if (!receives || !requests || !change.recv_evd_handle || !change.request_evd_handle) return;
  DAT_EP_HANDLE ep = nullptr;
  if (!was_in_time(commons.make_ep(receives, requests, some_exhibits(commons).srq, &ep))) return;
  ++commons.merges;
  const DAT_EP_PARAM_MASK masks[] = {
      DAT_EP_FIELD_RECV_EVD_HANDLE, DAT_EP_FIELD_REQUEST_EVD_HANDLE,
      DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE};
  was_in_time(dat_ep_modify(ep, masks[random_below(std::size(masks))], &change));
  OK(dat_ep_free(ep));
}

// Calls that change nothing, since a stale handle may name another worker's object by now.
void query_exhibits(const Commons& commons) {
  dawdle(300);
  const Exhibits& exhibits = some_exhibits(commons);
  DAT_EP_PARAM ep;
  DAT_EVD_PARAM evd;
  DAT_SRQ_PARAM srq;
  DAT_LMR_PARAM lmr;
  DAT_RMR_PARAM rmr;
  DAT_COUNT buffers = 0;
  was_in_time(dat_ep_query(exhibits.sender, DAT_EP_FIELD_ALL, &ep));
  was_in_time(dat_ep_recv_query(exhibits.sender, &buffers, nullptr));
  was_in_time(dat_evd_query(exhibits.receives, DAT_EVD_FIELD_ALL, &evd));
  was_in_time(dat_evd_enable(exhibits.requests));
  was_in_time(dat_srq_query(exhibits.srq, DAT_SRQ_FIELD_ALL, &srq));
  was_in_time(dat_lmr_query(exhibits.lmr, DAT_LMR_FIELD_ALL, &lmr));
  was_in_time(dat_rmr_query(exhibits.rmr, DAT_RMR_FIELD_ALL, &rmr));
}

// One thread posts and dequeues, while another ties its endpoint to a worker and frees it.
void free_under_posts(Commons& commons) {
  dawdle(10'000);
  DAT_EVD_HANDLE evd = commons.make_evd();
  DAT_EP_HANDLE ep = nullptr;
  OK(commons.make_ep(evd, evd, nullptr, &ep));
  int balance = 0;
  const auto dequeue = [&] {
    DAT_EVENT event;
    const DAT_RETURN code = dat_evd_dequeue(evd, &event);
    if (is(code, DAT_QUEUE_EMPTY)) return false;
    OK(code);
    --balance;
    return true;
  };
  {
    const std::lock_guard guard(commons.new_handles);
    Thread freer([&] {
      DAT_EP_PARAM change{};
      change.request_evd_handle = some_exhibits(commons).requests;
      if (change.request_evd_handle) {
        was_in_time(dat_ep_modify(ep, DAT_EP_FIELD_REQUEST_EVD_HANDLE, &change));
      }
      OK(dat_ep_free(ep));
    });
    for (bool exists = true; exists; dequeue()) {
      const DAT_RETURN code = post_receive(ep, commons.side.memory.local(0, 8), 0);
      if (is(code, DAT_INSUFFICIENT_RESOURCES)) {
        sched_yield();
        continue;
      }
      exists = was_in_time(code);
      balance += exists ? 1 : 0;
      dawdle(20);
    }
    freer.join();
  }
  while (dequeue()) continue;
  expect(balance == 0, "each receive to be flushed once");
  free_once_unused(dat_evd_free, evd);
}

// Returns how many endpoints the mergers made.
int work_until_closed(int jobs_each) {
  Commons commons;
  std::array<std::atomic<int>, kWorkers> jobs{};
  std::deque<Thread> threads;
  const auto keep_doing = [&](const std::function<void()>& step) {
    threads.emplace_back([&commons, step] {
      try {
        for (;;) step();
      } catch (const std::exception&) {
        if (!commons.closing) throw;
      }
    });
  };
  for (int worker = 0; worker < kWorkers; ++worker) {
    keep_doing([&, worker, pages = commons.side.allocate(Job::kMemory)] {
      Job(commons, commons.exhibits.at(worker), pages).run();
      ++jobs.at(worker);
    });
  }
  keep_doing([&] { commons.accept_request(); });
  keep_doing([&] { commons.deliver_connection_event(); });
  keep_doing([&] { free_under_posts(commons); });
  // To these a closed IA is only more freed handles, so they are told.
  std::atomic<bool> closed{false};
  for (int meddler = 0; meddler <= kMergers; ++meddler) {
    keep_doing([&, meddler] {
      EXPECT(!closed);
      meddler < kMergers ? merge(commons) : query_exhibits(commons);
    });
  }

  while (std::ranges::any_of(jobs, [&](int done) { return done < jobs_each; }) &&
         std::ranges::none_of(threads, &Thread::finished)) {
    usleep(1000);
  }
  CHECK_NOTHROW(commons.close());
  closed = true;
  const auto start = std::chrono::steady_clock::now();
  for (Thread& thread : threads) CHECK_NOTHROW(thread.join());
  // No wait was left to its timeout.
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::microseconds(kPatience / 2));
  return commons.merges;
}

}  // namespace

TEST_CASE("eight threads post and free while others merge their EVDs, until an abrupt close",
          "[races][merges]") {
  const int jobs_each = Adapter().is_software() ? 12 : 3;
  repeat(4, 1, [&](int) { REQUIRE(work_until_closed(jobs_each) > 0); });
}

}  // namespace stress

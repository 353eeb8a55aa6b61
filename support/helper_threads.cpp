#include "support/helper_threads.hpp"

#include <cerrno>
#include <condition_variable>
#include <list>
#include <map>
#include <string>

namespace support {
namespace {

constexpr std::chrono::milliseconds kIdleLimit{200};

}  // namespace

// The pool's mutex guards it.
struct HelperThreads::Job {
  std::string peer;
  Errand::Call call;  // empty once started or withdrawn
  Task* report = nullptr;
  int result = 0;
};

class HelperThreads::Pool : public std::enable_shared_from_this<Pool> {
 public:
  // Returns whether more threads are wanted.
  bool submit(const std::shared_ptr<Job>& job) {
    Jobs one{job};
    std::unique_lock guard(mutex);
    const auto known = peers_.find(job->peer);
    if (known != peers_.end() && known->second.admitted == kMostCallsForOnePeer) {
      known->second.waiting.splice(known->second.waiting.end(), one);
      return false;
    }
    ++peers_[job->peer].admitted;
    ++admitted_;
    ready_.splice(ready_.end(), one);
    const bool short_of_threads = wants_thread();
    guard.unlock();
    work_.notify_one();
    return short_of_threads;
  }

  // Returns whether more are wanted.
  bool add_thread() {
    std::unique_lock guard(mutex);
    if (!wants_thread()) return false;
    try {
      std::thread([self = shared_from_this()] { self->serve(); }).detach();
    } catch (const std::exception&) {
      while (threads_ == 0 && !ready_.empty()) take_job(guard, false);
      return false;
    }
    ++threads_;
    return wants_thread();
  }

  void close() {
    const std::lock_guard guard(mutex);
    closed_ = true;
    work_.notify_all();
  }

  std::mutex mutex;

 private:
  // Lists, so that a helper thread never allocates.
  using Jobs = std::list<std::shared_ptr<Job>>;
  struct Peer {
    std::size_t admitted = 0;  // ready or running
    Jobs waiting;
  };

  bool wants_thread() const { return threads_ < std::min(admitted_, kMostThreads); }

  void serve() {
    pthread_setname_np(pthread_self(), "dapl-helper");
    std::unique_lock guard(mutex);
    for (;;) {
      work_.wait_for(guard, kIdleLimit, [this] { return closed_ || !ready_.empty(); });
      if (ready_.empty()) break;
      take_job(guard, true);
    }
    --threads_;
  }

  void take_job(std::unique_lock<std::mutex>& guard, bool may_block) {
    const std::shared_ptr<Job> job = std::move(ready_.front());
    ready_.pop_front();
    if (Errand::Call call = std::exchange(job->call, nullptr)) {
      guard.unlock();
      const int result = may_block ? call() : EAGAIN;
      call = nullptr;
      guard.lock();
      job->result = result;
      if (job->report != nullptr) job->report->schedule();
    }
    admit_next(peers_.find(job->peer));
  }

  void admit_next(std::map<std::string, Peer>::iterator peer) {
    Jobs& waiting = peer->second.waiting;
    if (!waiting.empty()) return ready_.splice(ready_.end(), waiting, waiting.begin());
    --admitted_;
    if (--peer->second.admitted == 0) peers_.erase(peer);
  }

  std::condition_variable work_;
  std::map<std::string, Peer> peers_;
  Jobs ready_;
  std::size_t admitted_ = 0;
  std::size_t threads_ = 0;
  bool closed_ = false;
};

HelperThreads::HelperThreads(const Strand& strand)
    : strand_(strand), pool_(std::make_shared<Pool>()), add_threads_(strand, [this] {
        if (pool_->add_thread()) add_threads_.schedule();
      }) {}

HelperThreads::~HelperThreads() { pool_->close(); }

Errand::Errand(HelperThreads& threads, std::span<const std::byte> peer, Call call, Done done)
    : pool_(threads.pool_),
      job_(std::make_shared<HelperThreads::Job>()),
      report_(threads.strand_, [job = job_, done = std::move(done)] { done(job->result); }) {
  job_->peer.assign(reinterpret_cast<const char*>(peer.data()), peer.size());
  job_->call = std::move(call);
  job_->report = &report_;
  if (pool_->submit(job_)) threads.add_threads_.schedule();
}

bool Errand::withdraw_if_waiting() {
  std::unique_lock guard(pool_->mutex);
  const Call call = std::exchange(job_->call, nullptr);
  guard.unlock();
  return call != nullptr;
}

void Errand::withdraw() {
  withdraw_if_waiting();
  const std::lock_guard guard(pool_->mutex);
  job_->report = nullptr;
}

}  // namespace support

// An open interface adapter: the device, the service thread, and the objects made on them.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "dapl/core/endpoints/event_order.hpp"
#include "dapl/core/objects/object.hpp"
#include "dapl/core/objects/provider_entry.hpp"
#include "dapl/transport/transport.hpp"

namespace dapl {

class Cno;
class Endpoint;
class Evd;
class Lmr;
class Rmr;
class ServicePoint;

inline constexpr std::uint32_t kMaxEvdLength = 1U << 20;
// Of each type of object that the device does not limit.
inline constexpr std::uint32_t kMaxObjects = 1U << 20;

// Work on an object that must not run inside the transport call or the poll that called for it.
class Unsettled : public Hook<Unsettled> {
 public:
  virtual void settle() = 0;

 protected:
  ~Unsettled() = default;
};

// What outlives an IA, because it must be destroyed without the lock.
struct ServiceThread {
  ServiceThread() : loop(lock.get()) {}
  explicit ServiceThread(support::Lock& shared) : lock(shared), loop(shared) {}

  SharedLock lock;
  support::EventLoop loop;
};

class Ia final : public Object, private transport::DeviceObserver {
 public:
  static constexpr Kind kKind = Kind::Ia;

  // Both take the lock themselves.
  static DAT_RETURN open(const char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                         DAT_IA_HANDLE* opened);
  static DAT_RETURN close(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags);

  Ia(Cell& cell, ProviderEntry& entry, const EntryFields& fields, support::Settings settings,
     ServiceThread& service);
  ~Ia() override;

  support::Lock& lock() const { return loop_.lock(); }
  support::EventLoop& loop() const { return loop_; }
  transport::Device& device() const { return *device_; }
  const transport::DeviceInfo& info() const { return device_->info(); }
  std::unique_ptr<transport::CompletionQueue> create_completion_queue();
  // For the side of a queue pair that has no EVD, and so no work.
  transport::CompletionQueue& idle_queue();
  support::Clock::duration spin_limit() const { return spin_limit_; }
  DAT_IA_ADDRESS_PTR address() { return address_.get(); }
  // The number by which the program knows this IA.
  DAT_IA_HANDLE public_handle() const;

  void query(DAT_IA_ATTR& attributes);
  void query(DAT_PROVIDER_ATTR& attributes);

  // Objects

  template <typename T, typename... Args>
  T& create(Args&&... arguments) {
    static_assert(alignof(T) <= alignof(Cell));
    Cell& cell = prepare_cell(cell_pool<T>, T::kKind);
    try {
      T& object = *new (&cell + 1) T(cell, std::forward<Args>(arguments)...);
      adopt(object, T::kKind);
      return object;
    } catch (const std::exception&) {
      cell.pool->give_back(cell);
      throw;
    }
  }

  template <typename T>
  void destroy(T& object) {
    destroy(object, T::kKind);
  }

  // Null unless `handle` is a live object of this type and this IA.
  template <typename T>
  T* find(DAT_HANDLE handle) const {
    auto* cell = static_cast<Cell*>(handle);
    const bool found = is_pointer(handle) && cell->provider == this->cell().provider &&
                       cell->holds(T::kKind, &lock()) && cell->ia == this;
    return found ? &cell->object<T>() : nullptr;
  }

  // As find, but throws DAT_INVALID_HANDLE with `subtype`.
  template <typename T>
  T& get(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype) const {
    if (T* found = find<T>(handle)) return *found;
    throw Error(failure(DAT_INVALID_HANDLE, subtype), "{} is no live {} of this IA",
                static_cast<const void*>(handle), name_of(T::kKind));
  }

  template <typename T>
  T* get_optional(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype) const {
    return handle == nullptr ? nullptr : &get<T>(handle, subtype);
  }

  // Each object enters and removes itself.
  struct Index {
    std::unordered_map<std::uint32_t, Lmr*> local_keys;
    std::unordered_map<std::uint32_t, Lmr*> remote_keys;
    std::unordered_map<std::uint32_t, Rmr*> window_keys;
    std::unordered_map<std::uint32_t, Endpoint*> queue_pairs;
    std::unordered_map<DAT_CONN_QUAL, ServicePoint*> qualifiers;
  } index;

  // Marks a call that releases the lock for a while. Closing the IA waits for it.
  class Busy {
   public:
    explicit Busy(Ia& ia) : ia_(ia) { ia_.busy_calls_.store(ia_.busy_calls_ + 1, kRelaxed); }
    ~Busy() {
      if (ia_.closing_) {
        // Sequentially consistent, or notify_one may look for a sleeper before the change shows.
        --ia_.busy_calls_;
        ia_.busy_calls_.notify_one();
      } else {
        ia_.busy_calls_.store(ia_.busy_calls_ - 1, kRelaxed);
      }
    }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;

   private:
    static constexpr auto kRelaxed = std::memory_order_relaxed;
    Ia& ia_;
  };

  bool closing() const { return closing_; }

  // Progress

  // Has `work` done by the next settle(), at the latest on the service thread.
  void defer(Unsettled& work);
  void settle() {
    if (!unsettled_.empty()) [[unlikely]] {
      settle_all();
    }
  }
  EventOrder& event_order() { return event_order_; }
  // Takes in what the completion queues hold, so that counts and states are current.
  void catch_up();
  // While any endpoint asks, completions are looked at now and then, even if the program does not.
  void keep_sweeping(bool wanted);

  // Before a CNO gets a proxy agent, so that call_agent() never allocates.
  void make_room_for_agent();
  // Calls a CNO's proxy agent from the service thread, without the lock.
  void call_agent(const Cno& cno, DAT_OS_WAIT_PROXY_AGENT agent, DAT_EVD_HANDLE evd);
  // Those that have not begun. The program may free their instance data next.
  void cancel_agent_calls(const Cno& cno);

  // Async events

  Evd* async_evd() const { return async_evd_; }
  void lose_async_evd() { async_evd_ = nullptr; }
  void post_async(DAT_EVENT_NUMBER number, DAT_HANDLE about, DAT_COUNT reason);

  std::array<std::uint64_t, DCNT_IA_ALL_COUNTERS> counters{};
  // Whether the program has started the link counters, and the port's totals at the last look.
  bool link_counting = false;
  std::array<std::uint64_t, DCNT_IA_ALL_COUNTERS> link_baseline{};
  void count(DAT_IA_COUNTERS counter) override { ++counters[counter]; }

  // Where dat_psp_create_any looks first, and the number of the latest bind.
  DAT_CONN_QUAL next_free_qualifier = 0;
  std::uint32_t bind_serial = 0;

 private:
  struct Family {
    support::List<Object> members;
    std::uint32_t size = 0;
  };
  struct AgentCall {
    const Cno* cno;  // null once cancelled
    DAT_OS_WAIT_PROXY_AGENT agent;
    DAT_EVD_HANDLE evd;
  };

  Family& family(Kind kind) { return families_.at(static_cast<std::size_t>(kind)); }
  std::uint32_t limit_of(Kind kind) const;
  Cell& prepare_cell(CellPool& pool, Kind kind);
  void adopt(Object& object, Kind kind);
  void destroy(Object& object, Kind kind);
  void destroy_family(Kind kind);

  void require_unused();
  void dismiss_callers();
  void destroy_objects();
  void name_attributes();

  void settle_all();
  void sweep();
  void run_agents();

  void on_queue_pair_failed(std::uint32_t number, std::string_view cause) override;
  void on_shared_queue_low(const transport::SharedReceiveQueue& queue) override;
  void on_shared_queue_failed(const transport::SharedReceiveQueue& queue,
                              std::string_view cause) override;
  void on_completion_queue_failed(const transport::CompletionQueue& queue,
                                  std::string_view cause) override;
  void on_port_lost(std::string_view cause) override;
  void on_port_restored() override;

  ProviderEntry& entry_;
  std::string parameters_;
  support::Settings settings_;
  support::Clock::duration spin_limit_;
  std::unique_ptr<ServiceThread> service_;
  support::EventLoop& loop_;

  std::array<Family, kKindCount> families_;
  Evd* async_evd_ = nullptr;
  bool async_overflowed_ = false;
  bool closing_ = false;
  std::atomic<std::uint32_t> busy_calls_ = 0;

  HookedList<Unsettled, Unsettled> unsettled_;
  support::Task settling_;
  EventOrder event_order_;
  std::uint32_t sweep_wishes_ = 0;
  support::Timer sweeping_;
  std::vector<AgentCall> agent_calls_;
  support::Task calling_agents_;

  support::SocketAddress address_;
  std::vector<DAT_NAMED_ATTR> named_attributes_;
  // Last, because the device reports to the members above until it is gone.
  std::unique_ptr<transport::Device> device_;
  std::unique_ptr<transport::CompletionQueue> idle_queue_;
};

}  // namespace dapl

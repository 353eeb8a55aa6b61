// The way from a C call into an object: check the handle, take the lock, keep exceptions in.
#pragma once

#include <type_traits>

#include "dapl/core/objects/ia.hpp"
#include "support/thread.hpp"

namespace dapl {

void add_ia_calls(DAT_PROVIDER& table);
void add_memory_calls(DAT_PROVIDER& table);
void add_event_calls(DAT_PROVIDER& table);
void add_endpoint_calls(DAT_PROVIDER& table);
void add_post_calls(DAT_PROVIDER& table);
void add_service_point_calls(DAT_PROVIDER& table);

inline bool lends_lock() { return transport::kProvider.calls_for_a_loan != nullptr; }

// Holds the lock of a handle's IA for one call. The registry found this library through the
// handle, so it is one of our cells, though perhaps freed or of another type.
template <typename T, typename Hold = support::PlainHold>
class Entered {
 public:
  [[gnu::always_inline]] explicit Entered(DAT_HANDLE handle, Kind kind = T::kKind)
      : cell_(static_cast<Cell*>(handle)), lock_(cell_->lock.load(std::memory_order_relaxed)) {
    if (!Hold::acquire(*lock_)) [[unlikely]] {
      lock_ = nullptr;
    } else if (!cell_->holds(kind, lock_)) [[unlikely]] {
      Hold::unlock(*std::exchange(lock_, nullptr));
    }
  }
  // Takes over `held`, the lock that the handle named a moment ago.
  [[gnu::always_inline]] Entered(DAT_HANDLE handle, support::Lock& held)
      : cell_(static_cast<Cell*>(handle)), lock_(&held) {
    if (!cell_->holds(T::kKind, lock_)) [[unlikely]] {
      Hold::unlock(*std::exchange(lock_, nullptr));
    }
  }
  [[gnu::always_inline]] ~Entered() {
    if (lock_ != nullptr) Hold::unlock(*lock_);
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

  void leave_to_return() { std::exchange(lock_, nullptr)->unlock_to_return(); }

  explicit operator bool() const { return lock_ != nullptr; }
  T& operator*() const { return cell_->object<T>(); }
  T* operator->() const { return &**this; }

 private:
  Cell* cell_;
  support::Lock* lock_;
};

[[gnu::cold]] DAT_RETURN refuse_handle(const char* call, DAT_HANDLE handle, Kind wanted);
// Logs `error` under the name of `call`, and returns its DAT code.
[[gnu::cold]] DAT_RETURN report(const char* call, const std::exception& error);
[[gnu::cold]] DAT_RETURN report_failed_open(const char* name, const std::exception& error);

// Runs a control call, which may throw. `body` returns a code, or nothing for success.
template <auto kReport = report, typename Body>
DAT_RETURN guarded(const char* call, Body body) {
  const support::CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return DAT_SUCCESS;
    } else {
      return body();
    }
  } catch (const std::exception& error) {
    return kReport(call, error);
  }
}

// How programs tend to make a call.
enum class Habit : std::uint8_t { Alone, InRuns };

template <typename T, Habit kHabit = Habit::Alone, typename Body>
DAT_RETURN with(const char* call, DAT_HANDLE handle, Body body) {
  Entered<T> object(handle);
  if (!object) return refuse_handle(call, handle, T::kKind);
  const DAT_RETURN code = guarded(call, [&] {
    object->ia().settle();
    return body(*object);
  });
  if constexpr (kHabit == Habit::InRuns) object.leave_to_return();
  return code;
}

// Runs a data path call, which never throws or releases the lock.
template <typename T, typename Body>
[[gnu::always_inline]] inline DAT_RETURN quickly_with(const char* call, DAT_HANDLE handle,
                                                      Body body) {
  const Entered<T, support::BriefHold> object(handle);
  if (!object) [[unlikely]] {
    return refuse_handle(call, handle, T::kKind);
  }
  return body(*object);
}

// The place for a result, checked before anything changes.
template <typename Result>
Result& output(Result* pointer, int position) {
  if (pointer == nullptr) throw Error(bad_argument(position), "argument {} is NULL", position);
  return *pointer;
}

template <typename Result, typename Value>
void set_optional(Result* pointer, Value value) {
  if (pointer != nullptr) *pointer = value;
}

// The shape of most dat_*_query calls. Programs pass sloppy masks, so all fields are filled.
template <typename T, Habit kHabit = Habit::Alone, typename Parameters>
DAT_RETURN query_object(const char* call, DAT_HANDLE handle, Parameters* parameters) {
  return with<T, kHabit>(call, handle, [&](T& object) { output(parameters, 3) = object.query(); });
}

}  // namespace dapl

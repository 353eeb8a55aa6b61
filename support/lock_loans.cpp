// Lending the lock to one thread, and getting it back. tests/models/loan.pml checks the protocol.
#include <thread>
#include <utility>

#include "support/kernel.hpp"
#include "support/lock.hpp"
#include "support/thread.hpp"

namespace support {
namespace {

// Lets a borrower on this thread's CPU return the lock, so that no other CPU is interrupted.
constexpr timespec kGrace{.tv_sec = 0, .tv_nsec = 50'000};

// A recall may cost its contender that long. A loan that served this share of the calls that earn
// one was worth it, and is renewed.
constexpr std::uint32_t kShareForRenewal = 8;

}  // namespace

bool Lock::prepare_for_loans() {
  return kernel::membarrier(kernel::Barrier::RegisterPrivateExpedited) == 0;
}

void Lock::allow_loans(std::uint32_t calls) {
  Front front = vacant_front();
  calls_for_a_loan_.store(calls, std::memory_order_relaxed);
  calls_in_a_row_ = 0;
  front_.compare_exchange_strong(front, vacant_front(), std::memory_order_relaxed);
}

bool Lock::lend_if_earned() {
  const std::uint32_t calls_for_a_loan = calls_for_a_loan_.load(std::memory_order_relaxed);
  if (calls_for_a_loan == 0) return false;
  const void* const caller = this_thread();
  if (std::exchange(last_caller_, caller) != caller) calls_in_a_row_ = 0;

  // An earlier borrower may still write `borrowing_`, until it has crossed out its own name.
  if (borrower_.load(std::memory_order_relaxed) == caller) {
    borrower_.store(nullptr, std::memory_order_release);
  }
  if (++calls_in_a_row_ < calls_for_a_loan || wanted() ||
      borrower_.load(std::memory_order_acquire) != nullptr) {
    return false;
  }
  calls_in_a_row_ = 0;
  borrower_doubted_.store(false, std::memory_order_relaxed);
  borrower_.store(caller, std::memory_order_relaxed);
  state_.store(kLent, std::memory_order_release);
  if (wanted()) wake_front();
  return true;
}

// Not from inside a call, where a signal handler would be.
bool Lock::end_own_loan() {
  if (borrower_.load(std::memory_order_relaxed) != this_thread() ||
      borrowing_.load(std::memory_order_relaxed)) {
    return false;
  }
  std::uint32_t state = state_.load(std::memory_order_relaxed);
  while (is_loan(state) && !state_.compare_exchange_weak(state, kHeld, std::memory_order_acquire)) {
  }
  borrower_.store(nullptr, std::memory_order_release);
  if (!is_loan(state)) return false;
  const std::uint32_t calls_for_a_loan = calls_for_a_loan_.load(std::memory_order_relaxed);
  const bool renewed = state == kRecalled && calls_in_a_row_ > calls_for_a_loan / kShareForRenewal;
  calls_in_a_row_ = renewed ? calls_for_a_loan : 0;
  return true;
}

bool Lock::take_after_grace() {
  front_.store(Front::Sleeping, std::memory_order_seq_cst);
  sleep_while(kRecalled, kGrace);
  return take_from_borrower();
}

// Only the front recalls, so the loan that it takes is the one that it fenced.
bool Lock::take_from_borrower() {
  if (state_.load(std::memory_order_relaxed) != kRecalled ||
      borrowing_.load(std::memory_order_relaxed)) {
    return false;
  }
  fence_all_threads();
  std::uint32_t expected = kRecalled;
  if (borrowing_.load(std::memory_order_acquire) ||
      !state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire)) {
    return false;
  }
  calls_in_a_row_ = 0;
  return true;
}

void Lock::fence_all_threads() {
  if (kernel::membarrier(kernel::Barrier::PrivateExpedited) == 0) return;
  // A seccomp filter that came after the loan. No CPU keeps a store to itself for this long.
  calls_for_a_loan_.store(0, std::memory_order_relaxed);
  const CancelState uncancellable(PTHREAD_CANCEL_DISABLE);
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace support

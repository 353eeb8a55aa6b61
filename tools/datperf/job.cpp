#include "tools/datperf/job.hpp"

#include <algorithm>

namespace datperf {
namespace {

// Of a longer run, the latest are kept.
constexpr std::uint64_t kMaxSamples = 1U << 22;

std::uint64_t within(std::uint64_t value, std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most) client::fail("the client's options are out of range");
  return value;
}

}  // namespace

Shape Shape::from(const client::Words& words) {
  return {.largest_size = within(words.at(0), 8, kMaxSize),
          .endpoints = within(words.at(1), 1, kMaxEndpoints),
          .idle_endpoints = within(words.at(2), 0, kMaxEndpoints),
          .depth = within(words.at(3), 1, kMaxDepth),
          .waits = words.at(4),
          .target = static_cast<Target>(within(words.at(5), 0, kTargetNames.size())),
          .polling_ms = within(words.at(6), 0, kMaxPollingMs),
          .lead_size = within(words.at(7), 0, kMaxSize)};
}

Job Job::from(const client::Words& words, const Shape& shape) {
  return {.test = static_cast<Test>(within(words.at(0), 0, kTestNames.size())),
          .operation = static_cast<Operation>(within(words.at(1), 0, kOperationNames.size() - 1)),
          .size = within(words.at(2), 1, shape.largest_size),
          .iterations = within(words.at(3), 0, kMaxIterations),
          .signal_every = within(words.at(4), 1, shape.depth)};
}

Stopwatch::Stopwatch(std::uint64_t iterations, int legs)
    : samples_(std::clamp<std::uint64_t>(iterations, 1, kMaxSamples)),
      legs_(legs),
      start_(client::Clock::now()),
      last_(start_) {}

void Stopwatch::resume() {
  const client::Clock::time_point now = client::Clock::now();
  start_ += now - last_;
  last_ = now;
}

Result Stopwatch::finish() {
  for (float& sample : samples_) sample /= static_cast<float>(legs_);
  return {std::chrono::duration<double>(last_ - start_).count() / legs_, std::move(samples_)};
}

}  // namespace datperf

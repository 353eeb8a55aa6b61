#include "tools/datperf/report.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "tools/common/program.hpp"

namespace datperf {
namespace {

// In microseconds; empty without samples.
std::string percentile(std::vector<float>& samples, std::size_t percent) {
  if (samples.empty()) return {};
  const auto place = samples.begin() + static_cast<std::ptrdiff_t>(samples.size() * percent / 100);
  std::nth_element(samples.begin(), place, samples.end());
  return client::text("{:.3f}", *place * 1e6);
}

}  // namespace

Row Row::of(const Job& job, const Shape& shape) {
  const bool transfers = job.test != Test::Connect && job.test != Test::Register;
  return {.test = kTestNames.at(static_cast<std::size_t>(job.test)),
          .operation = transfers ? kOperationNames.at(static_cast<std::size_t>(job.operation)) : "",
          .size = job.test == Test::Connect ? 0 : job.size,
          .endpoints = shape.endpoints,
          .iterations = job.iterations};
}

Report::Report(const std::string& csv_path) : csv_path_(csv_path) {
  if (csv_path.empty()) return;
  csv_.open(csv_path);
  if (!csv_) client::refuse("cannot write {}: {}", csv_path, support::errno_text(errno));
  csv_ << "test,operation,bytes,endpoints,iterations,mean_us,median_us,p99_us,mb_per_s,per_s\n";
}

void Report::add(const Row& row, Result result) {
  const auto [test, operation, size, endpoints, iterations] = row;
  const double rate = static_cast<double>(iterations) / result.seconds;
  const double megabytes = rate * static_cast<double>(size) / 1e6;
  const std::string median = percentile(result.samples, 50);
  const std::string tail = percentile(result.samples, 99);

  if (!std::exchange(has_heading_, true)) {
    client::say("{:<10} {:<10} {:>10} {:>11} {:>11} {:>11} {:>11} {:>12}", "test", "operation",
                "bytes", "iterations", "median us", "p99 us", "MB/s", "per second");
  }
  client::say("{:<10} {:<10} {:>10} {:>11} {:>11} {:>11} {:>11.1f} {:>12.0f}", test, operation,
              size, iterations, median, tail, megabytes, rate);
  if (!csv_.is_open()) return;
  csv_ << client::text("{},{},{},{},{},{:.4f},{},{},{:.3f},{:.1f}\n", test, operation, size,
                       endpoints, iterations, 1e6 / rate, median, tail, megabytes, rate);
  if (!csv_.flush()) client::fail("cannot write {}: {}", csv_path_, support::errno_text(errno));
}

Usage Usage::now() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return {resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1024,
          static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
}

}  // namespace datperf

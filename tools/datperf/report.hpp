// Results as a table for people, and as CSV for programs.
#pragma once

#include <fstream>
#include <string>

#include "tools/datperf/job.hpp"

namespace datperf {

// What a result is of.
struct Row {
  std::string_view test;
  std::string_view operation;
  std::uint64_t size;
  std::uint64_t endpoints;
  std::uint64_t iterations;

  static Row of(const Job& job, const Shape& shape);
};

class Report {
 public:
  // With an empty `csv_path` there is only the table.
  explicit Report(const std::string& csv_path);

  void add(const Row& row, Result result);

 private:
  std::string csv_path_;
  std::ofstream csv_;
  bool has_heading_ = false;
};

// The process's resident memory and processor time, for what idle connections cost.
struct Usage {
  double resident_kib;
  double cpu_seconds;

  static Usage now();
};

}  // namespace datperf

#include "tests/dapltest/threads.hpp"

#include <exception>
#include <thread>
#include <vector>

namespace dapltest {

void Threads::run(std::size_t count, const Task& body, const Task& abandon) {
  std::exception_ptr first_failure;
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      threads.emplace_back([&, index] {
        try {
          body(index);
        } catch (const std::exception&) {
          if (!failed_.exchange(true)) first_failure = std::current_exception();
        }
        if (abandon && failed()) abandon(index);
      });
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace dapltest

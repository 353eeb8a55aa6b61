// Posts signalled 8-byte writes in batches of 64 and dequeues their completions, for callgrind to
// count the instructions. It waits for each batch to finish, so that no dequeue comes up empty.
//
//   write_batches IA COUNT
#include <future>
#include <thread>

#include "tools/common/buffer.hpp"
#include "tools/common/endpoint.hpp"
#include "tools/common/program.hpp"

namespace {

constexpr int kBatch = 64;
constexpr DAT_CONN_QUAL kFirstQualifier = 45400;

}  // namespace

extern "C" [[gnu::noinline]] void post_and_dequeue(const client::Endpoint& endpoint,
                                                   const client::EventQueue& completions,
                                                   const client::Buffer& buffer) {
  for (int posted = 0; posted < kBatch; ++posted)
    endpoint.write(buffer.segment(0, 8), buffer.remote().segment(8, 8));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  for (int taken = 0; taken < kBatch; ++taken) completions.complete("a write");
}

int main(int argc, char** argv) {
  return client::run_program("write_batches", [&] {
    if (argc != 3) client::refuse("usage: write_batches IA COUNT");
    const std::uint64_t count = client::parse_number(argv[2], "COUNT", kBatch, 1U << 30);
    const client::Adapter adapter(argv[1]);
    const client::Buffer buffer(adapter, 16);
    const client::EventQueue completions(adapter, 4 * kBatch, DAT_EVD_DTO_FLAG, client::Wait::Poll);
    client::Endpoint writer(adapter, completions, completions, {.requests = 2 * kBatch});
    client::Endpoint target(adapter, completions, completions);
    const client::Listener listener = client::Listener::from(adapter, kFirstQualifier);
    auto accepted = std::async(std::launch::async, [&] { target.accept(listener.next()); });
    writer.connect(adapter.address(), listener.qualifier());
    accepted.get();
    for (std::uint64_t done = 0; done < count; done += kBatch)
      post_and_dequeue(writer, completions, buffer);
    writer.disconnect();
    target.await_disconnect();
  });
}

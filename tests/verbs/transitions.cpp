// Changes of a queue pair's state that the lab's devices never need, or never refuse.
#include <dlfcn.h>

#include <deque>
#include <mutex>
#include <thread>

#include "dapl/providers/ibverbs/queue_pair.hpp"
#include "tests/verbs/bare_device.hpp"
#include "tests/verbs/rig.hpp"

namespace {

// What one queue pair pretends.
struct Pretence {
  const ibv_qp* pair = nullptr;
  std::deque<int> refusals;
  bool send_queue_failed = false;
};
thread_local Pretence pretence;

}  // namespace

extern "C" int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, "ibv_modify_qp"));
  if (qp != pretence.pair) return real(qp, attr, attr_mask);
  if (!pretence.refusals.empty()) {
    const int error = pretence.refusals.front();
    pretence.refusals.pop_front();
    return error;
  }
  if (!pretence.send_queue_failed) return real(qp, attr, attr_mask);
  pretence.send_queue_failed = attr->qp_state != IBV_QPS_RTS;
  return 0;
}

extern "C" int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask,
                            ibv_qp_init_attr* init_attr) {
  static const auto real =
      reinterpret_cast<decltype(&ibv_query_qp)>(dlsym(RTLD_NEXT, "ibv_query_qp"));
  const int result = real(qp, attr, attr_mask, init_attr);
  if (qp == pretence.pair && pretence.send_queue_failed) attr->qp_state = IBV_QPS_SQE;
  return result;
}

namespace {

using dapl::ibverbs::QueuePair;
namespace transport = dapl::transport;

struct DatagramPair {
  DatagramPair() { pretence.pair = pair.native(); }
  ~DatagramPair() { pretence = {}; }

  transport::QueuePairSpec spec() const {
    transport::QueuePairSpec wanted{};
    wanted.domain = domain.get();
    wanted.request_queue = wanted.receive_queue = queue.get();
    wanted.datagram = true;
    wanted.request_depth = 4;
    return wanted;
  }

  support::Settings settings{declared_settings::kScm, "", "test"};
  support::Lock lock;
  support::EventLoop loop{lock};
  rig::DeafObserver observer;
  std::lock_guard<support::Lock> held{lock};
  rig::BareDevice device{{"rxe0 1", settings, loop, observer}};
  std::unique_ptr<transport::ProtectionDomain> domain = device.create_domain();
  std::unique_ptr<transport::CompletionQueue> queue = device.create_completion_queue();
  QueuePair pair{device, spec()};
};

TEST_CASE_METHOD(DatagramPair, "A queue pair stops although memory is short for a moment") {
  pretence.refusals = {ENOMEM, ENOMEM, EAGAIN};
  pair.stop(false);
  CHECK(pair.has_failed());
}

TEST_CASE_METHOD(DatagramPair, "Stopping gives up at once on a lost device, and in time on any") {
  pretence.refusals = {EIO, EIO};
  pair.stop(false);
  CHECK(pretence.refusals.size() == 1);

  const rig::Messages messages;
  pretence.refusals.assign(100, ENOMEM);
  pair.stop(false);
  CHECK(!pretence.refusals.empty());
  CHECK(messages.text().find("cannot change the state of queue pair") != std::string::npos);
}

TEST_CASE_METHOD(DatagramPair, "A failed datagram's queue pair is made ready to send again") {
  const auto path =
      pair.create_address_handle(device.fabric().lid(), device.fabric().gid(), pair.number());
  const transport::Segment unregistered{
      .virtual_address = 4096, .segment_length = 512, .lmr_context = 0};
  transport::Request request{};
  request.id = 8;
  request.opcode = transport::Opcode::SendDatagram;
  request.segments = &unregistered;
  request.segment_count = 1;
  request.length = unregistered.segment_length;
  request.address_handle = path->native;
  request.remote_queue_pair = path->queue_pair;
  pretence.send_queue_failed = true;
  REQUIRE(pair.post_request(request) == DAT_SUCCESS);

  transport::Completion completion{};
  const auto deadline = support::Clock::now() + std::chrono::seconds(30);
  while (queue->poll(&completion, 1) == 0 && support::Clock::now() < deadline)
    std::this_thread::yield();
  CHECK((completion.id == request.id && completion.status != DAT_DTO_SUCCESS));
  CHECK(!pretence.send_queue_failed);
}

}  // namespace

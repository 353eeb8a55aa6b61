#include "tests/dapltest/worker.hpp"

#include <algorithm>

#include "tools/common/program.hpp"

namespace dapltest {
namespace {

// A cookie is the link's index, above the transfer's number on its queue.
constexpr int kIndexShift = 48;

constexpr Operation kClientSignal{.initiator = Side::Client, .segment_size = 0};
constexpr Operation kServerSignal{.initiator = Side::Server, .segment_size = 0};

// With -V three signals end each iteration. The server checks and refills its buffers after the
// first, the client after the second, and the third lets the server go on.
std::vector<Operation> with_signals(const Command& command) {
  std::vector<Operation> operations = command.operations;
  if (command.validate) {
    operations.insert(operations.end(), {kClientSignal, kServerSignal, kClientSignal});
  }
  return operations;
}

// Room for every operation and the greeting.
int queue_depth(const std::vector<Operation>& operations) {
  return static_cast<int>(operations.size()) + 1;
}

std::size_t buffer_size(const std::vector<Operation>& operations) {
  std::size_t bytes = 1;  // An empty region cannot be registered.
  for (const Operation& operation : operations) bytes += operation.bytes();
  return bytes;
}

client::EndpointShape shape_for(const std::vector<Operation>& operations, DAT_QOS qos) {
  std::size_t segments = 1;
  for (const Operation& operation : operations) segments = std::max(segments, operation.segments);
  const int depth = queue_depth(operations);
  return {.receives = depth, .requests = depth, .segments = static_cast<int>(segments), .qos = qos};
}

client::EventQueue queue_for(const Session& session, const std::vector<Operation>& operations) {
  return {session.adapter, queue_depth(operations) * static_cast<int>(session.command.width),
          DAT_EVD_DTO_FLAG, session.wait()};
}

}  // namespace

Worker::Link::Link(const Worker& worker, std::uint64_t index)
    : index(index),
      stream(worker.thread_ * worker.session_.command.width + index),
      buffer(worker.session_.adapter, buffer_size(worker.operations_)),
      endpoint(worker.session_.adapter, worker.receive_events_, worker.request_events_,
               shape_for(worker.operations_, worker.session_.command.qos)) {
  std::size_t offset = 0;
  for (const Operation& operation : worker.operations_) {
    areas.emplace_back(operation, worker.session_.side(), buffer, offset);
    if (areas.back().is_source()) areas.back().fill(stream, 0);
    offset += operation.bytes();
  }
  areas.emplace_back(kClientSignal, worker.session_.side(), buffer, offset);
}

Worker::Worker(Session& session, std::size_t thread)
    : session_(session),
      thread_(thread),
      operations_(with_signals(session.command)),
      receive_events_(queue_for(session, operations_)),
      request_events_(queue_for(session, operations_)) {}

void Worker::connect() {
  while (links_.size() < session_.command.width) {
    Link& link = links_.emplace_back(*this, links_.size());
    // On iWARP the side that accepted may not send first, so the client greets it.
    const Area& greeting = link.areas.back();
    if (greeting.is_receive()) post(link, greeting);
    for (const Area& area : std::span(link.areas).first(operations_.size())) {
      if (area.is_receive()) post(link, area);
    }
    link.peer = session_.channel.exchange(link.buffer.remote());
    session_.join(link.endpoint);
    if (greeting.is_receive()) {
      consume_receive(link);
    } else {
      post(link, greeting);
      reap_requests();
    }
  }
}

void Worker::iterate(std::uint64_t iteration) {
  const Command& command = session_.command;
  const std::size_t checkpoint = command.operations.size() + (session_.side() == Side::Client);
  for (std::size_t operation = 0; operation < operations_.size(); ++operation) {
    perform(operation, iteration);
    if (operation == checkpoint) check_and_refill(iteration);
  }
  if (command.debug > 1) client::say("thread {}: iteration {} done", thread_, iteration + 1);
}

void Worker::perform(std::size_t operation, std::uint64_t iteration) {
  const Area& typical = links_.front().areas[operation];
  if (typical.initiates()) {
    for (Link& link : links_) post(link, link.areas[operation]);
    if (!typical.operation().reap_late) reap_requests();
  } else if (typical.is_receive()) {
    for (Link& link : links_) {
      const Area& area = link.areas[operation];
      consume_receive(link);
      if (session_.command.validate) area.verify(link.stream, iteration);
      if (iteration + 1 < session_.command.iterations) post(link, area);
    }
    reap_requests();
  }
}

void Worker::check_and_refill(std::uint64_t iteration) {
  for (const Link& link : links_) {
    for (const Area& area : link.areas) {
      if (area.is_source()) {
        area.fill(link.stream, iteration + 1);
      } else if (!area.is_receive()) {
        area.verify(link.stream, iteration);
      }
    }
  }
}

void Worker::post(Link& link, const Area& area) {
  Outstanding& queue = area.is_receive() ? link.receives : link.requests;
  area.post(link.endpoint, link.peer, link.index << kIndexShift | queue.posted());
  queue.areas.push_back(&area);
}

void Worker::consume_receive(Link& link) {
  while (link.receives.completed == link.consumed) {
    take_completion(receive_events_, &Link::receives, "a receive");
  }
  ++link.consumed;
}

void Worker::reap_requests() {
  for (const Link& link : links_) {
    while (!link.requests.areas.empty()) {
      take_completion(request_events_, &Link::requests, "a request");
    }
  }
}

void Worker::take_completion(const client::EventQueue& queue, Outstanding Link::*which,
                             const char* what) {
  const DAT_EVENT event = queue.complete(what);
  const auto& done = client::transfer(event);
  const std::uint64_t index = done.user_cookie.as_64 >> kIndexShift;
  if (index >= links_.size() || done.ep_handle != links_[index].endpoint.get() ||
      (links_[index].*which).areas.empty()) {
    client::fail("{} with cookie {:#x} completed on an endpoint that did not post it", what,
                 done.user_cookie.as_64);
  }
  Outstanding& outstanding = links_[index].*which;
  client::expect_transfer(event, what, index << kIndexShift | outstanding.completed++,
                          outstanding.areas.front()->operation().bytes());
  outstanding.areas.pop_front();
}

void Worker::disconnect() {
  for (Link& link : links_) session_.part(link.endpoint);
}

}  // namespace dapltest

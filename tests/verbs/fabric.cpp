// The fabric's settings, as they reach a queue pair. These tests use the layer directly.
#include <arpa/inet.h>

#include "dapl/providers/ibverbs/queue_pair.hpp"
#include "tests/setting.hpp"
#include "tests/verbs/bare_device.hpp"
#include "tests/verbs/rig.hpp"

namespace {

using dapl::ibverbs::Fabric;
using dapl::ibverbs::Port;
using dapl::ibverbs::QueuePair;
using rig::BareDevice;
using rig::DeafObserver;
namespace transport = dapl::transport;

support::Settings scm_settings(std::string_view field) {
  return {declared_settings::kScm, field, "test"};
}

std::string source_address(const char* device, std::string_view field) {
  const Port port(device, 1);
  const ibv_gid gid = Fabric(port, scm_settings(field), std::nullopt).gid();
  std::array<char, INET6_ADDRSTRLEN> digits{};
  const std::string text = inet_ntop(AF_INET6, gid.raw, digits.data(), digits.size());
  return text.starts_with("::ffff:") ? text.substr(7) : text;
}

std::string refusal(const char* parameters, std::string_view field) {
  try {
    const Port port = Port::from_parameters(parameters);
    const Fabric fabric(port, scm_settings(field), std::nullopt);
  } catch (const dapl::Error& error) {
    return error.what();
  }
  return "(it opened)";
}

TEST_CASE("The GID with an IPv4 address is chosen, unless a setting says otherwise") {
  CHECK(source_address("rxe0", "") == "192.0.2.1");
  CHECK(source_address("rxe_bond", "") == "203.0.113.129");
  CHECK(source_address("rxe_spare", "").starts_with("203.0.113."));
  CHECK(source_address("rxe_spare", "scm_netdev=spare0") == "203.0.113.1");
  CHECK(source_address("rxe_spare", "scm_netdev=spare0.7") == "203.0.113.65");
  CHECK(source_address("rxe_spare", "gid_index=0").starts_with("fe80::"));
}

TEST_CASE("A device, port or setting that cannot be had is refused with the reason") {
  struct Case {
    const char* parameters;
    const char* settings;
    const char* reason;
  };
  for (const auto& [parameters, settings, reason] : {
           Case{"mlx5_0 1", "", "there is no RDMA device \"mlx5_0\"; this host has "},
           Case{"rxe0 2", "", "rxe0 has no port 2"},
           Case{"rxe0 one", "", "is not a device and a port number"},
           Case{"rxe0 1", "gid_index=200",
                "DAPL_GID_INDEX is 200, but rxe0 port 1 has GIDs only at 0, 1"},
           Case{"rxe0 1", "ib_pkey=0x8123", "rxe0 port 1 is not in partition 0x8123"},
           Case{"rxe0 1", "ib_sl=8", "DAPL_IB_SL is 8"},
       }) {
    const std::string text = refusal(parameters, settings);
    INFO(parameters << " " << settings << ": " << text);
    CHECK(text.find(reason) != std::string::npos);
  }
}

TEST_CASE("An MTU above the port's is held to it, and data moves") {
  for (const char* mtu : {"2048", "4096"}) {
    const Setting large("DAPL_IB_MTU", mtu);
    const rig::Messages messages;
    const client::Adapter adapter("spare-scm");
    CHECK(adapter.named("DAT_IB_TRANSPORT_MTU") == "1024");
    const bool warned = messages.text().find(
                            "but the active MTU of rxe_spare port 1 is 1024; "
                            "using 1024\n") != std::string::npos;
    CHECK(warned == (std::string_view(mtu) == "2048"));
    rig::check_works(adapter);
  }
}

TEST_CASE("The fabric's settings reach the queue pair") {
  const support::Settings settings = scm_settings(
      "ib_sl=3 tclass=104 ib_mtu=512 ib_pkey=0x7fff ack_timer=14 ack_retry=5 rnr_timer=9 "
      "rnr_retry=4 hop_limit=9");
  support::Lock lock;
  support::EventLoop loop(lock);
  DeafObserver observer(loop);
  const support::Joined held(lock);
  BareDevice device({"rxe0 1", settings, loop, observer});
  const auto domain = device.create_domain();
  const auto queue = device.create_completion_queue(nullptr, observer);
  transport::QueuePairSpec spec{};
  spec.observer = &observer;
  spec.domain = domain.get();
  spec.request_queue = spec.receive_queue = queue.get();
  spec.reads_in = spec.reads_out = 8;
  QueuePair pair(device, spec);

  const dapl::ibverbs::RemotePair itself{.lid = 0,
                                         .gid = device.fabric().gid(),
                                         .number = pair.number(),
                                         .mtu = device.fabric().mtu(),
                                         .reads_in = 2,
                                         .first_sequence_number = 1};
  REQUIRE(pair.prepare_to_receive(itself, [](int error) { CHECK(error == 0); }) == nullptr);
  REQUIRE(pair.prepare_to_send(itself) == 0);

  ibv_qp_attr found{};
  ibv_qp_init_attr unused{};
  REQUIRE(ibv_query_qp(pair.native(), &found, IBV_QP_STATE | IBV_QP_AV, &unused) == 0);
  CHECK(found.qp_state == IBV_QPS_RTS);
  CHECK(found.ah_attr.is_global == 1);
  CHECK(found.ah_attr.grh.traffic_class == 104);
  CHECK(found.path_mtu == IBV_MTU_512);
  CHECK(found.timeout == 14);
  CHECK(found.retry_cnt == 5);
  CHECK(found.min_rnr_timer == 9);
  CHECK(found.rnr_retry == 4);
  CHECK(found.max_rd_atomic == 2);
  CHECK(found.max_dest_rd_atomic == 8);
  // Soft-RoCE does not keep these two.
  const ibv_ah_attr path = device.fabric().path_to(0, device.fabric().gid());
  CHECK(path.sl == 3);
  CHECK(path.grh.hop_limit == 9);

  CHECK_FALSE(pair.has_failed());
  pair.stop(true);
  CHECK(pair.has_failed());
}

TEST_CASE("The rdma_cm provider honours its settings, and the link's counters see the result") {
  const client::Adapter adapter("tuned");
  CHECK(adapter.attributes().max_dto_per_ep == 100);
  const rig::End active(adapter);
  const rig::End passive(adapter);
  rig::join(adapter, active, passive);
  rig::pass_message(adapter, active, passive);

  const auto not_ready_failures = [&] {
    std::array<DAT_UINT64, DCNT_IA_ALL_COUNTERS> counters{};
    client::check(dat_query_counters(adapter.get(), DCNT_IA_ALL_COUNTERS, counters.data(), 0),
                  "query");
    return counters[DCNT_IA_DIAG_ERR_SQ_RREE];
  };
  client::check(dat_ib_start_counter(adapter.get(), DCNT_IA_DIAG), "start");
  const DAT_UINT64 before = not_ready_failures();
  const rig::Messages messages;
  client::check(
      dat_ep_post_send(active.endpoint.get(), 0, nullptr, {}, DAT_COMPLETION_DEFAULT_FLAG), "send");
  CHECK(client::transfer(active.transfers.next("the send", rig::kWait)).status ==
        DAT_DTO_ERR_RECEIVER_NOT_READY);
  // The kernel caches its counters for a few milliseconds.
  CHECK(client::spin_until([&] { return not_ready_failures() == before + 1; }, rig::kWait));
}

}  // namespace

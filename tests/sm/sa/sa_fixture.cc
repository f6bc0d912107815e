#include "tests/sm/sa/sa_fixture.h"

#include <infiniband/verbs.h>

#include "mad/wire/link_rate.h"
#include "tests/support/status.h"

namespace weft::sm::sa {
namespace {

NodeIndex AddSaTestNode(Subnet& subnet, Lid lid, mad::NodeType type) {
  const bool is_switch = type == mad::NodeType::kSwitch;
  const NodeIndex index = subnet.AddNode(mad::NodeInfo()
                                             .Set(mad::kNodeInfo.node_type, type)
                                             .Set(mad::kNodeInfo.num_ports, is_switch ? 4 : 1)
                                             .Set(mad::kNodeInfo.node_guid, Guid(lid.value()))
                                             .Set(mad::kNodeInfo.local_port_num, 1));
  for (Port& port : subnet.node(index).ports) {
    port.known = true;
    port.info.Set(mad::kPortInfo.mtu_cap, lid == kFarHost ? IBV_MTU_2048 : IBV_MTU_4096);
    mad::LinkRate{}.WriteTo(port.info);
  }
  subnet.node(index).ports[0].known = is_switch;
  const PortRef end_port = subnet.EndPortOf({index, 1});
  subnet.AddEndPort(end_port, GidAt(lid).guid, {});
  subnet.AssignLid(end_port, lid);
  return index;
}

Subnet TwoSwitchSubnet() {
  Subnet subnet;
  const NodeIndex sm = AddSaTestNode(subnet, kSmHost, mad::NodeType::kCa);
  const NodeIndex near_host = AddSaTestNode(subnet, kNearHost, mad::NodeType::kCa);
  const NodeIndex far_host = AddSaTestNode(subnet, kFarHost, mad::NodeType::kCa);
  const NodeIndex near = AddSaTestNode(subnet, kNearSwitch, mad::NodeType::kSwitch);
  const NodeIndex far = AddSaTestNode(subnet, kFarSwitch, mad::NodeType::kSwitch);
  subnet.Link({sm, 1}, {near, 1});
  subnet.Link({near_host, 1}, {near, 2});
  subnet.Link({far_host, 1}, {far, 1});
  subnet.Link({near, 3}, {far, 3});
  for (const NodeIndex end : {near, far}) {
    mad::LinkRate{4, mad::LinkSpeed::kDdr}.WriteTo(subnet.port({end, 3}).info);
  }
  subnet.node(near).forwarding_table = {mad::kNoRoute, 1, 2, 3, 0, 3};
  subnet.node(far).forwarding_table = {mad::kNoRoute, 3, 3, 1, 3, 0};
  return subnet;
}

}  // namespace

void SaFixture::SetUp() {
  subnet_ = TwoSwitchSubnet();
  ASSERT_OK_AND_ASSIGN(sa_, SubnetAdministrator::Create(env_, transport_));
  sa_->SetMaster(true);
  sa_->SetSubnet(&subnet_);
  transport_.OnSend([this](const test::SentMad& sent) {
    if (sent.mad.method() == mad::Method::kReport) {
      reports_.push_back(sent);
    } else if (host_ != nullptr) {
      env_.queue().After({}, [this, mad = sent.mad] { host_->Deliver(mad, {.lid = kSmHost}); });
    } else {
      responses_.push_back(sent.mad);
    }
  });
}

mad::Mad SaFixture::Ask(mad::Mad request, Lid from) {
  responses_.clear();
  transport_.Deliver(request.Set(mad::kHeader.tid, Tid(++last_tid_)), {.lid = from});
  EXPECT_EQ(responses_.size(), 1);
  EXPECT_EQ(responses_.at(0).tid(), request.tid());
  return responses_.at(0);
}

mad::Message SaFixture::Fetch(const mad::Mad& request) {
  test::FakeTransport host(env_, test::ActivePort(kNearHost));
  host.OnSend([this](const test::SentMad& sent) {
    env_.queue().After({}, [this, mad = sent.mad] { transport_.Deliver(mad, {.lid = kNearHost}); });
  });
  host_ = &host;
  const auto client = mad::SaClient::Create(env_, host);
  absl::StatusOr<mad::Message> table;
  const Handle query = client.value()->Query(
      request, [&](const absl::StatusOr<mad::Message>& response) { table = response; });
  env_.Advance({});
  host_ = nullptr;
  EXPECT_OK(table);
  return table.value_or(mad::Message());
}

mad::InformInfo SaFixture::AllTraps() {
  return mad::InformInfo()
      .Set(mad::kInformInfo.lid_range_begin, kPermissiveLid)
      .Set(mad::kInformInfo.is_generic, 1)
      .Set(mad::kInformInfo.subscribe, 1)
      .Set(mad::kInformInfo.type, 0xffff)
      .Set(mad::kInformInfo.trap_number, 0xffff)
      .Set(mad::kInformInfo.producer_type, 0xffffff);
}

uint16_t SaFixture::Inform(const mad::InformInfo& filter, Lid from) {
  return Ask(mad::SaClient::MakeSaRequest(mad::Method::kSet, filter, 0), from).status();
}

std::vector<int> SaFixture::TakeTraps() {
  std::vector<int> numbers;
  while (!reports_.empty()) {
    for (const test::SentMad& report : std::exchange(reports_, {})) {
      numbers.push_back(report.mad.payload<mad::Notice>().Get(mad::kNotice.trap_number));
      transport_.Deliver(mad::MakeResponse(report.mad), report.to);
    }
  }
  return numbers;
}

void SaFixture::IsolateFarHost() {
  Partitions partitions;
  partitions.Assign(GidAt(kFarHost).guid, {PKey(0x0002)});
  partitions.Assign(GidAt(kSmHost).guid, {kDefaultPKey, PKey(0x8002)});
  sa_->SetPartitions(std::move(partitions));
}

}  // namespace weft::sm::sa

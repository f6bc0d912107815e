// An SA that is master of a small subnet, with the test as every host:
//
//   SM, LID 1 --1 [switch, LID 4] 3--4xDDR--3 [switch, LID 5] 1-- far host, LID 3, MTU 2048
//   near host, LID 2 --2
//
// All else is 4xQDR with an MTU of 4096. A port's GUID is 0x100 more than its LID.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "mad/sa_client.h"
#include "sm/sa/subnet_administrator.h"
#include "sm/subnet.h"
#include "tests/support/fake_env.h"
#include "tests/support/fake_transport.h"

namespace weft::sm::sa {

inline constexpr Lid kSmHost{1};
inline constexpr Lid kNearHost{2};
inline constexpr Lid kFarHost{3};
inline constexpr Lid kNearSwitch{4};
inline constexpr Lid kFarSwitch{5};
inline constexpr Gid kBroadcastMgid{0xff12'401b'ffff'0000, Guid(0xffff'ffff)};

inline constexpr uint16_t kNoResources = 0x0100;
inline constexpr uint16_t kRequestInvalid = 0x0200;
inline constexpr uint16_t kNoRecords = 0x0300;
inline constexpr uint16_t kTooManyRecords = 0x0400;
inline constexpr uint16_t kInsufficientComponents = 0x0600;

constexpr Gid GidAt(Lid lid) { return {kDefaultGidPrefix, Guid(0x100 + lid.value())}; }

// A record, with a component mask of the fields that have been set.
template <typename Record>
struct Wanted {
  template <typename T>
  Wanted With(const mad::Field<Record, T>& field,
              typename mad::Field<Record, T>::Value value) const {
    return {Record(record).Set(field, value), components | field.component};
  }
  Wanted Without(const mad::FieldSpec& field) const {
    return {record, components & ~field.component};
  }
  mad::Mad As(mad::Method method) const {
    return mad::SaClient::MakeSaRequest(method, record, components);
  }

  Record record;
  uint64_t components = 0;
};

class SaFixture : public testing::Test {
 protected:
  void SetUp() override;

  // Sends `request` under a new TID, and returns the one MAD that answers it.
  mad::Mad Ask(mad::Mad request, Lid from = kNearHost);

  // A whole table, by RMPP, to the near host.
  mad::Message Fetch(const mad::Mad& request);
  template <typename Record>
  std::vector<Record> Table(const Wanted<Record>& wanted, uint64_t sm_key = 0) {
    const mad::Message table =
        Fetch(wanted.As(mad::Method::kGetTable).Set(mad::kSa.sm_key, sm_key));
    const size_t stride = size_t{table.mad.Get(mad::kSa.attribute_offset)} * 8;
    std::vector<Record> records(stride == 0 ? 0 : table.rmpp_data.size() / stride);
    for (size_t i = 0; i < records.size(); ++i) {
      std::copy_n(&table.rmpp_data[i * stride], Record::kSize, records[i].bytes.begin());
    }
    return records;
  }

  // Subscribes to every generic trap.
  static mad::InformInfo AllTraps();
  uint16_t Inform(const mad::InformInfo& filter, Lid from = kNearHost);
  // Answers the Reports sent since the last call, and returns their trap numbers.
  std::vector<int> TakeTraps();

  // Puts the far host in partition 2 alone, and the SM's host in both.
  void IsolateFarHost();
  Node& NodeAt(Lid lid) { return subnet_.node(subnet_.FindLid(lid).value_or(PortRef{}).node); }

  test::FakeEnv env_;
  test::FakeTransport transport_{env_, test::ActivePort(kSmHost)};
  Subnet subnet_;
  std::unique_ptr<SubnetAdministrator> sa_;
  std::vector<test::SentMad> reports_;

 private:
  std::vector<mad::Mad> responses_;
  test::FakeTransport* host_ = nullptr;  // During a Fetch.
  uint64_t last_tid_ = 0;
};

}  // namespace weft::sm::sa

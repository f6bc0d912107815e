#include <gmock/gmock.h>

#include <bit>

#include "absl/strings/str_cat.h"
#include "hca_model/host.h"
#include "tests/fabric/rig.h"

namespace weft::test {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;

mad::QpChange ChangeTo(ibv_qp_state state, int mask = 0) {
  mad::QpChange change{.mask = IBV_QP_STATE | mask};
  change.attributes.qp_state = state;
  change.attributes.port_num = 1;
  change.attributes.ah_attr.port_num = 1;
  change.attributes.path_mtu = IBV_MTU_1024;
  return change;
}

// The required attributes of each step, from the manual page of ibv_modify_qp.
std::vector<mad::QpChange> StepsToRts(ibv_qp_type type) {
  if (type == IBV_QPT_UD) {
    return {ChangeTo(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
            ChangeTo(IBV_QPS_RTR), ChangeTo(IBV_QPS_RTS, IBV_QP_SQ_PSN)};
  }
  return {ChangeTo(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          ChangeTo(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
          ChangeTo(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT)};
}

class QpTest : public ::testing::Test, public Rig {
 protected:
  std::unique_ptr<mad::QueuePair> Create(const mad::QpOptions& options = {}) {
    return host_.verbs().CreateQp(options).value();
  }

  hca_model::Host host_{fabric, kHost0};
};

TEST_F(QpTest, EachStepNeedsAllItsAttributesAndNoOthers) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) {
    const auto qp = Create({.type = type});
    for (const mad::QpChange& step : StepsToRts(type)) {
      const ibv_qp_state before = qp->state();
      for (unsigned rest = step.mask & ~IBV_QP_STATE; rest != 0; rest &= rest - 1) {
        const int without_one = step.mask & ~(1 << std::countr_zero(rest));
        EXPECT_THAT(qp->Modify({step.attributes, without_one}),
                    FailsWith(StatusCode::kInvalidArgument, "lacks"));
      }
      EXPECT_THAT(qp->Modify({step.attributes, step.mask | IBV_QP_CAP}),
                  FailsWith(StatusCode::kInvalidArgument, "may not have"));
      EXPECT_EQ(qp->state(), before);
      EXPECT_OK(qp->Modify(step));
    }
    EXPECT_EQ(qp->state(), IBV_QPS_RTS);
  }
}

TEST_F(QpTest, RecordsItsLifeAndRefusesWhatIsIllegal) {
  const std::vector<mad::QpChange> steps = StepsToRts(IBV_QPT_RC);
  auto qp = Create();
  EXPECT_THAT(qp->Modify(steps[1]), FailsWith(StatusCode::kInvalidArgument, "no such transition"));
  EXPECT_FALSE(qp->Modify(ChangeTo(IBV_QPS_ERR)).ok());
  mad::QpChange third_port = steps[0];
  third_port.attributes.port_num = 3;
  EXPECT_THAT(qp->Modify(third_port), FailsWith(StatusCode::kInvalidArgument, "port_num is 3"));
  for (const mad::QpChange& step : steps) EXPECT_OK(qp->Modify(step));
  EXPECT_OK(qp->Modify({.mask = IBV_QP_MIN_RNR_TIMER}));
  EXPECT_OK(qp->Modify(ChangeTo(IBV_QPS_ERR)));
  EXPECT_FALSE(qp->Modify(ChangeTo(IBV_QPS_RTS)).ok());
  qp.reset();

  std::vector<std::string> life;
  for (const mad::StateChanged& change : All<mad::StateChanged>(kHost0)) {
    life.push_back(absl::StrCat(change.from, ">", change.to));
  }
  EXPECT_THAT(
      life, ElementsAre(">RESET", "RESET>INIT", "INIT>RTR", "RTR>RTS", "RTS>ERR", "ERR>DESTROYED"));
}

TEST_F(QpTest, NumbersCountUpUnlessReuseIsImmediate) {
  EXPECT_EQ(Create()->number(), Qpn(0x40));
  EXPECT_EQ(Create({.number = Qpn(0x42)})->number(), Qpn(0x42));
  const auto kept = Create();
  EXPECT_EQ(kept->number(), Qpn(0x41));
  EXPECT_EQ(Create()->number(), Qpn(0x43));

  host_.set_qpn_reuse(hca_model::QpnReuse::kImmediate);
  EXPECT_EQ(Create()->number(), Qpn(0x40));
  const auto chosen = Create({.number = Qpn(0x40)});
  EXPECT_EQ(Create()->number(), Qpn(0x42));
}

TEST_F(QpTest, RefusesNumbersThatAreLiveOrTooWide) {
  const auto live = Create();
  for (const auto& [number, code] : {std::pair(live->number(), StatusCode::kAlreadyExists),
                                     {kGsiQpn, StatusCode::kAlreadyExists},
                                     {Qpn(1U << 24), StatusCode::kInvalidArgument}}) {
    EXPECT_THAT(host_.verbs().CreateQp({.number = number}), FailsWith(code, "QPN"));
  }
}

}  // namespace
}  // namespace weft::test

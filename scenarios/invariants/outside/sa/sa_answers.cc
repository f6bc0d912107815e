#include "scenarios/invariants/outside/sa/sa_answers.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/describe.h"
#include "scenarios/invariants/outside/sa/path_model.h"
#include "scenarios/invariants/outside/sa/record_model.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::Method;

// Other MADs of its class are answered by the port, by RMPP or by nobody.
bool IsRequestForSa(const mad::Mad& mad) {
  const uint8_t version = mad.Get(mad::kHeader.class_version);
  const Method method = mad.method();
  return mad.mgmt_class() == mad::MgmtClass::kSubnAdm && !mad.is_response() && !mad.is_rmpp() &&
         mad.Get(mad::kHeader.base_version) == UMAD_BASE_VERSION &&
         (version == 1 || version == 2) && method != Method{} && method != Method::kSend &&
         method != Method::kTrap && method != Method::kReport;
}

bool ChangesSa(const mad::Mad& request) {
  return request.method() == Method::kSet || request.method() == Method::kDelete;
}

Question QuestionOf(const SettledSubnet& subnet, const mad::Mad& request, const mad::Address& from,
                    PortRef asker, Time now) {
  return {request, from, subnet, asker, request.Get(mad::kSa.sm_key) == subnet.orders->sa_key, now};
}

// `problem` is empty if the answer is right.
bool GiveVerdict(Rule& rule, const mad::Event& event, const mad::Mad& request,
                 const std::string& problem, bool is_excused) {
  if (problem.empty()) {
    rule.Pass();
  } else {
    rule.Judge(false, event,
               absl::StrCat(problem, "\n  asked: ", mad::Describe(request, mad::Detail::kFull)),
               is_excused);
  }
  return problem.empty();
}

}  // namespace

SaAnswers::SaAnswers(const Evidence& evidence, SubnetWatch& watch, RmppSenders& transfers,
                     ReportCheck& reports, Verdicts& verdicts)
    : evidence_(evidence),
      watch_(watch),
      transfers_(transfers),
      reports_(reports),
      refusals_(verdicts, "sa_refusals"),
      paths_(verdicts, "sa_paths"),
      records_(verdicts, "sa_records"),
      groups_(verdicts, "sa_groups"),
      services_(verdicts, "sa_services"),
      subscriptions_(verdicts, "sa_subscriptions"),
      multicast_tables_(verdicts, "multicast_reaches_only_members") {}

SaAnswers::Books& SaAnswers::BooksOf(PortRef sa) {
  Books& books = books_[sa];
  if (const uint64_t term = evidence_.sms.Find(sa)->term; books.term != term) {
    books = {.term = term, .traps = books.traps};
  }
  return books;
}

void SaAnswers::OnSettled(const SettledSubnet& subnet) {
  Books& books = BooksOf(subnet.master);
  const Tally& now = subnet.tally;
  const std::optional<Tally> then = std::exchange(books.tally, now);
  const bool is_exact = then && then->faults == now.faults && then->writers == now.writers &&
                        now.changes - then->changes + now.orders - then->orders <= 1;
  std::set<Guid> left;
  for (const auto& [guid, keys] : books.ports) {
    if (!subnet.by_guid.contains(guid)) left.insert(guid);
  }
  books.groups.OnSettled(subnet, /*is_first=*/!then, is_exact);
  books.services.OnSettled(subnet, left, is_exact);
  books.subscriptions.OnSettled(subnet, left, is_exact);
  reports_.JudgePortNotices(subnet, is_exact && !books.subscriptions.is_in_doubt()
                                        ? std::optional(PortNotices(subnet, books, left))
                                        : std::nullopt);
  books.ports.clear();
  for (const auto& [guid, end] : subnet.by_guid) {
    std::vector<PKey>& keys = books.ports.emplace_hint(books.ports.end(), guid, 0)->second;
    std::ranges::remove_copy(subnet.port(end).p_keys(), std::back_inserter(keys), PKey());
  }
}

std::vector<ModelReport> SaAnswers::PortNotices(const SettledSubnet& subnet, const Books& books,
                                                const std::set<Guid>& left) const {
  std::vector<ModelReport> due;
  const auto add = [&](uint16_t trap, Guid guid, absl::FunctionRef<bool(PortRef)> may_hear) {
    const mad::Notice notice = NoticeAbout(subnet, trap, {subnet.settings().gid_prefix, guid});
    std::ranges::copy(books.subscriptions.ReportsOf(subnet, notice, may_hear),
                      std::back_inserter(due));
  };
  for (const Guid guid : left) {
    add(UMAD_SM_GID_OUT_OF_SERVICE_TRAP, guid, [&](PortRef port) {
      const absl::Span<const PKey> keys = subnet.port(port).p_keys();
      return std::ranges::find_first_of(keys, books.ports.at(guid), PKeysMatch) != keys.end();
    });
  }
  for (const auto& entry : subnet.by_guid) {
    if (books.ports.contains(entry.first)) continue;
    add(UMAD_SM_GID_IN_SERVICE_TRAP, entry.first,
        [&](PortRef port) { return subnet.CanSee(port, entry.second); });
  }
  return due;
}

void SaAnswers::OnReceived(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& request = received.mad;
  if (request.is_smp() && request.method() == Method::kTrap) return OnTrap(event, received);
  const PortRef sa{event.node, received.port};
  if (!IsRequestForSa(request) || watch_.Find(sa) == nullptr || evidence_.world.paused(sa.node)) {
    return;
  }
  Asked asked{event.id, sa, request, received.from, {}, &refusals_};
  if (evidence_.sms.IsMaster(sa)) {
    const SettledSubnet* subnet = watch_.Settle(sa);
    if (subnet == nullptr) return;
    asked.is_excused = subnet->may_be_damaged;
    if (const std::optional<PortRef> asker = subnet->FindLid(received.from.lid)) {
      asked.asker = *asker;
      Predict(QuestionOf(*subnet, request, received.from, *asker, event.time), asked);
    }
  }
  asked_ = std::move(asked);
}

void SaAnswers::OnTrap(const mad::Event& event, const mad::MadReceived& received) {
  // A run of traps about a link's errors is reported only in part, and so is a storm.
  constexpr uint32_t kStorm = 250;
  const PortRef sa{event.node, received.port};
  if (watch_.FindAwake(sa) == nullptr) return;
  Books& books = BooksOf(sa);
  const SettledSubnet* subnet = watch_.Settle(sa);
  const mad::Mad usual =
      mad::MakeMad(mad::MgmtClass::kSubnLidRouted, Method::kTrap, mad::Notice::kId);
  if (++books.traps >= kStorm || subnet == nullptr || books.subscriptions.is_in_doubt() ||
      received.mad.attribute_id() != mad::Notice::kId ||
      !std::equal(usual.bytes.begin(), usual.bytes.begin() + 4, received.mad.bytes.begin())) {
    return;
  }
  auto notice = received.mad.payload<mad::Notice>();
  if (!IsUnicast(notice.Get(mad::kNotice.issuer_lid))) {
    notice.Set(mad::kNotice.issuer_lid, received.from.lid);
  }
  const std::optional<PortRef> issuer = subnet->FindLid(notice.Get(mad::kNotice.issuer_lid));
  if (!issuer) return reports_.ExpectNow(*subnet, event.id, {});
  notice.Set(mad::kNotice.issuer_gid, subnet->GidOf(*issuer));
  reports_.ExpectNow(*subnet, event.id,
                     books.subscriptions.ReportsOf(*subnet, notice, [&](PortRef port) {
                       return subnet->CanSee(port, *issuer);
                     }));
}

void SaAnswers::Predict(const Question& question, Asked& asked) {
  const mad::Mad& request = question.mad;
  const auto give = [&](Rule& rule, ModelAnswer model) {
    asked.rule = &rule;
    asked.model = std::move(model);
  };
  if (request.Get(mad::kHeader.class_version) == 1) {
    return give(refusals_, {.refusals = {UMAD_STATUS_BAD_VERSION}});
  }
  if (request.Get(mad::kSa.sm_key) != 0 && !question.is_trusted) return;

  const Books& books = BooksOf(asked.sa);
  const Method method = request.method();
  const bool is_query = method == Method::kGet || method == Method::kGetTable;
  const bool is_set = method == Method::kSet;
  const mad::AttributeId id = request.attribute_id();
  if (id == mad::PathRecord::kId && is_query) {
    const bool is_to_group =
        question.Names(mad::kPathRecord.dgid) &&
        IsMulticast(request.payload<mad::PathRecord>().Get(mad::kPathRecord.dgid));
    give(paths_, is_to_group ? books.groups.FindPath(question) : ModelPaths(question));
  } else if (id == mad::MultiPathRecord::kId && method == Method::kGetMulti) {
    give(paths_, ModelMultiPaths(question));
  } else if (id == mad::McMemberRecord::kId && (is_query || ChangesSa(request))) {
    const GroupBook& book = books.groups;
    give(groups_, is_query ? book.Find(question)
                  : is_set ? book.Join(question)
                           : book.Leave(question));
  } else if (id == mad::ServiceRecord::kId && (is_query || ChangesSa(request))) {
    const ServiceBook& book = books.services;
    give(services_, is_query ? book.Find(question)
                    : is_set ? book.Register(question)
                             : book.Delete(question));
  } else if (id == mad::InformInfo::kId && is_set) {
    give(subscriptions_, books.subscriptions.Set(question));
  } else if (id == mad::InformInfoRecord::kId && is_query) {
    give(subscriptions_, books.subscriptions.Find(question));
  } else if (id == mad::ClassPortInfo::kId && method == Method::kGet) {
    give(records_, ModelClassPortInfo(question));
  } else if (auto records = is_query ? ModelSubnetRecords(question) : std::nullopt) {
    give(records_, *std::move(records));
  } else if (is_query || ChangesSa(request) || method == Method::kGetMulti) {
    give(refusals_, {.refusals = {UMAD_STATUS_ATTR_NOT_SUPPORTED}});
  } else {
    give(refusals_, {.refusals = {UMAD_STATUS_METHOD_NOT_SUPPORTED}});
  }
  asked.model->is_unknown |= asked.model->may_hold_more && !question.wants_table();
}

void SaAnswers::OnSent(const mad::Event& event, const mad::MadSent& sent) {
  const mad::Mad& response = sent.mad;
  const PortRef sa{event.node, sent.port};
  if (response.mgmt_class() != mad::MgmtClass::kSubnAdm || !response.is_response() ||
      response.method() == Method::kReportResp || watch_.Find(sa) == nullptr) {
    return;
  }
  if (!asked_ || asked_->sa != sa || asked_->request.tid() != response.tid()) {
    return Doubt(sa, response);
  }
  const Asked asked = *std::exchange(asked_, std::nullopt);
  const bool is_as_foreseen = Judge(event, response, asked);
  if (!ChangesSa(asked.request)) return;
  is_as_foreseen ? Apply(event, response, asked) : Doubt(sa, response);
}

bool SaAnswers::Judge(const mad::Event& event, const mad::Mad& response, const Asked& asked) {
  const auto give = [&](const std::string& problem) {
    return GiveVerdict(*asked.rule, event, asked.request, problem, asked.is_excused);
  };
  if (!asked.model) return give("the SA answers where it must be silent");
  if (asked.model->is_unknown) return false;
  const Method method = asked.request.method();
  const bool is_table = method == Method::kGetTable || method == Method::kGetMulti;
  const mad::AttributeId id = asked.request.attribute_id();
  if (response.method() != mad::MakeResponse(asked.request).method() ||
      response.attribute_id() != (id == mad::MultiPathRecord::kId ? mad::PathRecord::kId : id)) {
    return give("the SA's answer has the wrong method or attribute");
  }
  if (const std::string problem = StatusProblem(*asked.model, is_table, response);
      !problem.empty() || response.status() != UMAD_STATUS_SUCCESS) {
    return give(problem);
  }
  if (!is_table) {
    return give(RecordProblem(*asked.model, is_table, response,
                              mad::ByteSpan(response.bytes).subspan(response.payload_offset())));
  }
  transfers_.WhenAllIsSent(event, [asked, event](mad::ByteSpan data) {
    GiveVerdict(*asked.rule, event, asked.request,
                RecordProblem(*asked.model, /*is_table=*/true, *mad::MadOf(event), data),
                asked.is_excused);
  });
  return true;
}

void SaAnswers::Apply(const mad::Event& event, const mad::Mad& response, const Asked& asked) {
  const SettledSubnet* subnet = watch_.Settle(asked.sa);
  if (subnet == nullptr) return Doubt(asked.sa, response);
  Books& books = BooksOf(asked.sa);
  const Question question = QuestionOf(*subnet, asked.request, asked.from, asked.asker, event.time);
  std::vector<ModelReport> due;
  const bool is_granted = response.status() == UMAD_STATUS_SUCCESS;
  if (is_granted && response.attribute_id() == mad::McMemberRecord::kId) {
    books.last_change_of_groups = event.time;
    if (const auto news = books.groups.Apply(question, response.payload<mad::McMemberRecord>())) {
      due = books.subscriptions.ReportsOf(
          *subnet, NoticeAbout(*subnet, news->trap, news->mgid),
          [&](PortRef port) { return subnet->IsMember(port, news->p_key); });
    }
  } else if (is_granted && response.attribute_id() == mad::ServiceRecord::kId) {
    books.services.Apply(question);
  } else if (is_granted) {
    books.subscriptions.Apply(question);
  }
  if (!books.subscriptions.is_in_doubt()) reports_.ExpectNow(*subnet, asked.event, std::move(due));
}

// An answer that the model did not foresee may tell of a change. One to a Get looks the same.
void SaAnswers::Doubt(PortRef sa, const mad::Mad& response) {
  if (response.status() != UMAD_STATUS_SUCCESS || response.is_rmpp()) return;
  Books& books = BooksOf(sa);
  if (response.attribute_id() == mad::McMemberRecord::kId) {
    books.last_change_of_groups = evidence_.fabric().queue().now();
    books.groups.Doubt(response.payload<mad::McMemberRecord>().Get(mad::kMcMemberRecord.mgid));
  } else if (response.attribute_id() == mad::ServiceRecord::kId) {
    books.services.Doubt(response.payload<mad::ServiceRecord>());
  } else if (response.attribute_id() == mad::InformInfo::kId) {
    books.subscriptions.Doubt();
  }
}

void SaAnswers::EndStep() {
  if (!asked_) return;
  const Asked asked = *std::exchange(asked_, std::nullopt);
  if (!asked.model) return asked.rule->Pass();
  if (asked.is_excused || transfers_.may_be_full()) return asked.rule->Excuse();
  asked.rule->Break(absl::StrCat("the SA does not answer\n  asked: ",
                                 mad::Describe(asked.request, mad::Detail::kFull)),
                    asked.event);
}

void SaAnswers::JudgeMulticastTables() {
  constexpr Duration kMoment = std::chrono::microseconds(100);
  const Time now = evidence_.fabric().queue().now();
  for (auto& [sa, books] : books_) {
    if (!books.groups.has_unchecked_tables() || now < books.last_change_of_groups + kMoment)
      continue;
    const SettledSubnet* subnet = watch_.Settle(sa);
    if (subnet == nullptr || !watch_.IsIdle(sa, kMoment)) continue;
    const std::string problem = books.groups.CheckTables(*subnet);
    if (problem.empty()) {
      multicast_tables_.Pass();
    } else {
      subnet->may_be_damaged ? multicast_tables_.Excuse() : multicast_tables_.Break(problem);
    }
  }
}

}  // namespace weft::scenarios::reference

#include "sm/smp/smp_window.h"

#include "absl/strings/str_format.h"
#include "mad/support/check.h"

namespace weft::sm {
namespace {

absl::Status CheckResponse(const mad::Mad& response, mad::AttributeId attribute,
                           uint32_t modifier) {
  // This bit is a statement of the SM's, not a part of the question, so it need not be echoed.
  const uint32_t optional_bits =
      attribute == mad::PortInfo::kId ? mad::kSmSupportsExtendedSpeeds : 0;
  if (response.method() != mad::Method::kGetResp || response.attribute_id() != attribute ||
      ((response.attribute_modifier() ^ modifier) & ~optional_bits) != 0) {
    return absl::DataLossError("the answer is to another question");
  }
  if (response.status() != UMAD_STATUS_SUCCESS) {
    return absl::FailedPreconditionError(
        absl::StrFormat("refused with status 0x%04x", response.status()));
  }
  return absl::OkStatus();
}

}  // namespace

SmpWindow::SmpWindow(mad::Env& env, mad::Agent& agent, const Options& options, WriteLedger& ledger)
    : env_(env), agent_(agent), options_(options), ledger_(ledger), usual_key_(options.m_key) {}

void SmpWindow::Cancel() {
  done_timer_.Cancel();
  for (Slot& slot : slots_) {
    if (slot.set_repeated_at) ledger_.NoteStraySet(slot.attribute);
    slot = Slot();
  }
  slots_.resize(options_.window);
  free_slots_.clear();
  for (Slot& slot : slots_) free_slots_.push_back(&slot);
  job_.reset();
  done_ = nullptr;
}

void SmpWindow::Run(std::unique_ptr<Job> job, Done done) {
  Cancel();
  job_ = std::move(job);
  done_ = std::move(done);
  Fill();
}

void SmpWindow::UseKey(const DirectedPath& path, MKey held) {
  if (held != usual_key_ && held != MKey(0)) {
    foreign_keys_[path] = held;
  } else if (!foreign_keys_.empty()) {
    foreign_keys_.erase(path);
  }
}

void SmpWindow::ResetKeys(MKey usual) {
  usual_key_ = usual != MKey(0) ? usual : options_.m_key;
  foreign_keys_.clear();
}

MKey SmpWindow::KeyFor(const DirectedPath& path) const {
  if (foreign_keys_.empty()) return usual_key_;
  const auto found = foreign_keys_.find(path);
  return found == foreign_keys_.end() ? usual_key_ : found->second;
}

void SmpWindow::Send(mad::Mad& request, const DirectedPath& path, Duration timeout,
                     RawHandler&& handler) {
  WEFT_CHECK(!free_slots_.empty(), "a job sends one SMP at a time");
  Slot& slot = *free_slots_.back();
  free_slots_.pop_back();
  slot.path = path;
  slot.attribute = request.attribute_id();
  slot.modifier = request.attribute_modifier();
  slot.handler = std::move(handler);
  if (!silent_paths_.empty() && CrossesSilentNode(path)) {
    slot.refusal = env_.After("", Duration::zero(), [this, &slot] { EndUnanswered(slot); });
    return;
  }
  ++requests_;
  if (request.method() == mad::Method::kSet) slot.set_repeated_at = env_.Now() + timeout;
  request.Set(mad::kSmp.m_key, KeyFor(path));
  slot.call = agent_.Call(request, mad::kDirectedAddress, {timeout, options_.smp_retry.retries},
                          [this, &slot](const auto& response) { OnResponse(slot, response); });
}

bool SmpWindow::CrossesSilentNode(DirectedPath path) const {
  for (; !path.empty(); path.pop_back()) {
    if (silent_paths_.contains(path)) return true;
  }
  return false;
}

void SmpWindow::OnResponse(Slot& slot, const absl::StatusOr<mad::Message>& response) {
  const std::optional<Time> repeated_at = std::exchange(slot.set_repeated_at, std::nullopt);
  if (repeated_at && env_.Now() >= *repeated_at) ledger_.NoteStraySet(slot.attribute);
  if (response.ok()) {
    End(slot, CheckResponse(response->mad, slot.attribute, slot.modifier), response->mad);
  } else if (!absl::IsDeadlineExceeded(response.status())) {
    End(slot, response.status(), mad::Mad());
  } else if (slot.attribute == mad::NodeInfo::kId) {
    NoteSilence(slot);
  } else {
    ProbeForLife(slot);
  }
}

// Works back along the path, to the first node that answers.
void SmpWindow::NoteSilence(Slot& slot) {
  if (!slot.path.empty()) {
    silent_paths_.insert(slot.path);
    slot.path.pop_back();
  }
  ProbeForLife(slot);
}

void SmpWindow::ProbeForLife(Slot& slot) {
  if (slot.path.empty() || CrossesSilentNode(slot.path)) {
    EndUnanswered(slot);
    return;
  }
  ++requests_;
  const mad::Mad probe = mad::MakeDirectedSmp(mad::Method::kGet, mad::NodeInfo::kId, 0, slot.path)
                             .Set(mad::kSmp.m_key, KeyFor(slot.path));
  slot.call = agent_.Call(probe, mad::kDirectedAddress, options_.smp_retry,
                          [this, &slot](const auto& response) {
                            if (response.ok()) {
                              EndUnanswered(slot);
                            } else {
                              NoteSilence(slot);
                            }
                          });
}

void SmpWindow::EndUnanswered(Slot& slot) {
  End(slot, absl::DeadlineExceededError("no answer"), mad::Mad());
}

void SmpWindow::End(Slot& slot, const absl::Status& status, const mad::Mad& response) {
  RawHandler handler = std::move(slot.handler);
  free_slots_.push_back(&slot);
  handler(status, response);
  Fill();
}

void SmpWindow::Fill() {
  while (!free_slots_.empty()) {
    if (!job_->Advance()) break;
  }
  if (!is_idle()) return;
  done_timer_ = env_.After("", Duration::zero(), [this] {
    std::exchange(job_, nullptr)->Finish();
    std::exchange(done_, nullptr)();
  });
}

}  // namespace weft::sm
